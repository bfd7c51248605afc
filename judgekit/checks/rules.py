"""Rules of your own, as expressions over a trace, a call's arguments and what the agent had seen by then."""

from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING, Annotated, Any, Self

from msgspec import to_builtins
from msgspec.structs import replace
from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from judgekit.checks.base import Check
from judgekit.checks.calls import arguments, calls_to, canonical, is_tool, need_whole, snake_case
from judgekit.checks.fields import FIELDS, IN_THE_STEPS, lookup
from judgekit.checks.results import went_wrong
from judgekit.checks.values import brief, structured
from judgekit.errors import MissingData
from judgekit.model.trace import Call, Trace
from judgekit.model.verdict import Citation, Verdict
from judgekit.utils.yamlfile import FieldError, Names, Section

if TYPE_CHECKING:
    from judgekit.utils.expressions import Expression

_OF_A_CALL = ("args", "result")
_MOST_SHOWN = 5


def _compiled(source: str) -> "Expression":
    # Most rubrics have no rule, and so need not load Jinja.
    from judgekit.utils.expressions import compiled

    return compiled(source, decides=True)


def _without_brackets(source: Any) -> Any:
    """The brackets that a scenario needs round an expression may be there too."""
    if not isinstance(source, str):
        return repr(source)
    text = source.strip()
    return text.removeprefix("$")[2:-2].strip() if text.startswith(("${{", "{{")) and text.endswith("}}") else text


Source = Annotated[str, BeforeValidator(_without_brackets), AfterValidator(lambda source: _compiled(source).source)]


class Earlier(Section):
    """The latest result that one of `tools` had returned."""

    tools: Names
    same: Names | None = None
    where: Source | None = None


def _tools_alone(value: Any) -> Any:
    return {"tools": value} if isinstance(value, str | list) else value


