"""A row's key, which ties an answer to all that its author was shown."""

from collections.abc import Collection

from msgspec.structs import replace

from judgekit.plumbing.files import fingerprint
from judgekit.privacy.stand_ins import id_digest
from judgekit.records.grade import Grade, Scoring
from judgekit.records.label import Label
from judgekit.records.trace import ASKED
from judgekit.runs.state import Draft, Snapshot

TRACE, CRITERION, STATE, PARTICULARS = slice(0, 16), slice(16, 22), slice(22, 32), slice(38, 44)
_NONE = "000000"


def row_key(grade: Grade, criterion: str, scoring: Scoring) -> str:
    """In a form that spreadsheets leave alone: the trace, the criterion, the state of both, and what else is shown."""
    about = scoring.criteria[criterion]
    key = trace_key(grade.id) + criterion_key(criterion) + state_key(grade, about.fingerprint)
    if scoring.context is None:
        return key
    if about.kind == "check":
        # A check may read what no transcript shows, such as a reward. Its result stands for that.
        return key + _NONE + fingerprint(grade.verdicts[criterion].original.status)[:6]
    rest = (scoring.context[:6] or _NONE) + (grade.asked.get(criterion, "")[:6] or _NONE)
    return key + rest * (rest != 2 * _NONE)


def trace_key(trace_id: str) -> str:
    return f"r_{id_digest(trace_id)}"[TRACE]


def criterion_key(criterion: str) -> str:
    return fingerprint(criterion)[:6]


def state_key(grade: Grade, question: str) -> str:
    return fingerprint(grade.content_hash, question)[:10]


def context_digest(context: str | None) -> str:
    return fingerprint(context.split()) if context else ""


def applies(label: Label, grade: Grade | None, scoring: Scoring) -> bool:
    """Whether a label's trace, question and context are still the ones that were read."""
    return bool(grade and label.criterion in grade.verdicts and row_key(grade, label.criterion, scoring) == label.row)


def applying(run: Snapshot, labels: Collection[Label]) -> list[Label]:
    """The bound labels that still apply."""
    if not labels:
        return []
    grades = run.grades({label.id for label in labels})
    keys = {row_key(grade, name, run.scoring) for grade in grades for name in grade.verdicts}
    return [label for label in labels if label.row in keys]


def lengthen_keys(draft: Draft) -> None:
    """When a run of format version 1 is graded again: complete its keys by what its reviewers were shown."""
    earlier, design = draft.earlier, draft.queue
    before, now = earlier.manifest.context, draft.manifest.context
    # The stored context is masked, so it is compared as stored.
    same = context_digest(draft.settings.privacy.redactor.redact(before)) == context_digest(now)
    complete = replace(earlier.scoring, context=draft.scoring.context if same else context_digest(before))
    ids = {label.id for label in draft.labels.history} | {row.trace_id for row in design.rows}
    ids.update(*map(design.stratified, design.draws), design.order, *design.doubtful.values())
    filled_in = {trace.run_id: trace.metadata.get(ASKED, {}) for trace in earlier.traces(ids)}
    asked_now = {grade.id: grade.asked for grade in draft.grades(ids)}
    for grade in earlier.grades(ids):
        shown = filled_in.get(grade.id)
        unknown = shown is None or grade.redacted
        grade.asked = asked_now.get(grade.id, {}) if unknown else {n: fingerprint(t) for n, t in (shown or {}).items()}
        for name in grade.verdicts:
            short, long = (row_key(grade, name, scoring) for scoring in (earlier.scoring, complete))
            design.longer_keys |= {short: long} if short != long else {}
    draft.labels.history = [replace(one, row=design.longer_keys.get(one.row, one.row)) for one in draft.labels.history]
    design.rows = [replace(row, row=design.longer_keys.get(row.row, row.row)) for row in design.rows]
