"""What an agent is given. Nothing here holds an expected answer or a simulated user's goal."""

from collections.abc import Iterator, Mapping
from typing import Any

from judgekit.errors import suggest
from judgekit.utils.text import slug


class Task(Mapping[str, Any]):
    """One turn of one trial. The other columns of its row are attributes, and keys, too."""

    id: str
    input: str
    """What the user has just said."""
    history: list[dict[str, Any]]
    """What was said before, as `{"role", "content"}`."""
    trial: int
    session: str
    """The same through a trial's turns, and in no other: for an agent that keeps its own memory."""

    def __init__(self, values: Mapping[str, Any]) -> None:
        self._values = dict(values)

    @property
    def messages(self) -> list[dict[str, Any]]:
        """The history and the input, ready for a chat API."""
        return [*self.history, {"role": "user", "content": self.input}]

    def __getitem__(self, name: str) -> Any:
        if name in self._values:
            return self._values[name]
        # A spreadsheet's "Order ID" is the code's `order_id`.
        alike = [key for key in self._values if slug(key) == slug(str(name))]
        return self._values[alike[0] if len(alike) == 1 else name]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name not in self:
            known = vars(self).get("_values", {})
            raise AttributeError(f"the task has no {name!r}. {suggest(name, known)}")
        return self[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __str__(self) -> str:
        return self.input

    def __repr__(self) -> str:
        return f"Task({self._values!r})"
