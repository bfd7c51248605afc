"""A span, whatever wrote it, and the tidying that a tree of them needs before it can be read in order."""

from collections import defaultdict
from typing import Any, Literal

from msgspec import Struct

from judgekit.errors import InputError
from judgekit.readers.values import Record

Kind = Literal["model", "tool", "retrieval", "agent", "other", "unknown"]
"""`other` is known to be neither a model's nor a tool's work, and `unknown` could be either."""


class Span(Struct):
    id: str | None
    parent: str | None
    kind: Kind
    name: str | None
    """For a tool or an agent, its own name."""
    start: float | None = None
    end: float | None = None
    input: Any = None
    """For a model, the request in any vendor's dialect; for a tool, the arguments."""
    output: Any = None
    error: str | None = None
    model: str | None = None
    usage: Record | None = None
    cost: float | None = None
    tools: Any = None
    call_id: str | None = None
    response_id: str | None = None
    finish_reason: str | None = None
    agent: str | None = None


def in_order(spans: list[Span]) -> list[Span]:
    """The spans by start time, each knowing its agent, and one span for each model call or tool call."""
    # An exporter that retries sends a span twice, and the pages of an API can overlap.
    latest = {span.id or id(span): span for span in spans}
    if any(span.start and latest[span.id or id(span)].start not in (None, span.start) for span in spans):
        raise InputError("two spans of a trace have one id. Give each run a trace id of its own.")
    spans = list(latest.values())
    ids = {span.id for span in spans}
    children: dict[str | None, list[Span]] = defaultdict(list)
    for span in spans:
        children[span.parent if span.parent in ids else None].append(span)
    ordered = []
    wrapped: dict[int, tuple[Span, list[Span]]] = {}
    # Each span with the nearest model or tool span above it, and the agent that it is under.
    stack: list[tuple[Span, Span | None, str | None]] = [(span, None, None) for span in children.pop(None, [])[::-1]]
    while stack:
        span, outer, agent = stack.pop()
        span.agent = span.name if span.kind == "agent" else (span.agent or agent)
        if outer and outer.kind == span.kind and (span.kind == "model" or span.name == outer.name):
            wrapped.setdefault(id(outer), (outer, []))[1].append(span)
        ordered.append(span)
        outer = span if span.kind in ("model", "tool") else outer
        stack.extend((child, outer, span.agent) for child in children.pop(span.id, [])[::-1])
    # Only spans that are their own ancestors are left.
    ordered.extend(span for left in children.values() for span in left)
    for wrapper, inner in wrapped.values():
        _unwrap(wrapper, inner)
    # A span with no time stays behind the one before it in the tree.
    times: list[float] = []
    for span in ordered:
        times.append(span.start or (times[-1] if times else 0))
    return [span for _, span in sorted(zip(times, ordered, strict=True), key=lambda timed: timed[0])]


def ancestors(span: Span, parents: dict[str | None, str | None]) -> set[str]:
    found: set[str] = set()
    parent = span.parent
    while parent and parent not in found:
        found.add(parent)
        parent = parents.get(parent)
    return found


def _unwrap(wrapper: Span, inner: list[Span]) -> None:
    """A framework and a client library both record a call. The inner span stands for it, with what both know."""
    wrapper.kind = "other"
    if len(inner) == 1:
        for field in Span.__struct_fields__:
            if not getattr(inner[0], field):
                setattr(inner[0], field, getattr(wrapper, field))
