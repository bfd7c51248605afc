"""What a request holds: chat messages that are marked for caching, and the parameters and headers that go with them."""

import re
from collections.abc import Collection, Mapping, Sequence
from difflib import get_close_matches
from itertools import pairwise
from typing import Any, NamedTuple

from judgekit.errors import InputError
from judgekit.judges.endpoints import Endpoint
from judgekit.judges.failures import RequestFailure
from judgekit.judges.makers import lineage
from judgekit.judges.wire import Body, Caching
from judgekit.model.media import AUDIO_FORMATS, media_type
from judgekit.utils.files import fingerprint

REPLY_TOKENS = 1024
THINKING_TOKENS = 32_768
"""The cap on a reply that includes hidden reasoning."""
BATCH_TOKENS = 4096
"""The least in a batch, where a second try takes another day."""
CAPS = ("max_tokens", "max_completion_tokens")
CACHING = "prompt_caching"
"""Stands among the parameters for all that steers the provider's cache, so that it can be dropped as they can."""

_OPENING = re.compile(r"<record>\n(?:<tools>.*?</tools>\n)?(?:<transcript>\n\[\d+\] system: .*?\n(?=\[))?", re.DOTALL)
_GPT_VERSION = re.compile(r"gpt-(\d)(?:\.(\d+))?(?![\do])")
_MARKS = {
    "cache_control": {"cache_control": {"type": "ephemeral"}},
    "breakpoint": {"prompt_cache_breakpoint": {"mode": "explicit"}},
}


class RecommendedSettings(NamedTuple):
    sampling: Body
    thinks: bool | None


_QWEN_PLAIN = RecommendedSettings({"temperature": 0.7, "top_p": 0.8}, False)
# The first match holds. These makers warn that greedy decoding makes the model loop, or accept no temperature.
_ADVICE = {
    r"qwen-?3.*(instruct|coder)": _QWEN_PLAIN,
    r"qwen-?3|qwq|deepseek-(r1|reasoner)": RecommendedSettings({"temperature": 0.6, "top_p": 0.95}, True),
    r"magistral": RecommendedSettings({"temperature": 0.7, "top_p": 0.95}, True),
    r"gpt-oss": RecommendedSettings({"temperature": 1.0, "top_p": 1.0}, True),
    r"gemini-[3-9]|kimi-k(2\.|2-thinking|[3-9])|glm-(4\.[5-9]|[5-9])|minimax-m": RecommendedSettings({}, True),
    r"(?<![a-z0-9])o[1-9](?![a-z0-9])|gpt-5(?!\.[1-4]|-chat)|gpt-[6-9]": RecommendedSettings({}, True),
    r"claude-[a-z]+-[5-9]|deepseek-(v[4-9]|flash|pro)|gemini-(flash|pro)-latest": RecommendedSettings({}, True),
    r"kimi-k2": RecommendedSettings({"temperature": 0.6}, False),
    r"gemini-2\.5-(pro|flash(?!-lite))": RecommendedSettings({"temperature": 0}, True),
}
_GREEDY = RecommendedSettings({"temperature": 0}, None)

# Least valuable first, with the words by which servers name each.
_OPTIONAL = {
    "logprobs": r"log.?prob",
    "top_p": r"top.?p\b",
    "temperature": r"temperature",
    CACHING: r"cache",
    "response_format": r"response.?format|(json|response).?schema|structured output|output_(format|config)|grammar",
    "max_tokens": r"max_tokens",
    "max_completion_tokens": r"max_completion_tokens",
}
_CAP_TOO_LARGE = re.compile(
    r"max\w*.?tokens.*(too large|at most|range|less than|exceed|greater|>|<=|afford)", re.IGNORECASE
)
_BOUNDS = ("maxItems", "maxLength")
_THINKING_SWITCHES = ("reasoning_effort", "reasoning", "thinking", "think", "enable_thinking")
# Each would change who is asked, or what, behind the back of the cache and the calibration.
_RESERVED = re.compile(
    r"model|messages|stream|n|api_(base|key)|base_url|custom_llm_provider|(extra_)?headers|\w*fallbacks|mock_\w+"
    r"|drop_params|timeout|(num|max)_retries"
)
_NOT_IN_THE_REPLY = (*CAPS, CACHING, "user", "metadata", "store", "service_tier", "safety_identifier", "keep_alive")
_USUAL = (*CAPS, "reasoning_effort", "temperature", "thinking", "response_format", "chat_template_kwargs")
_CREDENTIAL = re.compile(r"auth|(?<!port)(?<!virtual.)key|token|secret|cookie|signature|password", re.IGNORECASE)
_BOOKKEEPING = re.compile(
    r"trace|baggage|(request|session|correlation|user|client).?id|user-agent|referer|title|organi[sz]ation|project"
    r"|bill|cost|team|tag|metadata|property",
    re.IGNORECASE,
)


