"""The final answer against what it should be: a given value, or the task's reference."""

import re
from collections.abc import Callable, Sequence
from fractions import Fraction
from math import isnan
from typing import Any, Literal

from pydantic import Field, NonNegativeFloat

from judgekit.checks.base import Check
from judgekit.checks.fields import dig, recorded
from judgekit.checks.options import Pattern, Schema, find, violation
from judgekit.checks.text.doubt import at_most_maybe, every, some, unanimous
from judgekit.checks.text.fences import fences
from judgekit.checks.text.numbers import Exact, Number, agree, numbers
from judgekit.checks.text.phrases import MAX_TEXT, contains, same, same_items
from judgekit.checks.text.stance import declared, denied, hedged, only_a_bound
from judgekit.checks.text.typography import plain, typed, unmarked
from judgekit.checks.values import brief, decoded, json_values, parsed
from judgekit.errors import MissingData
from judgekit.model.trace import Trace
from judgekit.model.verdict import Verdict
from judgekit.utils.text import as_text
from judgekit.utils.yamlfile import Names

_ROUNDING = 1e-9


class AnswerEquals(Check):
    """The answer equals the expected value.

    `value` defaults to the task's reference. Text is compared without regard to spacing, typography, markup, a final
    full stop or (unless `match_case` is set) case; JSON and numbers by value. `field` picks one part of a JSON answer,
    as in `items[0].sku`. `any_order` compares lists, or text separated by commas or lines, in any order.

    It is `unsure` if the two differ only in accents, punctuation, articles or a unit, if code fences disagree or the
    prose around one may overrule it, or if the reference is blank. Any of Inspect's targets passes. With a list from
    elsewhere, an answer that equals just one item is `unsure`.

    Example: {answer_equals: {field: city, value: 北京}}
    """

    needs_all_spans = ("pass", "fail")

    value: Any = None
    field: str | None = None
    any_order: bool = False
    match_case: bool = False

    def run(self, trace: Trace) -> Verdict:
        wanted = reference(trace, self.field) if self.value is None else self.value
        if self.field:
            found, given = _in_field(trace, self.field, lambda given: self._equal(wanted, given, trace))
        else:
            given = _answer(trace)
            found = self._equal(wanted, given, trace)
            if not found:
                found = some([found, self._fenced(wanted, given, trace)])
        ending = {True: "", False: f", not {brief(wanted)}", None: f", which may or may not mean {brief(wanted)}"}
        return _verdict_on_field(trace, found, self.field, given, ending[found])

    def _fenced(self, wanted: Any, answer: str, trace: Trace) -> bool | None:
        fenced = fences(answer)
        if not fenced.bodies:
            return False
        found = unanimous(self._equal(wanted, body, trace) for body in fenced.bodies)
        # Beside a fence that holds one word or number, prose that goes on may well give another.
        goes_on = re.search(r"\w", fenced.ending) or re.search(r"\d", fenced.prose) or declared(fenced.prose)
        rivalled = goes_on and not fenced.bodies[-1].startswith(("{", "["))
        return at_most_maybe(found) if fenced.contested or rivalled else found

    def _equal(self, wanted: Any, given: Any, trace: Trace) -> bool | None:
        if self.any_order:
            return same_items(wanted, given, match_case=self.match_case)
        whole = same(wanted, given, match_case=self.match_case)
        if whole or self.value is not None or not isinstance(wanted, list) or not items(wanted):
            return whole
        each = [same(one, given, match_case=self.match_case) for one in items(wanted)]
        listed = isinstance(given, str) and decoded(given) is given and same_items(wanted, given, match_case=False)
        return some([whole, satisfied(each, trace), at_most_maybe(listed)])


class AnswerContains(Check):
    """The answer contains the expected text.

    `text` is one text or several, and defaults to the task's reference. `need` says whether `all` or `any` of them must
    appear. Words count whole (`no` is not in "know"), though a lower-case `text` of five letters or more may end in -s,
    -ed or -ing. Numbers count by value: 1000 is in "1,000", and 40 is not in "400" or "-40".

    It is `unsure` if a negation comes earlier in the mention's clause ("I cannot offer a refund"), or if the mention
    differs in accents or punctuation. A reference is `unsure` too if it is blank, or if its clause has any negation or
    hedge ("Paris or Lyon") or is a question. Those words are known in English and Chinese. Without `need`, any of
    Inspect's targets passes and all of tau-bench's outputs must appear; a part of any other list in the reference is
    `unsure`.

    Example: {answer_contains: [A17, refund]}
    """

    needs_all_spans = ("pass", "fail")

    text: Names | None = None
    need: Literal["all", "any"] = "all"
    match_case: bool = False

    def run(self, trace: Trace) -> Verdict:
        texts = [as_text(one) for one in items(self.text or reference(trace))]
        if not texts:
            raise MissingData("the text to look for is blank")
        answer = _unescaped(_answer(trace))
        each = [
            contains(answer, _unescaped(text), match_case=self.match_case, as_answer=not self.text) for text in texts
        ]
        if self.text or "need" in self.model_fields_set:
            found = every(each) if self.need == "all" else some(each)
        else:
            found = satisfied(each, trace)
        if found not in each:
            reason = "the answer contains only part of the reference. Say which is meant: `need: all` or `need: any`"
            return _verdict(trace, None, reason)
        verb = {True: "contains", False: "does not contain", None: "may or may not mean"}[found]
        return _verdict(trace, found, f"the answer {verb} {brief(texts[each.index(found)])}")


