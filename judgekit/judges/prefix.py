"""What a judge is shown of a trace: laid out once, shortened where it must be, and searched for quotes."""

import asyncio
import hashlib
import re
from bisect import bisect_right
from collections.abc import Callable
from functools import cached_property
from itertools import takewhile
from typing import NamedTuple

from judgekit.model.media import EMBEDDED, set_apart
from judgekit.model.trace import Trace
from judgekit.model.transcript import TranscriptEntry, ending_of, entries, tools_of
from judgekit.utils.text import as_text, cut_middle

MAX_IMAGES = 20
# Below these a step no longer says what happened, and no verdict is better than a blind one.
_SHORTEST_RESULT = 200
_SHORTEST_TEXT = 1000
_NOT_WORDS = re.compile(r"[\W_]+")


class LengthLimits(NamedTuple):
    """The most characters kept of each tool result, and of any other text."""

    results: int
    texts: int


class TraceView:
    """The parts of one trace that a judge may read. Its id, model, reward and metadata are not among them."""

    def __init__(self, trace: Trace) -> None:
        task = trace.task
        self.images = [image for step in (*trace.earlier, *trace.steps) for image in step.images or ()]
        """And every other attachment, with those that stood in a text as base64."""
        self.entries = [
            TranscriptEntry(step, speaker, set_apart(text, self.images), result and set_apart(result, self.images))
            for step, speaker, text, result in entries(trace)
        ]
        self._calls_recorded = trace.calls_recorded
        repeated = any(step.content == task.input for step in trace.steps if step.role == "user")
        sections = {
            "tools": tools_of(trace),
            "ending": ending_of(trace),
            "principal": task.principal,
            "task": None if repeated else task.input,
            "sources": "\n\n".join(map(as_text, task.context)) if isinstance(task.context, list) else task.context,
            "reference": task.reference,
        }
        self._sections = {
            name: "" if value is None else set_apart(as_text(value), self.images) for name, value in sections.items()
        }

    def values(self, limits: LengthLimits | None, escape_tags: Callable[[str], str]) -> dict[str, object]:
        """The variables of trace.j2."""
        shown, sections = self.entries, self._sections
        if limits:
            shown = [
                TranscriptEntry(
                    step, speaker, cut_middle(text, limits.texts), result and cut_middle(result, limits.results)
                )
                for step, speaker, text, result in shown
            ]
            # Every tool keeps its name, since one that is missing would seem not to have been on offer.
            tools = "\n".join(cut_middle(line, limits.texts // 5) for line in sections["tools"].splitlines())
            sections = {name: cut_middle(text, limits.texts) for name, text in sections.items()} | {"tools": tools}
        texts = sections | {"transcript": "\n".join(map(str, shown))}
        return {name: escape_tags(text) for name, text in texts.items()} | {"calls_recorded": self._calls_recorded}


class RenderedPrefix(NamedTuple):
    text: str
    size: int
    """In bytes, with the instructions. Bytes follow tokens far better than characters do across languages."""


class PromptPrefix:
    """The prefix that all questions about one trace, or one ordered pair, share."""

    def __init__(
        self, instructions: str, records: list[TraceView], render: Callable[[LengthLimits | None], str]
    ) -> None:
        self.instructions = instructions
        self._records, self._render = records, render
        self._overhead = len(instructions.encode())
        text = render(None)
        encoded = text.encode()
        self.whole = RenderedPrefix(text, self._overhead + len(encoded))
        self._shortened: dict[int, RenderedPrefix | None] = {}
        images = [image for record in records for image in record.images]
        # A web address would be fetched by litellm or the provider, and a trace must not make anyone fetch anything.
        self.images = [image for image in images if image.startswith(EMBEDDED)][-MAX_IMAGES:]
        self.image_count = len(images)
        self.digest = hashlib.sha256(
            b"\0".join([instructions.encode(), encoded, *map(str.encode, self.images)])
        ).digest()
        self.shared = 0
        """How much of the text the trace's other prefixes have too, if there are any."""
        self.first_request: dict[str, asyncio.Event] = {}
        """By judge: set once the first request about this prefix has been answered."""

    def share_with(self, others: "list[PromptPrefix]") -> None:
        """Be cached with the trace's other prefixes, as far as they all run alike."""
        lines = zip(*(one.whole.text.splitlines(keepends=True) for one in (self, *others)), strict=False)
        self.shared = sum(len(row[0]) for row in takewhile(lambda row: len(set(row)) == 1, lines))
        for other in others:
            other.shared, other.first_request = self.shared, self.first_request

    def within(self, room: int) -> RenderedPrefix | None:
        """The fullest layout of at most `room` bytes, cutting the largest tool results first. None if none fits."""
        if self.whole.size <= room:
            return self.whole
        if room not in self._shortened:
            results_only = self._longest_that_fits(
                room, _SHORTEST_RESULT, lambda cap: LengthLimits(cap, self.whole.size)
            )
            self._shortened[room] = results_only or self._longest_that_fits(
                room, _SHORTEST_TEXT, lambda cap: LengthLimits(cap // 5, cap)
            )
        return self._shortened[room]

    def _longest_that_fits(
        self, room: int, shortest: int, limits: Callable[[int], LengthLimits]
    ) -> RenderedPrefix | None:
        def layout(cap: int) -> RenderedPrefix:
            text = self._render(limits(cap))
            return RenderedPrefix(text, self._overhead + len(text.encode()))

        if layout(shortest).size > room:
            return None
        choices = range(shortest, max(shortest, room) + 1, 50)
        return layout(choices[bisect_right(choices, room, lo=1, key=lambda cap: layout(cap).size) - 1])

    def locate(self, quote: str, cited: int | None) -> tuple[bool | None, int | None]:
        """Whether a quote is really in the trace, and the step that holds it. Case, spacing and punctuation aside."""
        if not quote:
            return None, cited
        if any(quote in text for step, text in self._steps if step == cited):
            return True, cited
        pieces = [words for piece in re.split(r"\.\.\.|…", quote) if (words := _words(piece))]
        if not pieces:
            return None, cited
        holders = [step for step, words in self._step_words if all(piece in words for piece in pieces)]
        if holders:
            return True, cited if cited in holders else holders[0]
        return all(piece in self._all_words for piece in pieces), cited

    @cached_property
    def _steps(self) -> list[tuple[int, str]]:
        return [(entry.step, str(entry)) for record in self._records for entry in record.entries]

    @cached_property
    def _step_words(self) -> list[tuple[int, str]]:
        return [(step, _words(text)) for step, text in self._steps]

    @cached_property
    def _all_words(self) -> str:
        return _words(self.instructions + self.whole.text)


def _words(text: str) -> str:
    return _NOT_WORDS.sub("", text.replace("\\n", " ").casefold())
