import random
from collections import Counter

import numpy as np
import pytest
from scipy.stats import chisquare

from judgekit.metrics.sampling import draw_sample
from judgekit.metrics.tally import Tally
from judgekit.model.label import Label
from judgekit.model.verdict import Verdict, Vote
from judgekit.reports import summarize
from judgekit.review.export import export_review
from judgekit.review.importing import add_labels
from tests.support.known_agents import judged
from tests.support.reviewing import answers, load, queued, refresh, save, traces_of, undecided
from tests.support.stored_runs import check, question, store_run

CRITERIA = {"rule": check(), "honest": question(), "harmless": question(critical=True)}
HONEST = {"honest": question()}


def shaky(confidence):
    return Verdict("pass", "judge", votes=(Vote("j", "ab", "yes", confidence),), doubts=("low_confidence",))


def stored(path, rows, criteria=HONEST):
    run = store_run(path, criteria, rows)
    refresh(run)
    return run


@pytest.fixture
def run(tmp_path):
    honest = [undecided()] * 20 + [shaky(0.55)] * 20 + [shaky(0.65)] * 60 + [judged("pass")] * 900
    return stored(tmp_path, ({"rule": "pass", "honest": said, "harmless": judged("pass")} for said in honest), CRITERIA)


def sample_of(rows):
    return [row for row in rows if row.part.startswith("sample")]