class AnswerMatches(Check):
    """The answer has a match for the regular expression `pattern`.

    Start it with `(?i)` to ignore case. A search that takes over a second is stopped, and is `unsure`. So is a match
    that only curly quotes, dashes, special spaces or Windows line ends prevent.

    Example: {answer_matches: '(?i)ticket T-[0-9]+'}
    """

    needs_all_spans = ("pass", "fail")

    pattern: Pattern
    field: str | None = None

    def run(self, trace: Trace) -> Verdict:
        found, given = _in_field(trace, self.field, self._matches)
        verb = {True: "matches", False: "does not match", None: "may or may not match"}[found]
        return _verdict_on_field(trace, found, self.field, given, f", which {verb} {self.pattern}")

    def _matches(self, given: Any) -> bool | None:
        text = as_text(given)
        if find(self.pattern, text, first_only=True):
            return True
        # A pattern that names such characters means them.
        retyped = self.pattern.isascii() and not re.search(r"\\[xur]", self.pattern) and typed(text) != text
        return None if retyped and find(self.pattern, typed(text), first_only=True) else False


class AnswerCloseTo(Check):
    """The number in the answer is close to the expected one.

    `value` defaults to the task's reference. It may be off by `tolerance`, or by the share `relative` of itself. Where
    an answer has several numbers, `pick` says which is meant: `first`, `last` or `any`. Without `pick` the last one
    passes, and a match only among the others is `unsure`. With no margin given, whole numbers must be equal.

    It reads the digits of any script, signs, separators (1,000 and 3,5), fractions, powers, percentages, scales
    (5 million, 5k, 5万), LaTeX and numbers in English or Chinese words. It is `unsure` if the verdict turns on how a
    number is read, as with (500), 1.000 or 5 Millionen, if its clause has a negation or a hedge, if it is a limit or
    the end of a range, or if it is left as a sum such as 2 + 3.

    Example: {answer_close_to: {value: 3.14, tolerance: 0.01}}
    """

    needs_all_spans = ("pass", "fail")

    value: Exact | None = None
    tolerance: NonNegativeFloat = 0
    relative: NonNegativeFloat = _ROUNDING
    pick: Literal["first", "last", "any"] | None = None
    field: str | None = None

    def run(self, trace: Trace) -> Verdict:
        expected = items(reference(trace, self.field) if self.value is None else self.value)
        readings = [numbers(unmarked(plain(as_text(one)[:MAX_TEXT]))) for one in expected]
        if not readings or any(len(read) != 1 or read[0].value is None for read in readings):
            raise MissingData("the reference is not one number")
        # A float has no second reading.
        wanted = [
            n._replace(others=()) if isinstance(one, float) else n for one, (n,) in zip(expected, readings, strict=True)
        ]
        found, given = _in_field(
            trace, self.field, lambda given: satisfied([self._states(as_text(given), one) for one in wanted], trace)
        )
        shown = " or ".join(one.text.removesuffix(".0") for one in wanted)
        verb = {True: "gives", False: "does not give", None: "may or may not mean"}[found]
        return _verdict_on_field(trace, found, self.field, given, f", which {verb} {shown}")

    def _states(self, answer: str, wanted: Number) -> bool | None:
        if len(answer) > MAX_TEXT:
            found = self._states(answer[:MAX_TEXT] if self.pick == "first" else answer[-MAX_TEXT:], wanted)
            return found or None
        marked = plain(_unescaped(answer))
        text = unmarked(marked)
        given = numbers(text)
        each = {number: self._meets(wanted, number, text) for number in given}
        if self.pick == "any" or not given:
            return some(each.values())
        quantities = [number for number in given if number.role != "aside"] or given
        meant = quantities[0] if self.pick == "first" else quantities[-1]
        found = None if meant.value is None else each[meant]
        if self.pick:
            return found
        if found is False:
            return at_most_maybe(some(each.values()))
        # "The answer is 41" is not undone by a 42 that merely comes later.
        claims = [number for number in numbers(unmarked(declared(marked)))[:1] if number.role == "stated"]
        return None if any(agree(wanted, claim, self._close) is False for claim in claims) else found

    def _meets(self, wanted: Number, number: Number, text: str) -> bool | None:
        found = agree(wanted, number, self._close)
        place = text, number.start, number.end
        return None if found and (denied(*place) or hedged(*place) or only_a_bound(text, number.start)) else found

    def _close(self, wanted: Fraction, given: Fraction) -> bool:
        relative = Fraction(str(self.relative)) * abs(wanted)
        if self.relative == _ROUNDING:
            # The default forgives binary rounding, not the last digits of a large number.
            relative = min(relative, Fraction(1, 10**6))
        return abs(given - wanted) <= max(Fraction(str(self.tolerance)), relative) * (1 + Fraction(1, 10**9))


