"""Read a judge's reply. Whatever is doubtful is refused, never repaired into a value."""

import json
import re
import unicodedata
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate
from math import exp
from typing import Any

from msgspec import Struct, structs

from judgekit.judges.wire import TokenLogprob
from judgekit.model.verdict import Citation

MAX_REPLY_CHARS = 500_000
MOST_CITED = 3
_MAX_OBJECTS = 500
_WORDS_FOR_THOUGHT = "think|thinking|thoughts?|reason|reasoning|reflection|scratch_?pad|analysis|draft|monologue"
_THOUGHT = rf"(?:\w{{1,20}}[:_-])?(?:{_WORDS_FOR_THOUGHT})"
_OPENS_THOUGHT = re.compile(
    rf"[<◁]\|?(?!end_){_THOUGHT}(?: [^<>\n]{{0,60}})?\|?[>▷]|\[(?:think(?:ing)?|thought)\]"
    r"|<\|channel\|?>\s*(?:analysis|thought)|```think(?:ing)?\n|<\|inner_prefix\|>|<unused94>"
    r"|<details type=.reasoning|^analysis(?=(?-i:[A-Z]))|^Here (?:is my thought process|are my reasoning steps):",
    re.IGNORECASE,
)
_CLOSES_THOUGHT = re.compile(
    rf"[<\[◁]\|?(?:/|end_){_THOUGHT}\|?[>\]▷]|<\|channel\|>\s*final(?:.{{0,40}}?<\|message\|>)?|<channel\|>"
    r"|<\|inner_suffix\|>|<unused95>|</details>|assistantfinal|\[BEGIN FINAL RESPONSE\]|Here is my response:",
    re.IGNORECASE,
)
_LOW = 0.3
_OBJECT_START = re.compile(r'\{\s*"')
_ANSWER_KEY = re.compile(r"""["']answer["']\s*:\s*["']?""", re.IGNORECASE)


class BadReply(Exception):
    """The reply holds no single verdict of the judge's own."""


class ParsedReply(Struct, omit_defaults=True, gc=False):
    """A reply in the judge's own terms, as the cache keeps it."""

    answer: str
    confidence: float | None = None
    probability: float | None = None
    """Of the first of the possible answers, against the second."""
    reason: str = ""
    step: int | None = None
    quote: str = ""
    quote_found: bool | None = None
    model: str | None = None
    shortened_for: int | None = None
    """Set if the trace was shortened: the window that the user declared, or 0."""
    images_unseen: bool = False
    also: tuple[Citation, ...] = ()

    def wordless(self) -> "ParsedReply":
        return structs.replace(
            self, reason="", quote="", also=tuple(structs.replace(one, quote="") for one in self.also)
        )


