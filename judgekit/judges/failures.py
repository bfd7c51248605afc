"""What a failed request means. Providers use the same statuses for different things, so their words count too."""

import re
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime
from typing import Literal

from judgekit.redaction.redaction import without_keys

FailureKind = Literal[
    "setup",
    "exhausted",
    "overflow",
    "cut_off",
    "oversized",
    "rejected",
    "unsupported",
    "rate_limit",
    "unreachable",
    "timeout",
    "server",
    "abandoned",
]
"""A server rejects a request; litellm finds one unsupported, and does not send it."""

_OVERFLOW = re.compile(
    r"context.?(length|window|size|limit)|(prompt|input) is too long|too many (input )?tokens"
    r"|exceeds? the max\w* (number of|model len)|longer than the max|range of input length|maximum prompt length",
    re.IGNORECASE,
)
_ABOUT_THE_REQUEST = re.compile(r"flagged|moderat|guardrail|content.(policy|filter)|log.?prob", re.IGNORECASE)
_NO_CREDIT = re.compile(
    r"credit.balance|no credits|insufficient (credits|balance)|specified (\w+ )?API usage limits|spend(ing)?.limit"
    r"|usage_limit_exceeded|billing.(hard.limit|not.active)|arrearage|free (allocated )?quota",
    re.IGNORECASE,
)
# OpenRouter wants credit for the whole cap. With less than a short reply's worth left, there is none.
_AFFORDS_LESS = re.compile(r"can only afford (\d{5,}|[2-9]\d{3})")
_DAILY_QUOTA = re.compile(r"Per(Model)?PerDay|(Requests|Tokens)PerDay|_per_day")
_OVER_QUOTA = re.compile(r"insufficient_quota|current quota, please check your plan", re.IGNORECASE)
# Gemini and DashScope word a passing limit as OpenAI words an empty account.
_QUOTA_PASSES = re.compile(r"RESOURCE_EXHAUSTED|retry in|dashscope|aliyun|alibabacloud|allocated quota", re.IGNORECASE)
_NO_KEY = re.compile(r"api.?key (not valid|client option|is not set)|missing (\w+ )?(api.?key|credentials)", re.I)
_DELAY = re.compile(r"(?:retryDelay\W+|retry in )(\d+(?:\.\d+)?)s")


class RequestFailure(Exception):
    """One attempt that brought no completion. Its text is safe to print and to store."""

    def __init__(self, kind: FailureKind, message: str, status: int = 502, retry_after: float | None = None) -> None:
        super().__init__(" ".join(without_keys(message[:4000]).split())[:500])
        self.kind, self.status, self.retry_after = kind, status, retry_after

    @classmethod
    def from_response(cls, status: int, message: str, headers: Mapping[str, str]) -> "RequestFailure":
        message = message[:20_000]
        wait = _retry_after(message, headers)
        return cls(_kind(status, message, wait), f"HTTP {status}: {message}", status, wait)


def _kind(status: int, message: str, wait: float | None) -> FailureKind:
    if status == 400 and re.search("json_validate_failed|Failed to (generate|validate) JSON", message):
        # Groq's error quotes the reply, so nothing else may be read into its words.
        return "cut_off"
    if status == 402 and (wait is not None or "in_flight_budget_exhausted" in message):
        # The credit is only held, by requests that are still running.
        return "rate_limit"
    if status == 402 and _AFFORDS_LESS.search(message):
        return "rejected"
    if status == 402 or _NO_CREDIT.search(message) or (status == 429 and _DAILY_QUOTA.search(message)):
        return "exhausted"
    if _OVER_QUOTA.search(message) and not _QUOTA_PASSES.search(message):
        return "exhausted"
    if status == 429:
        return "overflow" if "Request too large" in message else "rate_limit"
    if status == 403 and _ABOUT_THE_REQUEST.search(message):
        return "rejected"
    if status in (401, 403, 404, 405) or 300 <= status < 400 or _NO_KEY.search(message):
        return "setup"
    if status == 413 or (_OVERFLOW.search(message) and status <= 500):
        return "overflow"
    return "rejected" if 400 <= status < 500 and status not in (408, 409) else "server"


def _retry_after(message: str, headers: Mapping[str, str]) -> float | None:
    value = headers.get("retry-after")
    if value is None:
        return max(map(float, _DELAY.findall(message)), default=None)
    try:
        return (
            float(value) if value.replace(".", "").isdigit() else parsedate_to_datetime(value).timestamp() - time.time()
        )
    except ValueError:
        return None
