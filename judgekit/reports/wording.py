"""Numbers in words, the same in the terminal, in Markdown and on the page."""

from collections.abc import Sequence
from math import ceil, floor

from judgekit.metrics.rates import Rate
from judgekit.model.calibration import GoodFor
from judgekit.model.usage import Usage
from judgekit.stats import Estimate

CORRECTED_COVERS = "Corrected rates are what people would say of these traces; their intervals cover the labels drawn."
GOOD_FOR: dict[GoodFor | None, str] = {
    "nothing": "not shown to help",
    None: "not yet known",
    "sharpening": "sharpens the rate",
    "deciding": "may decide alone",
}
TOO_WIDE = 0.4
"""An interval wider than this is shown as a range, since a figure inside it would be taken for more than it is."""


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(names: Sequence[str], limit: int = 3) -> str:
    return ", ".join(names[:limit]) + (f" and {len(names) - limit} more" if len(names) > limit else "")


def percent(share: float) -> str:
    """Never rounded to all or nothing: one failure in a thousand is not 100%."""
    if 0 < share < 0.01 or 0.99 < share < 1:
        return f"{min(max(share, 0.001), 0.999):.1%}"
    return f"{share:.0%}"


def between(low: float, high: float) -> str:
    return percent(low) if percent(low) == percent(high) else f"{percent(low)[:-1]}–{percent(high)}"


def passing(rate: Rate | None) -> str:
    """One figure, or a range while results are open."""
    return between(rate.least, rate.most) if rate else "not measured"


def interval(estimate: Rate | Estimate) -> str:
    """Rounded outwards, to a tenth of a point where it is narrow."""
    if estimate.high - estimate.low < 1e-9:
        return f"[{percent(estimate.low)}]"
    scale = 10 if estimate.high - estimate.low < 0.05 else 1
    low, high = floor(round(estimate.low * 100 * scale, 6)), ceil(round(estimate.high * 100 * scale, 6))
    return f"[{low / scale:g}–{high / scale:g}%]"


def dollars(amount: float) -> str:
    return f"${amount:,.2f}" if amount >= 0.1 or not amount else f"${amount:.4f}"


def cost(usage: Usage) -> str:
    if not usage.unpriced:
        return dollars(usage.cost_usd)
    return f"{dollars(usage.cost_usd)} plus {usage.unpriced:,} unpriced" if usage.cost_usd else "price unknown"


def spent(usage: Usage) -> str:
    return f"{count(usage.requests, 'request')}, {cost(usage)}"


def estimate(value: Estimate) -> str:
    if value.high - value.low > TOO_WIDE:
        return interval(value).strip("[]")
    return percent(value.rate) if value.high == value.low else f"{percent(value.rate)} {interval(value)}"


def unshown(traces: int) -> str:
    return f"Nothing shows whether the task was done in {count(traces, 'trace')}."
