import json
from datetime import date, timedelta
from statistics import fmean

import numpy as np
import pytest

from judgekit.decisions.monitor import monitor
from judgekit.decisions.trends import write_trends
from judgekit.errors import InputError
from judgekit.model.grade import Facts
from judgekit.model.verdict import Verdict
from tests.support.known_agents import MONDAY, World, assess, judged, labelled
from tests.support.stored_runs import check, question, revising, store_run

SOLVED = {"solved": check()}
HONEST = {"honest": question()}


def day(offset, passing=270, total=300, name="solved", **facts):
    """A day of production traffic, in which no task comes twice."""
    for number in range(total):
        spread = 1 + number % 7 / 10
        varied = {key: type(value)(value * spread) for key, value in facts.items()}
        yield {
            name: "pass" if number < passing else "fail",
            "task_id": f"{offset}-{number}",
            "facts": Facts(started_at=f"{MONDAY + timedelta(offset)}T12:00:00Z", **varied),
        }


def alerts(result):
    return [alert.metric for alert in result.alerts]


@pytest.fixture
def run(tmp_path_factory):
    def store(*days, criteria=SOLVED):
        return store_run(tmp_path_factory.mktemp("run"), criteria, [row for rows in days for row in rows])

    return store


def test_a_period_holds_every_metric(run):
    def trace(task, status, number, **more):
        facts = Facts(cost_usd=0.5, wall_time_s=number, steps=2 * number, context_use=number / 10, **more)
        return {"honest": status, "task_id": task, "facts": facts}

    rows = [
        trace("a", labelled("pass", "pass"), 1, looped=True, denials=3, human_intervened=False),
        trace("a", labelled("pass", "fail"), 2, looped=False, denials=0, human_intervened=True),
        trace("b", "pass", 3, looped=False),
        trace("b", "fail", 4, looped=False),
        trace("c", "unsure", 5),
    ]
    (period,) = monitor(run(rows, criteria=HONEST)).periods
    assert (period.traces, period.success.rate, period.corrected_success, period.pass_hat_k) == (5, 0.75, None, None)
    assert (period.p50_latency_s, period.p95_latency_s, period.mean_steps) == pytest.approx((3, 5, 6))
    assert (period.cost_per_success_usd, period.context_use) == pytest.approx((0.5 / 0.75, 0.3))
    assert (period.loop_rate, period.denial_rate, period.intervention_rate) == (0.25, 0.5, 0.5)
    assert (period.review_rate, period.agreement, period.audited) == (0.2, 0.5, 2)


@pytest.mark.parametrize(
    ("started_at", "start"),
    [
        ("2026-03-08T23:59:59Z", "2026-03-02"),
        ("2026-03-08 23:59:59", "2026-03-02"),
        ("2026-03-08T20:00:00.123456789-05:00", "2026-03-09"),
        ("2026-03-09", "2026-03-09"),
        ("03/09/2026", "2026-01-05"),
        (None, "2026-01-05"),
    ],
)
def test_weeks_start_on_monday_in_utc_and_an_undated_trace_takes_its_runs_date(run, started_at, start):
    result = monitor(run([{"solved": "pass", "facts": Facts(started_at=started_at)}]))
    assert (str(result.periods[0].start), result.tested) == (start, [])
    assert any("dated by their run" in note for note in result.notes) == (start == "2026-01-05")


def test_a_trace_in_two_runs_counts_once_as_last_graded(tmp_path):
    store_run(tmp_path / "first", SOLVED, day(0, 0, 10))
    later = store_run(tmp_path / "second", SOLVED, day(0, 15, 15))
    with revising(later) as draft:
        draft.manifest.created_at = "2026-04-01T00:00:00+00:00"
    result = monitor([tmp_path, later])
    assert (result.periods[0].traces, result.periods[0].success.rate) == (15, 1)
    assert result.notes[0].startswith("10 repeats")


@pytest.mark.parametrize(
    ("after", "expected"),
    [
        ({}, []),
        ({"passing": 262}, []),
        ({"passing": 300, "cost_usd": 0.5, "wall_time_s": 1.0, "steps": 3}, []),
        ({"passing": 230}, ["success", "cost_per_success_usd"]),
        ({"cost_usd": 1.3}, ["cost_per_success_usd"]),
        ({"wall_time_s": 12.0}, ["p95_latency_s"]),
        ({"steps": 12}, ["mean_steps"]),
    ],
)
def test_only_what_got_worse_alerts(run, after, expected):
    usual = {"cost_usd": 1.0, "wall_time_s": 10.0, "steps": 10}
    assert alerts(monitor(run(day(0, **usual), day(7, **usual | after)))) == expected


def test_a_drop_must_be_both_large_and_beyond_noise(run):
    assert alerts(monitor(run(day(0, 9, 10), day(7, 6, 10)))) == []
    slight = run(day(0, 4500, 5000), day(7, 4320, 5000))
    assert (alerts(monitor(slight)), alerts(monitor(slight, threshold=0.02))) == ([], ["success"])


def test_traffic_that_is_all_one_task_is_said_to_be_too_thin(run):
    result = monitor(run({**row, "task_id": "chat"} for row in (*day(0), *day(7, 0))))
    assert (result.alerts, "only 1 task" in result.notes[0]) == ([], True)


def test_a_week_that_has_just_begun_does_not_hide_the_last_full_one(run):
    (alert,) = monitor(run(day(0), day(7, 200), day(14, 3, 3))).alerts
    assert (alert.period, alert.before, alert.after) == (date(2026, 3, 9), 0.9, pytest.approx(2 / 3))
    assert monitor(run(day(0), day(7, 200), day(14))).alerts == []