class RequestSettings(NamedTuple):
    """What one judge is sent, until its server refuses something."""

    parameters: Body
    insisted: frozenset[str]
    """The user's own, which are never dropped."""
    thinks: bool | None
    """None if neither the user's parameters nor the model's name tell."""
    cap: int | None
    """The user's limit on a reply."""


def request_settings(
    endpoint: Endpoint, response_format: Body, votes: int, given: Mapping[str, Any]
) -> RequestSettings:
    name = endpoint.model.lower().rpartition("/")[2]
    advice = next((advice for family, advice in _ADVICE.items() if re.search(family, name)), _GREEDY)
    if endpoint.on_dashscope and re.match(r"qwen3-[\d.]+b(?!.*(thinking|instruct))", name):
        # There they think only in a stream.
        advice = RecommendedSettings(_QWEN_PLAIN.sampling | {"enable_thinking": False}, False)
    sampling = dict(advice.sampling)
    if votes > 1 and sampling.get("temperature") == 0:
        # Repeated votes would only repeat themselves.
        sampling["temperature"] = 1
    defaults = sampling | {"logprobs": True, "top_logprobs": 5, CACHING: True, "response_format": response_format}
    own = _nested(given)
    if endpoint.provider == "ollama_chat" and isinstance(own.get("options"), dict):
        # litellm puts them under `options` itself.
        own |= own.pop("options")
    if not own.keys() & CAPS:
        defaults["max_tokens"] = REPLY_TOKENS
    if not own.get("logprobs", True):
        del defaults["top_logprobs"]
    parameters = {name: value for name, value in (defaults | own).items() if value is not None}
    cap = next((own[name] for name in CAPS if own.get(name)), None)
    return RequestSettings(parameters, frozenset(own), _thinks(own, advice.thinks), cap)


def _nested(given: Mapping[str, Any]) -> Body:
    """`a.b=1` is `{"a": {"b": 1}}`, and what OpenAI's SDK takes as `extra_body` is just more parameters."""
    nested: Body = {}
    for path, value in given.items():
        *outer, last = path.split(".")
        holder = nested
        for key in outer:
            holder[key] = dict(holder[key]) if isinstance(holder.get(key), dict) else {}
            holder = holder[key]
        holder[last] = value
    extra = nested.pop("extra_body") if isinstance(nested.get("extra_body"), dict) else {}
    return nested | extra


def _thinks(own: Body, by_default: bool | None) -> bool | None:
    template = own.get("chat_template_kwargs")
    switches = own | (template if isinstance(template, dict) else {})
    said = [str(switches[name]).lower() for name in _THINKING_SWITCHES if switches.get(name) is not None]
    return not any(re.search("false|none|disable", setting) for setting in said) if said else by_default


def check_own(parameters: Mapping[str, Any], headers: Mapping[str, str], addresses: int) -> None:
    for name, value in _nested(parameters).items():
        if _RESERVED.fullmatch(name):
            raise InputError(
                f"--judge-param cannot set {name}. The model, its address and its headers have flags of their own, "
                "and its key comes from the environment."
            )
        if name not in _USUAL and (meant := get_close_matches(name, _USUAL, 1, 0.88)):
            # Some routes drop what they do not know, without a word.
            raise InputError(f"--judge-param {name} is unknown. Did you mean {meant[0]}?")
        if name in CAPS and value is not None and not (type(value) is int and value > 0):
            raise InputError(f"--judge-param {name} must be a whole number above zero, not {value!r}.")
    for name, value in headers.items():
        if not (re.fullmatch(r"[\w-]+", name, re.ASCII) and value.isascii() and value.isprintable()):
            raise InputError("--judge-header takes a name and one line of ASCII text, as in 'X-Team: search'.")
        if addresses > 1 and (_CREDENTIAL.search(name) or not _BOOKKEEPING.search(name)):
            raise InputError(f"--judge-header {name} would go to every judge, and they are at different addresses.")


