"""What people said about traces, and what their answers come to."""

import unicodedata
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import lru_cache
from typing import Literal, cast

from msgspec import Struct
from msgspec.structs import replace

from judgekit.model.items import decide, item_key, score_of
from judgekit.model.run_files import REVIEW
from judgekit.model.verdict import Each, Status

LabelAnswer = Literal["yes", "no", "pass", "fail", "a", "b", "tie", "na", "unsure", "cleared"]
Origin = Literal["file", "queue", "hand_picked"]

GOLD = "gold"

# Spreadsheets translate TRUE and FALSE into the language of whoever saves the file.
_SPELLINGS: dict[LabelAnswer, str] = {
    "yes": "y true t 1 1.0 是 是的 对 對 はい 예 네 да ja oui sí si sim wahr vrai verdadero vero истина ✓ ✔ ✅",
    "no": "n false f 0 0.0 否 不 不是 不对 いいえ 아니요 нет nein nee non não falsch faux falso ложь ✗ ✘ ❌",
    "pass": "passed 通过 通過 合格",
    "fail": "failed 不通过 不通過 未通过 不合格 失败",
    "a": "",
    "b": "",
    "tie": "equal same 平 平局",
    "na": "n/a n.a #n/a notapplicable 不适用",
    "unsure": "? unclear unknown maybe notsure 不确定",
    "cleared": "",
}
_ANSWERS = {word: answer for answer, words in _SPELLINGS.items() for word in (answer, *words.split())}
_STATUSES: dict[LabelAnswer, Status] = {
    "pass": "pass",
    "fail": "fail",
    "a": "pass",
    "b": "fail",
    "tie": "na",
    "na": "na",
    "unsure": "unsure",
    "cleared": "unsure",
}


class Label(Struct, frozen=True, omit_defaults=True, gc=False):
    """One person's answer about one trace and one criterion."""

    id: str
    criterion: str
    answer: LabelAnswer
    """Yes and no answer the question, pass and fail give the verdict, and a, b and tie choose within a pair.
    `cleared` takes back an answer, or holds a note that has none."""
    annotator: str = ""
    note: str = ""
    origin: Origin = "file"
    """How the item came to be labelled: drawn for the review queue, picked by hand, or unknown (`file`)."""
    row: str = ""
    """The key of a review row, which binds the label to the trace's content and to the question."""
    file: str = ""
    line: int = 0
    rating: float | None = None
    """What was written, where the answer comes from a scale and its pass mark."""
    carried: bool = False
    """It was given to an earlier wording of the question."""
    step: int | None = None
    """The step that its author found at fault."""
    tags: tuple[str, ...] = ()
    settled_by: str = ""
    """For `gold`: who gave it after seeing the judge's answer and other people's."""
    time: str = ""
    """When `judgekit view` saved it."""
    item: int = 0
    """Under `each`: which item it is about, counted from 1. Otherwise it is about the whole criterion."""
    score: float | None = None
    """Where it stands for the labels on all of a criterion's items: their score."""

    def redacted(self, redact: Callable[[str], str]) -> "Label":
        free_text = self.note or self.tags
        return replace(self, note=redact(self.note), tags=tuple(map(redact, self.tags))) if free_text else self

    @property
    def key(self) -> str:
        """Its criterion's id, with the item's number if it is about one."""
        return item_key(self.criterion, self.item)

    @property
    def unsigned(self) -> bool:
        """Whether its reviewer is known only by its file, as `labels.csv` or `labels.csv (2)`."""
        return bool(self.file) and (self.annotator == self.file or self.annotator.startswith(f"{self.file} ("))

    @property
    def is_edited_in_place(self) -> bool:
        """Whether its file stays with one person, unlike a copy of the queue that is sent back."""
        return self.file == REVIEW or self.origin != "queue"

    def status(self, pass_if: str = "yes") -> Status:
        return _STATUSES.get(self.answer) or ("pass" if self.answer == pass_if else "fail")


def reviewer_name(typed: str) -> str:
    """The same however it is spaced or capitalised."""
    return " ".join(unicodedata.normalize("NFKC", typed).casefold().split())


def parse_tags(typed: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, (" ".join(tag.split()) for tag in typed.split(",")))))


def reference(labels: Collection[Label], pass_if: str = "yes") -> Status:
    """What one item's labels come to: `gold` if present, else the strict majority, else unsure.

    A person who is unsure abstains.
    """
    deciding = [label for label in labels if label.annotator == GOLD] or labels
    votes = [status for label in deciding if (status := label.status(pass_if)) != "unsure"]
    return next((status for status in votes if 2 * votes.count(status) > len(votes)), "unsure")


def tied(labels: Collection[Label], pass_if: str = "yes") -> bool:
    """Whether people gave different answers, of which none prevails."""
    return reference(labels, pass_if) == "unsure" and any(label.answer != "unsure" for label in labels)


def whole_labels(labels: Sequence[Label], items: int, each: Each, pass_if: str) -> list[Label]:
    """What the labels on one trace's items say of their criterion, once they settle it or every item has its answer.

    Where a disagreement was settled afterwards, what had been said before comes first.
    """
    blind = [label for label in labels if not label.settled_by]
    wholes = []
    stages = [blind, labels] if len(blind) < len(labels) else [labels]
    for given in stages:
        own: list[list[Label]] = [[] for _ in range(items)]
        for label in given:
            own[label.item - 1].append(label)
        statuses = [reference(answers, pass_if) for answers in own]
        status, score = decide(statuses, each), score_of(statuses, each.ranked)
        complete = all(answers and not tied(answers, pass_if) for answers in own)
        if complete or status != "unsure":
            settled = next((label for label in given if label.settled_by), None)
            names = ", ".join(dict.fromkeys(label.annotator for label in given))
            whole = replace(settled or given[0], annotator=GOLD if settled else names, answer=cast(LabelAnswer, status))
            value = score.value if score and complete else None
            wholes.append(replace(whole, item=0, note="", step=None, tags=(), rating=None, score=value))
    return wholes


def by_item(labels: Iterable[Label]) -> dict[tuple[str, str], list[Label]]:
    """Labels by trace id and criterion. Those on one item of a list go by that item's key."""
    items = defaultdict(list)
    for label in labels:
        items[label.id, label.key].append(label)
    return dict(items)


@lru_cache(maxsize=1024)
def parse_answer(text: str) -> LabelAnswer | None:
    """The answer that a whole cell spells, ignoring case, spaces, invisible characters and a full stop."""
    shown = (c for c in unicodedata.normalize("NFKC", text) if unicodedata.category(c) not in ("Cf", "Mn"))
    return _ANSWERS.get("".join("".join(shown).casefold().split()).rstrip(".。!"))
