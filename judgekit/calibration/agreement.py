"""How far a judge agrees with people, how far people agree with each other, and whether that is enough."""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from judgekit.calibration.records import Agreement, Trust
from judgekit.calibration.sample import Floats, Sample
from judgekit.calibration.table import CaseTable
from judgekit.records.verdict import OPPOSITE, Answer, Status, Vote
from judgekit.records.votes import answer_of, orders_agree
from judgekit.stats import Estimate, wilson

BAR = 0.75
"""The share of true passes, and of true failures, that a trusted judge must be shown to get right."""
CHANCE = 0.1
"""A judge whose kappa may be this low has not been shown to beat chance."""

_FEWEST_TO_CONDEMN = 5
_MOST_TO_ASK = 2000


def agreement(table: CaseTable, votes: Sequence[Sequence[Vote]], truth: Floats, sample: Sample) -> Agreement:
    """One judge's figures, from its votes on each case. `truth` is 1, 0 or NaN.

    On a question the judge has answered only if its orders agree. On a pair each order is half an answer.
    """
    rows = np.flatnonzero(~np.isnan(truth))
    good, labels = truth[rows], sample[rows]
    ballots = np.array([_ballot(votes[row], table.passing) for row in rows.tolist()], np.float64).reshape(-1, 3)
    said = [answer_of(votes[row]) for row in rows.tolist()]
    steady = np.array([(answer == table.passing, answer == OPPOSITE[table.passing]) for answer in said]).reshape(-1, 2)
    if not table.unit.orders_apart:
        ballots = np.column_stack([steady, np.ones(len(rows))])
    passed, failed, asked = ballots.T
    cells = np.array([passed * good, failed * good, passed * (1 - good), failed * (1 - good)])
    tp, fn, fp, tn = (int(count) for count in cells.sum(axis=1))
    right, answered = (cells[0] + cells[3]) / asked, (passed + failed) / asked
    counted = np.ones(len(rows)) if table.unit.orders_apart else answered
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
    if twice := [(own, same) for own in votes if len(own) > 1 and (same := orders_agree(own)) is not None]:
        result.order_consistency = sum(same for _, same in twice) / len(twice)
        result.first_shown_rate = _first_shown_rate(vote for own, _ in twice for vote in own)
        rate, size = labels.share(right, steady.sum(axis=1) > 0)
        result.accuracy_when_consistent = rate if size else None
    return result


def _ballot(votes: Sequence[Vote], passing: Answer) -> tuple[int, int, int]:
    """Votes to pass, votes to fail, and votes asked for."""
    given = [vote.answer for vote in votes] or [None]
    return given.count(passing), given.count(OPPOSITE[passing]), len(given)


def _first_shown_rate(votes: Iterable[Vote]) -> float | None:
    first = [(vote.answer in ("yes", "a")) == (vote.order == "ab") for vote in votes if vote.answer in OPPOSITE]
    return sum(first) / len(first) if first else None


def _kappa(cells: Floats, size: float) -> Estimate | None:
    """Cohen's kappa of (tp, fn, fp, tn), with Jeffreys' interval, which does not collapse at perfect agreement."""
    if not size or max(cells[0], cells[3]) == cells.sum():
        return None
    draws = np.random.default_rng(0).dirichlet(cells / cells.sum() * size + 0.5, 4000)
    tp, fn, fp, tn = np.vstack([cells, draws]).T
    kappas = 2 * (tp * tn - fn * fp) / ((tp + fp) * (fp + tn) + (tp + fn) * (fn + tn))
    low, high = np.quantile(kappas[1:], [0.025, 0.975])
    return Estimate(float(kappas[0]), float(min(low, kappas[0])), float(max(high, kappas[0])))


def beats_chance(judge: Agreement) -> bool:
    return "kappa" in judge.intervals and judge.intervals["kappa"].low > CHANCE


def alpha(ratings: Iterable[Sequence[Status]]) -> float | None:
    """Krippendorff's nominal alpha, over the items that two or more people rated."""
    items = [Counter(item) for item in ratings if len(item) > 1]
    pooled: Counter[Status] = Counter()
    for item in items:
        pooled.update(item)

    def discord(counts: Counter[Status]) -> float:
        return (counts.total() ** 2 - sum(n * n for n in counts.values())) / (counts.total() - 1)

    return 1 - sum(map(discord, items)) / discord(pooled) if len(pooled) > 1 else None


def trust(judge: Agreement, table: CaseTable, labelled: dict[str, int]) -> tuple[Trust, str, dict[str, int]]:
    """The plain verdict, its reason, and the labels still needed, given how many say `pass` and `fail`.

    Passes and failures are weighed apart, because accuracy flatters a judge that always gives the common answer.
    """
    if not judge.tp + judge.fn + judge.fp + judge.tn:
        return "not_enough_evidence", "No labelled item has a verdict to compare.", {}
    nouns = dict(zip(("pass", "fail"), table.unit.plurals, strict=True))
    rates = {"pass": judge.intervals.get("tpr"), "fail": judge.intervals.get("tnr")}
    for side, rate in rates.items():
        if rate and rate.high < BAR and labelled[side] >= _FEWEST_TO_CONDEMN:
            chance = "" if beats_chance(judge) else " It has not been shown to beat chance."
            return "distrust", f"It recognises {rate.rate:.0%} of true {nouns[side]}.{chance}", {}
    open_sides = {side: rate for side, rate in rates.items() if rate is None or rate.low < BAR}
    if not open_sides:
        return "trust", f"It recognises at least {BAR:.0%} of both true {nouns['pass']} and {nouns['fail']}.", {}
    needed = {side: _labels_needed(rate, labelled[side]) for side, rate in open_sides.items()}
    for side, rate in open_sides.items():
        if rate and needed[side] >= _MOST_TO_ASK:
            seen = f"It recognises about {rate.rate:.0%} of true {nouns[side]}, so near the {BAR:.0%} that trust needs"
            return "not_enough_evidence", f"{seen} that over {_MOST_TO_ASK:,} more of them would be needed.", needed
    wanted = " and ".join(f"about {n:,} more true {nouns[s]} (there are {labelled[s]:,})" for s, n in needed.items())
    return "not_enough_evidence", f"To see whether it recognises {BAR:.0%} of each kind, label {wanted}.", needed


def _labels_needed(seen: Estimate | None, have: int) -> int:
    """How many more labels would put the interval on one side of the bar, if the rate held."""
    rate = seen.rate if seen else 1.0
    # Weighted or clustered labels are worth less than their number, which shows in the width of their interval.
    plain = wilson(rate * have, have)
    worth = min(1.0, (plain.high - plain.low) / (seen.high - seen.low)) ** 2 if plain and seen else 1.0
    more = max(1, _FEWEST_TO_CONDEMN - have)
    while more < _MOST_TO_ASK:
        size = (have + more) * worth
        if (then := wilson(rate * size, size)) and not then.low < BAR <= then.high:
            return more
        more += 1 + more // 20
    return _MOST_TO_ASK
