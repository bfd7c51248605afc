"""What playing an agent against a baseline takes from that baseline, before any trial is paid for."""

from collections import Counter
from collections.abc import Collection, Sequence

from msgspec.structs import replace

from judgekit.errors import InputError
from judgekit.model.calibration import Calibration
from judgekit.runner.options import AgentOptions
from judgekit.runs.run import Run


def with_defaults_from(baselines: Sequence[Run], options: AgentOptions) -> AgentOptions:
    """Unless told otherwise, play as many trials as the newest did, hold out the same tasks and use its calibration."""
    if not baselines:
        return options
    newest = max(baselines, key=lambda run: run.manifest.created_at)
    defaults: AgentOptions = {}
    if "trials" not in options:
        trials_by_task = Counter(grade.task_id for grade in newest.grades())
        defaults["trials"] = min(trials_by_task.values(), default=1)
    if held_out := newest.manifest.held_out:
        defaults["holdout"] = held_out.share
    if not options.get("checks_only") and (calibration := _calibration_of(newest)):
        defaults["calibration"] = calibration
    return defaults | options


def _calibration_of(run: Run) -> Calibration | None:
    """What it was given, except where its own labels have measured the judge or contradicted that."""
    with run.results() as results:
        own, given = results.calibration, results.stored.borrowed
    if not own:
        return None
    criteria = dict(given.criteria) if given else {}
    for name, fitted in own.criteria.items():
        if fitted.refuted:
            criteria.pop(name, None)
        elif not fitted.borrowed and (fitted.shown_rates() or fitted.trust == "distrust"):
            criteria[name] = fitted
    return replace(own, criteria=criteria) if criteria else None


def require_comparable(baselines: Sequence[Run], run: Run, criteria: Collection[str]) -> None:
    for baseline in baselines:
        if baseline.path.resolve().is_relative_to(run.path.resolve()):
            raise InputError(f"Writing to {run.path} would replace the baseline. Give another --out.")
        manifest = baseline.manifest
        if manifest.scoring.criteria.keys().isdisjoint(criteria):
            raise InputError(
                f"{baseline.path} was graded by the rubric {manifest.provenance.rubric}, which has no criterion in "
                "common with this one. Give the same --rubric."
            )
