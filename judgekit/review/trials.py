"""What a change to the judge, or to what it is told, did on the labelled traces."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Literal, NamedTuple

from judgekit.errors import InputError
from judgekit.model.label import Label, by_item, reference
from judgekit.model.run_files import MANIFEST
from judgekit.model.verdict import Verdict
from judgekit.runs.labels import JudgeVersion
from judgekit.runs.manifest import Tried
from judgekit.runs.state import Draft, Snapshot
from judgekit.utils.files import fingerprint


class _Result(NamedTuple):
    id: str
    content_hash: str
    right_before: bool | None
    right: bool


def note_trials(draft: Draft, labels: Sequence[Label], graded: Literal["all", "labelled"] | None) -> None:
    """Set new verdicts beside the earlier ones, and keep labels that shaped a gain from certifying it.

    Under `--labelled-only`, even the choice of a model is made by looking at the labels.
    """
    if not draft.labels.history:
        return
    had_run = graded is not None and MANIFEST in draft.earlier.files
    on_purpose = graded == "labelled"
    if had_run:
        for name in draft.earlier.scoring.criteria:
            _version_of(draft.earlier, draft, name)
    found = _results(draft, labels, had_run)
    trials, changed = {}, {}
    for name, about in draft.scoring.criteria.items():
        versions, results = draft.labels.judges.get(name, {}), found.get(name, [])
        before, is_new = next(reversed(versions.values()), None), about.judged_by not in versions
        now = _version_of(draft, draft, name)
        if not now:
            continue
        tried = _tried(results)
        if graded and results:
            trials[name] = tried
            if before is not None and before is not now:
                changed[name] = tried
        if is_new and before and (on_purpose or before.told != now.told):
            if tried.agreed_before is None:
                # With no earlier verdicts to go by, it may have been a gain.
                now.tuned_on = sorted({*now.tuned_on, *before.labelled})
            elif len(tried.fixed) > len(tried.broke):
                now.tuned_on = sorted({*now.tuned_on, *(result.content_hash for result in results)})
        now.labelled = sorted({*now.labelled, *(result.content_hash for result in results)})
    if changed or on_purpose:
        draft.manifest.tried |= changed or trials


def _version_of(state: Snapshot, draft: Draft, name: str) -> JudgeVersion | None:
    """Make a state's judge the latest in the draft's memory. What an earlier one was tuned on, a new one is too."""
    about = state.scoring.criteria[name]
    if not about.judged_by:
        return None
    versions = draft.labels.judges.setdefault(name, {})
    latest = next(reversed(versions.values()), None)
    told = fingerprint(about.fingerprint, about.guided_by, state.manifest.provenance.prompt_fingerprint)
    fresh = JudgeVersion(told, tuned_on=list(latest.tuned_on) if latest else [])
    versions[about.judged_by] = versions.pop(about.judged_by, fresh)
    return versions[about.judged_by]


def _tried(results: Sequence[_Result]) -> Tried:
    fixed = [result.id for result in results if result.right and result.right_before is False]
    broke = [result.id for result in results if result.right_before and not result.right]
    agreed = sum(result.right for result in results)
    compared = any(result.right_before is not None for result in results)
    agreed_before = agreed - len(fixed) + len(broke) if compared else None
    return Tried(len(results), agreed_before, agreed, fixed, broke)


def _results(draft: Draft, labels: Sequence[Label], had_run: bool) -> dict[str, list[_Result]]:
    """A label on an earlier wording counts too, since it may yet be carried over."""
    ids, items = {label.id for label in draft.labels.history}, by_item(labels)
    try:
        earlier = {grade.id: grade for grade in draft.earlier.grades(ids)} if had_run else {}
    except InputError:
        # Grading again is the remedy for damaged grades.
        earlier = {}
    found = defaultdict(list)
    for grade in draft.grades(ids):
        old = earlier.get(grade.id)
        verdicts_before = old.verdicts if old and old.content_hash == grade.content_hash else {}
        for name, verdict in grade.verdicts.items():
            before, truth = verdicts_before.get(name), None
            if own := items.get((grade.id, name)):
                truth = reference(own, draft.scoring.criteria[name].pass_if)
            elif before and before.source == "human":
                truth = before.status
            if truth in ("pass", "fail") and _is_opinion(verdict.original):
                said = before.original if before else None
                was_right = said.status == truth if said and _is_opinion(said) else None
                found[name].append(_Result(grade.id, grade.content_hash, was_right, verdict.original.status == truth))
    return found


def _is_opinion(verdict: Verdict) -> bool:
    return bool(verdict.votes) and verdict.status != "error"
