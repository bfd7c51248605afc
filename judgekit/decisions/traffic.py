"""Traces of several runs on one time line, and what can be measured over a stretch of it."""

from collections.abc import Sequence
from datetime import date
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from judgekit.decisions.estimates import Scores, mean
from judgekit.decisions.scores import RunScores, as_graded, day_of
from judgekit.errors import InputError
from judgekit.metrics.columns import Codes, Flags, Floats
from judgekit.metrics.rates import cost_per_success, pass_hat_k, spread
from judgekit.reports.wording import count, listed
from judgekit.runs.run import Run
from judgekit.stats import Estimate
from judgekit.store.manifest import Manifest


class Period(Struct):
    """A day or a week. What no trace recorded is None."""

    start: date
    traces: int
    success: Estimate | None
    """As the checks and the judge gave it, so that periods compare however far their review has got."""
    corrected_success: Estimate | None
    """Where labels correct every run in the period."""
    pass_hat_k: float | None
    """None unless every task has k decided trials in the period."""
    intervention_rate: float | None
    cost_per_success_usd: float | None
    """By the raw rate."""
    p50_latency_s: float | None
    p95_latency_s: float | None
    mean_steps: float | None
    loop_rate: float | None
    context_use: float | None
    """The mean, over traces, of the largest prompt's share of the window."""
    denial_rate: float | None
    """The share of traces with a permission denial."""
    review_rate: float | None
    """The share of traces that the checks and the judge left open."""
    agreement: float | None
    """Over labelled verdicts that the judge had no doubt of."""
    audited: int
    """How many of those there are."""

    def value(self, metric: str) -> float | None:
        figure: Estimate | float | None = getattr(self, metric)
        return figure.rate if isinstance(figure, Estimate) else figure


class CorrectedRun(NamedTuple):
    """A run, and the 95% margins below and above its corrected rate."""

    path: Path
    manifest: Manifest
    margins: tuple[float, float]


class Stretch(Struct):
    """Some traces: for each, its task, the number of its source and its measures."""

    sources: list[CorrectedRun]
    task: Codes
    source: Codes
    measures: dict[str, Floats]

    def __getitem__(self, name: str) -> Floats:
        return self.measures[name]

    def where(self, rows: Flags | Codes) -> "Stretch":
        measures = {name: values[rows] for name, values in self.measures.items()}
        return Stretch(self.sources, self.task[rows], self.source[rows], measures)

    def runs(self) -> list[CorrectedRun]:
        return [self.sources[number] for number in np.unique(self.source)]

    def judged(self) -> "Stretch":
        """Without the traces that `--sample` left to the checks."""
        return self.where(self["sampled"] == 1)

    def left_open(self) -> Floats:
        """1 for each trace that the checks and the judge did not decide, and 0 for the rest."""
        return np.isnan(self["first_passed"]).astype(float)

    def is_corrected(self) -> bool:
        return len(self.task) > 0 and not np.isnan(self["corrected"]).any()

    def margins(self) -> Floats:
        """By source, how far its correction could move this stretch's rate down and up."""
        shares: Floats = np.bincount(self.source, minlength=len(self.sources)) / len(self.source)
        margins: Floats = np.array([source.margins for source in self.sources])
        return margins * shares[:, None]

    def period(self, start: date, k: int) -> Period:
        judged = self.judged()
        success = Scores(judged.task, judged["first_passed"]).rate()
        corrected = judged._corrected_rate()
        audited, latency = int(self["audited"].sum()), spread(self["wall_time_s"])
        return Period(
            start=start,
            traces=len(self.task),
            success=success,
            corrected_success=corrected,
            pass_hat_k=judged._pass_hat_k(k),
            intervention_rate=mean(self["human_intervened"]),
            cost_per_success_usd=cost_per_success(mean(self["cost_usd"]), success.rate if success else None),
            p50_latency_s=latency.p50 if latency else None,
            p95_latency_s=latency.p95 if latency else None,
            mean_steps=mean(self["steps"]),
            loop_rate=mean(self["looped"]),
            context_use=mean(self["context_use"]),
            denial_rate=mean(np.sign(self["denials"])),
            review_rate=mean(judged.left_open()),
            agreement=float(self["agreed"].sum() / audited) if audited else None,
            audited=audited,
        )

    def _corrected_rate(self) -> Estimate | None:
        if not self.is_corrected():
            return None
        rate = float(self["corrected"].mean().clip(0, 1))
        below, above = np.linalg.norm(self.margins(), axis=0).tolist()
        return Scores(self.task, self["first_passed"], Estimate(rate, rate - below, rate + above)).rate()

    def _pass_hat_k(self, k: int) -> float | None:
        """Another model's run of a task is not another trial."""
        _, task = np.unique(np.column_stack([self.task, self["model"]]), axis=0, return_inverse=True)
        return pass_hat_k(Scores(task.ravel(), self["first_passed"]).trials(), k).value


def read_traffic(runs: Sequence[Run], notes: list[str]) -> Stretch:
    """Every trace once. One that several runs hold counts as the latest of them graded it."""
    tasks: dict[str, int] = {}
    sources, parts, identities = [], [], []
    for number, run in enumerate(sorted(runs, key=lambda run: run.manifest.created_at, reverse=True)):
        columns = RunScores(run, tasks, with_held_out=False)
        measures, margins = _with_correction(columns)
        created = day_of(columns.manifest.created_at)
        if np.isnan(created):
            raise InputError(f"{run.path / 'run.json'}: created_at is not an ISO 8601 time. Correct it.")
        measures["undated"] = np.isnan(measures["day"]).astype(float)
        measures["day"] = np.nan_to_num(measures["day"], nan=created)
        sources.append(CorrectedRun(run.path, columns.manifest, margins))
        parts.append(Stretch(sources, columns.task, np.full(len(columns.task), number), measures))
        identities.append(columns.identity)
        notes.extend(columns.gaps())

    everything = Stretch(
        sources,
        np.concatenate([part.task for part in parts]),
        np.concatenate([part.source for part in parts]),
        {name: np.concatenate([part[name] for part in parts]) for name in parts[0].measures},
    )
    _, first_seen = np.unique(np.concatenate(identities), return_index=True)
    traffic = everything.where(first_seen)
    if repeats := len(everything.task) - len(traffic.task):
        notes.append(f"{count(repeats, 'repeat')} of traces that a later run also holds did not count.")
    undated = traffic.where(traffic["undated"] == 1)
    if len(undated.task):
        where = listed([str(run.path) for run in undated.runs()])
        notes.append(f"No ISO 8601 start time for {count(len(undated.task), 'trace')}: dated by their run ({where}).")
    return traffic


def _with_correction(columns: RunScores) -> tuple[dict[str, Floats], tuple[float, float]]:
    """Add `corrected`: each trace's raw result, moved by as much as labels move its whole run."""
    corrected = np.full(len(columns.task), np.nan)
    margins = 0.0, 0.0
    if estimate := columns.outcomes().corrected:
        results = columns.outcomes(view=as_graded)._replace(corrected=estimate)
        corrected[columns.sampled] = results.filled(0) + results.correction().shift
        margins = estimate.rate - estimate.low, estimate.high - estimate.rate
    return columns.measures | {"corrected": corrected}, margins
