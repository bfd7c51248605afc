"""Who gave each answer, and which version of the trace they read, where a file does not say.

A path tells neither: files are moved, copied and saved over by someone else.
"""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path

from msgspec.structs import replace

from judgekit.model.label import Label
from judgekit.model.run_files import REVIEW
from judgekit.runs.labels import KnownFile
from judgekit.runs.manifest import place_of
from judgekit.runs.state import Snapshot
from judgekit.utils.files import fingerprint

_TELLING = 5
"""So many answers that all repeat part of another file's are a copy. Fewer may be a third person's casting vote."""


class Reviewers:
    def __init__(self, run: Snapshot) -> None:
        self._run, self._known = run, run.labels.files
        self._said: dict[str, dict[tuple[str, str, str], Label]] = defaultdict(dict)
        """By file, the latest label on each trace and criterion under each name, which is empty if unsigned."""
        self._unsigned: dict[tuple[str, str], dict[str, Label]] = defaultdict(dict)
        """By file and row, the answer of each person who left it unsigned."""
        self._latest: dict[tuple[str, str, str], Label] = {}
        self.copies: list[str] = []
        for label in run.labels.history:
            if not label.carried:
                self._note(label)

    def attribute(self, path: str, answers: Sequence[tuple[Label, str]]) -> list[Label]:
        """Complete one file's labels, each of which comes with the key that its row has today."""
        file, is_copy = self._recognise(path, [label for label, _ in answers]) if path else ("", False)
        picked = file in self._known and self._known[file].hand_picked
        labels: list[Label] = []
        renewed, left_behind = [], False
        for label, today in answers:
            before = self._said[file].get((label.id, label.key, label.annotator))
            label = replace(label, file=file)
            read = before or self._under_another_name(label)
            if before and is_copy and label.row in ("", before.row) and label.rating is None:
                # An old copy must not undo a correction.
                label = replace(label, answer=before.answer)
            if not label.row:
                # An answer that has not changed is still about the version of the trace that it first met.
                row = read.row if read and _written(read) == _written(label) else today
                left_behind |= row != today
                if read and read.row != row:
                    renewed.append(len(labels))
                label = replace(label, row=row)
            if picked or (read and read.row == label.row and read.origin == "hand_picked"):
                label = replace(label, origin="hand_picked")
            if file and not label.annotator:
                label = replace(label, annotator=self._person(label))
            labels.append(label)
        # Answers that move on to a changed trace without the rest would be a sample of nothing but changes.
        if left_behind:
            for place in renewed:
                labels[place] = replace(labels[place], origin="hand_picked")
        for label in labels:
            self._note(label)
        return labels

    def _under_another_name(self, label: Label) -> Label | None:
        """The file's last answer to the same question, if one of the two is unsigned.

        Filling in a name, or taking it out, is no new reading of the trace.
        """
        latest = self._latest.get((label.file, label.id, label.key))
        return latest if latest and (latest.unsigned or not label.annotator) else None

    def _note(self, label: Label) -> None:
        self._said[label.file][label.id, label.key, "" if label.unsigned else label.annotator] = label
        self._latest[label.file, label.id, label.key] = label
        if label.unsigned:
            self._unsigned[label.file, label.row][label.annotator] = label

    def _recognise(self, path: str, labels: Sequence[Label]) -> tuple[str, bool]:
        """The name under which the run knows this file, and whether this is a copy of that one."""
        name, place = os.path.relpath(path, self._run.path), place_of(path)
        if name == REVIEW:
            return name, False
        digest = fingerprint(sorted(repr((one.id, one.key, one.annotator, _written(one))) for one in labels))
        name = next((known for known, file in self._known.items() if file.place == place and known != REVIEW), name)
        original = None if self._said.get(name) else next(self._originals(digest, labels), None)
        if original and not any(label.annotator for label in labels):
            self.copies.append(f"{path} repeats {Path(original).name}")
        if original != REVIEW:
            file = self._known.setdefault(original or name, KnownFile(place))
            file.hand_picked |= any(label.origin == "hand_picked" for label in labels)
            if digest not in file.digests:
                file.digests.append(digest)
        return original or name, original is not None

    def _originals(self, digest: str, labels: Sequence[Label]) -> Iterator[str]:
        """The files of which this one is a copy, perhaps made earlier or filled in further."""
        for name, theirs in self._said.items():
            # A label file of one's own may have been signed since.
            was_unsigned = not any(annotator for _, _, annotator in theirs)
            ours = {(one.id, one.key, "" if was_unsigned and not one.row else one.annotator): one for one in labels}
            shared = [key for key in ours if key in theirs]
            same = all(_written(ours[key]) == _written(theirs[key]) for key in shared)
            nested = len(shared) == len(theirs) or _TELLING <= len(shared) == len(ours)
            other_version = any(ours[key].row not in ("", theirs[key].row) for key in shared)
            seen = name in self._known and digest in self._known[name].digests
            if name and not other_version and (seen or (shared and same and nested)):
                yield name

    def _person(self, label: Label) -> str:
        """A queue that comes back under a name that another copy had, with another answer, may be someone else's."""
        if label.is_edited_in_place:
            return label.file
        earlier = self._unsigned[label.file, label.row]
        same = next((name for name, other in earlier.items() if _written(other) == _written(label)), None)
        if same or label.answer == "unsure":
            return same or next(reversed(earlier), label.file)
        names = (f"{label.file} ({number})" if number > 1 else label.file for number in count(1))
        return next(name for name in names if name not in earlier or earlier[name].answer == "unsure")


def _written(label: Label) -> object:
    return label.answer if label.rating is None else label.rating
