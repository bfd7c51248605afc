"""Signs that a text does not assert something that it names. They are grounds for doubt, and settle nothing.

What a negation or a hedge applies to takes a reader to tell, so any in the same clause counts.
"""

import re

from judgekit.checks.text.typography import clauses

NEGATION = re.compile(
    r"\b(?:not|never|no|neither|nor|cannot|unable|without|except|unlike|instead of|(?:rather|other) than)\b|n't\b"
    r"|\b(?:non|ex)-|~~|!=|并非|ではな|ではありません|じゃな|[不没未≠]",
    re.IGNORECASE,
)
_HEDGE = re.compile(
    r"\b(?:n?or|whether|maybe|perhaps|possibly|might|could|(?:many|some|people) (?:think|believe|assume|say))\b"
    r"|或|还是|可能|也许",
    re.IGNORECASE,
)
_WRONG = re.compile(r"\b(?:wrong|incorrect|false)\b|错", re.IGNORECASE)
_RETRACTION = re.compile(r"\b(?:mistake|correction|actually|in fact|in reality|wait)\b", re.IGNORECASE)
_CONTRAST = re.compile(r"\b(?:but|however|instead|rather|example|ignore)\b|但", re.IGNORECASE)
_BOUND = re.compile(r"(?:\b(?:than|least|most|up to|over|under|above|below) |(?: |^)[<>]=?|[≤≥]) ?$", re.IGNORECASE)
_DECLARATION = re.compile(
    r"\b(?:answer|(?:correct|best|right) (?:option|choice))(?: is:?|:| =)|\\boxed|####|答案[是为:]", re.IGNORECASE
)
_REACH = 50


def denied(text: str, start: int, end: int) -> bool:
    """Whether a negation leads up to this span, as in "not Paris", or it is called wrong."""
    before, after = _clause_around(text, start, end)
    if any(map(str.isdigit, text[start:end])):
        # "I could not find order A17" does not deny the number.
        before = " ".join(before.split(" ")[-3:])
    return bool(NEGATION.search(before) or _WRONG.search(after) or after.startswith("-free"))


def hedged(text: str, start: int, end: int) -> bool:
    """Whether this span may be less than the text's answer: denied in any way, a guess, a question or taken back."""
    before, after = _clause_around(text, start, end)
    clause, following = f"{before} {after}", text[end : end + _REACH]
    is_asked = following.startswith("?", len(after))
    goes_on = re.match(r"\W+or\b", following[len(after) :])
    return bool(
        NEGATION.search(clause) or _HEDGE.search(clause) or is_asked or goes_on or _RETRACTION.search(following)
    )


def _clause_around(text: str, start: int, end: int) -> tuple[str, str]:
    before = text[max(0, start - _REACH) : start]
    if start > _REACH:
        before = before.partition(" ")[2] or before  # half of "piano" is no negation
    return clauses(before)[-1], clauses(text[end : end + _REACH])[0]


def only_a_bound(text: str, start: int) -> bool:
    """Whether the number that starts here is a limit, as in "more than 40"."""
    return bool(_BOUND.search(text, max(0, start - _REACH), start))


def may_retract(prose: str) -> bool:
    """Whether prose may take back what it surrounds."""
    return any(sign.search(prose) for sign in (NEGATION, _HEDGE, _WRONG, _RETRACTION, _CONTRAST))


def declared(text: str) -> str:
    """What follows the last "the answer is" or the like. Empty if there is none."""
    found = list(_DECLARATION.finditer(text))
    return text[found[-1].end() : found[-1].end() + 2 * _REACH].strip() if found else ""
