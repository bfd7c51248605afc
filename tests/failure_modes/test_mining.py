"""Failure modes by code alone: on real traces, with planted causes, and where outcomes are noise."""

import json
import random
from copy import deepcopy
from itertools import chain

import numpy as np
import pytest
from msgspec.structs import replace
from scipy.stats import chi2_contingency, fisher_exact

import judgekit as jk
from judgekit.failure_modes.evidence import TrialOutcomes
from judgekit.failure_modes.features import TracePattern, extract_features
from judgekit.failure_modes.finding import read_features, split_by_outcome
from judgekit.failure_modes.mining import mine
from judgekit.failure_modes.naming import named
from judgekit.model.trace import ExpectedCall, Outcome, Step, TaskInfo, ToolCall, Trace

SOLVED = {"id": "solved", "check": "recorded_success"}


@pytest.fixture(scope="module")
def airline(shared_data):
    return list(jk.read_traces(shared_data / "traces/tau-bench/gpt-4o-airline.json.gz"))


def remade(trace, steps, reward):
    return replace(trace, steps=[replace(step, step=None) for step in steps], outcome=Outcome(reward=reward))


def called(name, result="ok", error=None, args=None):
    return Step("tool_call", tool=ToolCall(name, args or {}, None if error else result, error))


CAUSES = {
    "error": lambda steps: [*steps[:2], called("get_user_details", error="timeout"), *steps[2:]],
    "phrase": lambda steps: [*steps, Step("message", "assistant", "Regrettably our systems are offline today.")],
    "loop": lambda steps: [*steps[:2], *[called("list_all_airports")] * 3, *steps[2:]],
    "tool": lambda steps: [*steps[:2], called("wipe_profile"), *steps[2:]],
    "empty": lambda steps: [*steps[:2], called("get_reservation_details", result=[]), *steps[2:]],
}


