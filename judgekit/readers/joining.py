"""The turns of a conversation, in time order, as one trace or each with its past. Repeated history counts once."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Hashable, Iterator
from typing import Any

from msgspec.structs import replace

from judgekit.model.trace import Outcome, Step, Trace, as_call, call_key
from judgekit.readers.values import text
from judgekit.utils.loose_values import as_list


def joined(run_id: str, turns: list[Trace]) -> Trace:
    history, effects = _History(), []
    for turn in turns:
        places = history.add(turn)
        effects += [replace(effect, step=places.get(effect.step)) for effect in turn.effects or ()]
        if turn is not turns[-1] and (crash := turn.outcome.crash):
            history.steps.append(Step("event", event="error", content=crash))
    first, last = turns[0], turns[-1]
    task = replace(
        last.task,
        id="" if last.task.id == last.run_id else last.task.id,
        input=first.task.input,
        key=first.task.key,
        context=list({text(one): one for turn in turns for one in as_list(turn.task.context)}.values()) or None,
        principal=next((turn.task.principal for turn in turns if turn.task.principal), None),
        tags=list(dict.fromkeys(tag for turn in turns for tag in turn.task.tags)),
    )
    metadata = {key: value for turn in turns for key, value in turn.metadata.items()}
    return Trace(
        run_id,
        [replace(step, step=number) for number, step in enumerate(history.steps, 1)],
        first.trial,
        task,
        replace(
            next((turn.config for turn in reversed(turns) if turn.config.model), last.config),
            tools=_union([turn.config.tools for turn in turns]),
            tool_schemas=_merged([turn.config.tool_schemas for turn in turns]),
            tool_descriptions=_merged([turn.config.tool_descriptions for turn in turns]),
        ),
        _outcome([turn.outcome for turn in turns]),
        effects=effects if all(turn.effects is not None for turn in turns) else None,
        calls_recorded=all(turn.calls_recorded for turn in turns),
        started_at=first.started_at,
        metadata=metadata | {"turn_ids": [turn.run_id for turn in turns]},
        content_recorded=all(turn.content_recorded for turn in turns),
        not_understood=list(dict.fromkeys(what for turn in turns for what in turn.not_understood)),
    )


def each_with_its_past(turns: list[Trace]) -> Iterator[Trace]:
    """A turn keeps its id and its steps, to which labels are tied."""
    history, past_is_whole = _History(), True
    for turn in turns:
        told = len(history.steps)
        places = history.add(turn)
        steps = [
            replace(step, repeated=step.role != "system" and places.get(step.step, told + 1) <= told)
            for step in turn.steps
        ]
        earlier = [step for step in history.steps[:told] if step.type != "reasoning"]
        yield replace(turn, steps=steps, earlier=earlier, earlier_is_whole=past_is_whole)
        past_is_whole = past_is_whole and turn.calls_recorded and not turn.gap


def _outcome(outcomes: list[Outcome]) -> Outcome:
    """The ending is the last turn's, and a turn that is recorded as failed fails the whole."""
    totals = {name: _total(outcomes, name) for name in ("cost_usd", "wall_time_s", "input_tokens", "output_tokens")}
    verdict = next((outcome for outcome in outcomes if outcome.success is False), outcomes[-1])
    return replace(
        outcomes[-1],
        success=verdict.success,
        reward=verdict.reward,
        human_intervened=any(outcome.human_intervened for outcome in outcomes) or outcomes[-1].human_intervened,
        **totals,
    )


def _total(outcomes: list[Outcome], name: str) -> Any:
    """None unless every turn records it, since a part would pass for the whole."""
    values = [getattr(outcome, name) for outcome in outcomes]
    return None if None in values else round(sum(values), 9)


def _union(lists: list[list[str] | None]) -> list[str] | None:
    known = [names for names in lists if names is not None]
    return list(dict.fromkeys(name for names in known for name in names)) if known else None


def _merged(mappings: list[dict[str, Any] | None]) -> dict[str, Any] | None:
    return {name: value for one in mappings for name, value in (one or {}).items()} or None


