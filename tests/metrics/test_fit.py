import random
import re
from statistics import fmean

import msgspec
import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from msgspec.structs import replace
from scipy.stats import binomtest
from sklearn import metrics

from judgekit.metrics.agreement import alpha
from judgekit.metrics.cases import WeightedShare, Weights
from judgekit.metrics.confidence import folds
from judgekit.metrics.fit import Fit
from judgekit.metrics.thresholds import upper_bound
from judgekit.model.calibration import Bounds, Calibration
from judgekit.model.verdict import Verdict, Vote
from judgekit.stats import plain_wilson
from tests.support.simulated_runs import evidence_of
from tests.support.stored_runs import question


def fit(*blocks, passing="yes", **bounds):
    """Each block is (how many, the judge's answer or votes, the label, and perhaps a dict of particulars).

    Those are `doubts`, `task`, `tuned_on`, `picked` for a label that is of no sample, and a sampling `weight`.
    """
    rows = [(said, truth, more[0] if more else {}) for count, said, truth, *more in blocks for _ in range(count)]
    votes = [said if isinstance(said, tuple) else (Vote("judge", "ab", said),) for said, _, _ in rows]
    truths, particulars = [truth for _, truth, _ in rows], [more for _, _, more in rows]
    verdicts = [
        Verdict("unsure", "judge", votes=own, doubts=more.get("doubts", ()))
        for own, more in zip(votes, particulars, strict=True)
    ]
    tasks = [more.get("task", str(row)) for row, more in enumerate(particulars)]
    evidence = evidence_of({"c": question(pass_if=passing)}, {"c": verdicts}, {"c": truths}, tasks)
    (sample,), (drawn,) = evidence.samples, evidence.answering.values()
    for row, case in evidence.cases["c"].items():
        more = particulars[row]
        case.truth, case.tuned_on = None if case.truth == "unsure" else case.truth, more.get("tuned_on", False)
        if more.get("picked"):
            drawn.remove(row)
        if "weight" in more:
            sample.weights.setdefault("c", {})[int(evidence.tally.keys[row])] = more["weight"]
    return Fit(evidence, Bounds(**{"max_error": 0.1} | bounds)).calibration().criteria["c"]


def routed(fitted, verdict):
    return fitted.apply(verdict, fitted.route(verdict.votes, verdict.doubts))


def said(answer, **signals):
    return (Vote("judge", "ab", answer, **signals),)


def judged(votes):
    return Verdict("pass" if votes[0].answer == "yes" else "fail", "judge", "Because.", votes=votes)


SURE_YES, SURE_NO, SHAKY_YES = said("yes", confidence=0.95), said("no", confidence=0.95), said("yes", confidence=0.6)
SOUND = (150, SURE_YES, "pass"), (2, SURE_YES, "fail"), (60, SURE_NO, "fail")
SHAKY = (40, SHAKY_YES, "pass"), (30, SHAKY_YES, "fail")


def test_weighted_agreement_matches_scikit_learn():
    audit, doubtful = {"weight": 20}, {"weight": 2}
    cells = [("yes", "pass"), ("no", "pass"), ("yes", "fail"), ("no", "fail")]
    blocks = [(n, *cell, audit) for n, cell in zip((12, 1, 1, 6), cells, strict=True)]
    blocks += [(n, *cell, doubtful) for n, cell in zip((9, 7, 8, 6), cells, strict=True)]
    fitted = fit(*blocks, (380, "yes", None, audit), (30, "no", None, doubtful))
    judge, people = [b[1] == "yes" for b in blocks], [b[2] == "pass" for b in blocks]
    weighted = {"sample_weight": [b[0] * (20 if b[3] is audit else 2) for b in blocks]}
    assert (fitted.n, fitted.tp, fitted.fn, fitted.fp, fitted.tn) == (50, 21, 8, 9, 12)
    assert fitted.accuracy == pytest.approx(metrics.accuracy_score(people, judge, **weighted))
    assert fitted.kappa == pytest.approx(metrics.cohen_kappa_score(people, judge, **weighted))
    assert fitted.tpr == pytest.approx(metrics.recall_score(people, judge, **weighted))
    assert fitted.tnr == pytest.approx(metrics.recall_score(people, judge, pos_label=False, **weighted))


