"""The one module that imports litellm, which takes seconds. Import it only when a request is due."""

import asyncio
import os
import re
import warnings
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import contextmanager
from copy import deepcopy
from typing import Any

import aiohttp
import msgspec

from judgekit.errors import InputError
from judgekit.judges.decision_models import decided
from judgekit.judges.endpoints import DECISION_ROUTES, SERVERS, Endpoint, own_key
from judgekit.judges.failures import RequestFailure
from judgekit.judges.makers import lineage
from judgekit.judges.proxies import spell_out_no_proxy
from judgekit.judges.request import caching_of
from judgekit.judges.wire import TOO_LARGE, Body, Completion, ModelFacts, Price, bounded

# Unless told otherwise before its import, litellm downloads price lists, loads .env files and logs to stdout.
os.environ.update(LITELLM_OFFLINE_MODE="true", LITELLM_LOCAL_MODEL_COST_MAP="True")
os.environ.setdefault("LITELLM_MODE", "PRODUCTION")
os.environ.setdefault("LITELLM_LOG", "CRITICAL")

import litellm as litellm

litellm.suppress_debug_info = True
warnings.filterwarnings("ignore", r"Items? .* on TypedDict class .* `ReadOnly`")

OLLAMA_WINDOW = 16_384
# The sender retries, and keeps the time.
_ONE_ATTEMPT = {"num_retries": 0, "max_retries": 0, "timeout": 86_400}
_UNREACHABLE = re.compile(r"Cannot connect to host|Connection error|Connection refused")
_STOP_REASON = re.compile(r'"(?:stop_reason|stopReason)": ?"(\w+)"')
_FIND_THEIR_OWN_TOKEN = ("azure_ai", "github_copilot", "chatgpt", "databricks")
_PACKAGES = {"google": "google-cloud-aiplatform", "vertexai": "google-cloud-aiplatform", "botocore": "boto3"}
_STEER_THE_CACHE = ("prompt_cache_options", "prompt_cache_key")
_RATES = (
    "input_cost_per_token",
    "output_cost_per_token",
    "cache_read_input_token_cost",
    "cache_creation_input_token_cost",
)


class Route:
    """How litellm reaches an endpoint, with the key that may go there."""

    def __init__(self, endpoint: Endpoint, headers: Mapping[str, str], key_for_address: str | None) -> None:
        direct = endpoint.transport == "direct"
        spell_out_no_proxy(endpoint)
        try:
            name, provider, key, home = litellm.get_llm_provider(
                f"openai/{endpoint.model}" if direct else endpoint.model
            )
        except litellm.BadRequestError:
            raise InputError(
                f"unknown model {endpoint.model!r}. Name its provider too, as in anthropic/claude-sonnet-4-6 or "
                "ollama_chat/qwen3, or give --base-url for an OpenAI-compatible server."
            ) from None
        self.name: str = endpoint.model if direct else name
        self.provider: str = provider
        # Unlike openai/, this route assumes nothing from a model's name.
        self._model = f"hosted_vllm/{endpoint.model}" if direct else endpoint.model
        if direct or provider in SERVERS:
            for_this_kind = None if direct else os.environ.get(f"{provider.removesuffix('_chat').upper()}_API_KEY")
            key = for_this_kind or (key_for_address if endpoint.base_url else None)
        if direct or (provider in litellm.openai_compatible_providers and provider not in _FIND_THEIR_OWN_TOKEN):
            # Given none, litellm would send OPENAI_API_KEY.
            key = key or "none"
        self.address: Body = {"api_base": endpoint.base_url, "api_key": key}
        self.headers = dict(headers)
        if provider in DECISION_ROUTES and endpoint.base_url:
            # Given none, litellm would send the provider's own key to this address.
            self.address["api_key"] = key_for_address or "none"
        if provider == "mistral":
            # litellm reads this for batches alone, and would send other requests past the gateway.
            self.address["api_base"] = endpoint.base_url or os.environ.get("MISTRAL_API_BASE")
        if provider in SERVERS and provider != "ollama_chat":
            # Given no address, litellm would send the trace to OpenAI.
            self.address["api_base"] = endpoint.base_url or home
            if not self.address["api_base"]:
                raise InputError(f"{endpoint.model} needs its server's address. Give it with --base-url.")
        self.listed = _facts(_catalogue(endpoint.model, f"{provider}/{name}", name, name.removeprefix("openai/")))
        if provider in DECISION_ROUTES:
            self.listed = self.listed._replace(only_decides=True, takes_images=False)

    async def complete(self, body: Body, **extras: Any) -> Any:
        with as_failures():
            options = body | self.address | _ONE_ATTEMPT | extras
            return await litellm.acompletion(model=self._model, headers=dict(self.headers) or None, **options)

    async def decide(self, text: str, question: str) -> Any:
        questions = [{"type": "predicate", "name": "verdict", "instructions": question}]
        with as_failures():
            options = self.address | _ONE_ATTEMPT | {"extra_headers": dict(self.headers) or None}
            return await litellm.adecisions(model=self._model, input=text, questions=questions, **options)