class _History:
    """The steps so far. A turn may open with all of them, the last few, the messages alone, or none."""

    def __init__(self) -> None:
        self.steps: list[Step] = []
        self._places: dict[Hashable, list[int]] = defaultdict(list)
        self._exchange: list[int] = []
        """The places of the user's last message, and of the agent's messages and calls since."""

    def add(self, turn: Trace) -> dict[int | None, int]:
        """Add what is new in a turn. Returns, by a step's number in the turn, its number here."""
        steps = _steps_of(turn)
        repeats = self._repeats(steps)
        numbers = {}
        for at, step in enumerate(steps):
            place = repeats.get(at)
            if place is None and not _is_spoken(step) and (step.role == "system" or at < max(repeats, default=0)):
                place = next(iter(self._places[_key(step)]), None)
            if place is None:
                place = self._append(step)
            elif step.tool and (told := self.steps[place].tool) and told.result is None and told.error is None:
                # A log of requests has a call in one record, and its result in the next.
                call = replace(told, result=step.tool.result, error=step.tool.error, decision=step.tool.decision)
                self.steps[place] = replace(self.steps[place], tool=call, images=step.images)
            numbers[step.step] = place + 1
        numbers.pop(None, None)
        return numbers

    def _append(self, step: Step) -> int:
        place = len(self.steps)
        self.steps.append(replace(step, repeated=False))
        self._places[_key(step)].append(place)
        if step.role == "user":
            self._exchange = []
        if _is_spoken(step):
            self._exchange.append(place)
        return place

    def _repeats(self, steps: list[Step]) -> dict[int, int]:
        """For each message or call that was told before, where."""
        spoken = [at for at, step in enumerate(steps) if _is_spoken(step)]
        request = max((index for index, at in enumerate(spoken) if steps[at].role == "user"), default=0)
        before, own = spoken[:request], spoken[request:]
        repeats = self._in_order(steps, before)
        # A record of several new turns may happen to share a "yes" with the past.
        joins_on = bool(before) and (before[0] in repeats or self._last() in repeats.values())
        if not (joins_on and (len(repeats) == len(before) or any(steps[at].role != "user" for at in repeats))):
            repeats = {}
        # The user may say the same again, and the agent do the same. Only a record that goes further continues one.
        pairs = list(zip(own, self._exchange, strict=False))
        goes_on = len(own) > len(self._exchange) and not set(self._exchange) & set(repeats.values())
        if goes_on and all(_is_same(steps[at], self.steps[place]) for at, place in pairs):
            repeats.update(pairs)
        return repeats

    def _last(self) -> int | None:
        return self._exchange[-1] if self._exchange else None

    def _in_order(self, steps: list[Step], chosen: list[int]) -> dict[int, int]:
        found, start = {}, 0
        for at in chosen:
            places = self._places.get(_key(steps[at]), [])
            later = (places[index] for index in range(bisect_left(places, start), len(places)))
            place = next((place for place in later if _is_same(steps[at], self.steps[place])), None)
            if place is not None:
                found[at], start = place, place + 1
        return found


def _steps_of(turn: Trace) -> list[Step]:
    """With its request and its answer among them, and any calls of earlier turns as calls."""
    steps = list(map(as_call, turn.steps))
    if turn.task.input and not any(step.role == "user" for step in steps):
        steps.insert(0, Step("message", "user", turn.task.input))
    output = turn.outcome.output
    if output is not None and not (turn.answer_step and turn.answer_step.content == output):
        steps.append(Step("message", "assistant", output))
    return steps


def _is_spoken(step: Step) -> bool:
    return step.tool is not None or (step.type == "message" and step.role != "system")


def _key(step: Step) -> Hashable:
    return step.tool.name if step.tool else (step.type, step.role, step.event, (step.content or "").strip())


def _is_same(step: Step, told: Step) -> bool:
    if not (step.tool and told.tool):
        return _key(step) == _key(told) and (not step.images or step.images == told.images)
    if step.tool.name != told.tool.name:
        return False
    if step.tool.id and told.tool.id and step.tool.id != told.tool.id:
        return False
    keys = call_key(step.tool), call_key(told.tool)
    return keys[0] == keys[1] or None in keys or bool(step.tool.id and told.tool.id)
