"""The one interpreter of spans: from those of a run, in whatever format, to its trace."""

import re
from collections.abc import Iterator
from statistics import mode
from typing import Any

from judgekit.model.trace import Config, Outcome, Step, TaskInfo, Trace
from judgekit.readers.accounting import NO_CALL, doubt
from judgekit.readers.conversation import split_thinking, tokens
from judgekit.readers.format import NotAnAgentRun
from judgekit.readers.parts import read_tools
from judgekit.readers.payloads import (
    is_tool_definition,
    plain_output,
    reply_messages,
)
from judgekit.readers.spans.span import Span, in_order
from judgekit.readers.spans.story import Story
from judgekit.readers.values import Record, elapsed, iso, mapping, pick, present, records, text, total
from judgekit.utils.loose_values import as_list

_NAMED_AS_TOOL = re.compile(
    r"(?:(?:call|execute|run|invoke)[ _.]?tool|tool(?:[ _.]?call)?|function)[.:/ ]+([\w-]+)", re.I
)
_STAGES = ("execution", "execute", "calls", "loop", "list", "selection", "blocked_on_user")


def read_spans(run_id: str, spans: list[Span], metadata: Record) -> Trace:
    spans = in_order(spans)
    models, tools = ([span for span in spans if span.kind == kind] for kind in ("model", "tool"))
    root = next((span for span in spans if span.kind in ("agent", "other") and (span.input or span.output)), None)
    kinds = {span.kind for span in spans}
    if not root and kinds <= {"other", "retrieval"}:
        raise NotAnAgentRun
    story = Story(several_agents=len({span.agent for span in models + tools} - {None}) > 1)
    if root and not any(span.input for span in models):
        story.add_prompt(root)
    for span in spans:
        if span.kind == "model":
            story.add_model_call(span)
        elif span.kind == "tool":
            story.add_tool_call(span)
    if root and not any(span.output for span in models):
        story.add_outcome(root, with_calls=not tools)
    story.mark_overlaps({span.id: span.parent for span in spans})
    story.whole.doubts += _doubts(spans, story.steps)
    offered = read_tools([tool for span in models for tool in _offered(span)] or None)
    # Where no model call has a span, its agent's span may still say what was used.
    metered = story.model_calls or ([root] if root else [])
    used = [tokens(span.usage) for span in metered]
    # A model call or a tool may fail and the run go on.
    tops = [span for span in spans if span.parent is None] or [root or spans[0]]
    crash = next((span.error for span in tops if span.error and span.kind in ("agent", "other")), None)
    trace = Trace(
        run_id,
        story.steps,
        task=TaskInfo(
            context=[source for span in spans if span.kind == "retrieval" for source in _sources(span)] or None
        ),
        config=Config(_main_model(metered), **offered),
        outcome=Outcome(
            error=crash,
            cost_usd=total([span.cost for span in metered]),
            wall_time_s=elapsed([moment for span in spans for moment in (span.start, span.end)]),
            input_tokens=total([sent for sent, _ in used]),
            output_tokens=total([received for _, received in used]),
        ),
        calls_recorded=bool(tools) or (story.shows_calls and bool(models or any(s.tool for s in story.steps))),
        started_at=iso(spans[0].start),
        metadata=metadata | present(response_id=models[-1].response_id if models else None),
    )
    if root:
        _take_from_root(trace, root, work_end=max((span.end or 0 for span in models + tools), default=0))
    story.whole.finish(trace)
    heard = trace.outcome.output is not None or any(step.role == "assistant" for step in story.steps) or story.replied
    if models or "agent" in kinds:
        asked = trace.request is not None
        trace.content_recorded = heard or (asked and (not models or any(span.error for span in spans)))
    if trace.content_recorded and not tools and not story.shows_calls:
        doubt(trace, "a model call whose reply is missing")
    if story.lost_calls(with_tool_spans=bool(tools)):
        doubt(trace, NO_CALL)
    return trace


def _doubts(spans: list[Span], steps: list[Step]) -> Iterator[str]:
    """Signs that the steps lack some of the spans' work, or have it out of order."""
    if any(span.kind == "unknown" for span in spans):
        yield "a span of an unknown type"
    matches = (_NAMED_AS_TOOL.fullmatch(span.name or "") for span in spans if span.kind == "other")
    named = {match[1] for match in matches if match}
    called = {step.tool.name for step in steps if step.tool}
    if named.difference(called, _STAGES):
        yield "a span that is named like a tool's"
    starts = [span.start for span in spans if span.kind in ("model", "tool")]
    if any(starts) and not all(starts):
        yield "a span with no time to place it by"


def _take_from_root(trace: Trace, root: Span, work_end: float) -> None:
    """The outermost span knows what was asked and, if it outlasted the work, what was finally returned."""
    if trace.request is None:
        trace.task.input = text(root.input)
    # Some stores round times to milliseconds.
    if (root.end or 0) >= work_end - 0.01 and not reply_messages(root.output):
        output = plain_output(root.output) or (text(root.output) if trace.answer is None else None)
        trace.outcome.output = None if output is None else split_thinking(output)[1]


def _offered(span: Span) -> list[Any]:
    """The tools that a model call was given. Langfuse files LangChain's among the messages."""
    given = span.tools or mapping(span.input).get("tools") or mapping(span.output).get("tools")
    if isinstance(given, list):
        return given
    return [message["content"] for message in records(span.input) if is_tool_definition(message)]


def _main_model(models: list[Span]) -> str | None:
    """The model that made the most calls; helpers for titles and routing make few."""
    names = [span.model for span in models if span.model]
    return mode(names) if names else None


def _sources(span: Span) -> list[Any]:
    found = pick(span.output, "documents", "output") if isinstance(span.output, dict) else span.output
    return as_list(found)
