"""How far a judge agrees with people, how far people agree with each other, and whether that is enough."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from judgekit.metrics.cases import Weights
from judgekit.metrics.columns import Floats
from judgekit.model.calibration import Agreement, Bin, ConfidenceScores, Trust
from judgekit.model.grade import CriterionInfo
from judgekit.model.units import unit_of
from judgekit.model.verdict import OPPOSITE, Answer, Result, Vote
from judgekit.model.votes import answer_of, orders_agree
from judgekit.stats import Estimate, wilson

BAR = 0.75
"""The share of true passes, and of true failures, that a trusted judge must be shown to get right."""
CHANCE = 0.1
"""A judge whose kappa may be this low has not been shown to beat chance."""

_FEWEST_TO_CONDEMN = 5
_KAPPA_DRAWS = 4000
BINS = 10


def agreement(about: CriterionInfo, votes: Sequence[Sequence[Vote]], truth: Floats, weights: Weights) -> Agreement:
    """One judge's figures, from its votes on each case. `truth` is 1, 0 or NaN.

    On a question the judge has answered only if its orders agree. On a pair each order is half an answer.
    """
    rows, orders_apart = np.flatnonzero(~np.isnan(truth)), unit_of(about.kind).orders_apart
    good, labels = truth[rows], weights[rows]
    ballots = np.array([_ballot(votes[row], about.passing) for row in rows.tolist()], np.float64).reshape(-1, 3)
    said = [answer_of(votes[row]) for row in rows.tolist()]
    steady = np.array([(answer == about.passing, answer == OPPOSITE[about.passing]) for answer in said]).reshape(-1, 2)
    if not orders_apart:
        ballots = np.column_stack([steady, np.ones(len(rows))])
    passed, failed, asked = ballots.T
    cells = np.array([passed * good, failed * good, passed * (1 - good), failed * (1 - good)])
    tp, fn, fp, tn = (int(count) for count in cells.sum(axis=1))
    right, answered = (cells[0] + cells[3]) / asked, (passed + failed) / asked
    counted = np.ones(len(rows)) if orders_apart else answered
    when_answered = right / np.where(answered > 0, answered, 1)
    shares = {
        "accuracy": labels.share(right, counted),
        "tpr": labels.share(when_answered, answered * good),
        "tnr": labels.share(when_answered, answered * (1 - good)),
    }
    found = {name: wilson(rate * size, size) for name, (rate, size) in shares.items()}
    found["kappa"] = _kappa(cells / asked @ labels.weight, labels.share(when_answered, answered).size)
    intervals = {name: estimate for name, estimate in found.items() if estimate}
    result = Agreement(n=int(counted.sum()), tp=tp, fn=fn, fp=fp, tn=tn, intervals=intervals)
    result.no_verdict = int(asked.sum()) - tp - fn - fp - tn
    for name, estimate in intervals.items():
        setattr(result, name, estimate.rate)
    rate, size = labels.share(right, steady.sum(axis=1) > 0)
    result.accuracy_when_consistent = rate if size and any(orders_agree(own) is not None for own in votes) else None
    return result


def add_order_effects(judge: Agreement, votes: Mapping[tuple[Vote, ...], int]) -> None:
    """These need no label, so they go by how often the judge cast each set of `votes` in the whole run."""
    compared = consistent = sided = first_shown = 0
    for own, count in votes.items():
        if (same := orders_agree(own)) is None:
            continue
        compared += count
        consistent += count * same
        for vote in own:
            if vote.answer in OPPOSITE:
                sided += count
                first_shown += count * ((vote.answer in ("yes", "a")) == (vote.order == "ab"))
    judge.order_consistency = consistent / compared if compared else None
    judge.first_shown_rate = first_shown / sided if sided else None


def _ballot(votes: Sequence[Vote], passing: Answer) -> tuple[int, int, int]:
    """Votes to pass, votes to fail, and votes asked for."""
    given = [vote.answer for vote in votes] or [None]
    return given.count(passing), given.count(OPPOSITE[passing]), len(given)


def _kappa(cells: Floats, size: float) -> Estimate | None:
    """Cohen's kappa of (tp, fn, fp, tn), with Jeffreys' interval, which does not collapse at perfect agreement."""
    if not size or max(cells[0], cells[3]) == cells.sum():
        return None
    draws = np.random.default_rng(0).dirichlet(cells / cells.sum() * size + 0.5, _KAPPA_DRAWS)
    tp, fn, fp, tn = np.vstack([cells, draws]).T
    kappas = 2 * (tp * tn - fn * fp) / ((tp + fp) * (fp + tn) + (tp + fn) * (fn + tn))
    low, high = np.quantile(kappas[1:], [0.025, 0.975])
    return Estimate(float(kappas[0]), float(min(low, kappas[0])), float(max(high, kappas[0])))


def beats_chance(judge: Agreement) -> bool:
    return "kappa" in judge.intervals and judge.intervals["kappa"].low > CHANCE


def alpha(ratings: Iterable[Sequence[Result]]) -> float | None:
    """Krippendorff's nominal alpha, over the items that two or more people rated."""
    items = [Counter(item) for item in ratings if len(item) > 1]
    pooled: Counter[Result] = Counter()
    for item in items:
        pooled.update(item)

    def discord(counts: Counter[Result]) -> float:
        return (counts.total() ** 2 - sum(n * n for n in counts.values())) / (counts.total() - 1)

    return 1 - sum(map(discord, items)) / discord(pooled) if len(pooled) > 1 else None


def trust(judge: Agreement, passes: int, failures: int) -> Trust:
    """Passes and failures are weighed apart, because accuracy flatters a judge that always gives the common answer."""
    rates = judge.intervals.get("tpr"), judge.intervals.get("tnr")
    for rate, labels in zip(rates, (passes, failures), strict=True):
        if rate and rate.high < BAR and labels >= _FEWEST_TO_CONDEMN:
            return "distrust"
    return "trust" if all(rate and rate.low >= BAR for rate in rates) else "not_enough_evidence"


def reliability(chance: Floats, truth: Floats, weight: Floats) -> ConfidenceScores | None:
    """Brier score, expected calibration error and bins, over the cases that have both a chance and a truth."""
    known = ~np.isnan(chance + truth)
    if not known.any():
        return None
    chance, truth, weight = chance[known], truth[known], weight[known] / weight[known].sum()
    # Stated confidences lie on the edges of bins, where rounding error must not decide.
    place = np.minimum(np.round(chance * BINS, 9).astype(int), BINS - 1)
    bins, ece = [], 0.0
    for number in np.unique(place).tolist():
        inside = place == number
        predicted, observed = (float(np.average(x[inside], weights=weight[inside])) for x in (chance, truth))
        bins.append(Bin(number / BINS, (number + 1) / BINS, int(inside.sum()), predicted, observed))
        ece += float(weight[inside].sum()) * abs(predicted - observed)
    return ConfidenceScores(float(weight @ (chance - truth) ** 2), ece, bins)
