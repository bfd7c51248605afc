"""Ratings on a scale, which become passes and failures by a stated mark."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import lru_cache
from unicodedata import normalize

from judgekit.model.label import LabelAnswer, parse_answer
from judgekit.utils.files import StrPath

_RATING = re.compile(r"([+-]?\d{1,3}(?:[.,]\d+)?) *(?:(?:/|(?:out )?of) *\d{1,3}|stars?|%)?", re.IGNORECASE)


@lru_cache(maxsize=1024)
def rating_of(text: str) -> float | None:
    """The number in `4`, `3,5`, `4/5` or `4 stars`."""
    found = _RATING.fullmatch(normalize("NFKC", text).strip())
    return float(found[1].replace(",", ".")) if found else None


class Scale:
    """What the numbers in one file mean. A 1 is yes among zeros and ones, and the worst there is among fives."""

    def __init__(
        self, path: StrPath, cells: Sequence[tuple[int, str, str]], mark: float | None, refuse: Callable[[str], None]
    ) -> None:
        """`cells` are the line, criterion and text of each answer."""
        numbers: dict[str, list[tuple[int, float]]] = defaultdict(list)
        # Those that can only be ratings, unlike 0 and 1, and the criteria that have any.
        certain, scaled = [], set()
        for line, criterion, text in cells:
            if (rating := rating_of(text)) is not None:
                numbers[criterion].append((line, rating))
                if parse_answer(text) is None:
                    certain.append((line, rating))
                    scaled.add(criterion)
        best = max((rating for own in numbers.values() for _, rating in own), default=0)
        self._mark, self._refused = mark, set[str]()
        if mark is None and scaled:
            line, rating = min(certain)
            self._refused = set(numbers)
            refuse(
                f"{path}:{line}: {rating:g} is a rating, so no number in this file was taken as a label. Give the "
                "lowest rating that passes, as in --pass-mark 4; or write yes, no, n/a or unsure."
            )
        elif mark is not None and scaled and mark > 2 * best:
            self._refused = set(numbers)
            refuse(f"{path}: --pass-mark is {mark:g}, and the highest rating is {best:g}. Give it on their scale.")
        elif mark is not None and not 0 < mark <= 1:
            for name, own in numbers.items():
                if name not in scaled and (scaled or any(rating == 0 for _, rating in own)):
                    self._refused.add(name)
                    refuse(
                        f"{path}:{own[0][0]}: {name} has no number but 0 or 1, which may be ratings or no and yes. "
                        "Write yes and no, or pass and fail."
                    )

    def refuses(self, criterion: str, text: str) -> bool:
        return criterion in self._refused and rating_of(text) is not None

    def read(self, text: str) -> tuple[LabelAnswer | None, float | None]:
        """The answer, and the rating that it comes from."""
        if self._mark is None or (rating := rating_of(text)) is None:
            return parse_answer(text), None
        return "pass" if rating >= self._mark else "fail", rating