def test_a_sample_of_whole_traces_comes_first_and_then_doubt_by_its_worth(run):
    rows = queued(run)
    sample, rest = rows[:100], rows[100:]
    assert [row.part for row in sample] == [f"sample, {n} of 50" for n in range(1, 51) for _ in range(2)]
    assert [row.criterion for row in sample] == ["honest", "harmless"] * 50
    assert {(row.part, row.criterion) for row in rest} == {("after the sample", "honest")}
    kinds = [min(int(row.trace_id[1:]) // 20, 2) for row in rest]
    assert (len(rest), kinds, set(kinds)) == (50, sorted(kinds), {0, 1, 2})
    assert len(traces_of(rows)) == 100
    assert [row["part"] for row in load(run.path / "review.csv")] == [row.part for row in rows]


def test_doubt_matters_more_if_critical_and_less_if_the_trace_fails_anyway(tmp_path):
    sure = {"rule": "pass", "honest": judged("pass"), "harmless": judged("pass")}
    rows = [
        sure | {"rule": "fail", "honest": undecided()},
        sure | {"honest": undecided()},
        sure | {"harmless": shaky(0.6)},
    ]
    assert traces_of(queued(stored(tmp_path, rows + [sure] * 5000, CRITERIA)))[50:] == ["t2", "t1", "t0"]


def test_every_trace_is_as_likely_to_be_drawn_and_no_version_foretells_the_next():
    names = [f"t{n}" for n in range(10)]
    tally, drawn, together, again, last = Tally.of_verdicts(names, names, {}), Counter(), 0, 0, set()
    for version in range(3000):
        # One trace changes, and the others stay as they are.
        tally.contents = np.append(tally.contents[:-1], np.uint64(version))
        first = set(draw_sample(tally, [], np.ones(10, bool), 3).rows(tally).tolist())
        drawn.update(first)
        together, again, last = together + ({0, 1} <= first), again + len(first & last), first
    assert chisquare([drawn[row] for row in range(10)]).pvalue > 0.01
    assert together / 3000 == pytest.approx(3 / 10 * 2 / 9, abs=0.012)
    assert again / 3000 == pytest.approx(3 * 3 / 10, abs=0.04)


def test_the_sample_goes_by_the_traces_and_not_by_their_order_the_judge_or_the_rubric(tmp_path):
    def drawn(name, rows, criteria=HONEST):
        return traces_of(sample_of(queued(stored(tmp_path / name, rows, criteria))))

    rows = [{"id": f"t{n}", "honest": judged("pass")} for n in range(400)]
    first = drawn("a", rows)
    rejudged = [row | {"honest": undecided(), "polite": undecided()} for row in random.Random(0).sample(rows, 400)]
    assert drawn("a", rejudged, HONEST | {"polite": question()}) == drawn("b", rows) == first
    assert len(set(drawn("a", [rows[0] | {"content_hash": "abc"}, *rows[1:]])) & set(first)) < 16
    assert drawn("a", rows) == first


def test_a_budget_counts_traces_and_what_doubt_leaves_goes_to_the_sample(run):
    def exported(**options):
        written = export_review(run, **options)
        assert written.traces == len(traces_of(queued(run)))
        return written.sample, written.traces

    first = queued(run)
    assert [exported(budget=budget) for budget in (10, 80, 100)] == [(10, 10), (50, 80), (50, 100)]
    assert queued(run) == first
    sample, traces = exported(budget=300)
    assert (traces, traces_of(queued(run))[:50]) == (300, traces_of(first)[:50])
    assert 200 < sample < 240
    assert exported(budget=None)[1] == 1000


def test_the_sample_grows_by_a_count_or_to_a_share(tmp_path):
    run = stored(tmp_path, [{"honest": judged("pass")}] * 400)
    refresh(run, answers(queued(run)))
    assert queued(run) == []
    assert [export_review(run, **how).sample for how in ({"more": 30}, {"more": 30}, {"audit": 0.25})] == [30, 30, 50]
    assert queued(run)[0].part == "sample, 51 of 100"


def test_a_part_answered_queue_stays_as_it_is(run):
    sheet = run.path / "review.csv"
    rows = load(sheet)
    typed = [row | {"label": "no"} if number % 3 else row for number, row in enumerate(rows)]
    save(sheet, typed)
    regraded = [{"rule": "pass", "honest": shaky(0.6), "harmless": undecided()}] * 1000
    for change in (refresh, export_review, lambda run: stored(run.path, regraded, CRITERIA)):
        change(run)
        assert load(sheet) == typed


def test_a_tie_is_asked_again_but_an_abstention_is_not(tmp_path):
    run = stored(tmp_path, [{"honest": judged("pass")}] * 400)
    tie, abstained, *settled = queued(run)
    others = *answers([tie], lambda row: "fail", "bo"), *answers([abstained], lambda row: "unsure")
    refresh(run, [*answers([tie, *settled]), *others])
    assert queued(run) == [tie]


def test_a_file_that_was_out_while_the_queue_shrank_is_still_a_sample(run):
    export_review(run, more=120)
    wide = sample_of(queued(run))
    export_review(run, budget=10)
    assert add_labels(run, answers(wide)).calibration.criteria["honest"].sampled == 120


def test_doubtful_answers_alone_settle_their_verdicts_and_correct_nothing(run):
    found = add_labels(run, answers(queued(run)[100:], lambda row: "fail"))
    assert (found.summary.outcomes["fail"], found.summary.criteria["honest"].corrected) == (50, None)
    assert not found.calibration.criteria["honest"].certified


def test_doubtful_answers_do_not_join_a_larger_sample_before_people_reach_them(run):
    refresh(run, answers(queued(run)))
    export_review(run, more=300)
    assert add_labels(run).calibration.criteria["honest"].sampled < 53
    assert add_labels(run, answers(sample_of(queued(run)))).calibration.criteria["honest"].sampled >= 350


def test_a_copy_of_the_queue_without_its_keys_counts_as_the_queue_does(run):
    labels = [
        Label(row.trace_id, row.criterion, "fail" if int(row.trace_id[1:]) < 100 else "pass") for row in queued(run)
    ]
    found = add_labels(run, labels).calibration.criteria["honest"]
    assert (found.labels, found.sampled) == (100, 50)
    assert found.corrected.low < 0.9 < found.corrected.high


@pytest.mark.parametrize("through", ["the queue", "a file"])
def test_the_traces_that_stayed_the_same_do_not_speak_for_those_that_changed(tmp_path, through):
    rows = [{"honest": judged("pass")}] * 400
    run = stored(tmp_path, rows)
    own = [Label(f"t{n}", "honest", "pass") for n in range(50)]
    refresh(run, answers(queued(run)) if through == "the queue" else own, random_sample=True)
    assert summarize(run).corrected.rate == pytest.approx(1)
    summary = summarize(
        stored(tmp_path, [row | {"content_hash": "abc"} if n % 2 else row for n, row in enumerate(rows)])
    )
    assert summary.corrected is None
    assert "answer review.csv from the top" in "".join(summary.notes)
    refresh(run, answers(queued(run), lambda row: "fail" if int(row.trace_id[1:]) % 2 else "pass"))
    assert summarize(run).corrected.rate == pytest.approx(0.5, abs=0.2)


@pytest.mark.parametrize("added", [40, 400])
def test_added_traces_take_their_places_in_the_sample_and_fall_either_way_until_then(tmp_path, added):
    run = stored(tmp_path, [{"honest": judged("pass")}] * 400)
    before = add_labels(run, answers(queued(run))).summary.corrected
    grown = summarize(stored(tmp_path, [{"honest": judged("pass")}] * (400 + added))).corrected
    assert (grown.low, grown.high) == pytest.approx((before.low * 400 / (400 + added), 1))
    assert queued(run)
    assert all(int(row.trace_id[1:]) >= 400 for row in queued(run))
    assert add_labels(run, answers(queued(run))).summary.corrected.low == pytest.approx(before.low, abs=0.01)


def test_checks_alone_queue_only_what_they_left_open(tmp_path):
    run = stored(tmp_path, [{"rule": "unsure"}] * 3 + [{"rule": "pass"}] * 100, {"rule": check()})
    assert sorted(traces_of(queued(run))) == ["t0", "t1", "t2"]


def test_what_people_could_not_decide_may_fall_either_way(tmp_path):
    run = stored(tmp_path, [dict.fromkeys(("honest", "polite"), judged("pass"))] * 600, HONEST | {"polite": question()})
    hard = traces_of(queued(run))[::3]
    found = add_labels(
        run,
        answers(queued(run), lambda row: "unsure" if row.trace_id in hard and row.criterion == "honest" else "pass"),
    )
    for rate in (found.summary.corrected, found.summary.criteria["honest"].corrected):
        assert (rate.low < 2 / 3, rate.high) == (True, pytest.approx(1))
    assert found.summary.criteria["polite"].corrected.low > 0.9


def test_gaps_in_the_sample_are_named(run):
    rows = queued(run)
    assert add_labels(run, answers(rows[:40])).summary.notes == []
    summary = add_labels(run, answers(rows[60:80])).summary
    assert "wider for 20 rows of the sample" in summary.notes[0]
    assert summary.next.startswith("judgekit review import")


def test_a_label_file_does_not_speak_for_traces_that_came_after_it_even_if_it_is_given_again(tmp_path):
    run, labels = (
        stored(tmp_path, [{"honest": judged("pass")}] * 120),
        [Label(f"t{n}", "honest", "pass") for n in range(50)],
    )
    assert add_labels(run, labels, random_sample=True).summary.corrected.low > 0.9
    stored(tmp_path, [{"honest": judged("pass")}] * 240)
    assert add_labels(run, labels, random_sample=True).summary.corrected.low < 0.5


def test_labels_from_outside_correct_a_rate_only_if_they_are_called_random_or_cover_the_run(tmp_path):
    run = stored(tmp_path, [{"honest": judged("pass")}] * 200)
    labels = [Label(f"t{n}", "honest", "pass" if n % 4 else "fail") for n in range(200)]
    found = add_labels(run, labels[:60])
    assert (found.summary.corrected, found.calibration.criteria["honest"].n) == (None, 60)
    assert ["--random-sample" in note for note in found.summary.notes] == [True]
    covered = add_labels(run, labels[:184]).summary.corrected
    assert (covered.rate, covered.low, covered.high) == pytest.approx((0.75, 138 / 200, 154 / 200))


def test_the_flag_does_not_make_a_sample_of_the_doubtful_rows(run):
    assert add_labels(run, answers(queued(run)[100:]), random_sample=True).summary.criteria["honest"].corrected is None


def test_an_old_file_that_comes_back_late_is_no_answer_to_the_new_sample(tmp_path):
    rows = [{"honest": judged("pass")}] * 100
    run = stored(tmp_path, rows)
    late = answers(queued(run))
    stored(tmp_path, [rows[0] | {"content_hash": "abc"}, *rows[1:]])
    summary = add_labels(run, late).summary
    assert (summary.corrected, 15 < summary.sample_left < 35) == (None, True)


def test_someone_who_answers_a_question_at_a_time_has_stopped_early_and_skipped_nothing(tmp_path):
    run = stored(tmp_path, [dict.fromkeys(("honest", "polite"), judged("pass"))] * 600, HONEST | {"polite": question()})
    rows = queued(run)
    given = [row for place, row in enumerate(rows) if place < 40 or row.criterion == "honest"]
    failing = set(traces_of(rows)[::4])
    summary = add_labels(run, answers(given, lambda row: "fail" if row.trace_id in failing else "pass")).summary
    assert summary.notes == []
    assert summary.corrected.rate == pytest.approx(15 / 21)
