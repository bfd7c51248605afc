"""What code can see of one trace, kept small enough to hold for a whole run."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Literal, NamedTuple

from msgspec import Struct

from judgekit.checks.calls import only_reads
from judgekit.checks.fields import failed
from judgekit.checks.results import verified, verifies
from judgekit.checks.values import decoded, difference
from judgekit.model.grade import Grade
from judgekit.model.trace import Call, ExpectedCall, Trace
from judgekit.model.vocabulary import BAD, GOOD, as_word
from judgekit.utils.text import as_text

Kind = Literal[
    "missing",
    "wrong",
    "extra",
    "loop",
    "error",
    "unrecovered",
    "empty",
    "stop",
    "status",
    "crash",
    "silent",
    "called",
    "skipped",
    "repeats",
    "argument",
    "result",
    "unprepared",
    "phrase",
]
"""Of patterns that describe the same traces, the one that comes first here is kept."""

LOOP = 3
_REPEATS = (2, 3, 5, 10)
_ANSWER_ENDS = 1000
"""Of a long answer, this many characters are read at each end."""
BETWEEN_WORDS = r"\s!-&(-/:-@\[-`{-~¡¿«»“”„—–…।。、，！？：；（）"
"""Not `\\W`, which would split words at the vowel signs of many scripts."""
_WORD = re.compile(f"[^{BETWEEN_WORDS}]+")
_SETTING = re.compile(r"[^\d\n]{1,24}")
_LONGEST_RESULT = 4000
_LONGEST_ENDING = 60


class TracePattern(NamedTuple):
    kind: Kind
    subject: str = ""
    """A tool, an ending or a phrase. With none, a difference from the expected calls is in any tool that writes."""
    detail: str = ""
    """The tool that should have come first, a number of calls, or a key and its value as JSON."""


class TraceFeatures(Struct, gc=False):
    id: str
    task: str
    failed: bool | None
    """None where nothing says."""
    plain: dict[TracePattern, int | None]
    """Each with its step: the patterns that take no knowledge of other traces."""
    worked: dict[str, int] | None
    """The step of each tool's first success. None if calls may be missing."""
    words: str
    """The answer's words in lower case, with a space before and after each."""
    last_step: int | None

    def has(self, pattern: TracePattern) -> bool:
        return any(self.shows([pattern]))

    def shows(self, sought: Iterable[TracePattern]) -> Iterator[tuple[TracePattern, int | None]]:
        """Which of these patterns it has, and at which step."""
        plain, worked = self.plain, self.worked
        for pattern in sought:
            kind, subject, detail = pattern
            if kind == "phrase":
                if subject in self.words:
                    yield pattern, self.last_step
            elif kind == "skipped":
                if worked is not None and ("called", subject, "") not in plain:
                    yield pattern, self.last_step
            elif kind == "unprepared":
                step = plain.get(TracePattern("called", subject))
                if worked is not None and step is not None and step <= worked.get(detail, step):
                    yield pattern, step
            elif pattern in plain:
                yield pattern, plain[pattern]


def extract_features(trace: Trace, grade: Grade) -> TraceFeatures:
    last = trace.steps[-1].step if trace.steps else None
    whole = trace.calls_recorded and not trace.gap
    plain: dict[TracePattern, int | None] = {}
    for pattern, step in (*_of_calls(trace), *(_from_expected(trace, last) if whole else ())):
        plain.setdefault(pattern, step)
    plain |= dict.fromkeys(_of_ending(trace), last)
    worked = {call.tool.name: call.step for call in reversed(trace.calls) if _worked(call)} if whole else None
    return TraceFeatures(
        grade.id, grade.task_id, _has_failed(trace, grade), plain, worked, _words(trace.answer or ""), last
    )


def _has_failed(trace: Trace, grade: Grade) -> bool | None:
    if grade.outcome in ("pass", "fail"):
        return grade.outcome == "fail"
    # Where questions are still open, a recorded success is the best word there is.
    return False if trace.outcome.succeeded else None


def _words(answer: str) -> str:
    if len(answer) > 2 * _ANSWER_ENDS:
        # No phrase may hold a digit, so none will span the cut.
        answer = f"{answer[:_ANSWER_ENDS]} 0 {answer[-_ANSWER_ENDS:]}"
    # In lower case, Turkish İ becomes two characters that no pattern would match it by.
    words = _WORD.findall(answer.lower().replace("i\u0307", "İ"))
    return f" {' '.join(words)} "


