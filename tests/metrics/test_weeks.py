"""Ten versions of an agent whose team fixes what it reads. benchmarks/weeks.py makes many more draws."""

from statistics import fmean

import pytest

from judgekit.metrics import evidence
from judgekit.metrics.sampling import Sample, best_draw, draw_sample, version_of
from judgekit.review import queue
from tests.support.simulated_runs import ten_weeks

FOLDERS = pytest.mark.parametrize("in_place", [True, False], ids=["regraded in place", "in new folders"])


def coverage(teams, from_week=0):
    return fmean(week.is_covered for weeks in teams for week in weeks[from_week:])


def test_the_rate_is_as_right_in_late_weeks_as_in_the_first(tmp_path):
    teams = [ten_weeks(tmp_path / str(seed), seed, in_place=seed % 2 == 0) for seed in range(20)]
    assert coverage(teams) >= 0.93
    assert coverage(teams, from_week=5) >= 0.93
    # It is no feat of width: the judge's own rate lies outside.
    assert fmean(week.judged_rate > week.corrected.high for weeks in teams for week in weeks[5:]) > 0.7


@FOLDERS
def test_it_would_not_be_if_every_version_drew_the_same_tasks(tmp_path, in_place, monkeypatch):
    def with_one_seed(tally, _earlier, asked, size):
        version = version_of(tally)
        return draw_sample(tally, [Sample(version[:8], "queue", version, len(tally), seed="0")], asked, size)

    monkeypatch.setattr(queue, "draw_sample", with_one_seed)
    assert coverage([ten_weeks(tmp_path, 0, in_place)], from_week=5) <= 0.5


@FOLDERS
def test_it_would_not_be_if_skipped_rows_were_ignored(tmp_path, in_place, monkeypatch):
    def without_gaps(tally, samples, name, replies, answering):
        draw = best_draw(tally, samples, name, replies, answering)
        answered = draw and replies.known[draw.rows]
        return draw and draw._replace(rows=draw.rows[answered], weight=draw.weight[answered])

    monkeypatch.setattr(evidence, "best_draw", without_gaps)
    assert coverage([ten_weeks(tmp_path, 0, in_place)]) <= 0.75
