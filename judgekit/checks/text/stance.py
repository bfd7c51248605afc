"""Signs that a text does not assert something that it names. They are grounds for doubt, and no more."""

import re

_NOT = r"(?:\b(?:not|never|no|neither|nor|cannot|without|except|rather than|instead of|other than|unlike)|n't)"
_FILLER = (
    r"(?:a|an|the|be|been|in|at|on|to|of|it|it's|is|was|that|think|believe|equal|really|actually|exactly|option|answer"
    r"|longer|yet|currently|fully)"
)
_OPENING = r"[ \"'(]*$"
_DENIED_BEFORE = re.compile(
    rf"(?:{_NOT}(?: {_FILLER})* |\bnon-?|\bex-|(?<!\S)~~|不是|并非|不在|不等于|没有|不|≠|!=){_OPENING}", re.IGNORECASE
)
_UNCONFIRMED = re.compile(
    rf"(?:{_NOT}|\bunable to|\bfailed to)(?: \w+){{0,2}} "
    r"(?:confirm|verify|tell|determine|say|evidence|record|sign|sure) (?:that|whether|if)\b[^.,;:!?\n]*$",
    re.IGNORECASE,
)
_DENIED_AFTER = re.compile(
    r"[\"')]* (?:is|was|are|would be)(?: (?:wrong|incorrect|false)\b|(?: not|n't) (?:it\b|the\b|correct|right|true))"
    r"|\? no\b|-free\b|ではな|ではありません|じゃな|不是|不对",
    re.IGNORECASE,
)
_HEDGED_BEFORE = re.compile(
    r"(?:\b(?:or|either|maybe|perhaps|possibly|whether|(?:might|may|could) be|yes and|(?:sure|know|say|tell) if"
    r"|(?:many|some|people|often|commonly|might|may) (?:think|thought|believed?|assumed?|say|guess))"
    rf"(?: {_FILLER})* |或者?|可能是|也许是){_OPENING}",
    re.IGNORECASE,
)
_HEDGED_AFTER = re.compile(
    r"[\"')]*(?:,? or (?!so\b)| and no\b(?! )|\?|或|还是"
    r"|[,.;]? (?:(?:but|however|no),? )?(?:\w+(?:'s)? ){0,3}(?:actually|in fact|in reality|wait)\b)",
    re.IGNORECASE,
)
_BOUND_BEFORE = re.compile(
    r"(?:\b(?:(?:more|less|fewer|greater) than|at (?:least|most)|up to|over|under|above|below) |(?: |^)[<>]=?|[≤≥]) ?$",
    re.IGNORECASE,
)
_RETRACTION = re.compile(
    r"\b(?:not|wrong|incorrect|instead|actually|but|however|rather|wait|correction|mistake|example|ignore|or)\b"
    r"|n't|不是|错|但",
    re.IGNORECASE,
)
_DECLARATION = re.compile(
    r"\b(?:answer|(?:correct|best|right) (?:option|choice))(?: is:?|:| =)|\\boxed|####|答案[是为:]", re.IGNORECASE
)
_REACH = 40


def denied(text: str, start: int, end: int) -> bool:
    """Whether a negation stands right beside this span, as in "not Paris" and "Paris is wrong"."""
    if _UNCONFIRMED.search(text, max(0, start - 3 * _REACH), start):
        return True
    return bool(_DENIED_BEFORE.search(text, max(0, start - _REACH), start) or _DENIED_AFTER.match(text, end))


def hedged(text: str, start: int, end: int) -> bool:
    """Whether this span is a guess, a question or one of several alternatives."""
    return bool(_HEDGED_BEFORE.search(text, max(0, start - _REACH), start) or _HEDGED_AFTER.match(text, end))


def only_a_bound(text: str, start: int) -> bool:
    """Whether the number that starts here is a limit, as in "more than 40"."""
    return bool(_BOUND_BEFORE.search(text, max(0, start - _REACH), start))


def may_retract(prose: str) -> bool:
    """Whether prose may take back what it surrounds."""
    return bool(_RETRACTION.search(prose))


def declared(text: str) -> str:
    """What follows the last "the answer is" or the like. Empty if there is none."""
    found = list(_DECLARATION.finditer(text))
    return text[found[-1].end() : found[-1].end() + 2 * _REACH].strip() if found else ""
