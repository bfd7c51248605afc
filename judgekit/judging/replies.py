"""Read a judge's reply. Whatever is doubtful is refused, never repaired into a value."""

import json
import re
import unicodedata
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate
from math import exp
from typing import Any

from msgspec import Struct

from judgekit.judging.wire import Token

MAX_REPLY_CHARS = 200_000
_MAX_OBJECTS = 100
_OBJECT_START = re.compile(r'\{\s*"')
_ANSWER_KEY = re.compile(r"""["']answer["']\s*:\s*["']?""", re.IGNORECASE)


class BadReply(Exception):
    """The reply holds no single verdict of the judge's own."""


class Reading(Struct, omit_defaults=True, gc=False):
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


def _fields(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = {key.lower(): value for key, value in pairs}
    if len(fields) < len(pairs) and len({str(value) for key, value in pairs if key.lower() == "answer"}) > 1:
        raise BadReply("it gives conflicting answers")
    return fields


# Not strict: models put real line breaks inside quotes.
_decode = json.JSONDecoder(object_pairs_hook=_fields, strict=False).raw_decode


def parse_reply(text: str, answers: Sequence[str], shown: str = "") -> Reading:
    """The one verdict in `text`. `shown` is the graded text, whose own verdicts must not be taken for the judge's."""
    if len(text) > MAX_REPLY_CHARS:
        raise BadReply("it is too long")
    text = _without_thinking(text.strip(), shown)
    found = [(fields, start, end) for fields, start, end in _objects(text) if "answer" in fields]
    if not found:
        raise BadReply("it holds no complete JSON object with an answer" if text else "it is empty")
    fields, start, end = found[-1]
    answer = _plain(fields["answer"])
    if end - start < len(text):
        _refuse_borrowed(text, found, shown)
    if answer not in answers:
        raise BadReply(f"its answer is not one of {', '.join(answers)}")
    step, confidence = _number(fields.get("step")), _number(fields.get("confidence"))
    if confidence is not None and confidence > 1:
        confidence = confidence / 100 if 10 < confidence <= 100 else None
    return Reading(
        answer=answer,
        confidence=confidence,
        reason=_words(fields.get("reason")),
        step=int(step) if step else None,
        quote=_words(fields.get("quote")),
    )


def _without_thinking(text: str, shown: str) -> str:
    _, closed, rest = text.partition("</think>")
    if text.startswith("<think>"):
        if not closed:
            raise BadReply("it ends while the judge is still thinking")
        return rest.strip()
    # Some chat templates open the block themselves, so that only its end is in the reply.
    return rest.strip() if closed and not text.startswith(("{", "```")) and closed not in shown else text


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


def _number(value: Any) -> float | None:
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return number if 0 <= number < 1e9 else None


def token_probability(tokens: Sequence[Token], answers: Sequence[str]) -> float | None:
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