def affecting_replies(parameters: Mapping[str, Any], headers: Mapping[str, str]) -> Body:
    """What stored replies and calibrations are bound to. A new key, or a larger cap, changes no answer."""
    telling = {name: value for name, value in parameters.items() if name not in _NOT_IN_THE_REPLY}
    for name, value in headers.items():
        if not (_CREDENTIAL.search(name) or _BOOKKEEPING.search(name)):
            # Any header may hold a key.
            telling[f"header {name.lower()}"] = fingerprint(value)[:8]
    return dict(sorted(telling.items()))


def capped(parameters: Body, tokens: int) -> Body:
    return parameters | {name: tokens for name in CAPS if name in parameters}


def reply_cap(parameters: Body) -> int:
    """The most tokens that the reply can have. With no cap, that is what the largest models allow."""
    return next((int(parameters[name]) for name in CAPS if name in parameters), 128_000)


def cap_too_large(failure: RequestFailure) -> bool:
    return failure.kind == "rejected" and bool(_CAP_TOO_LARGE.search(str(failure)))


def refused_parameter(failure: RequestFailure, names: Collection[str]) -> str | None:
    """The parameter that a refusal names, if it is one of these."""
    return next((name for name in names if re.search(rf"\b{re.escape(name)}\b", str(failure))), None)


def without_refused(sent: Body, failure: RequestFailure, insisted: Collection[str]) -> Body | None:
    """The parameters without what a refusal names, or None if it names nothing that can be spared."""
    message = str(failure).lower()
    if cap_too_large(failure):
        return None
    if "max_tokens" in sent and "max_tokens" in message:
        return {"max_completion_tokens" if name == "max_tokens" else name: value for name, value in sent.items()}
    spare = [name for name in _OPTIONAL if name in sent and name not in insisted]
    if "response_format" in spare and any(bound.lower() in message for bound in _BOUNDS):
        plain = sent | {"response_format": _without_bounds(sent["response_format"])}
        if plain != sent:
            return plain
    return next((_without(sent, name) for name in spare if re.search(_OPTIONAL[name], message)), None)


def without_a_suspect(sent: Body, failure: RequestFailure, insisted: Collection[str]) -> Body | None:
    """For a refusal that gives no cause: the parameters without the least valuable, or None if all are needed."""
    if cap_too_large(failure) or "image" in str(failure).lower() or refused_parameter(failure, insisted):
        return None
    return next((_without(sent, name) for name in _OPTIONAL if name in sent and name not in (*insisted, *CAPS)), None)


def _without(parameters: Body, dropped: str) -> Body:
    return {name: value for name, value in parameters.items() if name not in (dropped, f"top_{dropped}")}


def _without_bounds(schema: Any) -> Any:
    if not isinstance(schema, dict):
        return schema
    return {key: _without_bounds(value) for key, value in schema.items() if key not in _BOUNDS}


def caching_of(model: str, takes_key: bool = False) -> Caching:
    """Gemini gets no marks: they would create a stored resource that is billed by the hour."""
    if lineage(model)[:1] == ("anthropic",):
        return Caching("cache_control")
    version = _GPT_VERSION.search(model.lower())
    if version and (int(version[1]), int(version[2] or 0)) >= (5, 6):
        # Unless told where to stop, these charge for caching each whole prompt, which no other then reads.
        return Caching("breakpoint", keyed=True)
    return Caching(keyed=takes_key)


def _attachment(url: str) -> Body:
    kind = media_type(url)
    if kind in AUDIO_FORMATS:
        return {"type": "input_audio", "input_audio": {"data": url.partition(",")[2], "format": AUDIO_FORMATS[kind]}}
    if kind == "application/pdf":
        return {"type": "file", "file": {"filename": "attachment.pdf", "file_data": url}}
    return {"type": "image_url", "image_url": {"url": url}}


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
            user = list(map(_attachment, self.images))
            user += [{"type": "text", "text": block, **mark} for block in self.blocks]
            user.append({"type": "text", "text": self.question})
        else:
            user = f"{self.record}\n\n{self.question}" if self.record else self.question
        opening = [{"role": "system", "content": system}] if self.instructions else []
        body: Body = {"messages": [*opening, {"role": "user", "content": user}]}
        if caching.marks == "breakpoint":
            body["prompt_cache_options"] = {"mode": "explicit"}
        if caching.keyed and self.instructions:
            # Each key has a cache of its own, and all traces share at least the instructions.
            body["prompt_cache_key"] = fingerprint(self.instructions)
        return body
