"""A mapping as a format: from a record, or the records of one run, to a trace."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, cast, get_args

from msgspec import Struct

from judgekit.errors import InputError
from judgekit.model.trace import Trace
from judgekit.readers.accounting import note_not_understood
from judgekit.readers.conversation import Conversation
from judgekit.readers.fields import build_trace, warn_once
from judgekit.readers.format import MAPPING, Format, Location, LogFormat, NotAnAgentRun
from judgekit.readers.formats.rows import read_row
from judgekit.readers.mappings.paths import find
from judgekit.readers.mappings.spec import WHOLE_FILE, Mapping, Spans
from judgekit.readers.mappings.steps import StepReader
from judgekit.readers.spans.interpreter import read_spans
from judgekit.readers.spans.span import Kind, Span, ancestors
from judgekit.readers.values import (
    Record,
    as_object,
    dollars,
    literal,
    mapping,
    moment,
    parsed,
    records,
    seconds,
    text,
    word,
)
from judgekit.utils import yamlfile
from judgekit.utils.loose_values import as_list

_OF_THE_START = ("input", "started_at")
_LONGEST_KEPT = 200


class MappedReader:
    def __init__(self, spec: Mapping) -> None:
        self.spec = spec
        self.keys = spec.keys_read()
        self.format: Format | LogFormat
        if spec.group_by:
            self.format = LogFormat(MAPPING, (), bool, self.read_lines, self.run_of, self.split)
        else:
            self.format = Format(MAPPING, (), bool, self.read, self.split)

    def split(self, record: Record) -> list[Record]:
        if not isinstance(record, dict):
            raise TypeError("a record is not an object")
        spec, parts = self.spec, [record]
        if spec.records:
            found = literal(find(spec.records, record))
            parts = list(map(as_object, as_list(found)))
            if found is None:
                raise InputError(f"it has nothing at `{spec.records}`, the mapping's `records`. Correct that path.")
        return [part for part in parts if spec.when is None or find(spec.when, part)]

    def warn_of_fields_not_found(self, head: Iterable[Record], file: str) -> None:
        """A mistyped path finds nothing, just as that of a value which was not recorded."""
        if not self.spec.shows_requests:
            warn_once(f"{file}: the mapping reads no request. If there is one, add `input` under `fields`.")
        # A record that does not fit is reported when it is read.
        with suppress(InputError):
            parts = [part for record in head for part in self.split(record)]
            for name, expression in self.spec.fields.items():
                # Runs have no error as a rule, and a log has its outcome at the end.
                is_rare = name == "error" or (self.spec.group_by and name not in _OF_THE_START)
                if parts and not is_rare and all(find(expression, part) is None for part in parts):
                    advice = f"Check its path, `{expression[:80]}`."
                    warn_once(f"{file}: the mapping finds nothing for `{name}` in the first records. {advice}")

    def run_of(self, line: Record) -> str:
        return "" if self.spec.group_by == WHOLE_FILE else text(find(self.spec.group_by, line)) or ""

    def read(self, record: Record, place: Location) -> Trace:
        row = self._fields([record])
        if "metadata" not in self.spec.fields:
            row["metadata"] = {key: value for key, value in record.items() if key not in self.keys and _is_brief(value)}
        return self._trace(row, [record], place)

    def read_lines(self, lines: list[Record], place: Location) -> Trace:
        spans = self.spec.spans
        _sort_by_time(lines, self.spec.time_of_a_line)
        outermost = [line for line in lines if spans and not find(spans.parent, line)]
        run_id = self.run_of(lines[0])
        trace = self._trace({"id": run_id} | self._fields(outermost if spans else lines), lines, place)
        if not run_id and self.spec.group_by != WHOLE_FILE:
            note_not_understood(trace, "lines with nothing at the mapping's `group_by`, which may be of several runs")
        return trace

    def _fields(self, lines: list[Record]) -> Record:
        row = {}
        for name, expression in self.spec.fields.items():
            values = (find(expression, line) for line in (lines if name in _OF_THE_START else reversed(lines)))
            if (value := next((value for value in values if value is not None), None)) is not None:
                row[name] = value
        for name in row.keys() & {"messages", "request", "response", "metadata", "usage", "tools"}:
            row[name] = parsed(row[name])
        if "metadata" in row:
            row["metadata"] = {key: value for key, value in mapping(row, "metadata").items() if value is not None}
        return row

    def _trace(self, row: Record, lines: list[Record], place: Location) -> Trace:
        spec = self.spec
        if spec.spans:
            return _of_spans(spec.spans, row, lines, place)
        if not spec.steps:
            if row.keys().isdisjoint(("output", "messages", "response")):
                if "output" not in spec.fields or not row.get("error"):
                    raise self._nothing_found()
                row["output"] = ""
            return read_row(row, place)
        reader = StepReader()
        if spec.group_by:
            reader.read_entries(spec.steps, lines)
        else:
            reader.apply(spec.steps, lines[0])
        totals, conversation = reader.finish(), reader.conversation
        if not conversation.steps and row.keys().isdisjoint(("output", "error")):
            # Lines that no rule reads would have left a step, so these were all passed over on purpose.
            raise NotAnAgentRun if spec.group_by else self._nothing_found()
        conversation.calls_recorded &= bool(conversation.calls) or any(rule.shows_calls for rule in spec.steps)
        return build_trace(totals | row, conversation, place)

    def _nothing_found(self) -> InputError:
        return InputError(
            "the mapping finds no message and no answer here. Check its paths, or pass over it by `when`."
        )


def _is_brief(value: Any) -> bool:
    return isinstance(value, int | float) or (isinstance(value, str) and 0 < len(value) <= _LONGEST_KEPT)


def _of_spans(spec: Spans, row: Record, lines: list[Record], place: Location) -> Trace:
    listed = [span for line in lines for span in records(literal(find(spec.each, line)))] if spec.each else lines
    found = [pair for number, one in enumerate(listed) for pair in _tree(spec, one, str(number), None)]
    if not found:
        raise InputError(f"the mapping finds no spans at `{spec.each}`. Correct that path.")
    kept = [span for span, _ in found]
    if skipped := {span.id for span, given in found if _kind(spec, given) == "skip"}:
        parents = {span.id: span.parent for span in kept}
        kept = [span for span in kept if skipped.isdisjoint({span.id, *ancestors(span, parents)})]
        # A scorer's calls are not the agent's, and so must not be taken for calls that were lost.
        ids = {span.id for span in kept}
        for given in (given for span, given in found if span.id not in ids):
            given.clear()
    described = build_trace(row, Conversation(), place)
    trace = read_spans(described.run_id, kept, described.metadata)
    for section in ("task", "config", "outcome"):
        _overlay(getattr(trace, section), getattr(described, section))
    trace.trial, trace.started_at = described.trial, described.started_at or trace.started_at
    for what in described.not_understood:
        note_not_understood(trace, what)
    return trace


def _overlay(section: Struct, given: Struct) -> None:
    for name in section.__struct_fields__:
        if (value := getattr(given, name)) not in (None, [], {}):
            setattr(section, name, value)


def _kind(spec: Spans, given: Record) -> str:
    kind = text(find(spec.kind, given)) or "other"
    return spec.kinds.get(kind) or (kind if kind in (*get_args(Kind), "skip") else "unknown")


def _tree(spec: Spans, given: Record, place: str, above: str | None) -> Iterator[tuple[Span, Record]]:
    """`place` stands in for the id of a span that has none."""
    error = find(spec.error, given)
    span = Span(
        text(find(spec.id, given)) or place,
        above or text(find(spec.parent, given) or None),
        cast("Kind", _kind(spec, given)),
        word(find(spec.name, given)),
        _seconds(find(spec.start, given)),
        _seconds(find(spec.end, given)),
        parsed(find(spec.input, given)),
        parsed(find(spec.output, given)),
        error="failed" if error is True else text(error or None),
        model=word(find(spec.model, given)),
        usage=mapping(parsed(find(spec.usage, given))),
        cost=dollars(find(spec.cost_usd, given)),
        tools=parsed(find(spec.tools, given)),
        call_id=word(find(spec.call_id, given)),
    )
    yield span, given
    for number, child in enumerate(records(find(spec.children, given))):
        yield from _tree(spec, child, f"{place}.{number}", span.id)


def _sort_by_time(lines: list[Record], time: str | None) -> None:
    """Rotated files may be named in any order. If a line has no time, all stay as they were read."""
    timed = []
    for line in lines:
        if (when := _seconds(find(time, line))) is None:
            return
        timed.append((when, line))
    lines[:] = [line for _, line in sorted(timed, key=lambda pair: pair[0])]


def _seconds(value: Any) -> float | None:
    return seconds(value) or seconds(moment(value))


def load(path: str) -> str:
    """The mapping in a file, checked, in a form that a worker on another machine can be sent."""
    return yamlfile.load(path, Mapping).model_dump_json(exclude_defaults=True)


@cache
def reader_of(loaded: str) -> MappedReader:
    return MappedReader(Mapping.model_validate_json(loaded))


@cache
def shipped(name: str) -> MappedReader:
    return MappedReader(yamlfile.load(Path(__file__).parent.parent / "formats" / f"{name}.yaml", Mapping))
