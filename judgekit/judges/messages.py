"""A prompt as chat messages, marked so that a provider caches the part that other prompts share."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from judgekit.judges.makers import lineage
from judgekit.judges.parameters import REPLY_TOKENS
from judgekit.judges.wire import Body, Caching

_OPENING = re.compile(r"<record>\n(?:<tools>.*?</tools>\n)?(?:<transcript>\n\[\d+\] system: .*?\n(?=\[))?", re.DOTALL)
_GPT_VERSION = re.compile(r"gpt-(\d)(?:\.(\d+))?(?![\do])")
_MARKS = {
    "cache_control": {"cache_control": {"type": "ephemeral"}},
    "breakpoint": {"prompt_cache_breakpoint": {"mode": "explicit"}},
}


def caching_of(model: str, takes_key: bool = False) -> Caching:
    """Gemini gets no marks: they would create a stored resource that is billed by the hour."""
    if lineage(model)[:1] == ("anthropic",):
        return Caching("cache_control")
    version = _GPT_VERSION.search(model.lower())
    if version and (int(version[1]), int(version[2] or 0)) >= (5, 6):
        # Unless told where to stop, these charge for caching each whole prompt, which no other then reads.
        return Caching("breakpoint", keyed=True)
    return Caching(keyed=takes_key)


class Prompt(NamedTuple):
    instructions: str
    record: str
    question: str
    size: int
    """In bytes."""
    rank: int = 0
    """Which trace it is about. Earlier ones go first."""
    reply_tokens: int = REPLY_TOKENS
    images: Sequence[str] = ()
    shared: int = 0
    """How much of the record the trace's other questions are shown too, if that is not all of it."""
    family: str = ""
    """The same for all prompts about one trace."""

    @property
    def blocks(self) -> list[str]:
        """The record, divided wherever other prompts stop sharing it. Traces share tools and a system prompt."""
        found = _OPENING.match(self.record)
        opening = found.end() if found and found[0] != "<record>\n" and not self.images else 0
        text = f"{self.record}\n\n" if self.record else ""
        return [text[start:end] for start, end in pairwise(sorted({0, opening, self.shared, len(text)}))]

    def body(self, caching: Caching) -> Body:
        """Plain strings where they will do, since not every server takes lists of parts."""
        mark = _MARKS[caching.marks] if caching.marks else {}
        system: Any = [{"type": "text", "text": self.instructions, **mark}] if mark else self.instructions
        user: Any
        if mark or self.images:
            user = [{"type": "image_url", "image_url": {"url": image}} for image in self.images]
            user += [{"type": "text", "text": block, **mark} for block in self.blocks]
            user.append({"type": "text", "text": self.question})
        else:
            user = f"{self.record}\n\n{self.question}" if self.record else self.question
        opening = [{"role": "system", "content": system}] if self.instructions else []
        body: Body = {"messages": [*opening, {"role": "user", "content": user}]}
        if caching.marks == "breakpoint":
            body["prompt_cache_options"] = {"mode": "explicit"}
        if caching.keyed and self.family:
            body["prompt_cache_key"] = self.family
        return body
