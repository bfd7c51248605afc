"""The release policy that `judgekit gate --policy` reads."""

from typing import Annotated

from pydantic import BeforeValidator, NonNegativeInt, PositiveFloat, field_validator

from judgekit.decisions.compare import TOLERANCE
from judgekit.utils.yamlfile import Section


def _share(value: object) -> float:
    """`5%` or `0.05`. A bare 5 or 1 could mean either points or a share, so it is refused."""
    text = str(value).strip()
    try:
        share = float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        share = -1
    if not 0 <= share < 1:
        raise ValueError(
            f"{text} is not a share below 100%. Write it as 0.05 or 5%; to allow no failure, use `max_failures: 0`."
        )
    return share


Share = Annotated[float, BeforeValidator(_share)]


class _Rules(Section):
    @field_validator("*", mode="before")
    @classmethod
    def _filled_in(cls, value: object) -> object:
        if value is None:
            raise ValueError("this limit is empty, and would let anything through. Fill it in or remove it.")
        return value


class Bar(_Rules):
    """What whole traces must meet or, under a part's name, each criterion of that part."""

    min_pass_rate: Share | None = None
    """A claim about the agent: the rate's lower bound must reach it."""
    max_failures: NonNegativeInt | None = None
    """A claim about these traces only, as suits a fixed suite."""
    tolerance: Share | None = None
    """The drop from the baseline that must be ruled out."""


class Operations(Bar):
    max_cost_per_success_usd: PositiveFloat | None = None
    max_p95_latency_s: PositiveFloat | None = None
    max_mean_steps: PositiveFloat | None = None


class HumanReview(_Rules):
    min_labels: NonNegativeInt = 0
    max_review_rate: Share | None = None
    """Of traces whose outcome is still open."""
    max_intervention_rate: Share | None = None
    """Of traces in which a person had to step in."""


class Policy(Bar):
    """A part that is named here must be measured."""

    tolerance: Share = TOLERANCE
    fixed_suite: bool | None = None
    """Whether to ask only if these very tasks got worse. If not given, true of a run that `run --baseline` played."""
    max_newly_failing: NonNegativeInt | None = None
    """How many tasks that passed in the baseline may fail, in place of the default tolerance."""
    allow_missing_tasks: bool = False
    """Whether the run may cover only some of the baseline's tasks."""
    contract: Bar | None = None
    safety: Bar | None = None
    utility: Bar | None = None
    recovery: Bar | None = None
    operations: Operations | None = None
    human_review: HumanReview | None = None

    @field_validator("contract", "safety", "utility", "recovery", "operations", "human_review", mode="before")
    @classmethod
    def _named_is_required(cls, section: object) -> object:
        return {} if section is None else section

    def bars(self) -> list[Bar]:
        return [bar for bar in (self, self.contract, self.safety, self.utility, self.recovery, self.operations) if bar]
