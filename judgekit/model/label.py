"""What people said about traces, and what their answers come to."""

import unicodedata
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from datetime import UTC, datetime
from functools import lru_cache
from typing import Literal, cast

from msgspec import Struct
from msgspec.structs import replace

from judgekit.model.grade import CriterionInfo
from judgekit.model.items import decide, item_key, score_of
from judgekit.model.verdict import Each, Result, Verdict

LabelAnswer = Literal["yes", "no", "pass", "fail", "a", "b", "tie", "na", "unsure", "cleared"]

GOLD = "gold"
VIEWER = "(viewer)"
"""The `file` of an answer that was given in `judgekit view`."""
_LONGEST_REASON = 400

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
_RESULTS: dict[LabelAnswer, Result] = {
    "pass": "pass",
    "fail": "fail",
    "a": "a",
    "b": "b",
    "tie": "tie",
    "na": "na",
    "unsure": "unsure",
    "cleared": "unsure",
}


class JudgeAtLabelling(Struct, frozen=True, gc=False):
    """The judge as it was when the run took a label in. Any later change may have been fitted to that label."""

    told: str
    judged_by: str | None
    result: Result | None
    """None if it had not been asked."""
    reason: str = ""
    """What it argued. Where people overrule it without a note, that is all there is to learn from."""

    @classmethod
    def of(cls, about: CriterionInfo, verdict: Verdict) -> "JudgeAtLabelling":
        if not verdict.is_opinion:
            return cls(about.told, about.judged_by, None)
        return cls(about.told, about.judged_by, verdict.result, verdict.reason[:_LONGEST_REASON])


class Label(Struct, frozen=True, omit_defaults=True, gc=False):
    """One person's answer about one trace and one criterion."""

    id: str
    criterion: str
    answer: LabelAnswer
    """Yes and no answer the question, pass and fail give the verdict, and a, b and tie choose within a pair.
    `cleared` takes back an answer, or holds a note that has none."""
    annotator: str = ""
    note: str = ""
    row: str = ""
    """What was read: a key that binds the label to the trace's content and to the question."""
    sample: str = ""
    """The id of the random sample that it answers, if any."""
    time: str = ""
    """When it was given, as `timestamp` writes it."""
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
    item: int = 0
    """Under `each`: which item it is about, counted from 1. Otherwise it is about the whole criterion."""
    score: float | None = None
    """Where it stands for the labels on all of a criterion's items: their score."""
    file_digest: str = ""
    """Where it named its trace by id alone: a digest of the answers that came with it, to know that file again."""
    file_place: str = ""
    """A digest of its file's path from the working folder. `file` is its path from the run, which may be moved."""
    judge: JudgeAtLabelling | None = None

    def redacted(self, redact: Callable[[str], str]) -> "Label":
        free_text = self.note or self.tags
        return replace(self, note=redact(self.note), tags=tuple(map(redact, self.tags))) if free_text else self

    def without_judges_words(self) -> "Label":
        return replace(self, judge=replace(self.judge, reason="")) if self.judge else self

    @property
    def key(self) -> str:
        """Its criterion's id, with the item's number if it is about one."""
        return item_key(self.criterion, self.item)

    @property
    def unsigned(self) -> bool:
        """Whether it came with no name, and so goes by that of its file."""
        return self.annotator == self.file

    def result(self, pass_if: str = "yes") -> Result:
        return _RESULTS.get(self.answer) or ("pass" if self.answer == pass_if else "fail")


def timestamp(moment: datetime | None = None) -> str:
    """In UTC and of one length, so that times sort as text. A moment with no zone is in local time."""
    return (moment or datetime.now(UTC)).astimezone(UTC).isoformat(timespec="microseconds")


def newest(history: Iterable[Label]) -> dict[tuple[str, str], Label]:
    """Each person's last word, by row and reviewer. It goes by when they gave it, and not by when it arrived."""
    found: dict[tuple[str, str], Label] = {}
    for label in sorted(history, key=lambda label: label.time):
        # Signing a file that was read before does not make a second vote.
        unsigned = found.pop((label.row, label.file), None) if label.file else None
        before = found.get((label.row, label.annotator), unsigned)
        settlement = found.get((label.row, GOLD))
        changes_mind = before is None or before.answer != label.answer
        if settlement and settlement.settled_by and settlement.settled_by == label.annotator and changes_mind:
            del found[label.row, GOLD]
        found[label.row, label.annotator] = label
    return found


def standing(history: Iterable[Label]) -> list[Label]:
    """Everyone's newest answers, less those that were taken back."""
    return [label for label in newest(history).values() if label.answer != "cleared"]


def reviewer_name(typed: str) -> str:
    """The same however it is spaced or capitalised."""
    return " ".join(unicodedata.normalize("NFKC", typed).casefold().split())


def parse_tags(typed: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, (" ".join(tag.split()) for tag in typed.replace(";", ",").split(",")))))


def reference(labels: Collection[Label], pass_if: str = "yes") -> Result:
    """What one item's labels come to: `gold` if present, else the strict majority, else unsure.

    A person who is unsure abstains.
    """
    deciding = [label for label in labels if label.annotator == GOLD] or labels
    votes = [result for label in deciding if (result := label.result(pass_if)) != "unsure"]
    return next((result for result in votes if 2 * votes.count(result) > len(votes)), "unsure")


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
