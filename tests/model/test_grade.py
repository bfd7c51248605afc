from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from judgekit.model.grade import CriterionInfo, Scoring
from judgekit.model.verdict import OPEN, STATUSES


def about(**fields):
    return CriterionInfo("check", "", "", **fields)


SCORING = Scoring(
    {"a": about(weight=3), "b": about(), "harm": about(dimension="safety", critical=True)},
    {"outcome": 0.75, "safety": 0},
)


@pytest.mark.parametrize(
    ("statuses", "outcome"),
    [
        ("pass fail pass", "pass"),
        ("pass error pass", "pass"),
        ("fail pass pass", "fail"),
        ("fail unsure skipped", "fail"),
        ("na fail pass", "fail"),
        ("pass pass fail", "fail"),
        ("skipped pass pass", "review"),
        ("pass pass error", "review"),
        ("na na na", "review"),
    ],
)
def test_outcomes(statuses, outcome):
    assert SCORING.decide(dict(zip(SCORING.criteria, statuses.split(), strict=True))) == outcome


CRITERIA = st.builds(about, dimension=st.sampled_from("xy"), critical=st.booleans(), weight=st.integers(1, 3))


@given(st.lists(st.tuples(CRITERIA, st.sampled_from(STATUSES)), min_size=1, max_size=6), st.sampled_from([0, 0.5, 0.8]))
def test_an_outcome_stands_only_if_every_way_of_settling_the_open_verdicts_gives_it(verdicts, mark):
    scoring = Scoring({str(n): criterion for n, (criterion, _) in enumerate(verdicts)}, {"x": mark})
    ways = product(*(("pass", "fail") if status in OPEN else (status,) for _, status in verdicts))
    outcomes = {scoring.decide(dict(zip(scoring.criteria, way, strict=True))) for way in ways}
    decided = scoring.decide({str(n): status for n, (_, status) in enumerate(verdicts)})
    assert decided == (outcomes.pop() if len(outcomes) == 1 else "review")
