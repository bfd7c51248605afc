"""What a change to the judge, or to what it is told, did on the labelled traces."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from judgekit.errors import InputError
from judgekit.records.label import Label, by_item, reference
from judgekit.records.run_files import MANIFEST
from judgekit.records.verdict import Verdict
from judgekit.runs.manifest import Tried
from judgekit.runs.state import Draft


class _Result(NamedTuple):
    id: str
    content_hash: str
    right_before: bool | None
    right: bool


def note_trials(draft: Draft, labels: Sequence[Label], on_purpose: bool) -> None:
    """After grading: set the verdicts beside the earlier ones, and keep labels that shaped a gain from certifying it.

    `on_purpose` is for `--labelled-only`, where even the choice of a model is made by looking at the labels.
    """
    had_run = MANIFEST in draft.earlier.files
    earlier = draft.earlier.scoring.criteria if had_run else {}
    changes = [
        name
        for name, about in draft.scoring.criteria.items()
        if name in earlier and earlier[name].judged_by not in (None, about.judged_by)
    ]
    for name, results in _results(draft, labels, had_run).items():
        about, before = draft.scoring.criteria[name], earlier.get(name)
        fixed = [result.id for result in results if result.right and result.right_before is False]
        broke = [result.id for result in results if result.right_before and not result.right]
        if name in changes or (on_purpose and not changes):
            agreed = sum(result.right for result in results)
            compared = any(result.right_before is not None for result in results)
            agreed_before = agreed - len(fixed) + len(broke) if compared else None
            draft.manifest.tried[name] = Tried(len(results), agreed_before, agreed, fixed, broke)
        versions = draft.labels.tuned_on.setdefault(name, {})
        if before and before.judged_by:
            versions.setdefault(before.judged_by, [])
        if about.judged_by and about.judged_by not in versions:
            shaped = set(versions.get((before and before.judged_by) or "", next(reversed(versions.values()), [])))
            if name in changes and len(fixed) > len(broke) and (on_purpose or _told_otherwise(draft, name)):
                shaped.update(result.content_hash for result in results)
            versions[about.judged_by] = sorted(shaped)


def _told_otherwise(draft: Draft, name: str) -> bool:
    before, after = (
        (
            s.scoring.criteria[name].fingerprint,
            s.scoring.criteria[name].guided_by,
            s.manifest.provenance.prompt_fingerprint,
        )
        for s in (draft.earlier, draft)
    )
    return before != after


def _results(draft: Draft, labels: Sequence[Label], had_run: bool) -> dict[str, list[_Result]]:
    """A label on an earlier wording counts too, since it may yet be carried over."""
    ids, items = {label.id for label in draft.labels.history}, by_item(labels)
    try:
        earlier = {grade.id: grade for grade in draft.earlier.grades(ids)} if had_run and ids else {}
    except InputError:
        # Grading again is the remedy for damaged grades.
        earlier = {}
    found = defaultdict(list)
    for grade in draft.grades(ids) if ids else ():
        old = earlier.get(grade.id)
        verdicts_before = old.verdicts if old and old.content_hash == grade.content_hash else {}
        for name, verdict in grade.verdicts.items():
            before, truth = verdicts_before.get(name), None
            if own := items.get((grade.id, name)):
                truth = reference(own, draft.scoring.criteria[name].pass_if)
            elif before and before.source == "human":
                truth = before.status
            if truth in ("pass", "fail") and _is_opinion(verdict):
                said = before.original if before else None
                was_right = said.status == truth if said and _is_opinion(said) else None
                found[name].append(_Result(grade.id, grade.content_hash, was_right, verdict.status == truth))
    return found


def _is_opinion(verdict: Verdict) -> bool:
    return bool(verdict.votes) and verdict.status != "error"
