"""Results that a notebook shows as the terminal does."""

from collections.abc import Callable
from typing import Any, ClassVar


class ShownInNotebooks:
    __slots__ = ()

    to_html: ClassVar[Callable[[Any], str]]
    """The package sets this, since what draws a result knows every layer."""

    def _repr_html_(self) -> str:
        return ShownInNotebooks.to_html(self)
