"""After privacy settings grow stricter: remove what they forbid from the files that grading does not write afresh."""

import logging
from collections.abc import Collection
from contextlib import closing

from judgekit.model.run_files import CACHE, MANIFEST, PREVIOUS, TRIALS
from judgekit.reports.exports import FORMATS
from judgekit.review.binding import follow_ids
from judgekit.review.sheet import clean_sheets, rename_in_sheets
from judgekit.runs.state import Draft


def rename_traces(draft: Draft) -> None:
    """Where ids have become stand-ins, or the reverse, the labels, the queue and the review files follow."""
    rename_in_sheets(draft.path, follow_ids(draft))


def clean(draft: Draft, replies_in_use: Collection[bytes]) -> None:
    """This comes before publishing, so that a run never claims settings which its files do not keep.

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
    draft.labels.history = [label.redacted(redactor.redact) for label in draft.labels.history]
    draft.remove(PREVIOUS)
    exports = [name for name, _ in FORMATS.values()]
    spared = [str(path) for path in clean_sheets(draft, redactor) if path.name not in exports]
    if MANIFEST in draft.earlier.files:
        untouched = ", ".join([*spared, "a shared --cache, and review files exported to other folders"])
        logging.getLogger("judgekit").warning(
            "%s is cleaned to the stricter settings. Not touched: %s.", folder, untouched
        )
