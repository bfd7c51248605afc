"""Post straight to an OpenAI-compatible server, at a fraction of litellm's CPU."""

import os
from urllib.request import getproxies, proxy_bypass

import aiohttp
import msgspec
from yarl import URL

from judgekit.errors import InputError
from judgekit.judging.wire import Body, Completion, ModelFacts, RequestFailure, read_completion


class DirectTransport:
    facts = ModelFacts()

    def __init__(self, model: str, base_url: str) -> None:
        self._model = model
        base = URL(base_url)
        path = base.path.rstrip("/").removesuffix("/chat/completions") or "/v1"
        self._url = base.with_path(f"{path}/chat/completions", keep_query=True)
        headers = {"Content-Type": "application/json"}
        # Never OPENAI_API_KEY: that key was not meant for whatever address is named here.
        if (key := os.environ.get("JUDGEKIT_API_KEY", "").strip()) and base.user is None:
            if not key.isprintable():
                raise InputError("JUDGEKIT_API_KEY holds a line break or another control character. Set it again.")
            headers["Authorization"] = f"Bearer {key}"
        self._session = aiohttp.ClientSession(
            headers=headers,
            connector=aiohttp.TCPConnector(limit=0),
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(),
            # Looked up once; `trust_env` would do it in a thread for every request.
            proxy=None if proxy_bypass(base.host or "") else getproxies().get(base.scheme),
        )

    async def send(self, body: Body) -> Completion:
        data = msgspec.json.encode({"model": self._model, **body})
        try:
            # A redirect would carry the trace to an address that the user never named.
            response = await self._session.post(self._url, data=data, allow_redirects=False)
            content = await response.read()
        except aiohttp.ClientConnectorError as error:
            raise RequestFailure("unreachable", str(error)) from None
        except aiohttp.ClientError as error:
            raise RequestFailure("server", f"{type(error).__name__}: {error}") from None
        if response.status != 200:
            raise RequestFailure.from_response(response.status, content.decode(errors="replace"), response.headers)
        return read_completion(content)

    async def close(self) -> None:
        await self._session.close()
