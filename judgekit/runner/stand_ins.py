"""Traces to price a judge's work on, before the agent has made any."""

import logging
import secrets
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from judgekit.model.trace import Step, Trace
from judgekit.runner.trial import AgentTrial
from judgekit.runs.run import Run

_WORDS = 200
_ANSWER = "This sentence stands in for one that the agent writes. " * (_WORDS // 10)
_MOST_EXAMPLES = 1000


def stand_ins(trials: Sequence[AgentTrial], earlier: Sequence[Run]) -> Iterator[Trace]:
    """Shaped like the traces of the first of the `earlier` runs that has any, or else like a plain answer."""
    examples, source = _examples(earlier)
    shape = (
        f"the traces in {source.path}" if source else f"answers of {_WORDS} words with no tool calls, so it may be low"
    )
    logging.getLogger("judgekit").warning("The agent is not run. The price goes by %s.", shape)
    in_turn = list(examples.values())
    for place, (row, number) in enumerate(trials):
        if examples:
            example = examples.get(row.task.id) or in_turn[place % len(in_turn)]
        else:
            said = [row.task.input or row.goal or "", *row.follow_ups]
            turns = [(Step("message", "user", text), Step("message", "assistant", _ANSWER)) for text in said]
            example = Trace("", [step for turn in turns for step in turn])
        # No stored reply will fit a new trial.
        steps = [Step("message", "system", secrets.token_hex(4)), *example.steps]
        task = replace(row.task, context=example.task.context or row.task.context)
        yield replace(example, run_id=f"{row.task.id}#{number}", steps=steps, task=task, metadata=dict(row.metadata))


def _examples(runs: Sequence[Run]) -> tuple[dict[str, Trace], Run | None]:
    """A trace of each task."""
    for run in runs:
        found: dict[str, Trace] = {}
        for trace in run.traces() if run.is_graded else ():
            found.setdefault(trace.task.id, trace)
            if len(found) == _MOST_EXAMPLES:
                break
        if found:
            return found, run
    return {}, None
