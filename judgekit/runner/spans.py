"""Listen to the OpenTelemetry spans that an agent emits, beside whoever else does."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any
from weakref import WeakSet

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.sdk.trace import ReadableSpan, Span, SpanProcessor, TracerProvider


class CapturedSpans:
    """The spans of one turn."""

    def __init__(self) -> None:
        self.spans: list[str] = []
        self.unfinished = 0
        self.strays = False
        """Whether a span came that could have been this turn's or another's."""


_turn: ContextVar[CapturedSpans | None] = ContextVar("turn", default=None)


class _Listener(SpanProcessor):
    def __init__(self) -> None:
        self.open: list[CapturedSpans] = []
        self.providers: WeakSet[TracerProvider] = WeakSet()
        self._owners: dict[int, CapturedSpans] = {}

    def on_start(self, span: Span, parent_context: Context | None = None) -> None:
        owner = _turn.get()
        if not owner and span.parent:
            # A thread does not inherit the turn, but its spans may still have their parent.
            owner = self._owners.get(span.parent.span_id)
        if not owner and len(self.open) == 1:
            owner = self.open[0]
        if owner:
            self._owners[span.context.span_id] = owner
            owner.unfinished += 1
        else:
            for turn in self.open:
                turn.strays = True

    def on_end(self, span: ReadableSpan) -> None:
        if span.context and (owner := self._owners.pop(span.context.span_id, None)):
            owner.unfinished -= 1
            owner.spans.append(span.to_json(indent=None))


_listener = _Listener()


def attach(own_process: bool) -> None:
    """To every provider that the agent has made. In a process of the agent's own, one is made if there is none."""
    if own_process:
        _watch_later_providers()
    if own_process and isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider):
        # `set_tracer_provider` works only once, and that once is the agent's, which may call it on its first task.
        trace._TRACER_PROVIDER = TracerProvider()
    # Instrumentations are often handed a provider that is not the global one.
    for found in gc.get_objects():
        if issubclass(type(found), TracerProvider):
            _listen_to(found)


def _listen_to(provider: TracerProvider) -> None:
    if provider not in _listener.providers:
        _listener.providers.add(provider)
        provider.add_span_processor(_listener)


def _watch_later_providers() -> None:
    """OpenTelemetry announces no new provider, but every span comes from a tracer that one has handed out."""
    get_tracer = TracerProvider.get_tracer

    def listening(provider: TracerProvider, *args: Any, **kwargs: Any) -> trace.Tracer:
        _listen_to(provider)
        return get_tracer(provider, *args, **kwargs)

    TracerProvider.get_tracer = listening  # type: ignore[method-assign, assignment]


@contextmanager
def capturing() -> Iterator[CapturedSpans]:
    captured = CapturedSpans()
    token = _turn.set(captured)
    _listener.open.append(captured)
    try:
        yield captured
    finally:
        _listener.open.remove(captured)
        _turn.reset(token)