class AnswerSchema(Check):
    """The answer is JSON, bare or in a code fence, and is valid.

    `schema` is a JSON Schema whose `$ref`s point only inside itself. Without one, any JSON passes. If several
    fences hold JSON and only some of it is valid, the verdict is `unsure`.

    Example: {answer_schema: {type: object, required: [city]}}
    """

    needs_all_spans = ("pass", "fail")

    takes_mapping = True

    json_schema: Schema = Field({}, alias="schema")

    def run(self, trace: Trace) -> Verdict:
        answer = _answer(trace)
        problems = [violation(self.json_schema, value) for value in json_values(answer)]
        if not problems or _has_broken_json(answer):
            problems.append("not JSON")
        found = unanimous(not problem for problem in problems)
        subject = "one of the answer's code fences" if found is None else "the answer"
        return _verdict(trace, found, "" if found else f"{subject} is invalid: {next(filter(None, problems))}")


def answer_step(trace: Trace) -> int | None:
    return trace.answer_step.step if trace.answer_step and trace.answer_step.content == trace.answer else None


def _answer(trace: Trace) -> str:
    return recorded(trace.answer, "answer")


def _in_field(trace: Trace, field: str | None, test: Callable[[Any], bool | None]) -> tuple[bool | None, Any]:
    """What a test finds of the answer, or of its `field` in each piece of JSON that has it, and the value tested."""
    answer = _answer(trace)
    if not field:
        return test(answer), answer
    values = [value for whole in json_values(answer) if (value := dig(whole, field)) is not None]
    if not values:
        return False, None
    found = unanimous(map(test, values))
    overruled = decoded(answer) is answer and (fences(answer).contested or _has_broken_json(answer))
    if overruled:
        found = at_most_maybe(found)
    return found, values[-1]


def _unescaped(text: str) -> str:
    """JSON writes a line break as a backslash and a letter, which would join the next word."""
    if "\\" not in text or not json_values(text):
        return text
    return re.sub(r"\\(.)", lambda escape: "\n" if escape[1] in "nrt" else escape[1], as_text(text))


def _has_broken_json(answer: str) -> bool:
    return any(body.startswith(("{", "[")) and decoded(body) is body for body in fences(answer).bodies)


def _verdict_on_field(trace: Trace, found: bool | None, field: str | None, given: Any, ending: str) -> Verdict:
    subject = f"the answer's {field}" if field else "the answer"
    return _verdict(trace, found, f"{subject} is {'missing' if given is None else brief(given)}{ending}")


def _verdict(trace: Trace, found: bool | None, reason: str) -> Verdict:
    step = answer_step(trace)
    return Verdict.unsure(reason, step) if found is None else Verdict.of(found, reason, step)


def reference(trace: Trace, field: str | None = None) -> Any:
    """The reference, or its `field` if it is an object. A blank one is missing data."""
    value = trace.task.reference
    read = parsed(value)
    if field and isinstance(read, dict):
        return recorded(dig(read, field), f"{field} in its reference")
    # A table holds a list as text, and "[]" may well be the right answer.
    value = read if isinstance(read, list) and read else value
    return recorded(value if items(value) else None, "reference")


def items(value: Any) -> list[Any]:
    """The items of a list, or a lone value, without blanks."""
    return [item for item in (value if isinstance(value, list | tuple) else [value]) if not _blank(item)]


def satisfied(findings: Sequence[bool | None], trace: Trace) -> bool | None:
    """Whether the reference is met, given a finding for each item. A list may hold alternatives or requirements."""
    readings = {"all": every(findings), "any": some(findings)}
    return readings[trace.task.reference_needs] if trace.task.reference_needs else unanimous(readings.values())


def _blank(value: Any) -> bool:
    if isinstance(value, str):
        return not plain(value)
    return value is None or (isinstance(value, float) and isnan(value))