def _worked(call: Call) -> bool:
    return verified(call) is not False if verifies(call.tool.name) else not failed(call)


def _of_calls(trace: Trace) -> Iterator[tuple[TracePattern, int | None]]:
    made: Counter[str] = Counter()
    unrecovered: dict[str, int] = {}
    for step, tool in trace.calls:
        if "*" in tool.name:
            continue  # a check would take it for a wildcard
        made[tool.name] += 1
        result = tool.result
        if isinstance(result, str) and result.startswith("{") and len(result) < _LONGEST_RESULT:
            result = decoded(result)
        yield from ((pattern, step) for pattern in _of_values("argument", tool.name, tool.args))
        yield from ((pattern, step) for pattern in _of_values("result", tool.name, result))
        if made[tool.name] == 1:
            yield TracePattern("called", tool.name), step
        elif made[tool.name] in _REPEATS:
            yield TracePattern("repeats", tool.name, str(made[tool.name])), step
        if tool.error is not None:
            unrecovered.setdefault(tool.name, step)
            yield TracePattern("error", tool.name), step
            continue
        unrecovered.pop(tool.name, None)
        if tool.result in ("", "[]", "{}", [], {}):
            yield TracePattern("empty", tool.name), step
    yield from ((TracePattern("unrecovered", name), step) for name, step in unrecovered.items())
    if max(made.values(), default=0) < LOOP:
        return
    loop = trace.longest_loop
    if len(loop) >= LOOP:
        yield TracePattern("loop"), loop[LOOP - 1].step


def _of_values(kind: Kind, tool: str, fields: object) -> Iterator[TracePattern]:
    """Flags and short words. Anything with a digit is likely to belong to one task."""
    if not isinstance(fields, dict):
        return
    for key, value in fields.items():
        if isinstance(value, bool) or (isinstance(value, str) and _SETTING.fullmatch(value)):
            yield _value_pattern(kind, tool, key, value)


@lru_cache(maxsize=1 << 16)
def _value_pattern(kind: Kind, tool: str, key: str, value: str | bool) -> TracePattern:
    return TracePattern(kind, tool, as_text([key, value]))


def _from_expected(trace: Trace, last: int | None) -> Iterator[tuple[TracePattern, int | None]]:
    if trace.task.expected_tool_calls is None or any(call.tool.args is None for call in trace.calls):
        return
    spare = [call for call in trace.calls if not failed(call)]

    def take(wanted: ExpectedCall, by_name: bool) -> Call | None:
        for place, call in enumerate(spare):
            if call.tool.name != wanted.name:
                continue
            if by_name or wanted.args is None or not difference(wanted.args, call.tool.args, partial=True):
                return spare.pop(place)
        return None

    found: list[tuple[Kind, str, int | None]] = []
    # Every exact match is made first, so that a near miss cannot use up the call that another needs.
    unmatched = [wanted for wanted in trace.task.expected_tool_calls if not take(wanted, by_name=False)]
    for wanted in unmatched:
        near = take(wanted, by_name=True)
        found.append(("wrong", wanted.name, near.step) if near else ("missing", wanted.name, last))
    found += [("extra", call.tool.name, call.step) for call in spare if not only_reads(call.tool.name)]
    for kind, tool, step in found:
        yield TracePattern(kind, tool), step
        if not only_reads(tool):
            yield TracePattern(kind), step


def _of_ending(trace: Trace) -> Iterator[TracePattern]:
    outcome = trace.outcome
    endings: dict[Kind, str | None] = {"stop": outcome.stop_reason, "status": outcome.status}
    for kind, ending in endings.items():
        # One that says how well the run went is its outcome, and explains nothing.
        if ending and len(ending) <= _LONGEST_ENDING and as_word(ending) not in (GOOD | BAD) - {"gave_up"}:
            yield TracePattern(kind, ending)
    if outcome.crash and as_word(outcome.crash) not in BAD:
        yield TracePattern("crash")
    if not (trace.answer or "").strip() and not trace.gap:
        yield TracePattern("silent")
