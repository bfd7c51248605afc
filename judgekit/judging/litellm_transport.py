"""The one module that imports litellm, which takes seconds. Import it only when a request is due."""

import os
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import msgspec

from judgekit.errors import InputError
from judgekit.judging.makers import lineage
from judgekit.judging.wire import Body, Completion, ModelFacts, Price, RequestFailure

# Unless told otherwise before its import, litellm downloads price lists, loads .env files and logs to stdout.
os.environ.update(LITELLM_OFFLINE_MODE="true", LITELLM_LOCAL_MODEL_COST_MAP="True")
os.environ.setdefault("LITELLM_MODE", "PRODUCTION")
os.environ.setdefault("LITELLM_LOG", "CRITICAL")

import litellm

litellm.suppress_debug_info = True
warnings.filterwarnings("ignore", r"Items? .* on TypedDict class .* `ReadOnly`")

OLLAMA_WINDOW = 16_384
_ONE_ATTEMPT = {"num_retries": 0, "max_retries": 0}
_BATCH_PROVIDERS = ("openai", "azure", "hosted_vllm", "litellm_proxy", "mistral", "xai")
_UNREACHABLE = re.compile(r"Cannot connect to host|Connection error|Connection refused")


def _route(model: str) -> tuple[str, str]:
    try:
        name, provider, _, _ = litellm.get_llm_provider(model)
    except litellm.BadRequestError:
        raise InputError(
            f"unknown model {model!r}. Name its provider too, as in anthropic/claude-sonnet-4-6 or "
            "ollama_chat/qwen3, or give --base-url for an OpenAI-compatible server."
        ) from None
    return name, provider


def _catalogue(*names: str) -> dict[str, Any]:
    """Exact entries only: litellm guesses a zero price and a window for names that merely look familiar."""
    return next((litellm.model_cost[name] for name in names if name in litellm.model_cost), {})


def list_price(*names: str) -> Price | None:
    entry = _catalogue(*names)
    if not (per_token := entry.get("input_cost_per_token")):
        return None
    return Price(
        per_token,
        entry.get("output_cost_per_token") or 0.0,
        entry.get("cache_read_input_token_cost") or per_token,
        entry.get("cache_creation_input_token_cost") or per_token,
    )


@contextmanager
def _as_failures() -> Iterator[None]:
    """litellm's exception classes vary by route, so only the status and the text are trusted."""
    try:
        yield
    except litellm.UnsupportedParamsError as error:
        raise RequestFailure("unsupported", str(error), 400) from None
    except litellm.Timeout as error:
        raise RequestFailure("timeout", str(error), 408) from None
    except Exception as error:
        message = re.sub(r"^(litellm\.\w+: )+", "", str(error))
        if _UNREACHABLE.search(message):
            raise RequestFailure("unreachable", message) from None
        status = getattr(error, "status_code", None)
        headers = getattr(error, "litellm_response_headers", None) or {}
        lowered = {name.lower(): value for name, value in headers.items()}
        raise RequestFailure.from_response(status if isinstance(status, int) else 500, message, lowered) from None


async def chat(body: Body, model: str, base_url: str | None = None) -> tuple[dict[str, Any], float | None]:
    """One chat completion and its cost, if that is known. Raises RequestFailure."""
    name, provider = _route(model)
    with _as_failures():
        response = await litellm.acompletion(**body | _ONE_ATTEMPT | {"model": model, "api_base": base_url})
    priced = list_price(f"{provider}/{name}", name)
    return response.model_dump(exclude_none=True), response._hidden_params.get("response_cost") if priced else None


class LiteLLMTransport:
    def __init__(self, model: str, base_url: str | None, window: int | None, timeout: float) -> None:
        self._name, self._provider = _route(model)
        names = f"{self._provider}/{self._name}", self._name
        entry = _catalogue(*names)
        self._address = {"api_base": base_url, "timeout": timeout, **_ONE_ATTEMPT}
        self._model = model
        self._extras: Body = {}
        # On Gemini a mark would create a stored resource that is billed by the hour; it caches without one.
        marks = lineage(model)[:1] == ("anthropic",)
        if self._provider == "openai" and entry.get("supports_prompt_cache_breakpoint"):
            # These models charge for writing the whole prompt to the cache unless told where to stop.
            marks, self._extras = True, {"extra_body": {"prompt_cache_options": {"mode": "explicit"}}}
        if self._provider == "ollama_chat":
            # Ollama silently cuts a prompt to its own small default.
            window = window or OLLAMA_WINDOW
            self._extras = {"num_ctx": window}
        sees = entry.get("supports_vision", not entry)
        self.facts = ModelFacts(window or entry.get("max_input_tokens"), list_price(*names), sees, marks)

    async def send(self, body: Body) -> Completion:
        with _as_failures():
            response = await litellm.acompletion(model=self._model, **body, **self._address, **self._extras)
            completion = msgspec.convert(response, Completion, from_attributes=True)
        if self.facts.price:
            completion.quoted_cost = response._hidden_params.get("response_cost")
        return completion

    async def close(self) -> None:
        await litellm.close_litellm_async_clients()

    def batch_body(self, body: Body) -> Body:
        """A batch has no second try, so parameters that the model is known to reject are left out beforehand."""
        if self._provider not in _BATCH_PROVIDERS:
            raise InputError(f"--batch works with {', '.join(_BATCH_PROVIDERS)}, not {self._provider}. Leave it out.")
        wanted = {name: value for name, value in body.items() if name != "messages"}
        taken = litellm.get_optional_params(self._name, custom_llm_provider=self._provider, drop_params=True, **wanted)
        kept = {name: value for name, value in taken.items() if name in wanted or name == "max_completion_tokens"}
        return {"model": self._name, "messages": body["messages"], **kept}

    def submit_batch(self, lines: bytes) -> str:
        # The async forms of the batch calls leave their connections open, and complain when the loop ends.
        with _as_failures():
            file = litellm.create_file(file=("judge.jsonl", lines), purpose="batch", **self._batch_address)
            batch = litellm.create_batch("24h", "/v1/chat/completions", file.id, **self._batch_address)
        return str(batch.id)

    def batch_results(self, batch_id: str) -> list[bytes] | None:
        """The lines of results and of failures, in no order; None while the batch is still running."""
        with _as_failures():
            batch = litellm.retrieve_batch(batch_id, **self._batch_address)
            if batch.status not in ("completed", "failed", "expired", "cancelled"):
                return None
            files = [file for file in (batch.output_file_id, batch.error_file_id) if file]
            contents = [litellm.file_content(file, **self._batch_address) for file in files]
        return [line for content in contents for line in content.content.splitlines() if line]

    @property
    def _batch_address(self) -> dict[str, Any]:
        return {"custom_llm_provider": self._provider, "api_base": self._address["api_base"]}
