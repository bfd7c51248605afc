"""The run folder: grades, the traces they are about, and where they came from."""

import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar

import msgspec
from filelock import FileLock, Timeout
from msgspec import Struct, field

from judgekit.errors import InputError
from judgekit.plumbing.files import StrPath, load_json, replacing, save_json
from judgekit.records.grade import Grade, Scoring
from judgekit.records.trace import Trace
from judgekit.records.usage import Usage

if TYPE_CHECKING:
    import pandas as pd

T = TypeVar("T")

_REBUILD = "Run the command that made this folder again; cached replies and labels are kept."
# Each line starts with its id, so the lines that are not wanted need no decoding.
_LEADING_ID = re.compile(rb'\{"\w+": ?("(?:[^"\\]|\\.)*")')


class Provenance(Struct):
    judgekit: str
    python: str
    rubric: str
    rubric_fingerprint: str
    judges: list[str] = field(default_factory=list)
    judge_versions: list[str] = field(default_factory=list)
    """The model names that the replies themselves carried."""
    judge_parameters: dict[str, list[str]] = field(default_factory=dict)
    """By judge, the optional parameters that were sent: those it rejected are left out."""
    prompt_fingerprint: str | None = None


class Manifest(Struct):
    """run.json."""

    format_version: int
    created_at: str
    scoring: Scoring
    provenance: Provenance
    sources: list[str] = field(default_factory=list)
    context: str | None = None
    """The rubric's background, which a reviewer needs as much as the judge."""
    usage: Usage = field(default_factory=Usage)
    """What the latest invocation spent on judging."""
    unreadable: int = 0
    problems: list[str] = field(default_factory=list)
    """The first unreadable records, each with its file and line."""
    notes: list[str] = field(default_factory=list)
    """Things that a reader of the numbers must know, one sentence each."""
    stopped: str | None = None
    """Why the run is incomplete, if it is: an interruption, a spent budget, a pending batch."""


class Run:
    """A graded set of traces on disk. Grades are streamed, so a run of any size opens at once."""

    def __init__(self, path: StrPath) -> None:
        self.path = Path(path)
        self._lock = FileLock(self.path / ".lock", thread_local=False)

    @classmethod
    def load(cls, run: "StrPath | Self") -> Self:
        """Open a run folder. A Run is returned as it is, so that functions can take either."""
        if not isinstance(run, Run):
            run = cls(run)
        if not (run.path / "run.json").is_file():
            raise InputError(f"{run.path}: not a run folder. Give the folder that `judgekit grade` printed.")
        return run

    def __repr__(self) -> str:
        return f"Run({str(self.path)!r})"

    @cached_property
    def manifest(self) -> Manifest:
        return load_json(self.path / "run.json", Manifest, _REBUILD)

    @property
    def scoring(self) -> Scoring:
        return self.manifest.scoring

    def grades(self, ids: Collection[str] | None = None) -> Iterator[Grade]:
        """All the grades in the order of the input, or those with the given ids."""
        return self._records("grades.jsonl", Grade, ids)

    def traces(self, ids: Collection[str] | None = None) -> Iterator[Trace]:
        """The redacted traces, or those with the given ids. None are stored under `--no-content`."""
        return self._records("traces.jsonl", Trace, ids) if (self.path / "traces.jsonl").exists() else iter(())

    def save_manifest(self, manifest: Manifest) -> None:
        save_json(self.path / "run.json", manifest)
        self.manifest = manifest

    def save_grades(self, grades: Iterable[Grade]) -> None:
        """Replace the grades, all or nothing. `grades` may be reading from this run."""
        with replacing(self.path / "grades.jsonl") as file:
            for grade in grades:
                file.write(msgspec.json.encode(grade) + b"\n")

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Be the only writer. The lock may be nested, and dies with its process."""
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            held = self._lock.acquire(blocking=False)
        except Timeout:
            raise InputError(
                f"{self.path}: another judgekit process is writing here. Wait for it, or choose another --out."
            ) from None
        with held:
            yield

    def to_frame(self) -> "pd.DataFrame":
        """One row a trace: its id, task, outcome and facts, then a column of statuses for each criterion."""
        import pandas as pd

        def row(grade: Grade) -> dict[str, Any]:
            about = {"id": grade.id, "task_id": grade.task_id, "trial": grade.trial, "outcome": grade.outcome}
            about |= msgspec.structs.asdict(grade.facts)
            verdicts = grade.verdicts.items()
            return about | {f"{name}_status" if name in about else name: v.status for name, v in verdicts}

        return pd.DataFrame(map(row, self.grades()))

    def _records(self, name: str, kind: type[T], ids: Collection[str] | None) -> Iterator[T]:
        decode = msgspec.json.Decoder(kind).decode
        wanted = None if ids is None else {msgspec.json.encode(name) for name in ids}
        with (self.path / name).open("rb", buffering=1 << 20) as file:
            for number, line in enumerate(file, 1):
                if wanted is not None and not wanted:
                    return
                try:
                    if wanted is None:
                        yield decode(line)
                    elif (found := _LEADING_ID.match(line)) and found[1] in wanted:
                        wanted.remove(found[1])
                        yield decode(line)
                except (msgspec.DecodeError, UnicodeDecodeError) as error:
                    raise InputError(f"{self.path / name}:{number}: damaged ({error}). {_REBUILD}") from error
