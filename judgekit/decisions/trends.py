"""Trends as one page that opens offline: a chart for each metric, drawn as SVG."""

from collections.abc import Iterator, Mapping
from math import floor, log10
from pathlib import Path
from typing import NamedTuple

from jinja2 import Environment, PackageLoader

from judgekit.decisions.monitor import Monitoring
from judgekit.decisions.wording import COVERS, METRICS
from judgekit.reports.document import document
from judgekit.reports.wording import interval
from judgekit.stats import Estimate
from judgekit.utils.files import StrPath, replacing

LEFT, RIGHT, TOP, BOTTOM = 52, 352, 8, 108
"""The plot's edges within a chart."""


class Dot(NamedTuple):
    x: float
    y: float
    low: float
    high: float
    label: str
    alerted: bool
    changed: bool


class Chart(NamedTuple):
    title: str
    latest: str
    ticks: list[tuple[float, str]]
    points: list[Dot]


def write_trends(result: Monitoring, path: StrPath) -> None:
    with replacing(Path(path)) as file:
        file.write(trends_page(result))


def trends_page(result: Monitoring, links: Mapping[str, str] | None = None) -> bytes:
    """`links` are titles by address, for the top of the page."""
    templates = Environment(loader=PackageLoader(__name__, "assets"), autoescape=True)
    body = templates.get_template("trends.html").render(
        result=result, charts=list(_charts(result)), metrics=METRICS, covers=COVERS, left=LEFT, right=RIGHT, links=links
    )
    return document("judgekit trends", body, styles=templates.get_template("trends.css").render())


def _charts(result: Monitoring) -> Iterator[Chart]:
    for metric, values in result.series().items():
        if any(value is not None for value in values):
            yield _chart(result, metric, values)


def _chart(result: Monitoring, metric: str, values: list[float | None]) -> Chart:
    show = METRICS[metric].show
    first, last = result.periods[0].start, result.periods[-1].start
    alerted = {alert.period for alert in result.alerts if alert.metric == metric}
    changed = {change.period for change in result.earlier if change.metric == metric}
    top = 1 if metric.endswith("success") else _round_above(max(filter(None, values), default=1))

    def height(value: float) -> float:
        return round(BOTTOM - (BOTTOM - TOP) * value / top, 1)

    points = []
    for period, value in zip(result.periods, values, strict=True):
        if value is None:
            continue
        figure = getattr(period, metric)
        low, high = (figure.low, figure.high) if isinstance(figure, Estimate) else (value, value)
        along = (period.start - first) / (last - first) if last > first else 0.5
        label = f"{period.start}: {show(value)} {interval(figure) if isinstance(figure, Estimate) else ''}"
        x = round(LEFT + (RIGHT - LEFT) * along, 1)
        start = period.start
        points.append(Dot(x, height(value), height(low), height(high), label, start in alerted, start in changed))
    ticks = [(height(tick), show(tick)) for tick in (0, top / 2, top)]
    return Chart(result.title(metric), "–" if values[-1] is None else show(values[-1]), ticks, points)


def _round_above(value: float) -> float:
    """The least round number, with a round half, that is at least `value`."""
    unit = 10.0 ** floor(log10(abs(value)))
    return next(step * unit for step in (1, 2, 4, 6, 8, 10) if step * unit >= value)
