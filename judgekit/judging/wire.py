"""What every transport has in common: the shape of a response, of a model's limits, and of a failure."""

import json
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any, Literal, NamedTuple, Protocol

import msgspec
from msgspec import Struct

from judgekit.privacy.redaction import without_keys
from judgekit.records.usage import Usage

Body = dict[str, Any]
"""A request in the form of OpenAI's chat completions, without the model's name."""


class Token(Struct, gc=False):
    token: str
    logprob: float | None = None
    top_logprobs: "list[Token] | None" = None


class _Logprobs(Struct, gc=False):
    content: list[Token] | None = None


class _Part(Struct, gc=False):
    text: str = ""


class Message(Struct, gc=False):
    content: str | list[_Part] | None = None
    refusal: str | None = None


class Choice(Struct, gc=False):
    message: Message
    finish_reason: str | None = None
    logprobs: _Logprobs | None = None


class _InputDetails(Struct, gc=False):
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None


class _Counts(Struct, gc=False):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    prompt_tokens_details: _InputDetails | None = None


class Price(NamedTuple):
    """Dollars per token."""

    input: float
    output: float
    cache_read: float
    cache_write: float

    def of(self, usage: Usage) -> float:
        fresh = usage.input_tokens - usage.cache_read_tokens - usage.cache_write_tokens
        cached = usage.cache_read_tokens * self.cache_read + usage.cache_write_tokens * self.cache_write
        return fresh * self.input + cached + usage.output_tokens * self.output


class Completion(Struct, gc=False):
    """The parts of a chat completion that matter here."""

    choices: list[Choice]
    model: str | None = None
    usage: _Counts | None = None
    quoted_cost: float | None = None
    """litellm's own figure, which knows about tiers and regions."""

    @property
    def text(self) -> str:
        if not self.choices:
            return ""
        content = self.choices[0].message.content or self.choices[0].message.refusal or ""
        return content if isinstance(content, str) else "".join(part.text for part in content)

    def billed(self, price: Price | None) -> Usage:
        counts = self.usage or _Counts()
        details = counts.prompt_tokens_details or _InputDetails()
        usage = Usage(
            input_tokens=counts.prompt_tokens or 0,
            output_tokens=counts.completion_tokens or 0,
            cache_read_tokens=details.cached_tokens or 0,
            cache_write_tokens=details.cache_write_tokens or 0,
        )
        if price is None or not usage.input_tokens:
            usage.unpriced = 1
        else:
            usage.cost_usd = self.quoted_cost or price.of(usage)
        return usage


class ModelFacts(NamedTuple):
    """What is known of a judge before the first request."""

    window: int | None = None
    price: Price | None = None
    takes_images: bool = True
    takes_cache_marks: bool = False


class Transport(Protocol):
    """Makes one attempt. Prompts, retries, parsing and accounting are the client's."""

    facts: ModelFacts

    async def send(self, body: Body) -> Completion: ...

    async def close(self) -> None: ...


FailureKind = Literal[
    "setup", "overflow", "rejected", "unsupported", "rate_limit", "unreachable", "timeout", "server", "abandoned"
]
"""A server rejects a request; litellm finds one unsupported, and does not send it."""

_OVERFLOW = re.compile(
    r"context.?(length|window|size|limit)|(prompt|input) is too long|too many (input )?tokens"
    r"|exceeds? the max\w* (number of|model len)|longer than the max",
    re.IGNORECASE,
)
_ABOUT_THE_REQUEST = re.compile(r"flagged|moderat|guardrail|content.(policy|filter)|log.?prob", re.IGNORECASE)
_NO_CREDIT = re.compile(r"insufficient_quota|current quota, please check your plan|credit balance", re.IGNORECASE)
_NO_KEY = re.compile(r"api.?key (not valid|client option)|missing (\w+ )?(api.?key|credentials)", re.IGNORECASE)


class RequestFailure(Exception):
    """One attempt that brought no completion. Its text is safe to print and to store."""

    def __init__(self, kind: FailureKind, message: str, status: int = 502, retry_after: float | None = None) -> None:
        super().__init__(" ".join(without_keys(message[:4000]).split())[:500])
        self.kind, self.status, self.retry_after = kind, status, retry_after

    @classmethod
    def from_response(cls, status: int, message: str, headers: Mapping[str, str]) -> "RequestFailure":
        return cls(_kind(status, message), f"HTTP {status}: {message}", status, _retry_after(headers))


_decode = msgspec.json.Decoder(Completion).decode


def read_completion(content: bytes) -> Completion:
    try:
        return _decode(content)
    except (ValueError, RecursionError):
        # Servers written in Python give an impossible token a log probability of -Infinity, which is not JSON.
        with suppress(ValueError, RecursionError):
            return msgspec.convert(json.loads(content), Completion)
    raise RequestFailure("server", f"not a chat completion: {content[:300].decode(errors='replace')}", 200)


def _kind(status: int, message: str) -> FailureKind:
    if status == 429:
        # Gemini words a passing limit as OpenAI words an empty account, but says when to retry.
        if _NO_CREDIT.search(message) and not re.search(r"RESOURCE_EXHAUSTED|retry in", message):
            return "setup"
        return "overflow" if "Request too large" in message else "rate_limit"
    if status == 403 and _ABOUT_THE_REQUEST.search(message):
        return "rejected"
    if status in (401, 402, 403, 404, 405) or 300 <= status < 400:
        return "setup"
    if _NO_KEY.search(message) or _NO_CREDIT.search(message):
        return "setup"
    if status == 413 or (_OVERFLOW.search(message) and status <= 500):
        return "overflow"
    return "rejected" if 400 <= status < 500 and status not in (408, 409) else "server"


def _retry_after(headers: Mapping[str, str]) -> float | None:
    value = headers.get("retry-after")
    if value is None:
        return None
    try:
        return (
            float(value) if value.replace(".", "").isdigit() else parsedate_to_datetime(value).timestamp() - time.time()
        )
    except ValueError:
        return None
