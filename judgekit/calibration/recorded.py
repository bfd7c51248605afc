"""Calibrating any judge from its recorded verdicts."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from judgekit.calibration.verdict_files import Recorded, first_spelling
from judgekit.errors import InputError
from judgekit.metrics.cases import Case
from judgekit.metrics.columns import Column
from judgekit.metrics.evidence import Evidence
from judgekit.metrics.fit import NO_SAMPLE, Fit
from judgekit.metrics.sampling import given_sample
from judgekit.metrics.tally import Tally, Verdicts
from judgekit.model.calibration import Bounds, Calibration
from judgekit.model.grade import Scoring
from judgekit.model.label import Label, by_item
from judgekit.model.units import unit_of
from judgekit.model.verdict import Verdict, Vote, bare_votes

_NO_SAMPLE = "These labels measure agreement only. If they were drawn at random, --random-sample corrects the rate."


def calibrate_recorded(
    recorded: Mapping[str, Recorded], labels: Sequence[Label], bounds: Bounds, random_sample: bool = False
) -> Calibration:
    """Set the labels beside the recorded verdicts, and fit."""
    tasks = {item: verdict.task for own in recorded.values() for item, verdict in own.verdicts.items()}
    rows = {item: row for row, item in enumerate(tasks)}
    columns = {name: _column(own, tasks) for name, own in recorded.items()}
    tally = Tally.of_verdicts(list(tasks), list(tasks.values()), columns)
    sample = given_sample(tally)

    spelling = first_spelling(recorded)
    items = by_item(replace(label, criterion=spelling(label.criterion)) for label in labels)
    cases: dict[str, dict[int, Case]] = defaultdict(dict)
    drawn, strays = defaultdict(set), []
    for (item, name), own in items.items():
        if name not in recorded or item not in recorded[name].verdicts:
            strays.append(f"such as {name} on {item}")
            continue
        about, said = recorded[name].about, recorded[name].verdicts[item]
        for label in own:
            if problem := unit_of(about.kind).mismatch(label.answer):
                raise InputError(f"{label.file}:{label.line}: {name} {problem}.")
        verdict = Verdict("unsure", "judge", said.reason, votes=said.votes)
        cases[name][rows[item]] = Case.of(item, verdict, own, about.passing)
        # Rows of a review queue are no sample without their run.
        if random_sample and not any(label.row for label in own):
            drawn[sample.id, name].add(rows[item])

    scoring = Scoring({name: own.about for name, own in recorded.items()})
    calibration = Fit(Evidence(tally, scoring, dict(cases), [sample], drawn), bounds).calibration()
    if not calibration.criteria:
        found = f" The labels have items {strays[0]}." if strays else ""
        raise InputError(f"No yes/no or a/b label matches a verdict.{found} Use the same ids and criteria in both.")

    calibration.notes = [_NO_SAMPLE if note == NO_SAMPLE else note for note in calibration.notes]
    if strays:
        calibration.notes.append(f"{len(strays):,} of {len(items):,} labelled items have no verdict, {strays[0]}.")
    if bare := [name for name in recorded if name not in calibration.criteria]:
        calibration.notes.append(f"{len(bare):,} of {len(recorded):,} criteria have no labels, such as {bare[0]}.")
    return calibration


def _column(recorded: Recorded, items: Mapping[str, str]) -> Verdicts:
    def bare(votes: tuple[Vote, ...] | None) -> Verdict | None:
        return None if votes is None else Verdict("unsure", "judge", votes=bare_votes(votes))

    found = recorded.verdicts
    return Column.of(found[item].votes if item in found else None for item in items).map(bare)