def _fields(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = {key.lower(): value for key, value in pairs}
    if len(fields) < len(pairs) and len({str(value) for key, value in pairs if key.lower() == "answer"}) > 1:
        raise BadReply("it gives conflicting answers")
    return fields


# Not strict: models put real line breaks inside quotes.
_decode = json.JSONDecoder(object_pairs_hook=_fields, strict=False).raw_decode


def parse_reply(text: str, answers: Sequence[str], shown: str = "") -> ParsedReply:
    """The one verdict in `text`. `shown` is the graded text, whose own verdicts must not be taken for the judge's."""
    if len(text) > MAX_REPLY_CHARS:
        raise BadReply("it is too long")
    text = text.strip()
    objects = list(_objects(text)) if text.startswith("{") else []
    # Most replies are one object and nothing else, and need no search for thoughts.
    if [(start, end) for _, start, end in objects] != [(0, len(text))]:
        text = without_thinking(text, shown)
        objects = list(_objects(text))
    found = [(fields, start, end) for fields, start, end in objects if "answer" in fields]
    if not found:
        raise BadReply("it holds no complete JSON object with an answer" if text else "it is empty")
    fields, start, end = found[-1]
    answer = _plain(fields["answer"])
    if end - start < len(text):
        _refuse_borrowed(text, found, shown)
    if answer not in answers:
        raise BadReply(f"its answer is not one of {', '.join(answers)}")
    first, *also = _citations(fields) or [Citation(None)]
    return ParsedReply(
        answer=answer,
        confidence=_confidence(fields.get("confidence")),
        reason=_words(fields.get("reason")),
        step=first.step,
        quote=first.quote,
        also=tuple(also),
    )


def _citations(fields: dict[str, Any]) -> list[Citation]:
    """A reply may also give its one step and quote beside its answer."""
    evidence = fields.get("evidence")
    places = [fields, *(evidence if isinstance(evidence, list) else [evidence])]
    given = (place if isinstance(place, dict) else {"quote": place} for place in places)
    cited = (Citation(int(_number(place.get("step")) or 0) or None, _words(place.get("quote"))) for place in given)
    return [one for one in dict.fromkeys(cited) if one.step or one.quote][:MOST_CITED]


def without_thinking(text: str, shown: str) -> str:
    """What follows the judge's last thought. A tag inside a JSON object is only a part of what it quotes."""
    if not (_OPENS_THOUGHT.search(text) or _CLOSES_THOUGHT.search(text)):
        return text
    outside = list(text)
    for _, start, end in _objects(text):
        outside[start:end] = " " * (end - start)
    prose = "".join(outside)
    opened, closed = ([*tag.finditer(prose)] for tag in (_OPENS_THOUGHT, _CLOSES_THOUGHT))
    if opened and opened[-1][0].startswith("```"):
        closed = [*re.compile("```").finditer(prose, opened[-1].end())][:1]
    if opened and (not closed or closed[-1].start() < opened[-1].start()):
        raise BadReply("it ends while the judge is still thinking")
    rest = text[closed[-1].end() :].strip() if closed else text
    # Some chat templates open the block themselves, so that only its end is in the reply. A trace may hold one too.
    if not opened and closed and closed[-1][0] in shown and _bare(rest).strip("{}") in _bare(shown):
        raise BadReply("its only verdict seems to be quoted from the trace")
    return rest


def _objects(text: str) -> Iterator[tuple[dict[str, Any], int, int]]:
    position = 0
    for _ in range(_MAX_OBJECTS):
        if not (opening := _OBJECT_START.search(text, position)):
            return
        try:
            fields, position = _decode(text, opening.start())
        except (ValueError, RecursionError):
            position = opening.end()
        else:
            yield fields, opening.start(), position
    raise BadReply("it holds too many objects")


def _refuse_borrowed(text: str, found: list[tuple[dict[str, Any], int, int]], shown: str) -> None:
    """A verdict among other text counts only if nothing suggests that the judge was quoting it."""
    if len({_plain(fields["answer"]) for fields, _, _ in found}) > 1:
        raise BadReply("it gives conflicting answers")
    fields, _, end = found[-1]
    edges = [0, *(edge for _, first, last in found for edge in (first, last)), len(text)]
    outside = " ".join(text[first:last] for first, last in zip(edges[::2], edges[1::2], strict=True))
    if _ANSWER_KEY.search(outside) or re.search(r'"(?:quote|reason)"\s*:', outside):
        raise BadReply("its answer is inside broken JSON")
    only_fenced = outside.replace("`", "").strip().lower() in ("", "json")
    reason = _bare(_words(fields.get("reason")))
    planted = f'"answer":"{_plain(fields["answer"])}"' in _bare(shown) and reason in _bare(shown)
    if not only_fenced and (planted or (not reason and text[end:].strip("` \n"))):
        raise BadReply("its only verdict seems to be quoted from the trace")


def _bare(text: str) -> str:
    return "".join(text.replace("\\", "").replace("'", '"').lower().split())


def _plain(value: object) -> str:
    if not isinstance(value, str):
        return ""
    if not value.isascii():
        value = "".join(c for c in unicodedata.normalize("NFKC", value) if unicodedata.category(c) != "Cf")
    return value.strip().lower()


def _words(value: object) -> str:
    # JSON can spell half a surrogate pair, which no file can then hold.
    return value.strip().encode(errors="replace").decode() if isinstance(value, str) else ""


def _confidence(value: Any) -> float | None:
    """As a probability. A bare 3 may be out of 5, 10 or 100, and so says nothing."""
    if isinstance(value, str):
        text = value.strip().lower().replace(",", ".")
        share, slash, whole = text.replace("%", "/100").partition("/")
        if slash and (part := _number(share)) is not None and (total := _number(whole)):
            return min(1.0, part / total)
        value = _LOW if text.endswith("low") else text
    number = _number(value)
    if number is None or number <= 1:
        return number
    return number / 100 if 10 < number <= 100 else None


def _number(value: Any) -> float | None:
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return number if 0 <= number < 1e9 else None


def token_probability(tokens: Sequence[TokenLogprob], answers: Sequence[str]) -> float | None:
    """The probability of answers[0] against answers[1], at the token where the answer begins."""
    ends = list(accumulate(len(token.token) for token in tokens))
    keys = list(_ANSWER_KEY.finditer("".join(token.token for token in tokens)))
    if not keys or (index := bisect_right(ends, keys[-1].end())) == len(tokens):
        return None
    token = tokens[index]
    choices = {choice.token: choice.logprob for choice in [*(token.top_logprobs or ()), token]}
    mass = [
        sum(
            exp(min(0.0, logprob))
            for text, logprob in choices.items()
            if logprob is not None and (start := text.strip(' ":,').lower()) and answer.startswith(start)
        )
        for answer in answers[:2]
    ]
    return mass[0] / sum(mass) if sum(mass) else None
