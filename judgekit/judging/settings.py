"""Who judges, and within which limits."""

import os
import re
from collections.abc import Awaitable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Protocol

from judgekit.errors import InputError
from judgekit.plumbing.files import StrPath

# With a base URL, only these prefixes mean a litellm route: `Qwen/Qwen3-32B` is just a model's name.
_ROUTES = re.compile(
    r"(openai|anthropic|gemini|azure|azure_ai|bedrock|vertex_ai|ollama_chat|hosted_vllm|litellm_proxy|openrouter"
    r"|mistral|xai|groq|deepseek|together_ai|fireworks_ai|cohere_chat|databricks|lm_studio|watsonx)/"
)
_WEB_ADDRESS = re.compile(r"https?://([^\s/@]+@)?([\w.-]+|\[[\da-fA-F:]+\])(:[0-5]?\d{1,4}|:6[0-5]\d{3})?([/?]\S*)?")


class Judge(Protocol):
    """A judge of your own. Order swapping, parsing, retries and caching are done for it."""

    name: str

    def complete(self, messages: list[dict[str, Any]]) -> str | Awaitable[str]:
        """The model's reply to OpenAI-style chat messages."""
        ...


class Endpoint(NamedTuple):
    """One judge, and the way to it."""

    model: str
    transport: Literal["direct", "litellm", "custom"]
    base_url: str | None = None
    custom: Judge | None = None


def parse_endpoint(judge: str | Judge, base_url: str | None) -> Endpoint:
    """`MODEL`, or `MODEL@URL` where several judges live at different addresses."""
    if not isinstance(judge, str):
        return Endpoint(judge.name, "custom", custom=judge)
    model, *own_url = re.split(r"@(?=https?://)", judge.strip(), maxsplit=1)
    url = own_url[0] if own_url else base_url
    # The ollama/ route flattens messages and reports a cut-off reply as finished.
    model = re.sub(r"^ollama/", "ollama_chat/", model)
    if url is None:
        return Endpoint(model, "litellm")
    if not _WEB_ADDRESS.fullmatch(url):
        raise InputError("--base-url must be a web address, such as http://localhost:8080/v1.")
    return Endpoint(model, "litellm" if _ROUTES.match(model) else "direct", url.rstrip("/"))


@dataclass(frozen=True, kw_only=True)
class JudgeSettings:
    judge: str | Judge | Sequence[str | Judge] | None = None
    base_url: str | None = None
    allow_same_vendor: bool = False
    agent_maker: str | None = None
    judge_maker: str | None = None
    panel: bool = False
    cascade: bool = False
    votes: int = 1
    prompts: StrPath | None = None
    context_window: int | None = None
    concurrency: int = 16
    timeout: float = 120
    rpm: int | None = None
    tpm: int | None = None
    max_cost: float | None = None
    price: tuple[float, float] | None = None
    """Dollars per million input and output tokens."""
    batch: bool = False
    dry_run: bool = False
    cache: StrPath | None = None
    no_content: bool | None = None

    def __post_init__(self) -> None:
        for name in ("votes", "concurrency", "timeout", "rpm", "tpm", "context_window"):
            if (value := getattr(self, name)) is not None and not value > 0:
                raise InputError(f"--{name.replace('_', '-')} must be above zero, not {value}.")
        if not all(dollars >= 0 for dollars in (self.max_cost or 0, *(self.price or ()))):
            raise InputError("--max-cost and --price are in dollars, and cannot be below zero.")
        if self.panel and self.cascade:
            raise InputError("--panel asks every judge and --cascade as few as it can. Choose one.")

    @property
    def endpoints(self) -> list[Endpoint]:
        """Empty unless the user has named a judge: a key in the environment is not consent."""
        named = self.judge or [name for name in os.environ.get("JUDGEKIT_JUDGE", "").split(",") if name.strip()]
        judges = [named] if isinstance(named, str) or not isinstance(named, Sequence) else named
        endpoints = [parse_endpoint(judge, self.base_url) for judge in judges]
        if len({endpoint.model for endpoint in endpoints}) < len(endpoints):
            raise InputError("two judges have the same name, so their votes could not be told apart. Rename one.")
        return endpoints

    @property
    def identity(self) -> tuple[list[str], int]:
        """What a calibration is bound to. The address is left out: the same model may move."""
        return [endpoint.model for endpoint in self.endpoints], self.votes

    def require_judge(self, command: str) -> None:
        if not self.endpoints:
            raise InputError(f"{command} needs a judge. Name one with --judge MODEL.")