class RuleCheck(Check, name="rule"):
    """The expression `require` holds.

    With `tools`, it must hold for each call to them, even one that failed, and may read the call's `args` and `result`.
    `earlier` gives names to results that the agent had by then, and `let` to expressions. `only_if` picks the calls
    that it is about; with none, the verdict is `na`. Where `require` fails but `unsure_if` holds, or a value is
    missing, the verdict is `unsure`. See [rules](rubrics.md#rules-over-calls-and-results).

    Example: {rule: {tools: issue_refund, earlier: {order: get_order}, require: args.amount <= order.total}}
    """

    needs_whole_trace = ()

    require: Source
    tools: Names | None = None
    earlier: dict[str, Annotated[Earlier, BeforeValidator(_tools_alone, Earlier | str | list[str])]] = Field({})
    let: dict[str, Source] = Field({})
    only_if: Source | None = None
    unsure_if: Source | None = None

    @model_validator(mode="after")
    def _names_are_known(self) -> Self:
        known = {*FIELDS, *(_OF_A_CALL if self.tools else ())}

        def vet(source: str | None, *place: str) -> None:
            try:
                _compiled(source or "true").require_known(known)
            except ValueError as error:
                raise FieldError(str(error), *place) from None

        for name, earlier in self.earlier.items():
            known |= {name, f"{name}_args"}
            vet(earlier.where, "earlier", name, "where")
        for name, source in self.let.items():
            vet(source, "let", name)
            known.add(name)
        for name in ("only_if", "require", "unsure_if"):
            vet(getattr(self, name), name)
        return self

    def only_guards(self) -> bool:
        return bool(self.tools)

    def describe(self) -> str:
        scope = f" of each call to {' or '.join(self.tools)}" if self.tools else ""
        condition = f" where {self.only_if}" if self.only_if else ""
        return f"This holds{scope}{condition}: {self.require}"

    def run(self, trace: Trace) -> Verdict:
        used = self._names_used()
        fields = {name: lookup(trace, name) for name in used.intersection(FIELDS)}
        recorded = to_builtins({name: value for name, value in fields.items() if value is not None})
        places = self._places_to_test(trace)
        for earlier in self.earlier.values():
            calls_to(trace, earlier.tools)  # they may be unrecorded, or spelt another way
        worst = self._worst_verdict(trace, places, recorded)

        # A call that breaks the rule does so whatever else is missing, unless the rule reads other steps.
        reads_other_steps = self.earlier or used.intersection(IN_THE_STEPS)
        is_broken = worst is not None and worst.status == "fail"
        if reads_other_steps or (self.tools and not is_broken):
            need_whole(trace)
        if worst:
            return worst
        if not self.tools:
            return Verdict.na("it does not apply")
        tools = " or ".join(self.tools)
        return Verdict.na(f"`only_if` holds for no call to {tools}" if places else f"no call to {tools}")

    def _names_used(self) -> set[str]:
        sources = [self.require, self.only_if, self.unsure_if, *self.let.values()]
        sources += [earlier.where for earlier in self.earlier.values()]
        return {name for source in sources for name in _names(source)}

    def _places_to_test(self, trace: Trace) -> list[int]:
        """Positions in `trace.calls`. A rule with no `tools` is tested once, after the last call."""
        if not self.tools:
            return [len(trace.calls)]
        guarded = {id(call.tool) for call in calls_to(trace, self.tools)}
        return [place for place, call in enumerate(trace.calls) if id(call.tool) in guarded]

    def _worst_verdict(self, trace: Trace, places: list[int], fields: dict[str, Any]) -> Verdict | None:
        """The first failure, else the first doubt, else the first pass. None if the rule applies nowhere."""
        history = _History(trace, fields, denials=False)
        with_denials = _History(trace, fields, denials=True)
        denials_matter = any(
            with_denials.answered(earlier.tools) != history.answered(earlier.tools) for earlier in self.earlier.values()
        )
        first_by_status: dict[str, Verdict] = {}
        for place in places:
            verdict = self._verdict_at(place, history)
            if denials_matter:
                verdict = _reconcile(verdict, self._verdict_at(place, with_denials))
            if verdict.status == "fail":
                return verdict
            first_by_status.setdefault(verdict.status, verdict)
        return first_by_status.get("unsure") or first_by_status.get("pass")

    def _verdict_at(self, place: int, history: "_History") -> Verdict:
        from judgekit.utils.expressions import Missing, absent

        calls = history.trace.calls
        call = calls[place] if place < len(calls) else None
        names, cited = dict(history.fields), []
        step, subject = (call.step, f"{call.tool.name}: ") if call else (None, "")
        try:
            if call:
                names |= {"args": structured(arguments(call)), "result": history.result(place)}
            for name, earlier in self.earlier.items():
                found = history.latest(name, earlier, place - (call.tool.overlaps if call else 0), names)
                if found is None:
                    names[name] = names[f"{name}_args"] = absent(f"no earlier call had given {name}")
                else:
                    names |= history.named(name, found)
                    cited.append(Citation(calls[found].step))
            for name, source in self.let.items():
                try:
                    names[name] = _compiled(source).value(names)
                except Missing as missing:
                    names[name] = absent(str(missing))
            if self.only_if and not _holds(self.only_if, names):
                return Verdict.na()
            if _holds(self.require, names):
                return Verdict.of(True)
            doubtful = self.unsure_if and _holds(self.unsure_if, names)
        except (Missing, MissingData, ValueError) as problem:
            return Verdict.unsure(f"{subject}{problem}", step)
        reason = f"{subject}{', '.join(_values(self.require, names)) or 'the rule does not hold'}"
        return replace(Verdict.unsure(reason, step) if doubtful else Verdict.of(False, reason, step), also=tuple(cited))


def _reconcile(without: Verdict, with_denials: Verdict) -> Verdict:
    """A result such as `{"success": false}` may be a call that came to nothing, or the very answer that matters."""
    if without.status == with_denials.status:
        return without
    if (without.status, with_denials.status) == ("unsure", "fail"):
        return with_denials
    reason = (with_denials if with_denials.reason else without).reason
    return Verdict.unsure(f"it turns on whether a call that reports a failure counts ({reason})", with_denials.step)


