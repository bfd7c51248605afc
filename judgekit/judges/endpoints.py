"""The way to a model, from its name and an address, and whose key may go there."""

import os
import re
from collections.abc import Awaitable, Callable, Iterable
from functools import partial
from typing import Any, Literal, NamedTuple, Protocol, cast
from urllib.parse import urlsplit

from judgekit.errors import InputError
from judgekit.judges.makers import lineage

OWN_KEY = "JUDGEKIT_API_KEY"
SERVERS = ("ollama_chat", "hosted_vllm", "litellm_proxy", "lm_studio")
"""The routes that name a kind of server, which may be anywhere, and not a provider."""
DECISION_ROUTES = ("typesafe", "bespoke", "laya", "nace", "eu_jev", "bivia", "strands_decider")
"""Those that serve nothing but decision models, and so speak no chat format at any address."""
_AZURE = ("azure.com", "azure.us", "azure.cn", "microsoft.com")
_DOMAINS = {
    "openai": ("openai.com",),
    "anthropic": ("anthropic.com",),
    "gemini": ("googleapis.com",),
    "vertex_ai": ("googleapis.com",),
    "azure": _AZURE,
    "azure_ai": _AZURE,
    "bedrock": ("amazonaws.com",),
    "openrouter": ("openrouter.ai",),
    "dashscope": ("aliyuncs.com",),
    "moonshot": ("moonshot.ai", "moonshot.cn"),
    "mistral": ("mistral.ai",),
    "xai": ("x.ai",),
    "deepseek": ("deepseek.com",),
    "groq": ("groq.com",),
    "together_ai": ("together.xyz", "together.ai"),
    "fireworks_ai": ("fireworks.ai",),
    "cohere_chat": ("cohere.com", "cohere.ai"),
    "databricks": ("databricks.com", "azuredatabricks.net"),
    "watsonx": ("ibm.com",),
}
_CREDENTIALS = {
    "bedrock": "your AWS credentials",
    "sagemaker": "your AWS credentials",
    "vertex_ai": "your Google credentials",
    "google": "your Google credentials",
    "": "the provider's key",
}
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

    @property
    def provider(self) -> str:
        """As far as the name tells, with no need for litellm."""
        return self.model.partition("/")[0] if "/" in self.model else "".join(lineage(self.model)[:1])

    @property
    def address(self) -> str | list[str]:
        """litellm also takes one from variables such as OPENAI_BASE_URL."""
        setting = re.compile(rf"{re.escape(self.provider.partition('_')[0].upper())}\w*_(API_BASE|BASE_URL)")
        return self.base_url or sorted(value for name, value in os.environ.items() if setting.fullmatch(name))

    @property
    def credentials(self) -> str:
        """Where litellm looks for the provider's key."""
        if self.provider in SERVERS:
            return f"the server's key, in {OWN_KEY} or {self.provider.removesuffix('_chat').upper()}_API_KEY"
        return _CREDENTIALS.get(self.provider) or f"{self.provider.removesuffix('_chat').upper()}_API_KEY"

    @property
    def is_unnamed(self) -> bool:
        """Nobody can see all that a function reads, so only a name that its user gave says that it is unchanged."""
        return isinstance(self.custom, _FunctionJudge) and not self.custom.given_name

    @property
    def on_dashscope(self) -> bool:
        return self.provider == "dashscope" or _belongs_to(self.base_url or "", "dashscope")


class _FunctionJudge:
    """A plain function as a judge. Without a `name` attribute, it is known by what Python calls it."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.complete = function
        self.given_name: str | None = getattr(function, "name", None)
        defined = function.func if isinstance(function, partial) else function
        python_name = getattr(defined, "__name__", type(defined).__name__).strip("<>")
        self.name = self.given_name or f"{python_name}()"


AnyJudge = str | Judge | Callable[[list[dict[str, Any]]], Any]


def parse_endpoints(judges: Iterable[AnyJudge], base_url: str | None) -> list[Endpoint]:
    """Votes are told apart by their judge's name, so unnamed functions that Python calls alike are numbered."""
    endpoints: dict[str, Endpoint] = {}
    for number, judge in enumerate(judges, 1):
        endpoint = parse_endpoint(judge, base_url)
        if endpoint.model in endpoints:
            if not endpoint.is_unnamed:
                raise InputError("two judges have the same name, so their votes could not be told apart. Rename one.")
            endpoint = endpoint._replace(model=f"{endpoint.model}-{number}")
        endpoints[endpoint.model] = endpoint
    return list(endpoints.values())


def parse_endpoint(judge: AnyJudge, base_url: str | None) -> Endpoint:
    """`MODEL`, or `MODEL@URL` where several judges live at different addresses."""
    if not isinstance(judge, str):
        own = cast(Judge, judge if hasattr(judge, "complete") else _FunctionJudge(judge))
        return Endpoint(own.name, "custom", custom=own)
    model, *own_url = re.split(r"@(?=https?://)", judge.strip(), maxsplit=1)
    url = own_url[0] if own_url else base_url
    # The ollama/ route flattens messages and reports a cut-off reply as finished.
    model = re.sub(r"^ollama/", "ollama_chat/", model)
    if url is None:
        return Endpoint(model, "litellm")
    if not _WEB_ADDRESS.fullmatch(url):
        raise InputError("--base-url must be a web address, such as http://localhost:8080/v1.")
    # Away from its provider's own hosts, `openai/` in `openai/gpt-oss-120b` is just a part of the model's name.
    route, slash, _ = model.partition("/")
    routed = slash and (route in (*SERVERS, *DECISION_ROUTES) or _belongs_to(url, route))
    return Endpoint(model, "litellm" if routed else "direct", url.rstrip("/"))


def _belongs_to(url: str, provider: str) -> bool:
    host = f".{urlsplit(url).hostname}"
    return any(host.endswith(f".{domain}") for domain in _DOMAINS.get(provider, ()))


def own_key() -> str | None:
    """The key for an address that the user has named. A provider's was not meant for it."""
    key = os.environ.get(OWN_KEY, "").strip()
    if not key.isprintable():
        raise InputError(f"{OWN_KEY} holds a line break or another control character. Set it again.")
    return key or None
