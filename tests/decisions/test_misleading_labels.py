"""Ordinary ways of labelling that could give a narrow, wrong rate, and release on it."""

import random
import re

import pytest

import judgekit as jk
from judgekit.decisions.policy import Policy
from tests.support.reviewing import load, save

RUBRIC = [{"id": "ok", "question": "Is it resolved?"}]
FINE, PLAIN, SUBTLE = "fine", "PLAINLY-BAD", "subtly bad"
AT_LEAST_80 = Policy(min_pass_rate=0.8)


def lenient_judge(messages):
    return PLAIN not in str(messages)


def traces_of(kinds, version=""):
    return [{"id": f"t{n}", "input": f"Question {n}?", "output": f"{version} {kind}"} for n, kind in enumerate(kinds)]


def grade(folder, kinds, version="", **options):
    return jk.grade(traces_of(kinds, version), RUBRIC, judge=lenient_judge, out=folder, **options)


def review(run, kinds, on_subtle="no"):
    """Answer the open rows of the sample in review.csv, and return its traces' numbers."""
    rows, said = load(run.path / "review.csv"), {FINE: "yes", PLAIN: "no", SUBTLE: on_subtle}
    sample = {int(row["trace_id"][1:]): row for row in rows if row["part"].startswith("sample") and not row["label"]}
    for number, row in sample.items():
        row.update(label=said[kinds[number]], annotator="ann")
    save(run.path / "review.csv", rows)
    jk.import_labels(run)
    return set(sample)


def true_rate(kinds):
    return kinds.count(FINE) / len(kinds)


def covers(run, kinds):
    found = jk.summarize(run).corrected
    return found.low <= true_rate(kinds) <= found.high


def test_fixing_the_failures_that_were_read_does_not_flatter_the_next_version(tmp_path):
    draw = random.Random(1)
    old = draw.choices([FINE, PLAIN, SUBTLE], [70, 9, 21], k=1000)
    base = grade(tmp_path / "v1", old, "v1")
    read = review(base, old)
    new = [FINE if n in read else SUBTLE if k == FINE and draw.random() < 0.15 else k for n, k in enumerate(old)]
    run = grade(tmp_path / "v2", new, "v2")
    assert len(read & review(run, new)) < 10
    assert covers(run, new)
    result = jk.gate(run, base)
    assert result.comparison.difference.low < true_rate(new) - true_rate(old) < result.comparison.difference.high
    assert result.decision != "release"


@pytest.mark.parametrize("on_subtle", ["no", "unsure", ""], ids=["answered", "unsure", "left blank"])
def test_hard_rows_that_are_not_answered_do_not_release(tmp_path, on_subtle):
    kinds = random.Random(2).choices([FINE, PLAIN, SUBTLE], [65, 3, 32], k=600)
    run = grade(tmp_path, kinds)
    review(run, kinds, on_subtle)
    assert covers(run, kinds)
    assert jk.gate(run, policy=AT_LEAST_80).decision != "release"
    assert any("may fall either way" in note for note in jk.calibrate(run).notes) == (on_subtle != "no")


@pytest.mark.parametrize("seed", range(3))
def test_labels_on_traces_that_stayed_do_not_vouch_for_those_that_changed(tmp_path, seed):
    draw = random.Random(seed)
    old = draw.choices([FINE, PLAIN], [3, 1], k=500)
    review(grade(tmp_path, old), old)
    new = [SUBTLE if kind == FINE and draw.random() < 0.12 else kind for kind in old]
    run = grade(tmp_path, new)
    assert jk.summarize(run).corrected is None
    for policy in None, Policy(max_newly_failing=0):
        assert jk.gate(run, tmp_path / "previous-run", policy).decision == "not_enough_evidence"


def test_the_first_lines_of_a_sorted_file_correct_nothing(tmp_path):
    kinds = [FINE] * 300 + [PLAIN] * 25 + [SUBTLE] * 175
    run = grade(tmp_path, kinds, labels=[{"id": f"t{n}", "ok": "yes"} for n in range(50)])
    assert jk.summarize(run).corrected is None
    assert jk.gate(run, policy=AT_LEAST_80).decision == "not_enough_evidence"
    assert "--random-sample" in jk.calibrate(run).notes[0]


def test_the_labels_of_a_run_do_not_vouch_for_traces_that_are_added(tmp_path):
    kinds = [PLAIN] * 10 + [FINE] * 290 + [SUBTLE] * 150
    run = grade(tmp_path, kinds[:300])
    review(run, kinds)
    assert jk.gate(run, policy=AT_LEAST_80).decision == "release"
    jk.grade(traces_of(kinds)[300:], RUBRIC, judge=lenient_judge, out=tmp_path, add=True)
    assert covers(run, kinds)
    assert jk.gate(run, policy=AT_LEAST_80).decision == "not_enough_evidence"
    assert min(review(run, kinds)) >= 300
    assert covers(run, kinds)
    assert jk.summarize(run).corrected.high < 0.85


def test_guidance_that_makes_the_judge_perfect_does_not_widen_the_interval(tmp_path):
    draw = random.Random(3)
    truth = [draw.random() < 0.42 for _ in range(200)]
    traces = [{"id": f"t{n}", "input": f"case {n}.", "output": "reply"} for n in range(200)]
    labels = [{"id": f"t{n}", "ok": "yes" if truth[n] else "no"} for n in draw.sample(range(200), 50)]

    def judge(messages):
        number = int(re.search(r"case (\d+)\.", str(messages))[1])
        return truth[number] if "STRICT" in str(messages) or number % 3 else True

    def corrected(**guidance):
        run = jk.grade(traces, [RUBRIC[0] | guidance], judge=judge, labels=labels, random_sample=True, out=tmp_path)
        return jk.summarize(run).corrected

    before, after = corrected(), corrected(guidance="STRICT")
    assert after.high - after.low <= before.high - before.low
    assert after.low < sum(truth) / 200 < after.high
