"""Who judges, and within which limits."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from judgekit.errors import InputError
from judgekit.judges.endpoints import AnyJudge, Endpoint, parse_endpoints
from judgekit.judges.request import affecting_replies, check_own
from judgekit.utils.files import StrPath
from judgekit.utils.keywords import require_above_zero


@dataclass(frozen=True, kw_only=True)
class JudgeSettings:
    judge: AnyJudge | Sequence[AnyJudge] | None = None
    base_url: str | None = None
    judge_params: Mapping[str, Any] | None = None
    judge_headers: Mapping[str, str] | None = None
    allow_same_vendor: bool = False
    agent_maker: str | None = None
    judge_maker: str | None = None
    panel: bool = False
    cascade: bool = False
    votes: int = 1
    prompts: StrPath | None = None
    context_window: int | None = None
    concurrency: int = 16
    timeout: float | None = None
    rpm: int | None = None
    tpm: int | None = None
    max_cost: float | None = None
    price: tuple[float, float] | None = None
    """Dollars per million input and output tokens."""
    batch: bool = False
    retry_batch: bool = False
    dry_run: bool = False
    cache: StrPath | None = None
    no_content: bool | None = None

    def __post_init__(self) -> None:
        for name in ("votes", "concurrency", "timeout", "rpm", "tpm", "context_window"):
            require_above_zero(name, getattr(self, name))
        if not all(dollars >= 0 for dollars in (self.max_cost or 0, *(self.price or ()))):
            raise InputError("--max-cost and --price are in dollars, and cannot be below zero.")
        if self.panel and self.cascade:
            raise InputError("--panel asks every judge and --cascade as few as it can. Choose one.")
        if self.retry_batch and not self.batch:
            raise InputError("--retry-batch sends a failed batch again. Give --batch too.")
        if self.judge_params or self.judge_headers:
            if any(endpoint.custom for endpoint in self.endpoints):
                raise InputError("A judge of your own is given only messages, so set its parameters and headers there.")
            addresses = {endpoint.base_url or endpoint.provider for endpoint in self.endpoints}
            check_own(self.judge_params or {}, self.judge_headers or {}, len(addresses))

    @cached_property
    def endpoints(self) -> list[Endpoint]:
        """Empty unless the user has named a judge: a key in the environment is not consent."""
        named = self.judge or [name for name in os.environ.get("JUDGEKIT_JUDGE", "").split(",") if name.strip()]
        judges = [named] if isinstance(named, str) or not isinstance(named, Sequence) else named
        return parse_endpoints(judges, self.base_url)

    @property
    def adjustments(self) -> dict[str, Any]:
        """The user's parameters and headers, where they can change a reply."""
        return affecting_replies(self.judge_params or {}, self.judge_headers or {})

    @property
    def identity(self) -> tuple[object, ...]:
        """What a calibration is bound to. The address is left out: the same model may move."""
        judges = [endpoint.model for endpoint in self.endpoints], self.votes
        return (*judges, self.adjustments) if self.adjustments else judges

    def require_judge(self, command: str) -> None:
        if not self.endpoints:
            raise InputError(f"{command} needs a judge. Name one with --judge MODEL.")
