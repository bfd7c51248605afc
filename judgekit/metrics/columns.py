"""A value for each trace of a run, stored as the few that are distinct and a code for each trace."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Generic, TypeVar

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

T = TypeVar("T")
U = TypeVar("U")

Floats = NDArray[np.floating[Any]]
Flags = NDArray[np.bool_]
Codes = NDArray[np.integer[Any]]
Keys = NDArray[np.uint64]

_MOST_COMBINATIONS = 1 << 40


class Column(Struct, Generic[T]):
    """Like a pandas Categorical. Python runs once for each distinct value, and numpy does the rest."""

    values: list[T]
    codes: np.ndarray

    @staticmethod
    def of(items: Iterable[U]) -> "Column[U]":
        numbers: dict[U, int] = {}
        codes = [numbers.setdefault(item, len(numbers)) for item in items]
        return Column(list(numbers), np.array(codes, np.min_scalar_type(len(numbers))))

    @staticmethod
    def joined(parts: "Sequence[Column[U]]") -> "Column[U]":
        """One after another."""
        whole = Column.of(value for part in parts for value in part.values)
        starts = np.cumsum([0, *(len(part.values) for part in parts)])
        codes = [whole.codes[start:][part.codes] for start, part in zip(starts, parts, strict=False)]
        return Column(whole.values, np.concatenate(codes))

    @staticmethod
    def zipped(columns: "Sequence[Column[Any]]") -> "Column[tuple[Any, ...]]":
        """Side by side: each trace's value is the tuple of its values."""
        combined, combinations = np.zeros(len(columns[0]), np.int64), 1
        for column in columns:
            if len(column.values) > 1:
                combined, combinations = combined * len(column.values) + column.codes, combinations * len(column.values)
            if combinations > _MOST_COMBINATIONS:
                combined, combinations = np.unique(combined, return_inverse=True)[1], len(combined)
        _, first_rows, codes = np.unique(combined, return_index=True, return_inverse=True)
        return Column([tuple(column[row] for column in columns) for row in first_rows.tolist()], codes)

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, row: int) -> T:
        return self.values[int(self.codes[row])]

    def take(self, rows: Codes | Flags) -> "Column[T]":
        return Column(self.values, self.codes[rows])

    def map(self, function: Callable[[T], U]) -> "Column[U]":
        mapped = Column.of(map(function, self.values))
        return Column(mapped.values, mapped.codes[self.codes])

    def numbers(self, function: Callable[[T], float]) -> Floats:
        found: Floats = np.array([function(value) for value in self.values], float)[self.codes]
        return found

    def where(self, test: Callable[[T], object]) -> Flags:
        found: Flags = np.array([bool(test(value)) for value in self.values], bool)[self.codes]
        return found

    def counts(self) -> Counter[T]:
        found: Counter[T] = Counter()
        for value, count in zip(self.values, np.bincount(self.codes).tolist(), strict=False):
            if count:
                found[value] += count
        return found

    def updated(self, changes: Mapping[int, T]) -> "Column[T]":
        """With other values in some rows."""
        if not changes:
            return self
        both = Column.of([*self.values, *changes.values()])
        codes = both.codes[self.codes]
        codes[list(changes)] = both.codes[len(self.values) :]
        return Column(both.values, codes)


def flags_at(rows: Iterable[int], size: int) -> Flags:
    flags = np.zeros(size, bool)
    flags[list(rows)] = True
    return flags