def _catalogue(*names: str) -> dict[str, Any]:
    """Exact entries only: litellm guesses a zero price and a window for names that merely look familiar."""
    return next((litellm.model_cost[name] for name in names if name in litellm.model_cost), {})


def listed_facts(model: str) -> ModelFacts:
    """What litellm's list says of a model that is reached some other way."""
    return _facts(_catalogue(model, re.sub(r"^(openai|anthropic)/", "", model)))


def _price(entry: Mapping[str, Any], suffix: str = "") -> Price | None:
    """A rate that a tier does not list stays as it is below the tier."""
    fresh, output, read, write = (entry.get(f"{name}{suffix}") or entry.get(name) for name in _RATES)
    return Price(fresh, output or 0.0, read or fresh, write or fresh) if fresh else None


def _tiered_price(entry: Mapping[str, Any]) -> Price | None:
    """The list has two ways to write tiers: in the names of the rates, and as ranges."""
    prices = {0: _price(entry)}
    for name in entry:
        if found := re.fullmatch(r"input_cost_per_token(_above_(\d+)k_tokens)", name):
            prices[1000 * int(found[2])] = _price(entry, found[1])
    for tier in entry.get("tiered_pricing") or ():
        if "range" in tier:
            prices[int(tier["range"][0])] = _price(tier)
    base = prices.pop(0)
    return base and base._replace(tiers=tuple((above, price) for above, price in sorted(prices.items()) if price))


def _facts(entry: Mapping[str, Any]) -> ModelFacts:
    return ModelFacts(
        window=entry.get("max_input_tokens"),
        price=_tiered_price(entry),
        takes_images=entry.get("supports_vision", not entry) and entry.get("mode") != "decisions",
        takes_audio=bool(entry.get("supports_audio_input")),
        takes_pdf=bool(entry.get("supports_pdf_input")),
        only_decides=entry.get("mode") == "decisions",
        longest_reply=entry.get("max_output_tokens"),
        always_thinks=bool(entry.get("thinking_always_on")),
        thinks_by_default=bool(entry.get("thinking_on_by_default")),
        can_think=bool(entry.get("supports_reasoning", not entry)),
        shortest_cached=entry.get("prompt_cache_min_tokens") or ModelFacts().shortest_cached,
        responses_only=entry.get("mode") == "responses",
    )


@contextmanager
def as_failures() -> Iterator[None]:
    """litellm's exception classes vary by route, so only the status and the text are trusted."""
    try:
        yield
    except litellm.UnsupportedParamsError as error:
        raise RequestFailure("unsupported", str(error), 400) from None
    except litellm.Timeout as error:
        raise RequestFailure("timeout", str(error), 408) from None
    except Exception as error:
        message = re.sub(r"^(litellm\.\w+: )+", "", str(error))
        if missing := re.match(r"(?:\w+: )?No module named '(\w+)", message):
            package = _PACKAGES.get(missing[1], missing[1])
            raise InputError(f"this provider needs a package of its own. Run: pip install {package}") from None
        if any(TOO_LARGE in str(cause) for cause in _causes(error)):
            raise RequestFailure("oversized", TOO_LARGE, 200) from None
        if _UNREACHABLE.search(message):
            raise RequestFailure("unreachable", message) from None
        # litellm's text leaves out these parts of OpenAI's error, and its own `code` is just the status.
        parts = (getattr(cause, name, None) for cause in _causes(error) for name in ("param", "code"))
        named = dict.fromkeys(part for part in parts if isinstance(part, str) and part and not part.isdigit())
        message = ": ".join([*named, message])
        status = getattr(error, "status_code", None)
        headers = getattr(error, "litellm_response_headers", None) or {}
        lowered = {name.lower(): value for name, value in headers.items()}
        raise RequestFailure.from_response(status if isinstance(status, int) else 500, message, lowered) from None


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    # litellm raises some errors from themselves.
    for _ in range(10):
        if error is not None:
            yield error
            error = error.__context__