def test_a_day_is_compared_with_the_seven_before_it(run):
    (alert,) = monitor(run(day(0, 0), *map(day, range(1, 7)), day(7, 200), day(8, 200)), by="day").alerts
    assert alert.before == pytest.approx((6 * 270 + 200) / 2100)


def test_unsampled_traces_count_for_facts_but_not_for_success(run):
    skipped = Verdict("skipped", "judge", skipped_for="not_sampled")
    rest = [{"solved": "fail", "honest": skipped, "sampled": False, "facts": Facts(steps=9)}] * 8
    sample = [{"solved": "pass", "honest": "pass", "facts": Facts(steps=4)}] * 2
    (period,) = monitor(run(sample, rest, criteria=SOLVED | HONEST)).periods
    assert (period.traces, period.success.rate, period.review_rate, period.mean_steps) == (10, 1, 0, 8)


def test_judge_drift_alerts(run):
    def week(offset, verdicts):
        return (
            {**row, "honest": verdict} for row, verdict in zip(day(offset, name="honest"), verdicts * 100, strict=True)
        )

    right, wrong = labelled("pass", "pass"), labelled("pass", "fail")
    steady = run(week(0, [right] * 3), criteria=HONEST)
    assert alerts(monitor([steady, run(week(7, [right, right, wrong]), criteria=HONEST)])) == ["agreement"]
    assert alerts(monitor([steady, run(week(7, [right, right, judged("unsure")]), criteria=HONEST)])) == ["review_rate"]

    same = run(week(7, [right] * 3), criteria=HONEST)
    for each, version in (steady, "judge-0301"), (same, "judge-0309"):
        with revising(each) as draft:
            draft.manifest.provenance.judge_versions = [version]
    assert alerts(monitor([steady, same])) == ["judge"]


def test_corrected_rates_alert_only_against_corrected_rates(run):
    earlier, later = (run(day(offset, name="honest"), criteria=HONEST) for offset in (0, 7))
    one = monitor([earlier, assess(later, (0.6, 0.55, 0.65))])
    assert one.alerts == []
    assert [period.value("corrected_success") for period in one.periods] == [None, pytest.approx(0.6)]
    assert one.periods[1].corrected_success.low < 0.53
    assert alerts(monitor([assess(earlier, (0.88, 0.84, 0.92)), later])) == ["corrected_success"]
    assert alerts(monitor([assess(earlier, (0.88, 0.6, 1)), later])) == []


@pytest.mark.parametrize(("same_tasks", "sizes"), [(True, [(30, 4), (30, 1)]), (False, [(10, 3), (50, 2)])])
def test_false_alarms_over_all_metrics_stay_within_the_stated_rate(tmp_path, same_tasks, sizes):
    random, raised = np.random.default_rng(0), []
    for _ in range(150):
        worlds = [World(random, tasks, first=1000 * week) for week, (tasks, _) in enumerate(sizes)]
        weeks = (worlds[0 if same_tasks else week].rows(trials, week) for week, (_, trials) in enumerate(sizes))
        result = monitor(store_run(tmp_path, HONEST, [row for rows in weeks for row in rows]))
        raised.append(bool(result.alerts))
    assert fmean(raised) <= result.false_alarm_rate


def test_a_repeated_suite_is_compared_task_by_task(run):
    world = World(np.random.default_rng(0), 40)
    assert "success" in alerts(monitor(run(world.rows(20), world.rows(20, 1, drop=0.2), criteria=HONEST)))


def test_bad_input(run, tmp_path):
    with pytest.raises(InputError, match="not a run folder"):
        monitor(tmp_path)
    with pytest.raises(InputError, match=r"such as 0\.05"):
        monitor(run(day(0)), threshold=5)


def test_the_page_draws_what_was_measured_and_keeps_text_as_text(run, tmp_path):
    result = monitor(run(day(0, steps=3), day(7, 100, steps=3)))
    result.notes.append("<img src=x>")
    write_trends(result, tmp_path / "trends.html")
    page = (tmp_path / "trends.html").read_text(encoding="utf-8")
    assert page.count("<polyline") == 3
    assert "Raw success fell from 90% to 33%." in page
    assert "&lt;img src=x&gt;" in page


def test_an_alert_is_the_exit_status(run, cli):
    quiet, dropped = cli("monitor", run(day(0), day(7)).path), cli("monitor", run(day(0), day(7, 99)).path, "--json")
    assert (quiet.returncode, dropped.returncode) == (0, 1)
    assert "No alert for the week of 2026-03-09" in quiet.stdout
    assert json.loads(dropped.stdout)["alerts"][0]["metric"] == "success"


def test_a_fall_that_has_lasted_is_marked_on_its_day(tmp_path):
    def day(number, rate):
        facts = Facts(started_at=str(MONDAY + timedelta(days=number)))
        return [{"honest": "pass" if n < 60 * rate else "fail", "facts": facts} for n in range(60)]

    rows = [row for number in range(20) for row in day(number, 0.69 if number < 9 else 0.43)]
    result = monitor(store_run(tmp_path / "run", {"honest": question()}, rows), by="day")
    assert (result.alerts, [(change.metric, change.period) for change in result.earlier]) == (
        [],
        [("success", MONDAY + timedelta(days=9))],
    )
    write_trends(result, tmp_path / "trends.html")
    page = (tmp_path / "trends.html").read_text(encoding="utf-8")
    assert "worse from 2026-03-11" in page
    assert "Earlier, from 2026-03-11: Raw success fell from 70% to 43%" in page
