"""The providers' batch APIs: OpenAI's and its likes through litellm, and Anthropic's through its own SDK."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple, Protocol

import msgspec

from judgekit.errors import InputError
from judgekit.judges.endpoints import Endpoint, own_key
from judgekit.judges.failures import RequestFailure
from judgekit.judges.litellm_transport import Route, as_failures, litellm
from judgekit.judges.wire import Body

_PROVIDERS = ("openai", "anthropic", "azure", "litellm_proxy", "mistral", "xai")
_CHAT = "/v1/chat/completions"
_SAMPLING = ("temperature", "top_p", "logprobs", "top_logprobs")
_ANTHROPIC_SAMPLING = {"temperature", "top_p", "top_k"}
_ANTHROPIC_PASSING_ERRORS = ("api_error", "overloaded_error", "rate_limit_error", "timeout_error")


class BatchResponse(msgspec.Struct):
    """To one request of a batch, as chat completions would give it."""

    status_code: int
    body: msgspec.Raw


class FinishedBatch(NamedTuple):
    responses: dict[str, BatchResponse]
    """By the request's id. What expired is missing."""
    failure: str | None = None
    """Why the batch as a whole failed, if it did."""


class BatchApi(Protocol):
    discount: float
    takes_cache_control: bool

    def line(self, name: str, body: Body, insisted: frozenset[str]) -> bytes: ...

    def submit(self, lines: Sequence[bytes]) -> str: ...

    def collect(self, batch_id: str) -> FinishedBatch | None:
        """None while the batch is running."""


def batch_api(endpoint: Endpoint, headers: Mapping[str, str]) -> BatchApi:
    route = None if endpoint.custom else Route(endpoint, headers, own_key())
    if route is None or route.provider not in _PROVIDERS:
        raise InputError(f"--batch works with {', '.join(_PROVIDERS)} and --base-url, not {endpoint.model}.")
    if route.listed.responses_only:
        raise InputError(f"--batch sends chat completions, which {endpoint.model} does not take. Leave out --batch.")
    return _Anthropic(route) if route.provider == "anthropic" else _OpenAICompatible(route)


class _Problem(msgspec.Struct):
    code: Any = None
    message: str = ""


class _Line(msgspec.Struct):
    custom_id: str
    response: BatchResponse | None = None
    error: _Problem | None = None


class _OpenAICompatible:
    takes_cache_control = False

    def __init__(self, route: Route) -> None:
        self._route, self.discount = route, 0.8 if route.provider == "xai" else 0.5
        self._address = route.address | {"custom_llm_provider": route.provider, "extra_headers": route.headers or None}
        self._model = {"model": f"mistral/{route.name}"} if route.provider == "mistral" else {}

    def line(self, name: str, body: Body, insisted: frozenset[str]) -> bytes:
        """A batch has no second try, so what the model may reject is left out beforehand."""
        route, facts = self._route, self._route.listed
        risky = set(_SAMPLING) if facts.can_think else set()
        if route.provider == "mistral":
            risky |= {"logprobs", "top_logprobs"}
        # These two together are the maker's own advice.
        advised = {"temperature", "top_p"} if "top_p" in body else set()
        kept = {key: value for key, value in body.items() if key not in risky or key in insisted | advised}
        if facts.can_think and "max_tokens" in kept and route.provider != "mistral":
            kept["max_completion_tokens"] = kept.pop("max_tokens")
        line = {"custom_id": name, "method": "POST", "url": _CHAT, "body": {"model": route.name, **kept}}
        return msgspec.json.encode(line)

    def submit(self, lines: Sequence[bytes]) -> str:
        # The async forms of the batch calls leave their connections open, and complain when the loop ends.
        with as_failures():
            file = litellm.create_file(file=("judge.jsonl", b"\n".join(lines)), purpose="batch", **self._address)
            return str(litellm.create_batch("24h", _CHAT, file.id, **self._address, **self._model).id)

    def collect(self, batch_id: str) -> FinishedBatch | None:
        with as_failures():
            batch = litellm.retrieve_batch(batch_id, **self._address, **self._model)
            if batch.status not in ("completed", "failed", "expired", "cancelled"):
                return None
            files = [file for file in (batch.output_file_id, batch.error_file_id) if file]
            contents = [litellm.file_content(file, **self._address).content for file in files]
        responses = dict(filter(None, (_response(line) for content in contents for line in content.splitlines())))
        if batch.status in ("completed", "expired"):
            return FinishedBatch(responses)
        errors = (batch.errors and batch.errors.data) or []
        reasons = dict.fromkeys(": ".join(filter(None, (error.code, error.message))) for error in errors)
        return FinishedBatch(responses, " ".join(reasons) or f"it is {batch.status}, and no reason is given")