class _History:
    """A trace's calls by their place in `trace.calls`. With `denials`, a result that reports a failure counts too."""

    def __init__(self, trace: Trace, fields: dict[str, Any], denials: bool) -> None:
        self.trace, self.fields = trace, fields
        self.result = cache(self._result)
        self.answered = cache(lambda tools: [p for p, c in enumerate(trace.calls) if _answered(c, tools, denials)])

    def _result(self, place: int) -> Any:
        from judgekit.utils.expressions import absent

        call = self.trace.calls[place]
        returned = _returned(call)
        return absent(f"{call.tool.name} has no result") if returned is None else returned

    def named(self, name: str, place: int) -> dict[str, Any]:
        return {name: self.result(place), f"{name}_args": structured(arguments(self.trace.calls[place]))}

    def latest(self, name: str, earlier: Earlier, before: int, names: dict[str, Any]) -> int | None:
        """The place of the last call before this one that worked, and was about the same thing."""
        ours = names["args"] if isinstance(names.get("args"), dict) else {}
        # The arguments of each call that shares no id with ours, latest first.
        unlinked: dict[int, dict[str, Any]] = {}
        for place in reversed(self.answered(earlier.tools)):
            if place >= before:
                continue
            own_names = self.named(name, place)
            result, args = own_names.values()
            args = args if isinstance(args, dict) else {}
            theirs = result | args if type(result) is dict else args

            keys = _linking_keys(earlier, ours, theirs, self.trace.calls[place].step)
            if not keys and not earlier.where:
                unlinked[place] = args
                continue
            if any(canonical(ours[key]) != canonical(theirs[key]) for key in keys):
                continue
            if not earlier.where or _holds(earlier.where, names | own_names):
                return self._recorded(place)
        if not unlinked:
            return None

        # With nothing to link them by, the latest will do only if all that could be meant asked the same.
        fitting = [place for place, args in unlinked.items() if not _contradict(ours, args)]
        if not fitting or any(unlinked[place] != unlinked[fitting[0]] for place in fitting):
            raise MissingData(f"it is not clear which earlier call gives {name}. Say which, with `same` or `where`")
        return self._recorded(fitting[0])

    def _recorded(self, place: int) -> int:
        call = self.trace.calls[place]
        if _returned(call) is None:
            raise MissingData(f"the result of {call.tool.name} at step {call.step} was not recorded")
        return place


def _linking_keys(earlier: Earlier, ours: dict[str, Any], theirs: dict[str, Any], step: int) -> list[str]:
    """The keys on which two calls must agree: those in `same`, none if `where` decides, or else their shared ids."""
    if earlier.same:
        for key in earlier.same:
            if key not in ours or key not in theirs:
                raise MissingData(f"there is no {key} to tell whether step {step} is about the same thing")
        return list(earlier.same)
    if earlier.where:
        return []
    return [key for key in ours if key in theirs and key.lower().endswith(("id", "number", "code"))]


def _contradict(ours: dict[str, Any], theirs: dict[str, Any]) -> bool:
    """Whether they differ in arguments of like names, such as `id` and `order_id`."""

    def alike(*keys: str) -> bool:
        short, long = sorted((f"_{snake_case(key)}_" for key in keys), key=len)
        return short in long

    rivals = {key: [canonical(ours[own]) for own in ours if alike(key, own)] for key in theirs}
    return any(values and canonical(theirs[key]) not in values for key, values in rivals.items())


def _returned(call: Call) -> Any:
    if call.tool.result is not None:
        return structured(call.tool.result)
    error = structured(call.tool.error)
    return error if isinstance(error, dict) else None


def _answered(call: Call, tools: tuple[str, ...], denials: bool) -> bool:
    if not is_tool(call.tool.name, tools):
        return False
    if not went_wrong(call):
        return True
    returned = _returned(call)
    return denials and (not call.tool.error or (isinstance(returned, dict) and returned.keys() != {"error"}))


def _names(source: str | None) -> set[str]:
    return _compiled(source).names if source else set()


def _holds(source: str, names: dict[str, Any]) -> bool:
    """Only true and false: the text "no" is not empty, and would otherwise hold."""
    value = _compiled(source).value(names)
    if not isinstance(value, bool):
        raise ValueError(f"`{source[:60]}` gives {brief(value, 60)}, and not true or false. Compare it with something")
    return value


def _values(source: str, names: dict[str, Any]) -> Iterator[str]:
    """What the rule found, for its reason."""
    from judgekit.utils.expressions import Missing

    for path in _compiled(source).paths[:_MOST_SHOWN]:
        try:
            shown = brief(_compiled(path).value(names), 1000)
        except Missing as missing:
            yield str(missing)
            return
        if len(shown) <= 80:
            yield f"{path} is {shown}"
