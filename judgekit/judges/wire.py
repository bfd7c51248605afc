"""What every transport has in common: the shape of a response, and of what is known of a model."""

import json
import re
from collections.abc import AsyncIterable, AsyncIterator
from contextlib import suppress
from typing import Any, Literal, NamedTuple, Protocol

import msgspec
from msgspec import Struct, field

from judgekit.judges.failures import RequestFailure
from judgekit.model.media import AUDIO_FORMATS, media_type
from judgekit.model.usage import Usage
from judgekit.model.vocabulary import FAILURE

MAX_RESPONSE_BYTES = 20_000_000
"""Room for the longest reply with the probabilities of its tokens."""
TOO_LARGE = f"the response is over {MAX_RESPONSE_BYTES // 10**6} MB"

Body = dict[str, Any]
"""A request in the form of OpenAI's chat completions, without the model's name."""


class TokenLogprob(Struct, gc=False):
    token: str
    logprob: float | None = None
    top_logprobs: "list[TokenLogprob] | None" = None


class _Logprobs(Struct, gc=False):
    content: list[TokenLogprob] | None = None


class _ContentPart(Struct, gc=False):
    type: str = "text"
    text: str = ""


class Message(Struct, gc=False):
    content: str | list[_ContentPart] | None = None
    refusal: str | None = None


class Choice(Struct, gc=False):
    message: Message
    finish_reason: str | None = None
    logprobs: _Logprobs | None = None
    provider_specific_fields: dict[str, Any] | None = None

    @property
    def _reasons(self) -> tuple[object, object]:
        """litellm calls a reason that it does not know `stop`, and keeps the server's own beside it."""
        return self.finish_reason, (self.provider_specific_fields or {}).get("native_finish_reason")

    @property
    def cut_off(self) -> bool:
        return any(reason in ("length", "model_context_window_exceeded") for reason in self._reasons)

    @property
    def broke_off(self) -> bool:
        pattern = f"{FAILURE.pattern}|malformed|abort|cancel|interrupt|insufficient"
        return any(re.search(pattern, str(reason), re.IGNORECASE) for reason in self._reasons)


class _InputDetails(Struct, gc=False):
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None


class _Counts(Struct, gc=False):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    total_tokens: int | None = None
    prompt_tokens_details: _InputDetails | None = None
    cost: Any = None
    """What OpenRouter charged, in dollars. Other servers put other things here."""
    is_byok: Any = None
    """Whether the user's own key paid the provider, so that `cost` is only a fee."""


class Price(NamedTuple):
    """Dollars per token."""

    input: float
    output: float
    cache_read: float
    cache_write: float
    tiers: "tuple[tuple[int, Price], ...]" = ()
    """Each applies to the whole of a request whose prompt has more tokens than its number. In rising order."""

    def at(self, prompt_tokens: int) -> "Price":
        return next((price for above, price in reversed(self.tiers) if prompt_tokens > above), self)

    def of(self, usage: Usage) -> float:
        """The cost of one request."""
        price = self.at(usage.input_tokens)
        fresh = usage.input_tokens - usage.cache_read_tokens - usage.cache_write_tokens
        cached = usage.cache_read_tokens * price.cache_read + usage.cache_write_tokens * price.cache_write
        return fresh * price.input + cached + usage.output_tokens * price.output


class Completion(Struct, gc=False):
    """The parts of a chat completion that matter here."""

    choices: list[Choice]
    model: str | None = None
    decided: float | None = field(default=None, name="judgekit.decided")
    """A decision model's probability of yes. No server sends this."""
    usage: _Counts | None = None
    quoted_cost: float | None = None
    """litellm's own figure, which knows about regions and hours."""

    @property
    def text(self) -> str:
        if not self.choices:
            return ""
        content = self.choices[0].message.content or self.choices[0].message.refusal or ""
        return content if isinstance(content, str) else "".join(p.text for p in content if p.type.endswith("text"))

    def billed(self, price: Price | None, take_quote: bool = True) -> Usage:
        """With `take_quote`, what the server charged or litellm worked out goes before `price`."""
        counts = self.usage or _Counts()
        details = counts.prompt_tokens_details or _InputDetails()
        usage = Usage(
            input_tokens=counts.prompt_tokens or 0,
            # xAI counts reasoning in the total alone.
            output_tokens=max(counts.completion_tokens or 0, (counts.total_tokens or 0) - (counts.prompt_tokens or 0)),
            cache_read_tokens=details.cached_tokens or 0,
            cache_write_tokens=details.cache_write_tokens or 0,
        )
        if take_quote and isinstance(counts.cost, int | float) and counts.cost >= 0 and not counts.is_byok:
            usage.cost_usd = counts.cost
        elif price is None or not usage.input_tokens:
            usage.unpriced = 1
        else:
            usage.cost_usd = (take_quote and self.quoted_cost) or price.of(usage)
        return usage


class Caching(NamedTuple):
    """What a provider must be told if it is to cache a prefix."""

    marks: Literal["cache_control", "breakpoint"] | None = None
    keyed: bool = False
    """Whether a key sends requests with one prefix to the machine that holds it."""


class ModelFacts(NamedTuple):
    """What is known of a judge before the first request."""

    window: int | None = None
    price: Price | None = None
    takes_images: bool = True
    only_decides: bool = False
    """A decision model answers a yes/no question with a probability, and writes nothing."""
    longest_reply: int | None = None
    always_thinks: bool = False
    thinks_by_default: bool = False
    can_think: bool = True
    caching: Caching = Caching()
    shortest_cached: int = 1024
    """In tokens."""
    responses_only: bool = False
    """Whether OpenAI serves it through the Responses API alone."""
    takes_audio: bool = False
    takes_pdf: bool = False
    """False unless known: some routes drop a part that they do not know, and say nothing."""

    def takes(self, url: str) -> bool:
        kind = media_type(url)
        if kind in AUDIO_FORMATS:
            return self.takes_audio
        return self.takes_pdf if kind == "application/pdf" else self.takes_images and kind.startswith("image/")


class Transport(Protocol):
    """Makes one attempt. Prompts, retries, parsing and accounting are the client's."""

    facts: ModelFacts

    async def send(self, body: Body) -> Completion: ...

    async def close(self) -> None: ...


async def bounded(chunks: AsyncIterable[bytes]) -> AsyncIterator[bytes]:
    size = 0
    async for chunk in chunks:
        if (size := size + len(chunk)) > MAX_RESPONSE_BYTES:
            raise RequestFailure("oversized", TOO_LARGE, 200)
        yield chunk


_decode = msgspec.json.Decoder(Completion).decode


def read_completion(content: bytes) -> Completion:
    try:
        return _decode(content)
    except (ValueError, RecursionError):
        # Servers written in Python give an impossible token a log probability of -Infinity, which is not JSON.
        with suppress(ValueError, RecursionError):
            return msgspec.convert(json.loads(content), Completion)
    raise RequestFailure("server", f"not a chat completion: {content[:300].decode(errors='replace')}", 200)
