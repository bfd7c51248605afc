"""When a run is graded again: what becomes of its labels, its earlier traces and whatever privacy now forbids."""

import logging
import shutil
from collections import defaultdict
from collections.abc import Collection
from contextlib import closing
from functools import cache

from msgspec.structs import replace

from judgekit.model.label import reference
from judgekit.model.run_files import CACHE, PREVIOUS, TRIALS
from judgekit.model.verdict import WORTH
from judgekit.redaction.pseudonyms import pseudonym
from judgekit.reports.exports import FORMATS
from judgekit.review.sheet import clean_sheets, rename_in_sheets
from judgekit.runs.results import Results
from judgekit.store.manifest import Tried
from judgekit.store.snapshot import Draft


def rename_traces(draft: Draft) -> None:
    """Where ids have become pseudonyms, or the reverse, the labels, the queue and the review files follow."""
    redactor = draft.settings.privacy.redactor

    @cache
    def renamed(name: str) -> str:
        for grade in draft.grades([name]):
            return grade.id
        return name if redactor.redact(name) == name else pseudonym(name)

    draft.rewrite_labels(lambda label: replace(label, id=renamed(label.id)))
    draft.queue.rows = [replace(row, trace_id=renamed(row.trace_id)) for row in draft.queue.rows]
    draft.queue.order = list(map(renamed, draft.queue.order))
    rename_in_sheets(draft.path, renamed)


def set_aside(draft: Draft, stricter: bool) -> str | None:
    """Keep the earlier run if this one is of other traces. Returns what to tell the user."""
    before, now = draft.earlier.tally, draft.tally
    rows = now.find(before.keys)
    gone = len(before) - int((now.contents[rows[rows >= 0]] == before.contents[rows >= 0]).sum())
    if not gone and set(draft.earlier.manifest.places) <= set(draft.manifest.places):
        return None
    change = f"{gone:,} of its traces are changed or gone" if gone else "it was made from other files"
    fate = "is not kept, under the stricter privacy settings" if stricter else f"is kept in {draft.keep_earlier()}"
    return f"This replaces the earlier run in {draft.path}: {change}. That run {fate}."


def tried(earlier: Results | None, run: Results, on_purpose: bool) -> dict[str, Tried]:
    """By criterion, what a change to its judge did on the labelled traces. `on_purpose`, also where it is the same."""
    before = {grade.id: grade for grade in earlier.grades(run.labelled_grades)} if earlier else {}
    rights: dict[str, dict[str, tuple[bool | None, bool]]] = defaultdict(dict)
    for row in sorted(run.tally.rows_of(run.labelled_grades).values()):
        grade = run.stored.files.grade(row)
        old = before.get(grade.id)
        for name, verdict in grade.verdicts.items():
            was = old.verdicts.get(name) if old and old.content_hash == grade.content_hash else None
            labels = run.answers.get((grade.id, name))
            # A label on an earlier wording counts too, since it may yet be carried over.
            truth = reference(labels, run.scoring.criteria[name].pass_if) if labels else was and was.human
            if truth in WORTH and verdict.is_opinion:
                was_right = was.original.result == truth if was and was.original.is_opinion else None
                rights[name][grade.id] = was_right, verdict.result == truth

    def has_changed(name: str) -> bool:
        about = earlier.scoring.criteria.get(name) if earlier else None
        return bool(about and about.judged_by and about.judged_by != run.scoring.criteria[name].judged_by)

    names = [name for name in rights if has_changed(name)] or (list(rights) if on_purpose else [])
    return {name: _tried(rights[name]) for name in names}


def _tried(rights: dict[str, tuple[bool | None, bool]]) -> Tried:
    fixed = [trace_id for trace_id, (before, now) in rights.items() if now and before is False]
    broke = [trace_id for trace_id, (before, now) in rights.items() if before and not now]
    agreed = sum(now for _, now in rights.values())
    compared = any(before is not None for before, _ in rights.values())
    return Tried(len(rights), agreed - len(fixed) + len(broke) if compared else None, agreed, fixed, broke)


def clean(draft: Draft, replies_in_use: Collection[bytes]) -> None:
    """This comes before the commit, so that a run never claims settings which its files do not keep.

    The replies in use answered the traces as they are now masked, so they cannot quote what was masked.
    """
    from judgekit.judges.cache import Cache

    privacy, folder = draft.settings.privacy, draft.path
    redactor = privacy.redactor
    if (folder / CACHE).exists():
        with closing(Cache(folder / CACHE)) as cache:
            cache.remove_words(replies_in_use)
    for trial in (folder / TRIALS).glob("*.trial.json"):
        if privacy.no_content or redactor.masks(trial.read_bytes()).kinds:
            trial.unlink()
    # Format version 1 left damaged caches and half-written files lying.
    for leftover in (*folder.glob(f"{CACHE}.damaged-*"), *folder.glob(".*.part")):
        leftover.unlink()
    draft.rewrite_labels(lambda label: label.redacted(redactor.redact).without_judges_words())
    shutil.rmtree(folder / PREVIOUS, ignore_errors=True)
    exports = [name for name, _ in FORMATS.values()]
    spared = [str(path) for path in clean_sheets(Results(draft), redactor) if path.name not in exports]
    if draft.earlier.is_graded:
        untouched = ", ".join([*spared, "a shared --cache, and review files exported to other folders"])
        logging.getLogger("judgekit").warning(
            "%s is cleaned to the stricter settings. Not touched: %s.", folder, untouched
        )