def test_unweighted_intervals_match_the_textbook():
    fitted = fit((70, "yes", "pass"), (10, "no", "pass"), (15, "yes", "fail"), (45, "no", "fail"))
    wilson = binomtest(45, 60).proportion_ci(method="wilson")
    assert (fitted.intervals["tnr"].low, fitted.intervals["tnr"].high) == pytest.approx(wilson)
    # Cohen's large-sample standard error.
    half = 1.96 * (fitted.accuracy * (1 - fitted.accuracy) / 140) ** 0.5 * (1 - fitted.kappa) / (1 - fitted.accuracy)
    kappa = fitted.intervals["kappa"]
    assert (kappa.low, kappa.high) == pytest.approx((kappa.rate - half, kappa.rate + half), abs=0.025)
    assert upper_bound(WeightedShare(3 / 80, 80)) == pytest.approx(
        binomtest(3, 80, alternative="less").proportion_ci(0.9).high
    )


def test_alpha_matches_the_krippendorff_package():
    krippendorff = pytest.importorskip("krippendorff")
    ratings = np.random.default_rng(1).choice([0, 1, np.nan], (4, 60), p=[0.2, 0.5, 0.3])
    items = [["pass" if value else "fail" for value in item if not np.isnan(value)] for item in ratings.T]
    assert alpha(items) == pytest.approx(krippendorff.alpha(ratings, level_of_measurement="nominal"))
    assert alpha([["pass", "pass"], ["fail"]]) is None


def test_trials_that_agree_count_as_one_task():
    labels = Weights(np.repeat(np.arange(10), 8), np.ones(80))
    assert labels.share(np.repeat(np.arange(10) < 3, 8)) == pytest.approx((0.3, 10))
    assert labels.share(np.zeros(80)) == pytest.approx((0, 10))
    assert labels.share(np.arange(80) % 2).size > 60


def test_folds_keep_tasks_whole_and_spread_the_labels():
    task = np.repeat(np.arange(200), 3)
    fold = folds(task, task % 10 == 0)
    assert (fold.reshape(-1, 3) == fold[::3, None]).all()
    assert set(np.bincount(fold[task % 10 == 0])) == {6}


@pytest.mark.parametrize("caught", [0, 1, 2])
def test_two_failures_are_not_enough_evidence(caught):
    fitted = fit((48, "yes", "pass"), (caught, "no", "fail"), (2 - caught, "yes", "fail"))
    assert fitted.accuracy >= 0.96
    assert (fitted.trust, fitted.label_worth) == ("not_enough_evidence", None)
    if caught < 2:
        assert fitted.good_for is None
        assert fitted.advice == "That takes 4 true failures, and in 50 labelled traces there are 2."


def with_unlabelled(*blocks, times=9):
    return *blocks, *((times * count, said, None) for count, said, _ in blocks)


def test_a_judge_that_errs_too_often_to_decide_may_still_save_reading():
    blocks = (27, "yes", "pass"), (3, "yes", "fail"), (3, "no", "pass"), (17, "no", "fail")
    fitted = fit(*with_unlabelled(*blocks))
    assert (fitted.good_for, fitted.sampled, fitted.sampled_agreed) == ("sharpening", 50, 44)
    # By hand: the squares about the mean are 12, and within the judge's two answers 5.25. Half a mistake is added.
    assert fitted.label_worth == pytest.approx(12.5 / 5.75, rel=0.04)
    alone = plain_wilson(0.6, (50 + fitted.traces_saved) / (1 - (50 + fitted.traces_saved) / 500))
    assert fitted.corrected.high - fitted.corrected.low == pytest.approx(alone.high - alone.low, rel=0.04)
    assert f"50 labelled traces say as much as {50 + fitted.traces_saved} would alone" in fitted.advice