def _response(text: bytes) -> tuple[str, BatchResponse] | None:
    try:
        line = msgspec.json.decode(text, type=_Line)
    except ValueError:
        return None
    if line.response:
        return line.custom_id, line.response
    if line.error and line.error.code not in ("batch_expired", "batch_cancelled"):
        return line.custom_id, _answered(400, line.error)
    return None


def _answered(status: int, body: object) -> BatchResponse:
    return BatchResponse(status, msgspec.Raw(msgspec.json.encode(body)))


class _Anthropic:
    discount, takes_cache_control = 0.5, True

    def __init__(self, route: Route) -> None:
        import anthropic

        address = route.address["api_base"] or os.environ.get("ANTHROPIC_API_BASE") or None
        client = anthropic.Anthropic(base_url=address, default_headers=route.headers, max_retries=0)
        self._batches, self._name = client.messages.batches, route.name

    def line(self, name: str, body: Body, insisted: frozenset[str]) -> bytes:
        """litellm writes the body for API version 2023-06-01. The SDK posts it as 2026-10-21, which differs thus."""
        if refused := sorted(insisted & _ANTHROPIC_SAMPLING):
            raise InputError(f"Anthropic's batches take no {refused[0]}. Leave out that --judge-param, or --batch.")
        messages = body.pop("messages")
        kept = {key: value for key, value in body.items() if key not in _ANTHROPIC_SAMPLING}
        taken = litellm.get_optional_params(self._name, custom_llm_provider="anthropic", drop_params=True, **kept)
        taken.pop("json_mode", None)  # for litellm itself, which will not see the reply
        params = litellm.AnthropicConfig().transform_request(self._name, messages, taken, {}, {})
        if schema := params.pop("output_format", None):
            params["output_config"] = params.get("output_config", {}) | {"format": schema}
        return msgspec.json.encode({"custom_id": name, "params": params})

    def submit(self, lines: Sequence[bytes]) -> str:
        with self._as_failures():
            return str(self._batches.create(requests=list(map(msgspec.json.decode, lines))).id)

    def collect(self, batch_id: str) -> FinishedBatch | None:
        with self._as_failures():
            batch = self._batches.retrieve(batch_id)
            if batch.processing_status != "ended":
                return None
            results = {line.custom_id: line.result for line in self._batches.results(batch_id)}
        responses = {}
        for name, result in results.items():
            if result.type == "succeeded":
                responses[name] = _answered(200, _as_completion(result.message))
            elif result.type == "errored":
                passing = result.error.error.type in _ANTHROPIC_PASSING_ERRORS
                responses[name] = _answered(500 if passing else 400, result.error.error.message)
        return FinishedBatch(responses, "it was cancelled" if batch.cancel_initiated_at else None)

    @contextmanager
    def _as_failures(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            raise RequestFailure.from_response(getattr(error, "status_code", 500), str(error), {}) from None


def _as_completion(message: Any) -> Body:
    used = message.usage
    read, written = used.cache_read_input_tokens or 0, used.cache_creation_input_tokens or 0
    finish = {"max_tokens": "length", "refusal": "content_filter"}.get(message.stop_reason, message.stop_reason)
    text = "".join(block.text for block in message.content if block.type == "text")
    # For a model with no structured output, litellm asks for a tool call whose input is the reply.
    called = (msgspec.json.encode(block.input).decode() for block in message.content if block.type == "tool_use")
    return {
        "model": message.model,
        "choices": [{"message": {"content": next(called, text)}, "finish_reason": finish}],
        "usage": {
            "prompt_tokens": used.input_tokens + read + written,
            "completion_tokens": used.output_tokens,
            "prompt_tokens_details": {"cached_tokens": read, "cache_write_tokens": written},
        },
    }
