"""Runs over time: what each day or week measured, and whether the latest is worse than the one before."""

from collections.abc import Iterable, Iterator
from datetime import date
from pathlib import Path
from typing import Literal

import numpy as np
from msgspec import Struct

from judgekit.decisions.alerts import Alert, judge_changes, worsened
from judgekit.decisions.traffic import Period, Stretch, read_traffic
from judgekit.decisions.wording import METRICS
from judgekit.errors import InputError
from judgekit.metrics.columns import Codes
from judgekit.model.grade import CriterionInfo
from judgekit.model.run_files import is_run_folder
from judgekit.reports.wording import count, listed
from judgekit.runs.run import Run
from judgekit.utils.files import StrPath

FALSE_ALARM_RATE = 0.05
_FEW_TASKS = 10
_LOOK_BACK = 30


class Monitoring(Struct):
    """What `judgekit monitor --json` prints."""

    by: Literal["day", "week"]
    k: int
    threshold: float
    false_alarm_rate: float
    """The most that the chance of any alert can be, over all metrics together, when nothing has changed."""
    tested: list[date]
    """The periods that were compared with what came before them."""
    alerts: list[Alert]
    earlier: list[Alert]
    """For each metric, the earlier period from which it was most clearly worse. These raise no alert."""
    periods: list[Period]
    notes: list[str]

    def series(self) -> dict[str, list[float | None]]:
        """Each metric's value by period."""
        return {metric: [period.value(metric) for period in self.periods] for metric in METRICS}

    def title(self, metric: str) -> str:
        return f"pass^{self.k}" if metric == "pass_hat_k" else METRICS[metric].title

    def conclusion(self) -> str:
        if not self.tested:
            return f"All traces fall in one {self.by}, so there is nothing to compare it with."
        tested = " and ".join(map(str, self.tested))
        if self.by == "day":
            tested += ", against the week before"
        earlier = "".join(f" Earlier, from {change.period}: {change.message}" for change in self.earlier[:2])
        return (
            f"{count(len(self.alerts), 'alert') if self.alerts else 'No alert'} for the {self.by} of {tested}. "
            f"The chance of a false alarm is at most {self.false_alarm_rate:.0%}.{earlier}"
        )


def monitor(
    runs: StrPath | Run | Iterable[StrPath | Run],
    *,
    by: Literal["day", "week"] = "week",
    k: int = 2,
    threshold: float = 0.05,
) -> Monitoring:
    """Measure runs, or folders of runs, by UTC day or by week from Monday.

    A metric alerts if it is worse than in the seven days before by over `threshold` of its value there, and
    by more than noise explains.
    """
    if by not in ("day", "week") or k < 1 or not 0 <= threshold < 1:
        raise InputError("Monitor by day or week, with k of at least 1 and a threshold below 1, such as 0.05.")
    notes: list[str] = []
    traffic = read_traffic(_find(runs), notes)
    # Day 1 of the calendar was a Monday.
    starts = (traffic["day"] if by == "day" else traffic["day"] - (traffic["day"] - 1) % 7).astype(int)
    distinct = np.unique(starts).tolist()
    periods = [traffic.where(starts == start).period(date.fromordinal(start), k) for start in distinct]

    # A period that has only just begun would hide a drop in the last full one.
    begun = len(periods) > 2 and periods[-1].traces < periods[-2].traces / 2
    latest = 2 if begun else 1
    tested = range(1, len(periods))[-latest:]
    alerts: list[Alert] = []
    for number in tested:
        period, start = periods[number], distinct[number]
        before = _week_before(traffic, starts, start, distinct[number - 1])
        after = traffic.where(starts == start)
        figures = before.period(periods[number - 1].start, k), period
        alerts += worsened((before, after), figures, threshold, FALSE_ALARM_RATE / len(tested))
        alerts += judge_changes(before, after, period.start)
        tasks = len(np.unique(after.task))
        if tasks < _FEW_TASKS:
            notes.append(f"The {by} of {period.start} has only {count(tasks, 'task')}, so little could raise an alert.")
        notes += _rubric_changes(before, after, period.start)
    if any(period.corrected_success for period in periods):
        notes.append(f"Labels correct each run as a whole, so the judge is taken to err alike in each {by} of a run.")
    earlier = _earlier_changes(traffic, starts, distinct[1 : tested.start], k, threshold)
    return Monitoring(
        by, k, threshold, FALSE_ALARM_RATE, [periods[n].start for n in tested], alerts, earlier, periods, notes
    )


def _week_before(traffic: Stretch, starts: Codes, start: int, previous: int) -> Stretch:
    """The seven days before `start`, reaching back to the `previous` period with any traces if that is earlier."""
    return traffic.where((starts >= min(start - 7, previous)) & (starts < start))


def _earlier_changes(traffic: Stretch, starts: Codes, candidates: list[int], k: int, threshold: float) -> list[Alert]:
    """A fall that has lasted no longer stands out from the week before, but it has not gone away."""
    clearest: dict[str, Alert] = {}
    recent = candidates[-_LOOK_BACK:]
    for start in recent:
        last = int(starts[starts < start].max())
        before = _week_before(traffic, starts, start, last)
        after = traffic.where((starts >= start) & (starts < start + 7))
        figures = before.period(date.fromordinal(last), k), after.period(date.fromordinal(start), k)
        for change in worsened((before, after), figures, threshold, FALSE_ALARM_RATE / len(recent)):
            if change.metric not in clearest or (change.p_value or 0) < (clearest[change.metric].p_value or 0):
                clearest[change.metric] = change
    return sorted(clearest.values(), key=lambda change: list(METRICS).index(change.metric))


def _find(sources: StrPath | Run | Iterable[StrPath | Run]) -> list[Run]:
    runs: dict[Path, Run] = {}
    if isinstance(sources, str) or not isinstance(sources, Iterable):
        sources = [sources]
    for source in sources:
        path = source.path if isinstance(source, Run) else Path(source)
        inside = [] if is_run_folder(path) else sorted(sub for sub in path.glob("*/") if Run(sub).is_graded)
        for folder in inside or [path]:
            runs[folder.resolve()] = Run.load(folder)
    if not runs:
        raise InputError("No runs to monitor. Give run folders, or a folder that holds them.")
    return list(runs.values())


def _rubric_changes(before: Stretch, after: Stretch, start: date) -> Iterator[str]:
    def asked(stretch: Stretch) -> set[tuple[str, CriterionInfo]]:
        return {item for run in stretch.runs() for item in run.manifest.scoring.criteria.items()}

    if changed := sorted({name for name, _ in asked(before) ^ asked(after)}):
        yield f"Grading changed by {start} ({listed(changed)}), which can itself move the rates."