def test_the_labels_asked_for_exist_and_are_enough_to_decide():
    blocks = (29, "yes", "pass"), (1, "yes", "fail"), (2, "no", "pass"), (18, "no", "fail")
    more = int(re.search(r"If (\d+) more", fit(*with_unlabelled(*blocks)).advice)[1])
    times = -(-(50 + more) // 50)
    assert fit(*with_unlabelled(*((times * n, *rest) for n, *rest in blocks))).good_for == "deciding"
    assert "more go like" not in fit(*blocks, (more - 10, "yes", None)).advice


@pytest.mark.parametrize("rate", [0.5, 0.85])
def test_a_judge_at_chance_is_seldom_called_useful(rate):
    draw = random.Random(0)

    def verdict():
        votes = (said("yes" if draw.random() < rate else "no", confidence=draw.random()) for _ in range(50))
        return fit(*((1, one, "pass" if draw.random() < rate else "fail") for one in votes)).good_for

    assert sum(verdict() in ("sharpening", "deciding") for _ in range(100)) <= 2


def test_always_saying_yes_is_never_certified():
    fitted = fit((970, "yes", "pass"), (30, "yes", "fail"))
    assert (fitted.trust, fitted.kappa, fitted.certified) == ("distrust", 0, None)
    assert routed(fitted, judged(said("yes"))).status == "pass"


def test_a_fail_is_never_accepted_as_a_pass_on_the_base_rate():
    fitted = fit((900, "yes", "pass"), (70, "no", "pass"), (30, "no", "fail"))
    verdict = routed(fitted, judged(said("no")))
    assert fitted.certified
    assert verdict.probability > 0.5
    assert (verdict.status, verdict.certified) == ("unsure", False)


def test_a_verdict_below_the_threshold_becomes_unsure_and_can_be_restored():
    fitted = fit(*SOUND, *SHAKY)
    sure, shaky = routed(fitted, judged(SURE_YES)), routed(fitted, judged(SHAKY_YES))
    assert (sure.status, sure.certified, shaky.status, shaky.certified) == ("pass", True, "unsure", False)
    assert shaky.original == judged(SHAKY_YES)
    assert fitted.certified.accepted == pytest.approx(212 / 282)
    assert fitted.certified.missed == pytest.approx(2 / 92)
    assert fitted.disagreements[0].confidence > 0.9 > fitted.disagreements[-1].confidence
    for status in ("error", "skipped"):
        assert routed(fitted, Verdict(status, "judge", votes=said(None))).status == status


def test_too_few_labels_leave_verdicts_as_they_were():
    fitted = fit((9, SURE_YES, "pass"), (6, SURE_NO, "fail"), (100, SURE_YES, None))
    verdict = routed(fitted, judged(SHAKY_YES))
    assert (verdict.status, verdict.certified, fitted.certified) == ("pass", False, None)
    assert fitted.routing.supportable.error_bound == pytest.approx(1 - 0.1 ** (1 / 15))


def test_missed_failures_can_be_bounded():
    blocks = (600, SURE_YES, "pass"), (200, SHAKY_YES, "pass"), (30, SHAKY_YES, "fail"), (40, SURE_NO, "fail")
    assert fit(*blocks, max_missed=0.6).certified.missed == pytest.approx(30 / 70)
    assert fit(*blocks).certified.missed == 0
    assert fit(*blocks, max_missed=0.1).certified.missed == 0


def test_a_question_that_passes_on_no():
    fitted = fit((80, "no", "pass"), (40, "yes", "fail"), passing="no")
    assert (fitted.tpr, fitted.tnr) == (1, 1)
    assert routed(fitted, Verdict("pass", "judge", votes=said("no"))).probability > 0.9


@pytest.mark.parametrize(
    ("good", "bad"),
    [
        (judged(said("yes", probability=0.99)), judged(said("yes", probability=0.6))),
        (judged(said("yes", quote_found=True)), judged(said("yes", quote_found=False))),
        (judged(said("yes")), replace(judged(said("yes")), doubts=("shortened",))),
        (judged((*said("yes"), Vote("judge", "ba", "yes"))), judged((*said("yes"), Vote("judge", "ba", "no")))),
        (judged((*said("yes"), Vote("other", "ab", "yes"))), judged((*said("yes"), Vote("other", "ab", "no")))),
    ],
    ids=["token probability", "invented quote", "shortened trace", "order", "panel"],
)
def test_each_signal_reaches_the_confidence(good, bad):
    fitted = fit((60, good.votes, "pass"), (60, bad.votes, "fail", {"doubts": bad.doubts}))
    assert routed(fitted, good).probability > 0.8
    assert routed(fitted, bad).probability < 0.2


def test_confidence_is_scored_out_of_fold():
    draw = random.Random(0)
    noise = [tuple(Vote(f"j{n}", "ab", draw.choice(["yes", "no"])) for n in range(30)) for _ in range(60)]
    assert fit(*((1, votes, draw.choice(["pass", "fail"])) for votes in noise)).reliability.brier > 0.24


def test_a_cascade_asks_the_strong_judge_only_in_doubt_and_keeps_the_bound():
    draw = random.Random(3)

    def item():
        good = draw.random() < 0.6
        cheap, strong = (draw.gauss(skill if good else -skill, 1) for skill in (0.9, 2))
        scores = {"cheap": cheap, "strong": strong}.items()
        return tuple(Vote(name, "ab", "yes" if s > 0 else "no", min(1, 0.5 + abs(s) / 6)) for name, s in scores), good

    fitted = fit(*((1, votes, "pass" if good else "fail") for votes, good in (item() for _ in range(600))))
    plain = msgspec.json.decode(msgspec.json.encode(Calibration(criteria={"c": fitted})), type=Calibration)
    cascade, spared, wrong = plain.cascaded(), [], []
    for votes, good in (item() for _ in range(2000)):
        assert not plain.suffices("c", votes[:1])
        spared.append(cascade.suffices("c", votes[:1]))
        verdict = routed(cascade.criteria["c"], judged(votes[:1] if spared[-1] else votes))
        assert verdict.certified or (verdict.status == "unsure" and not spared[-1])
        wrong += [(verdict.status == "pass") != good] if verdict.certified else []
    assert fmean(spared) == pytest.approx(1 - fitted.cascade.asked[1], abs=0.04)
    assert fmean(spared) > 0.5
    assert fmean(wrong) <= 0.1


def test_a_full_count_has_no_uncertainty_and_not_applicable_leaves_the_denominator():
    corrected = fit((3, "yes", "pass"), (1, "yes", "fail"), (2, "no", "na")).corrected
    assert (corrected.rate, corrected.low, corrected.high) == (0.75, 0.75, 0.75)
    partly = fit((40, "yes", "pass"), (40, "no", "fail"), (80, "yes", "na"), (1200, "yes", None), (400, "no", None))
    assert partly.corrected.rate == pytest.approx(0.5, abs=0.02)


PICKED = {"picked": True}


def test_labels_of_no_sample_bound_the_rate_if_they_cover_the_run_and_otherwise_give_none():
    known = (50, "yes", "pass", PICKED), (40, "no", "fail", PICKED)
    corrected = fit(*known, (10, "yes", None)).corrected
    assert (corrected.low, corrected.high) == pytest.approx((0.5, 0.6))
    fitted = fit(*known, (11, "yes", None))
    assert (fitted.n, fitted.corrected, fitted.routing, fitted.trust) == (90, None, None, "not_enough_evidence")


@pytest.mark.parametrize("unlabelled", [2000, 0], ids=["in a sample", "in a run that was read whole"])
def test_rows_that_people_could_not_answer_count_as_the_judges_mistakes(unlabelled):
    def verdict_on_the_judge(hard):
        fitted = fit(*SOUND, (hard, SURE_YES, "unsure"), (unlabelled, SURE_YES, None))
        return fitted.trust, bool(fitted.certified and fitted.certified.accepted > 0.5)

    assert verdict_on_the_judge(0) == ("trust", True)
    assert verdict_on_the_judge(40) == ("not_enough_evidence", False)


def test_what_covering_labels_leave_out_counts_against_the_judge_unless_they_are_random():
    def trust(particulars):
        return fit((240, "yes", "pass", particulars), (30, "no", "fail", particulars), (30, "yes", None)).trust

    assert (trust({}), trust(PICKED)) == ("trust", "not_enough_evidence")


ANSWERS, CHANCES = st.sampled_from(["yes", "no", "unclear", None]), st.sampled_from([None, 0, 0.5, 1])
VOTES = st.builds(Vote, st.sampled_from("jk"), st.sampled_from(["ab", "ba"]), ANSWERS, CHANCES, CHANCES)
MORE = st.fixed_dictionaries(
    {},
    optional={
        "task": st.just("one"),
        "weight": st.sampled_from([1, 7.5]),
        "picked": st.just(True),
        "tuned_on": st.just(True),
    },
)
TRUTHS = st.sampled_from(["pass", "fail", "na", "unsure", None])
BLOCKS = st.tuples(st.sampled_from([1, 12, 40]), st.lists(VOTES, max_size=2).map(tuple), TRUTHS, MORE)


@given(st.lists(BLOCKS, min_size=1, max_size=5))
@pytest.mark.filterwarnings("error")
def test_any_table_gives_finite_numbers_that_can_be_saved(blocks):
    assume(any(truth not in (None, "unsure") for _, _, truth, _ in blocks))
    fitted = fit(*blocks, max_error=0.3)
    assert msgspec.json.decode(msgspec.json.encode(fitted), type=type(fitted)) == fitted
    for estimate in filter(None, [fitted.corrected, *fitted.intervals.values()]):
        assert -1 <= estimate.low <= estimate.rate <= estimate.high <= 1


def test_questions_that_were_never_asked_do_not_count_against_the_judge():
    fitted = fit(*with_unlabelled((3, "yes", "pass"), (2, "no", "fail"), (25, (), "pass"), (20, (), "fail")))
    assert (fitted.good_for, fitted.sampled_agreed) == (None, 5)
    assert fitted.advice.startswith("It has no answer on 45")
