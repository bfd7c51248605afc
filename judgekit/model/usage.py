"""What judging cost."""

from msgspec import Struct


class Usage(Struct):
    requests: int = 0
    """Every attempt that was sent, whatever came back."""
    reused: int = 0
    """Replies taken from judgekit's own cache, at no cost."""
    input_tokens: int = 0
    """Includes the provider's cache reads and writes."""
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float = 0.0
    """Of the priced replies only."""
    unpriced: int = 0
    """Replies whose price is unknown, which is not the same as free."""

    def add(self, other: "Usage") -> None:
        for name in self.__struct_fields__:
            setattr(self, name, getattr(self, name) + getattr(other, name))
