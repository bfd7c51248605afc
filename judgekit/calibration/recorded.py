"""Calibrating any judge from its recorded verdicts."""

from collections.abc import Sequence

from msgspec.structs import replace

from judgekit.calibration.verdict_files import first_spelling
from judgekit.errors import InputError
from judgekit.metrics.fit import fit_tables
from judgekit.metrics.table import ASSUMED_RANDOM, HAND_PICKED, CaseTable
from judgekit.model.calibration import Bounds, Calibration
from judgekit.model.grade import CriterionInfo, Scoring
from judgekit.model.label import Label, by_item


def calibrate_tables(
    tables: dict[str, CaseTable], labels: Sequence[Label], bounds: Bounds, hand_picked: bool = False
) -> Calibration:
    """Set the labels beside the recorded verdicts, and fit."""
    spelling = first_spelling(tables)
    items = by_item(replace(label, criterion=spelling(label.criterion)) for label in labels)
    total = len(items)
    for name, table in tables.items():
        for case in table.cases:
            if own := items.pop((case.id, name), None):
                _require_kind(own, name, table)
                # Without its run, a queue's chances of selection are unknown.
                case.take(own, table.passing, hand_picked or any(label.origin != "file" for label in own))
    scoring = Scoring({name: CriterionInfo(table.kind, name, name) for name, table in tables.items()})
    calibration = fit_tables(tables, scoring, {case.id: {} for t in tables.values() for case in t.cases}, bounds)
    stray = next((f"such as {name} on {trace_id}" for trace_id, name in items), "")
    if not calibration.criteria:
        found = f" The labels have items {stray}." if items else ""
        raise InputError(f"No yes/no or a/b label matches a verdict.{found} Use the same ids and criteria in both.")
    roles = {case.role for table in tables.values() for case in table.cases if case.truth}
    partial = any(fitted.labels < fitted.verdicts for fitted in calibration.criteria.values())
    if partial and "sample" in roles:
        calibration.notes.append(ASSUMED_RANDOM)
    if "picked" in roles:
        calibration.notes.append(HAND_PICKED)
    if items:
        calibration.notes.append(f"{len(items):,} of {total:,} labelled items have no verdict, {stray}.")
    if bare := [name for name in tables if name not in calibration.criteria]:
        calibration.notes.append(f"{len(bare):,} of {len(tables):,} criteria have no labels, such as {bare[0]}.")
    return calibration


def _require_kind(labels: Sequence[Label], name: str, table: CaseTable) -> None:
    for label in labels:
        if problem := table.unit.mismatch(label.answer):
            raise InputError(f"{label.file}:{label.line}: {name} {problem}.")
