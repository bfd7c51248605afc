"""Results that a notebook shows as the terminal does."""

from importlib import import_module


class ShownInNotebooks:
    __slots__ = ()

    def _repr_html_(self) -> str:
        # What draws a result knows every layer, and is loaded only when a notebook asks.
        return str(import_module("judgekit.notebook").html(self))
