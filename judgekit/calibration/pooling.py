"""One measurement of a judge from the labels of several runs."""

from collections.abc import Mapping

import numpy as np
from msgspec.structs import replace

from judgekit.metrics.fit import fit_judge
from judgekit.metrics.predictors import Predictors
from judgekit.metrics.sample import Sample, codes
from judgekit.metrics.table import Case, CaseTable
from judgekit.metrics.usefulness import conclude
from judgekit.model.calibration import Bounds, CriterionCalibration


def pool(runs: Mapping[str, CaseTable], bounds: Bounds) -> CriterionCalibration:
    """By run, the tables of one question and one judge. A trace that several runs hold counts once, as in the last.

    No pass rate comes of it: the judge's bias changes with the agent, so only a run's own sample corrects its rate.
    """
    cases: dict[tuple[str, str], tuple[Case, float]] = {}
    tuned_on = {case.content_hash for table in runs.values() for case in table.cases if case.tuned_on}
    for table in runs.values():
        sample = Sample.of(table.cases)
        vouching = np.array([case.vouches for case in table.cases])
        # A run counts by its labels, and not by its size: a large one would drown the rest.
        scale = vouching.sum() / (sample.weight @ vouching) if vouching.any() else 1
        for case, weight in zip(table.cases, sample.weight.tolist(), strict=True):
            if case.truth:
                speaks = case.vouches and not sample.unreached.any()
                own = case if speaks or case.tuned_on else replace(case, role="picked")
                tuned = case.content_hash in tuned_on
                worth = weight * scale if speaks else 1
                cases[case.id, case.content_hash] = replace(own, tuned_on=tuned), worth
    *_, last = runs.values()
    # Labels that may not certify would otherwise tilt the figures of those that may.
    kept = [entry for entry in cases.values() if entry[0].vouches] or list(cases.values())
    # Runs may use one id for different traces, so each is numbered for the fit.
    table = replace(last, cases=[replace(case, id=f"{n} {case.id}") for n, (case, _) in enumerate(kept)], left_out=0)
    weight = np.array([weight for _, weight in kept])
    sample = Sample(codes([case.task for case in table.cases]), weight, np.zeros(len(kept), bool))
    signals = Predictors({"": table}, {case.id: {} for case in table.cases}).of_criterion("")
    record = fit_judge(table, signals, sample, bounds)
    record.disagreements = [replace(found, id=found.id.partition(" ")[2]) for found in record.disagreements]
    record.raw_rate = None
    if record.certified:
        from judgekit.metrics.routing import refutes

        if outliers := [name for name, own in runs.items() if refutes(own, record, bounds)]:
            record.routing = record.cascade = None
            if record.trust == "trust":
                record.trust = "not_enough_evidence"
            record.notes.append(f"The labels of {outliers[0]} break the bound that the runs keep together.")
            conclude(record, bounds)
    return record
