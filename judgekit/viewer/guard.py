"""Who may talk to the viewer: a page that it served itself, opened from the address that it printed."""

import re
import secrets

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?", re.IGNORECASE)
_HEADERS = {
    "cache-control": "no-store",
    "content-security-policy": "frame-ancestors 'none'",
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "same-origin",
    "x-content-type-options": "nosniff",
}


class Guard:
    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app, self._token = app, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        refusal = self._refusal(scope)
        await (PlainTextResponse(refusal, 403) if refusal else self._app)(scope, receive, with_headers)

    def _refusal(self, scope: Scope) -> str | None:
        headers = Headers(scope=scope)
        host = headers.get("host", "")
        # Any port will do, since a tunnel may have another. A name that merely resolves to loopback will not.
        if not _LOOPBACK.fullmatch(host):
            return "Open judgekit view at 127.0.0.1 or localhost. From another machine, use an SSH tunnel."
        if headers.get("origin", f"http://{host}") != f"http://{host}":
            return "Other sites may not use judgekit view."
        if not secrets.compare_digest(scope["path"].lstrip("/").partition("/")[0].encode(), self._token.encode()):
            return "Open the whole address that `judgekit view` printed. It is new each time."
        return None
