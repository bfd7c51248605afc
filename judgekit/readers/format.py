"""What a trace format is, and where in a file a record stands."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from judgekit.model.trace import Trace
from judgekit.readers.values import Record

MAPPING = "mapping"
"""The name of the format that a user's mapping declares."""


class Location(NamedTuple):
    file: str
    stem: str
    """A short name for the file, which no other file of this reading has."""
    line: int = 1
    number: int = 1
    """Which record of the file this is."""
    part: int = 0
    """Which run of that record, if it holds several."""

    def __str__(self) -> str:
        # Line 1 is no help in an array that was written on one line.
        number = self.number + max(self.part - 1, 0)
        return f"{self.file}:{self.line}" + (f" (record {number})" if self.line < number else "")

    @property
    def id(self) -> str:
        """For a trace that has no id of its own."""
        return f"{self.stem}:{self.number}" + (f":{self.part}" if self.part else "")


class Format(NamedTuple):
    """A format in which each record holds one trace."""

    name: str
    marks: tuple[str, ...]
    """Keys of which a record has at least one, so that most formats need not be asked. None to be asked always."""
    matches: Callable[[Record], bool]
    read: Callable[[Record, Location], Trace]
    """What it leaves in the record is searched for calls that it missed."""
    split: Callable[[Record], Iterable[Record]] = lambda record: (record,)
    """Takes apart a document that holds many runs, so that a bad one does not cost the others."""
    defaults: Callable[[Iterable[Record]], Record] = lambda head: {}
    """From a file's first records, values for the keys that some of its records lack."""


class LogFormat(NamedTuple):
    """A format in which a trace is spread over many records, in any order."""

    name: str
    marks: tuple[str, ...]
    matches: Callable[[Record], bool]
    read: Callable[[list[Record], Location], Trace]
    run_of: Callable[[Record], str | None]
    """Which trace a record belongs to; None for a record that belongs to none."""
    split: Callable[[Record], Iterable[Record]] = lambda record: (record,)
    crosses_files: bool = True
    """Whether records with one id in several files are one trace."""
    ending: Callable[[Record], str | None] = lambda record: None
    """How a record closes its run, if it does. Two files that each close a run so hold two runs, whatever their ids."""
    opens: Callable[[Record], bool] | None = None
    """Whether a record starts another run, where the runs of a file follow one another with no ids to tell them by."""
    holder: Callable[[str], str] = lambda file: file
    """What holds the whole of a run that is partly in this file, unless its id joins it to other files."""


def repeated_id(run_id: object) -> str:
    return f"the id {run_id!r} is used by more than one run. Give each run an id of its own."


class NotAnAgentRun(Exception):
    """The records are sound, but show no model or tool at work: a health check in a span file, say."""
