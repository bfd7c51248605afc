"""Post straight to an OpenAI-compatible server, at a fraction of litellm's CPU."""

import ssl
from collections.abc import Mapping

import aiohttp
import certifi
import msgspec
from yarl import URL

from judgekit.judges.endpoints import Endpoint, own_key
from judgekit.judges.failures import RequestFailure
from judgekit.judges.proxies import proxy_for
from judgekit.judges.request import caching_of
from judgekit.judges.wire import Body, Completion, ModelFacts, bounded, read_completion


class DirectTransport:
    def __init__(self, endpoint: Endpoint, headers: Mapping[str, str]) -> None:
        self._model, base = endpoint.model, URL(endpoint.base_url or "")
        self._server = "DashScope: " if endpoint.on_dashscope else ""
        self.facts = ModelFacts(caching=caching_of(endpoint.model))
        path = base.path.rstrip("/").removesuffix("/chat/completions") or "/v1"
        self._url = base.with_path(f"{path}/chat/completions", keep_query=True)
        usual = {"content-type": "application/json"}
        if (key := own_key()) and base.user is None:
            usual["authorization"] = f"Bearer {key}"
        # Looked up once; `trust_env` would do it in a thread for every request.
        proxy = proxy_for(endpoint)
        self._session = aiohttp.ClientSession(
            headers=usual | {name.lower(): value for name, value in headers.items()},
            connector=aiohttp.TCPConnector(limit=0, ssl=_trusted() if base.scheme == "https" else True),
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(),
            proxy=proxy,
        )

    async def send(self, body: Body) -> Completion:
        data = msgspec.json.encode({"model": self._model, **body})
        try:
            # A redirect would carry the trace to an address that the user never named.
            async with self._session.post(self._url, data=data, allow_redirects=False) as response:
                content = b"".join([chunk async for chunk in bounded(response.content.iter_any())])
        except aiohttp.ClientConnectorError as error:
            raise RequestFailure("unreachable", str(error)) from None
        except aiohttp.ClientError as error:
            raise RequestFailure("server", f"{type(error).__name__}: {error}") from None
        if response.status != 200:
            said = self._server + content.decode(errors="replace")
            raise RequestFailure.from_response(response.status, said, response.headers)
        return read_completion(content)

    async def close(self) -> None:
        await self._session.close()


def _trusted() -> ssl.SSLContext:
    """The system's authorities, for a company's own, and certifi's, since some builds of Python find none."""
    context = ssl.create_default_context()
    context.load_verify_locations(certifi.where())
    return context
