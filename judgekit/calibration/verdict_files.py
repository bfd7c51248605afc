"""Recorded verdicts coming in, and their routes going out."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple, get_args
from unicodedata import normalize

from judgekit.errors import InputError, suggest
from judgekit.model.calibration import Calibration, CriterionCalibration
from judgekit.model.grade import CriterionInfo
from judgekit.model.label import LabelAnswer, parse_answer
from judgekit.model.verdict import OPPOSITE, Answer, Order, Vote
from judgekit.utils.files import StrPath
from judgekit.utils.tables import read_rows, write_csv

MOST_JUDGES = 50

_OPTIONAL = ("judge", "order", "probability", "confidence", "task_id", "reason")
_ORDERS: dict[str, Order] = {"": "ab", "ab": "ab", "ba": "ba"}
_ANSWERS: dict[LabelAnswer | None, Answer] = {
    "yes": "yes",
    "pass": "yes",
    "no": "no",
    "fail": "no",
    "a": "a",
    "b": "b",
    "tie": "tie",
    "unsure": "unclear",
    "na": "unclear",
}


class RecordedVerdict(NamedTuple):
    task: str
    votes: tuple[Vote, ...]
    reason: str


class Recorded(NamedTuple):
    """One criterion's verdicts, by the id of their item."""

    about: CriterionInfo
    verdicts: dict[str, RecordedVerdict]


def read_verdicts(path: StrPath, judges: Sequence[str] = (), encoding: str | None = None) -> dict[str, Recorded]:
    """Read `id,criterion,judge,order,verdict,probability`, keeping the `judges` named, in that order, or else all."""
    tasks: dict[str, dict[str, str]] = defaultdict(dict)
    cast: dict[str, dict[tuple[str, Order], dict[str, Vote]]] = defaultdict(dict)
    reasons: dict[tuple[str, str, str], str] = {}
    spelling = first_spelling()
    for line, row in read_rows(path, _OPTIONAL, required=("id", "criterion", "verdict"), encoding=encoding):
        item, criterion = row["id"].strip(), spelling(row["criterion"])
        try:
            vote = _vote(row)
            if not item or not criterion:
                raise ValueError("this verdict lacks an id or a criterion. Fill both in.")
            by_item = cast[criterion].setdefault((vote.judge, vote.order), {})
            if by_item.setdefault(item, vote) != vote:
                raise ValueError(
                    f"{vote.judge} already has another verdict on {item} in this order. "
                    "Keep one, or give each repeat its own judge name."
                )
        except ValueError as error:
            raise InputError(f"{path}:{line}: {error}") from None
        tasks[criterion].setdefault(item, row.get("task_id", "").strip() or item)
        if reason := row.get("reason"):
            reasons.setdefault((criterion, item, vote.judge), reason)
    panel = _panel(path, judges, [judge for slots in cast.values() for judge, _ in slots])

    recorded = {}
    for criterion, votes in cast.items():
        slots = [(judge, order) for judge in panel for order in get_args(Order) if (judge, order) in votes]
        if not slots:
            continue
        columns = [(votes[slot], Vote(*slot)) for slot in slots]
        verdicts = {}
        for item, task in tasks[criterion].items():
            own = tuple(column.get(item, missing) for column, missing in columns)
            verdicts[item] = RecordedVerdict(task, own, reasons.get((criterion, item, slots[0][0]), ""))
        given = {vote.answer for column, _ in columns for vote in column.values()}
        if given & {"a", "b"} and given & {"yes", "no"}:
            raise InputError(f"{path}: {criterion} has both yes/no and a/b verdicts. Give the pairs their own name.")
        about = CriterionInfo("pair" if given & {"a", "b"} else "question", criterion, criterion)
        recorded[criterion] = Recorded(about, verdicts)
    return recorded


def first_spelling(known: Iterable[str] = ()) -> Callable[[str], str]:
    """A function that spells each criterion as it first was, whatever its case or Unicode form."""
    names: dict[str, str] = {}

    @cache
    def spelling(name: str) -> str:
        return names.setdefault(normalize("NFKC", name).strip().casefold(), name.strip())

    for name in known:
        spelling(name)
    return spelling


def _vote(row: dict[str, str]) -> Vote:
    text, order = row["verdict"].strip(), _ORDERS.get(row.get("order", "").strip().lower())
    answer = _ANSWERS.get(parse_answer(text))
    if text and not answer:
        raise ValueError(f"{text[:40]!r} is not a verdict. Write yes, no, a, b or tie, or leave it empty.")
    if order is None:
        raise ValueError(f"{row['order'][:40]!r} is not an order. Write ab or ba, or leave it empty.")
    judge = row.get("judge", "").strip() or "judge"
    return Vote(judge, order, answer, _chance(row.get("confidence", "")), _chance(row.get("probability", "")))


def _chance(text: str) -> float | None:
    text = text.strip()
    if text.lower() in ("", "nan", "na", "n/a"):
        return None
    try:
        # No chance has a thousands separator, so a comma is a decimal one.
        chance = float(text.removesuffix("%").replace(",", ".")) / (100 if text.endswith("%") else 1)
    except ValueError:
        chance = -1
    if not 0 <= chance <= 1:
        raise ValueError(f"{text[:40]!r} is not a probability. Write a number from 0 to 1, or leave it empty.")
    return chance


def _panel(path: StrPath, named: Sequence[str], present: Sequence[str]) -> list[str]:
    if not present:
        raise InputError(f"{path}: holds no verdicts. Add a row for each: id,criterion,judge,order,verdict.")
    for name in named:
        if name not in present:
            raise InputError(f"{path}: has no judge {name!r}. {suggest(name, set(present))}")
    panel = list(dict.fromkeys(named or present))
    if len(panel) > MOST_JUDGES:
        raise InputError(f"{path}: has {len(panel):,} judges. Name at most {MOST_JUDGES} with --judge.")
    return panel


def write_decisions(path: StrPath, recorded: Mapping[str, Recorded], calibration: Calibration) -> None:
    """What the calibration does with each verdict, going by the votes alone. Only certified ones are accepted."""
    fitted = calibration.criteria
    rows = (
        [item, name, *_decision(verdict.votes, fitted.get(name))]
        for name, table in recorded.items()
        for item, verdict in table.verdicts.items()
    )
    write_csv(Path(path), ["id", "criterion", "verdict", "probability", "route"], rows, encoding="utf-8")


def _decision(votes: Sequence[Vote], fitted: CriterionCalibration | None) -> tuple[Answer | None, float | None, str]:
    said = next((vote.answer for vote in votes if vote.answer in OPPOSITE), None)
    routed = fitted.route(votes) if fitted else None
    if not fitted or not routed:
        return said, None, "review"
    chance, accepted = routed
    likelier = fitted.passing if chance >= 0.5 else OPPOSITE[fitted.passing]
    if accepted:
        return likelier, round(chance, 6), "accept"
    return said or likelier, round(chance, 6), "review"