async def chat(body: Body, endpoint: Endpoint) -> tuple[dict[str, Any], float | None]:
    """One chat completion and its cost, if that is known. Raises RequestFailure."""
    route = Route(endpoint, {}, os.environ.get("HOSTED_VLLM_API_KEY") if endpoint.transport == "direct" else None)
    # On this route litellm would take `strict` and `additionalProperties` out of them.
    whole = {"tools": deepcopy(body["tools"])} if endpoint.transport == "direct" and body.get("tools") else None
    response = await route.complete(body, **{"extra_body": whole} if whole else {})
    reply, price = response.model_dump(exclude_none=True), route.listed.price
    completion = msgspec.convert(reply, Completion)
    completion.quoted_cost = response._hidden_params.get("response_cost")
    usage = completion.billed(price)
    return reply, None if usage.unpriced else usage.cost_usd


class _BoundedStream:
    """A response's body, as litellm reads it."""

    def __init__(self, content: aiohttp.StreamReader) -> None:
        self._content = content

    def iter_chunked(self, size: int) -> AsyncIterator[bytes]:
        return bounded(self._content.iter_chunked(size))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._content, name)


async def _bounding(request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
    response = await send(request)
    response.content = _BoundedStream(response.content)  # type: ignore[assignment]
    return response


_sessions: dict[asyncio.AbstractEventLoop, AsyncIterator[aiohttp.ClientSession]] = {}


async def _session() -> aiohttp.ClientSession:
    """One for each event loop. litellm keeps its clients by loop, each with the first session that it was given."""
    loop = asyncio.get_running_loop()
    return await anext(_sessions.setdefault(loop, _session_for(loop)))


async def _session_for(loop: asyncio.AbstractEventLoop) -> AsyncIterator[aiohttp.ClientSession]:
    """A generator, since a loop that shuts down closes those, and has no other hook."""
    try:
        async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0), middlewares=[_bounding]) as session:
            while True:
                yield session
    finally:
        del _sessions[loop]


class LiteLLMTransport:
    def __init__(self, endpoint: Endpoint, headers: Mapping[str, str], window: int | None) -> None:
        route = self._route = Route(endpoint, headers, own_key())
        self._is_claude = "anthropic" in lineage(endpoint.model)
        self._options: Body = {}
        self._extra_body: Body = {}
        if route.provider == "ollama_chat":
            # Ollama has a small window of its own, and silently cuts a prompt to fit unless told not to.
            window = window or OLLAMA_WINDOW
            self._options, self._extra_body = {"num_ctx": window}, {"shift": False, "truncate": False}
        caching = caching_of(endpoint.model, takes_key=route.provider in ("openai", "azure"))
        self.facts = route.listed._replace(window=window or route.listed.window, caching=caching)

    async def send(self, body: Body) -> Completion:
        if self.facts.only_decides:
            return decided(await self._route.decide(body["input"], body["question"]))
        extra = self._extra_body | {name: body.pop(name) for name in _STEER_THE_CACHE if name in body}
        options: Body = {"extra_body": extra} if extra else {}
        call: Body = {}
        if self._is_claude:
            # litellm turns Claude's newer stop reasons into `stop`. Only its logging hook shows the raw response.
            options["logger_fn"] = call.update
        response = await self._route.complete(self._options | body, shared_session=await _session(), **options)
        with as_failures():
            completion = msgspec.convert(response, Completion, from_attributes=True)
        if completion.choices and (reason := _STOP_REASON.search(str(call.get("original_response")))):
            completion.choices[0].provider_specific_fields = {"native_finish_reason": reason[1]}
        if self.facts.price:
            completion.quoted_cost = response._hidden_params.get("response_cost")
        if self._route.provider == "azure" and not self.facts.caching.marks and completion.model:
            # A deployment's name need not say which model it is.
            self.facts = self.facts._replace(caching=caching_of(completion.model, takes_key=True))
        return completion

    async def close(self) -> None:
        """The session is the loop's, and others may be using it."""
