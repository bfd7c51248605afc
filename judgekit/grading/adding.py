"""`grade --add`: new traces join a run, and what it holds already is not written again."""

from collections import Counter
from functools import cached_property

import msgspec

from judgekit.errors import InputError
from judgekit.grading.grader import Checked
from judgekit.model.verdict import Verdict
from judgekit.readers.values import conversation_id
from judgekit.store.manifest import Manifest
from judgekit.store.snapshot import Snapshot
from judgekit.utils.files import fingerprint

_MOST_PROBLEMS = 20


class _Facts(msgspec.Struct):
    metadata: dict[str, object] = {}
    started_at: str | None = None


class _Identity(msgspec.Struct):
    id: str
    content_hash: str
    task_id: str
    trial: int | None = None
    facts: _Facts = msgspec.field(default_factory=_Facts)

    @property
    def conversation(self) -> tuple[str, str | None, int | None] | None:
        """What its turns would have in common with those of another file."""
        name = conversation_id(self.facts.metadata) if self.facts.started_at else None
        return (name, None if self.task_id == self.id else self.task_id, self.trial) if name else None


class Addition:
    """Raises InputError unless the `new` traces are to be graded just as the run's were."""

    def __init__(self, run: Snapshot, new: Manifest, has_other_privacy: bool) -> None:
        self._run, self._earlier = run, run.manifest
        self._again: dict[str, int] = {}
        self.regraded: dict[int, bytes] = {}
        """By row, the grades of traces whose judging had been left unfinished."""
        self.counts: Counter[str] = Counter()
        made = self._earlier.provenance
        if made.rubric_fingerprint != new.provenance.rubric_fingerprint:
            judge = f"the judge {', '.join(made.judges)}" if made.judges else "no judge"
            raise InputError(
                f"{run.path} was graded by the rubric {made.rubric} and {judge}. With --add, give the same rubric, "
                "judge, rulings and --checks-only; to change them, grade all its traces again without --add."
            )
        share = self._earlier.judged_share
        # Earlier formats did not store the share.
        if share != new.judged_share or (share == 1 and not run.tally.sampled.all()):
            remedy = f"Give --sample {share:g}" if share and share < 1 else "Leave out --sample, or grade it all again"
            raise InputError(f"{run.path} had another share of its traces judged, which would bias it. {remedy}.")
        if has_other_privacy:
            raise InputError(f"--add keeps the privacy settings of {run.path}. To change them, grade it all again.")

    def admit(self, checked: Checked) -> Checked | None:
        """None for a trace that the run has. One that still lacks verdicts is graded again, but not stored again."""
        row = self._run.tally.rows_of([checked.id]).get(checked.id)
        new = msgspec.json.decode(checked.grade, type=_Identity)
        is_known = row is not None and int(new.content_hash, 16) == self._run.tally.contents[row]
        if not is_known and new.conversation and new.conversation in self._conversations:
            raise InputError(
                f"The conversation {new.conversation[0]!r} goes on from turns that {self._run.path} holds, so nothing "
                "was added. Name all the files, without --add: only what has changed is judged again."
            )
        if row is None:
            self.counts["added"] += 1
            return checked
        if not is_known:
            raise InputError(
                f"{self._run.path} already has another trace with the id {checked.id!r}, so nothing was added. Give "
                "each trace an id of its own or, if it has changed, grade them all again without --add."
            )
        self.counts["known"] += 1
        if not any(_is_unfinished(own[row]) for own in self._run.tally.verdicts.values()):
            return None
        self._again[checked.id] = row
        return checked._replace(stored=True)

    @cached_property
    def _conversations(self) -> set[object]:
        """This reads every grade, so only a new trace that names a conversation asks for it."""
        if self._run.settings.unit == "trace":
            return set()
        decode = msgspec.json.Decoder(_Identity).decode_lines
        return {one.conversation for _, block in self._run.files.blocks() for one in decode(block)}

    def is_new(self, trace_id: str) -> bool:
        return trace_id not in self._again

    def takes(self, grade: bytes) -> bool:
        """Whether this replaces one of the run's grades, and so must not be added."""
        row = self._again.get(msgspec.json.decode(grade, type=_Identity).id) if self._again else None
        if row is not None:
            self.regraded[row] = grade
        return row is not None

    def complete(self, manifest: Manifest, run: Snapshot) -> None:
        """Make this invocation's manifest that of the whole `run`."""
        earlier, batch = self._earlier, fingerprint(manifest.places)
        # The same files again have the same faults, unless those were mended.
        counted_before = earlier.unreadable_in.get(batch, 0) if manifest.places else 0
        manifest.unreadable_in = earlier.unreadable_in | manifest.unreadable_in
        manifest.unreadable += earlier.unreadable - counted_before
        problems = dict.fromkeys([*manifest.problems, *earlier.problems]) if manifest.unreadable else ()
        manifest.problems = list(problems)[:_MOST_PROBLEMS]
        sources = dict(zip([*earlier.places, *manifest.places], [*earlier.sources, *manifest.sources], strict=True))
        manifest.places, manifest.sources = list(sources), list(sources.values())
        manifest.created_at, manifest.held_out = earlier.created_at, earlier.held_out
        manifest.labels_before_function = earlier.labels_before_function
        manifest.notes = list(dict.fromkeys([*earlier.notes, *manifest.notes]))
        versions = {*earlier.provenance.judge_versions, *manifest.provenance.judge_versions}
        manifest.provenance.judge_versions = sorted(versions)
        if any(_is_unfinished(verdict) for own in run.tally.verdicts.values() for verdict in own.values):
            manifest.stopped = manifest.stopped or earlier.stopped

    def notice(self) -> str:
        added, known = self.counts["added"], self.counts["known"]
        return f"Added {added:,} to {self._run.path}" + (f", which already had {known:,} of these." if known else ".")


def _is_unfinished(verdict: Verdict | None) -> bool:
    if verdict is None:
        return False
    waits = verdict.skipped_for in ("budget", "batch_pending", "not_labelled")
    return waits or verdict.status == "error" or any(item.status == "error" for item in verdict.items)