def planted(traces, causes, seed, each=20, noise=0.03):
    """The traces with these causes as their only reason to fail, and the ids of each cause's."""
    chance = random.Random(seed)
    order = chance.sample(range(len(traces)), len(traces))
    cause_of = {number: causes[place // each] for place, number in enumerate(order[: each * len(causes)])}
    made = [
        remade(trace, CAUSES[cause_of[n]](trace.steps), 0)
        if n in cause_of
        else remade(trace, trace.steps, int(chance.random() > noise))
        for n, trace in enumerate(traces)
    ]
    return made, [{traces[n].run_id for n in cause_of if cause_of[n] == cause} for cause in causes]


def overlap(ours, theirs):
    return len(set(ours) & set(theirs)) / len(set(ours) | set(theirs))


def test_a_few_modes_explain_most_of_the_airline_failures(cli, shared_data):
    source = shared_data / "traces/tau-bench/gpt-4o-airline.json.gz"
    assert cli("grade", source, "-o", "run").returncode == 0
    found = json.loads(cli("discover", "run", "--json").stdout)
    explained = set(chain.from_iterable(mode["traces"] for mode in found["modes"]))
    assert (len(found["modes"]) <= 8, len(explained) + len(found["unexplained"])) == (True, 116)
    assert len(explained) >= 0.85 * 116
    assert [len(mode["traces"]) for mode in found["modes"]] == [53, 39, 39]


@pytest.mark.parametrize(("causes", "seed"), [(("error", "phrase", "loop"), 0), (("tool", "empty", "phrase"), 1)])
def test_planted_causes_are_recovered_and_their_rubric_needs_no_outcome(airline, tmp_path, causes, seed):
    traces, truths = planted(airline, causes, seed)
    found = jk.discover(jk.grade(traces, SOLVED), tmp_path / "r.yaml")
    assert len(found.modes) == 3
    assert all(max(overlap(mode.traces, truth) for mode in found.modes) >= 0.85 for truth in truths)
    others, truths = planted(airline, causes, seed + 10)
    run = jk.grade([replace(trace, outcome=Outcome()) for trace in others], tmp_path / "r.yaml")
    assert overlap([grade.id for grade in run.grades() if grade.outcome == "fail"], set(chain(*truths))) >= 0.9


@pytest.mark.parametrize("by_task", [False, True])
def test_shuffled_outcomes_seldom_give_a_mode(airline, by_task):
    run = jk.grade(airline, SOLVED)
    with run.snapshot() as state:
        traces = sorted(read_features(state), key=lambda signs: signs.task)
    outcomes, chance, alarms = np.array([signs.failed for signs in traces]), np.random.default_rng(0), 0
    for _ in range(40):
        shuffled = chance.permutation(outcomes.reshape(50, 4) if by_task else outcomes).ravel()
        alarms += bool(
            mine(*split_by_outcome([replace(s, failed=bool(f)) for s, f in zip(traces, shuffled, strict=True)]))
        )
    assert alarms <= 2


def test_the_test_is_fishers_and_allows_for_trials_that_are_alike():
    failed, shown = np.repeat([True, True, False, False], [9, 6, 2, 13]), np.repeat([True, False] * 2, [9, 6, 2, 13])
    expected = fisher_exact([[9, 6], [2, 13]], alternative="greater").pvalue
    assert TrialOutcomes(failed, np.arange(30)).chance(shown, np.ones(30, bool)) == pytest.approx(expected)
    ratio = chi2_contingency([[9, 6], [2, 13]], correction=False, lambda_="log-likelihood").statistic / 2
    assert TrialOutcomes(failed, np.arange(30)).strengths(shown[None], np.ones(30, bool)) == pytest.approx([ratio])
    four_times = TrialOutcomes(failed.repeat(4), np.arange(30).repeat(4))
    assert four_times.chance(shown.repeat(4), np.ones(120, bool)) == pytest.approx(expected)


def test_the_test_keeps_its_level_where_trials_are_partly_alike():
    chance, tasks, everything = np.random.default_rng(0), np.arange(60).repeat(5), np.ones(300, bool)
    draws = ([chance.random(300) < chance.beta(0.3, 0.5, 60)[tasks] for _ in range(2)] for _ in range(1000))
    assert np.mean([TrialOutcomes(failed, tasks).chance(shown, everything) < 0.02 for failed, shown in draws]) <= 0.02


def chat(name, steps=(), answer="Done.", reward=None, expected=None, **outcome):
    said = [Step("message", "assistant", answer)] if answer else []
    task = TaskInfo(name.partition("#")[0], expected_tool_calls=expected)
    steps = deepcopy([Step("message", "user", f"Go {task.id}"), *steps, *said])
    return Trace(name, steps, task=task, outcome=Outcome(reward=reward, **outcome))


GET, PAY = called("get"), called("pay", args={"sum": 1})
WANTED = [ExpectedCall("pay", {"sum": 1})]
CLEAN = chat("clean", [GET, PAY], expected=WANTED, stop_reason="end")


@pytest.mark.parametrize(
    ("pattern", "trace"),
    [
        (TracePattern("missing"), chat("t", [GET], expected=WANTED)),
        (TracePattern("wrong", "pay"), chat("t", [called("pay", args={"sum": 2})], expected=WANTED)),
        (TracePattern("extra"), chat("t", [PAY, called("wipe")], expected=WANTED)),
        (TracePattern("loop"), chat("t", [GET] * 3)),
        (TracePattern("error", "get"), chat("t", [called("get", error="down"), GET])),
        (TracePattern("unrecovered", "get"), chat("t", [called("get", error="down")])),
        (TracePattern("empty", "get"), chat("t", [called("get", result="[]")])),
        (TracePattern("stop", "max_turns"), chat("t", stop_reason="max_turns")),
        (TracePattern("status", "STUCK"), chat("t", status="STUCK")),
        (TracePattern("crash"), chat("t", error="KeyError")),
        (TracePattern("silent"), chat("t", [GET], answer=None)),
        (TracePattern("called", "wipe"), chat("t", [called("wipe")])),
        (TracePattern("skipped", "get"), chat("t", [PAY])),
        (TracePattern("repeats", "pay", "2"), chat("t", [PAY, GET, PAY])),
        (TracePattern("unprepared", "pay", "get"), chat("t", [PAY, GET])),
        (TracePattern("phrase", " i can't "), chat("t", answer="Sorry, I can't.")),
        (TracePattern("phrase", " यह नहीं कर "), chat("t", answer="मैं यह नहीं कर सकता।")),
        (TracePattern("phrase", " İşlem yapılamadı "), chat("t", answer="İşlem yapılamadı.")),
        (TracePattern("argument", "pay", '["in","EUR"]'), chat("t", [called("pay", args={"in": "EUR"})])),
        (TracePattern("result", "get", '["it\'s",false]'), chat("t", [called("get", result='{"it\'s": false}')])),
    ],
    ids=lambda given: given.kind if isinstance(given, TracePattern) else "",
)
def test_each_pattern_and_its_check_agree(pattern, trace):
    signs = [extract_features(one, jk.grade_one(one)) for one in (trace, CLEAN)]
    assert [bool(list(one.shows([pattern]))) for one in signs] == [True, False]
    about = named(pattern, signs)
    criterion = {"id": "mode", "check": about.check, "when": about.when}
    assert jk.grade_one(trace, criterion).verdicts["mode"].status == "fail"
    assert jk.grade_one(CLEAN, criterion).verdicts["mode"].status in ("pass", "na")


def test_what_was_not_recorded_was_not_skipped():
    blind = replace(chat("t", expected=WANTED), calls_recorded=False)
    assert (
        list(
            extract_features(blind, jk.grade_one(blind)).shows(
                [TracePattern("skipped", "get"), TracePattern("missing")]
            )
        )
        == []
    )


def suite(faults):
    """60 tasks, of which those in `faults` fail in that way."""
    ways = {"down": ([called("get", error="down")], "Sorry, it is down."), "wipe": ([GET, called("wipe")], "Done.")}
    return [chat(f"t{n}", *ways.get(faults.get(n), ([GET], "Done.")), reward=int(n not in faults)) for n in range(60)]


def test_patterns_of_the_same_traces_are_one_mode_and_one_task_is_no_pattern():
    found = jk.discover(jk.grade(suite(dict.fromkeys(range(16), "down")), SOLVED))
    assert [(mode.id, len(mode.traces), mode.examples[0].step) for mode in found.modes] == [("get-fails", 16, 2)]
    one_task = [chat(f"hard#{n}", [called("wipe")], reward=0) for n in range(30)]
    assert jk.discover(jk.grade([*suite({}), *one_task], SOLVED)).modes == []


def test_many_causes_do_not_drown_one_another():
    traces = [chat(f"t{n}", [GET, *[called(f"bad{n % 10}")] * (n < 150)], reward=int(n >= 150)) for n in range(300)]
    assert [len(mode.traces) for mode in jk.discover(jk.grade(traces, SOLVED)).modes] == [15] * 8


def test_a_tool_of_easier_tasks_is_not_skipped_in_the_others():
    traces = [chat(f"t{n}", [called("bank" if n % 3 else "mail")], reward=int(n % 3 == 0 or n % 2)) for n in range(300)]
    assert [mode.id for mode in jk.discover(jk.grade(traces, SOLVED)).modes] == ["calls-bank"]


def test_what_marks_the_worse_run_is_no_mode():
    base, new = (
        jk.grade([chat(f"t{n}", answer=answer, reward=int(n >= failing)) for n in range(100)], SOLVED)
        for answer, failing in (("Done.", 5), ("Have a lovely day!", 70))
    )
    assert jk.compare(base, new).failure_modes is None


def test_a_run_is_not_searched_under_stricter_privacy_than_it_has():
    with pytest.raises(jk.InputError, match="Grade it again"):
        jk.discover(jk.grade(suite({}), SOLVED), redact=["Done"])


def test_compare_says_which_modes_changed_and_which_tasks_fail_differently(cli, tmp_path):
    jk.grade(suite(dict.fromkeys(range(24), "down")), SOLVED, out=tmp_path / "base")
    jk.grade(
        suite(dict.fromkeys(range(8), "down") | dict.fromkeys(range(22, 38), "wipe")), SOLVED, out=tmp_path / "new"
    )
    found = jk.compare(tmp_path / "base", tmp_path / "new").failure_modes
    assert [(m.id, m.base, m.new, m.verdict) for m in found.modes] == [
        ("calls-wipe", 0, 16, "new"),
        ("get-fails", 24, 8, "shrank"),
    ]
    assert sorted(found.fails_differently) == ["t22", "t23"]
    assert "t22: get-fails → calls-wipe" in cli("compare", "base", "new").stdout
    assert [m.verdict for m in jk.compare(tmp_path / "new", tmp_path / "base").failure_modes.modes] == ["grew", "gone"]


def test_an_edited_rubric_is_not_replaced_and_grading_again_drops_the_modes(tmp_path):
    traces, path = suite(dict.fromkeys(range(16), "down")), tmp_path / "r.yaml"
    run = jk.grade(traces, SOLVED, out=tmp_path / "run")
    for _ in range(2):
        jk.discover(run, path)
    assert "get-fails" in (run.path / "report.html").read_text("utf-8")
    path.write_text(path.read_text() + "# mine\n")
    with pytest.raises(jk.InputError, match="not replaced"):
        jk.discover(run, path)
    jk.grade(traces, SOLVED, out=run.path, no_content=True)
    assert not any(b"get-fails" in file.read_bytes() for file in run.path.rglob("*") if file.is_file())
