"""The final answer against what it should be."""

import re
import unicodedata
from typing import Any, Literal

import msgspec
from pydantic import Field, NonNegativeFloat

from judgekit.checks.base import Check
from judgekit.checks.fields import dig, recorded
from judgekit.checks.patterns import Pattern, find
from judgekit.checks.schemas import Schema, violation
from judgekit.checks.values import brief, difference, parsed
from judgekit.errors import MissingData
from judgekit.plumbing.text import as_text
from judgekit.plumbing.yamlfile import Names
from judgekit.records.trace import Trace
from judgekit.records.verdict import Verdict

_NUMBER = re.compile(r"(?<![A-Za-z0-9.])(-?)[$€£¥]?((?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?(?:[eE][-+]?\d+)?|\.\d+)")
_SEPARATOR = re.compile(r"[,;\n，；、]")


class AnswerEquals(Check):
    """The answer equals the expected value.

    `value` defaults to the task's reference. Text is compared without regard to spacing, a final full stop or (unless
    `match_case` is set) case; JSON and numbers by value. `field` picks one part of a JSON answer, as in `items[0].sku`.
    `any_order` compares lists, or text separated by commas or lines, in any order.

    Example: {answer_equals: {field: city, value: 北京}}
    """

    value: Any = None
    field: str | None = None
    any_order: bool = False
    match_case: bool = False

    def run(self, trace: Trace) -> Verdict:
        wanted, given = _or_reference(self.value, trace), _answer(trace, self.field)
        if self.field and self.value is None and isinstance(parsed(wanted), dict):
            wanted = recorded(dig(parsed(wanted), self.field), f"{self.field} in its reference")
        same = not difference(self._comparable(wanted), self._comparable(given))
        return _about(trace, same, self.field, given, "" if same else f", not {brief(wanted)}")

    def _comparable(self, value: Any) -> Any:
        value = parsed(value)
        if not self.any_order:
            return self._normal(value)
        if isinstance(value, str):
            value = [part for part in _SEPARATOR.split(value) if part.strip()]
        items = value if isinstance(value, list) else [value]
        return sorted(msgspec.json.encode(self._normal(item), order="sorted") for item in items)

    def _normal(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self._normal(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self._normal(item) for item in value]
        if isinstance(value, str):
            text = _plain(value, self.match_case).rstrip(".。")
            value = read if isinstance(read := parsed(text), int | float) else text
        return int(value) if isinstance(value, float) and value.is_integer() else value


class AnswerContains(Check):
    """The answer contains the expected text.

    `text` is one text or several, and defaults to the task's reference. `need` says whether `all` or `any` of them must
    appear. A number does not count inside a longer one: 40 is not in 400.

    Example: {answer_contains: [A17, refund]}
    """

    text: Names | None = None
    need: Literal["all", "any"] = "all"
    match_case: bool = False

    def run(self, trace: Trace) -> Verdict:
        wanted = _or_reference(self.text, trace)
        texts = [as_text(one) for one in wanted] if isinstance(wanted, list | tuple) else [as_text(wanted)]
        answer = _plain(_answer(trace), self.match_case)
        found = [text for text in texts if mentions(answer, _plain(text, self.match_case))]
        absent = [text for text in texts if text not in found]
        if absent and (self.need == "all" or not found):
            return Verdict.of(False, f"the answer does not contain {brief(absent[0])}", answer_step(trace))
        return Verdict.of(True, f"the answer contains {brief(found[0])}", answer_step(trace))


class AnswerMatches(Check):
    """The answer has a match for the regular expression `pattern`.

    Start it with `(?i)` to ignore case. A search that takes over a second is stopped, and is `unsure`.

    Example: {answer_matches: '(?i)ticket T-[0-9]+'}
    """

    pattern: Pattern
    field: str | None = None

    def run(self, trace: Trace) -> Verdict:
        given = _answer(trace, self.field)
        found = given is not None and bool(find(self.pattern, as_text(given), first_only=True))
        ending = f", which {'matches' if found else 'does not match'} {self.pattern}"
        return _about(trace, found, self.field, given, ending)


class AnswerCloseTo(Check):
    """The number in the answer is close to the expected one.

    `value` defaults to the task's reference. It may be off by `tolerance`, or by the share `relative` of itself. Where
    an answer has several numbers, `pick` says which is meant: `first`, `last` or `any`. Without `pick` the last one
    passes, and a match only among the others is `unsure`.

    Example: {answer_close_to: {value: 3.14, tolerance: 0.01}}
    """

    value: float | None = None
    tolerance: NonNegativeFloat = 0
    relative: NonNegativeFloat = 1e-9
    pick: Literal["first", "last", "any"] | None = None
    field: str | None = None

    def run(self, trace: Trace) -> Verdict:
        references = _numbers(_or_reference(self.value, trace))
        if len(references) != 1:
            raise MissingData("the reference is not one number")
        (wanted,), numbers = references, _numbers(_answer(trace, self.field))
        if not numbers:
            return Verdict.of(False, f"the answer has no number; {wanted:.12g} was expected", answer_step(trace))
        # The last factor forgives binary rounding: 1.1 is within 0.1 of 1.
        margin = max(self.tolerance, self.relative * abs(wanted)) * (1 + 1e-9)
        close = [number for number in numbers if abs(number - wanted) <= margin]
        meant = close[0] if close and self.pick == "any" else numbers[0 if self.pick == "first" else -1]
        if close and meant not in close and not self.pick:
            return Verdict.unsure(f"the answer has {close[0]:.12g} but ends on {meant:.12g}", answer_step(trace))
        return Verdict.of(meant in close, f"the answer is {meant:.12g}; {wanted:.12g} was expected", answer_step(trace))


class AnswerSchema(Check):
    """The answer is JSON, bare or in a code fence, and is valid.

    `schema` is a JSON Schema whose `$ref`s point only inside itself. Without one, any JSON passes.

    Example: {answer_schema: {type: object, required: [city]}}
    """

    takes_mapping = True

    json_schema: Schema = Field({}, alias="schema")

    def run(self, trace: Trace) -> Verdict:
        answer = _answer(trace)
        value = parsed(answer)
        problem = "not JSON" if value is answer else violation(self.json_schema, value)
        return Verdict.of(not problem, f"the answer is invalid: {problem}" if problem else "", answer_step(trace))


def answer_step(trace: Trace) -> int | None:
    return trace.answer_step.step if trace.answer_step and trace.answer_step.content == trace.answer else None


def mentions(text: str, part: str) -> bool:
    """Whether `part` is in `text`, other than inside a longer number."""
    if part not in text:
        return False
    before = r"(?<!\d)(?<!\d[.,])" if part[:1].isdigit() else ""
    after = r"(?!\d|\.0*[1-9]|,\d{3})" if part[-1:].isdigit() else ""
    return bool(re.search(before + re.escape(part) + after, text))


def _answer(trace: Trace, field: str | None = None) -> Any:
    answer = recorded(trace.answer, "answer")
    return dig(parsed(answer), field) if field else answer


def _or_reference(value: Any, trace: Trace) -> Any:
    if value is not None:
        return value
    return recorded(None if trace.task.reference in ("", []) else trace.task.reference, "reference")


def _about(trace: Trace, passed: bool, field: str | None, given: Any, ending: str) -> Verdict:
    subject = f"the answer's {field}" if field else "the answer"
    return Verdict.of(
        passed, f"{subject} is {'missing' if given is None else brief(given)}{ending}", answer_step(trace)
    )


def _plain(text: str, match_case: bool) -> str:
    text = " ".join(unicodedata.normalize("NFKC", text).split())
    return text if match_case else text.casefold()


def _numbers(value: Any) -> list[float]:
    text = unicodedata.normalize("NFKC", as_text(value)).replace("−", "-")
    return [float(sign + digits.replace(",", "")) for sign, digits in _NUMBER.findall(text)]
