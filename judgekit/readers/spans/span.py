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
    session: str | None = None
    """The id of the conversation that it is part of."""


def ordered_spans(spans: list[Span]) -> list[Span]:
    """The spans by start time, each knowing its agent, and one span for each model call or tool call."""
    in_tree_order = _walk_tree(_without_duplicates(spans))
    timed, time = [], 0.0
    for span in in_tree_order:
        # A span with no time stays behind the one before it in the tree.
        time = span.start or time
        timed.append((time, span))
    return [span for _, span in sorted(timed, key=lambda pair: pair[0])]


def _without_duplicates(spans: list[Span]) -> list[Span]:
    """An exporter that retries sends a span twice, and the pages of an API can overlap."""
    latest = {span.id or id(span): span for span in spans}
    for span in spans:
        kept = latest[span.id or id(span)]
        if span.start and kept.start not in (None, span.start):
            raise InputError("two spans of a trace have one id. Give each run a trace id of its own.")
    return list(latest.values())


def _walk_tree(spans: list[Span]) -> list[Span]:
    """The spans depth first. On the way each is given its agent, and calls that were recorded twice are merged."""
    ids = {span.id for span in spans}
    children: dict[str | None, list[Span]] = defaultdict(list)
    for span in spans:
        children[span.parent if span.parent in ids else None].append(span)

    ordered = []
    wrapped: dict[int, tuple[Span, list[Span]]] = {}
    # Each span with the nearest model or tool span above it, and the agent that it is under.
    stack: list[tuple[Span, Span | None, str | None]] = [(top, None, None) for top in reversed(children.pop(None, []))]
    while stack:
        span, outer, agent = stack.pop()
        ordered.append(span)
        span.agent = span.name if span.kind == "agent" else (span.agent or agent)
        if outer and _is_same_call(outer, span):
            _, inner = wrapped.setdefault(id(outer), (outer, []))
            inner.append(span)
        if span.kind in ("model", "tool"):
            outer = span
        for child in reversed(children.pop(span.id, [])):
            stack.append((child, outer, span.agent))
    # Only spans that are their own ancestors are left.
    for unreached in children.values():
        ordered += unreached
    for wrapper, inner in wrapped.values():
        _unwrap(wrapper, inner)
    return ordered


def _is_same_call(outer: Span, inner: Span) -> bool:
    return outer.kind == inner.kind and (inner.kind == "model" or inner.name == outer.name)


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
