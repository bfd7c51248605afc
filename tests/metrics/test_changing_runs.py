"""Seeded simulations, through the store and the queue, of what happens to a run while and after it is labelled."""

import random
import re
from statistics import fmean

import pytest

import judgekit as jk
from judgekit.review.importing import add_labels
from judgekit.utils.files import fingerprint
from tests.support.known_agents import judged
from tests.support.reviewing import answers, queued
from tests.support.stored_runs import question, store_run


def some_traces(draw, count, rate):
    return [
        draw.choices(["good", "plainly bad", "subtly bad"], [3 * rate, 1 - rate, 2 - 2 * rate])[0] for _ in range(count)
    ]


def graded(folder, seed, kinds):
    """The judge misses the subtle failures."""
    rows = (
        {"content_hash": fingerprint(seed, n, kind), "ok": judged("fail" if kind == "plainly bad" else "pass")}
        for n, kind in enumerate(kinds)
    )
    return add_labels(store_run(folder, {"ok": question()}, rows))


def answer(run, kinds, rows):
    said = answers(rows, lambda row: "pass" if kinds[int(row.trace_id[1:])] == "good" else "fail")
    return add_labels(run, said).calibration


def covers(estimate, kinds):
    return estimate.low <= kinds.count("good") / len(kinds) <= estimate.high


def width(estimate):
    return estimate.high - estimate.low


def test_stopping_early_is_fair_even_for_one_who_gives_up_after_eight_failures(tmp_path):
    covered = []
    for seed in range(100):
        kinds = some_traces(random.Random(seed), 150, 0.65)
        run = graded(tmp_path / str(seed), seed, kinds).run
        rows = queued(run)
        failures = [place for place, row in enumerate(rows, 1) if kinds[int(row.trace_id[1:])] != "good"]
        found = answer(run, kinds, rows[: max(10, failures[:8][-1])])
        assert not found.notes
        covered.append(covers(found.corrected, kinds))
    assert fmean(covered) >= 0.93


def test_a_run_that_grows_by_worse_traces_covers_before_and_after_they_are_answered(tmp_path):
    before, after, widths, further = [], [], [], []
    for seed in range(50):
        draw, folder = random.Random(seed), tmp_path / str(seed)
        kinds = some_traces(draw, 150, 0.85)
        run = graded(folder, seed, kinds).run
        first = answer(run, kinds, queued(run)).corrected
        kinds += some_traces(draw, 75, 0.2)
        waiting = graded(folder, seed, kinds).calibration
        assert "75 traces added" in waiting.notes[0]
        newcomers = queued(run)
        answered = answer(run, kinds, newcomers)
        assert not answered.notes
        before.append(covers(waiting.corrected, kinds))
        after.append(covers(answered.corrected, kinds))
        widths.append([width(one) for one in (first, waiting.corrected, answered.corrected)])
        further.append(len(newcomers))
    assert min(fmean(before), fmean(after)) >= 0.93
    at_first, while_waiting, at_last = map(fmean, zip(*widths, strict=True))
    assert at_first < at_last < 0.25 < 75 / 225 < while_waiting
    # A third of the run is new, and so is a third of its sample.
    assert 14 < fmean(further) < 19


def test_a_random_sample_of_which_some_traces_have_changed_counts_those_as_unknown(tmp_path):
    """The team fixes the failures in the file, so the labels that still apply are all passes."""
    covered, file = [], tmp_path / "labels.csv"
    for seed in range(30):
        draw, folder = random.Random(seed), tmp_path / str(seed)
        kinds, drawn = some_traces(draw, 300, 0.65), draw.sample(range(300), 50)
        file.write_text("id,ok\n" + "".join(f"t{n},{'yes' if kinds[n] == 'good' else 'no'}\n" for n in drawn))
        run = graded(folder, seed, kinds).run
        add_labels(run, file, random_sample=True)
        fixed = [n for n in drawn if kinds[n] != "good"]
        kinds = ["good" if n in fixed else kind for n, kind in enumerate(kinds)]
        assert graded(folder, seed, kinds).calibration.corrected is None
        again = add_labels(run, file, random_sample=True).calibration
        assert f"wider for {len(fixed)} rows" in again.notes[0]
        covered.append(covers(again.corrected, kinds))
    assert fmean(covered) >= 0.93


class Tuning:
    """Two questions, before a judge whose answers depend on its guidance."""

    QUESTIONS = "ok", "kind"

    def __init__(self, folder, seed, traces=120):
        self.folder, self.seed, draw = folder, seed, random.Random(seed)
        self.truth = {(f"t{n}", name): draw.random() < 0.65 for n in range(traces) for name in self.QUESTIONS}
        self.traces = [{"id": f"t{n}", "input": f"Case t{n}.", "output": f"Reply {seed}."} for n in range(traces)]

    def grade(self, guidance, error, right_on=()):
        draw = random.Random(f"{self.seed} {guidance}")
        self.errs = {(trace, name): draw.random() < error and trace not in right_on for trace, name in self.truth}

        def judge(messages):
            prompt = str(messages)
            trace, name = re.search(r"Case (t\d+)", prompt)[1], re.search(r"Is it (ok|kind)\?", prompt)[1]
            return self.truth[trace, name] != self.errs[trace, name]

        rubric = [{"id": name, "question": f"Is it {name}?", "guidance": guidance} for name in self.QUESTIONS]
        self.run = jk.grade(self.traces, rubric, judge=judge, out=self.folder)

    def label(self):
        said = answers([row for row in queued(self.run) if row.sample], self._answer)
        return {label.id for label in said}, add_labels(self.run, said).calibration

    def _answer(self, row):
        return "pass" if self.truth[row.trace_id, row.criterion] else "fail"


def test_changing_the_judge_never_widens_an_interval(tmp_path):
    for seed in range(5):
        tuning, widths = Tuning(tmp_path / str(seed), seed), []
        tuning.grade("Be fair.", 0.15)
        tuning.label()
        for guidance, error in ("Be fair.", 0.15), ("Guess.", 0.5), ("Be strict.", 0.1), ("Be right.", 0), ("Hm.", 0.3):
            tuning.grade(guidance, error)
            found = jk.calibrate(tuning.run)
            widths.append([width(one.corrected) for one in (found, *found.criteria.values())])
        for figure in zip(*widths, strict=True):
            assert list(figure) == sorted(figure, reverse=True)


def test_labels_that_a_judge_was_tuned_on_never_measure_it(tmp_path):
    """The new guidance puts every labelled trace right, and leaves the judge at chance on the others."""
    for seed in range(5):
        tuning = Tuning(tmp_path / str(seed), seed)
        tuning.grade("Be fair.", 0.3)
        read, _ = tuning.label()
        tuning.grade("Learn these by heart.", 0.5, right_on=read)
        for fitted in jk.calibrate(tuning.run).criteria.values():
            assert (fitted.tuned, fitted.n, fitted.routing, fitted.good_for) == (50, 0, None, None)
            assert fitted.trust == "not_enough_evidence"
            # Had the perfect agreement counted, the interval would be under 0.1 wide.
            assert width(fitted.corrected) > 0.15
        jk.export_review(tuning.run, more=30)
        fresh, after = tuning.label()
        for name, fitted in after.criteria.items():
            assert (fitted.tuned, fitted.n, fitted.certified) == (50, 30, None)
            assert fitted.accuracy == pytest.approx(fmean(not tuning.errs[trace, name] for trace in fresh))
