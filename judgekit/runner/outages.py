"""Whether an agent's exception is its provider's outage. Its text is never read: a bug may mention any number."""

from urllib.error import URLError

# 401 and 402 are the account's trouble. A 403 or a 404 may well be the agent's own wrong request.
_STATUSES = frozenset({401, 402, 408, 429, 500, 502, 503, 504, 520, 521, 522, 523, 524, 529})
# By name, since judgekit imports none of these libraries into an agent's process.
_TYPES = frozenset(
    {
        # OpenAI's and Anthropic's clients, and those modelled on them
        *("APIConnectionError", "APITimeoutError", "AuthenticationError", "InternalServerError"),
        *("OverloadedError", "RateLimitError", "ServiceUnavailableError"),
        # Python, requests, httpx and aiohttp
        *("ConnectionError", "gaierror", "ChunkedEncodingError", "ConnectError", "ConnectTimeout"),
        *("ReadError", "ReadTimeout", "RemoteProtocolError", "ClientConnectionError"),
        # botocore
        *("ReadTimeoutError", "ThrottlingException"),
    }
)


def is_outage(error: BaseException) -> bool:
    """Frameworks wrap a client's error, so `raise … from` is followed. An error raised in handling one is not."""
    chain: list[BaseException] = []
    cause: object = error
    while isinstance(cause, BaseException) and cause not in chain:
        if isinstance(cause, BaseExceptionGroup):
            return all(map(is_outage, cause.exceptions))
        if status := _http_status(cause):
            return status in _STATUSES
        # A broken pipe is a ConnectionError too, but mostly one to the agent's own child.
        if not isinstance(cause, BrokenPipeError) and any(kind.__name__ in _TYPES for kind in type(cause).__mro__):
            return True
        chain.append(cause)
        cause = cause.reason if isinstance(cause, URLError) else cause.__cause__
    return False


def _http_status(error: BaseException) -> int | None:
    response = getattr(error, "response", None)
    candidates = [getattr(holder, name, None) for holder in (error, response) for name in ("status_code", "status")]
    if isinstance(response, dict):  # botocore
        candidates.append(response.get("ResponseMetadata", {}).get("HTTPStatusCode"))
    if type(error).__module__.startswith("google."):  # elsewhere a `code` may be anything
        candidates.append(getattr(error, "code", None))
    return next((status for status in candidates if isinstance(status, int) and 400 <= status < 600), None)
