"""Users' own Python objects, as the data that they stand for."""

from collections.abc import Iterable, Mapping
from typing import Any

import msgspec

# The results of pydantic-ai and of the OpenAI Agents SDK. They are dataclasses, which msgspec would write out whole.
_OF_A_RESULT = ("all_messages", "to_input_list")
# The methods that turn an object into data: those, then pydantic's, most other libraries', numpy's, and that of times.
_WAYS_OUT = (*_OF_A_RESULT, "model_dump", "to_dict", "tolist", "isoformat")


def as_json(value: Any) -> bytes:
    return _encode(_data_of(value) if any(hasattr(value, way) for way in _OF_A_RESULT) else value)


def _data_of(value: Any) -> Any:
    if type(value).__name__ in ("NAType", "NaTType"):
        return None
    for way in _WAYS_OUT:
        if callable(method := getattr(value, way, None)):
            return method()
    return dict(value) if isinstance(value, Mapping) else str(value)


_encode = msgspec.json.Encoder(enc_hook=_data_of).encode


def is_table(value: object) -> bool:
    """A DataFrame of pandas or polars, or an Arrow table."""
    return any(hasattr(value, way) for way in ("itertuples", "to_dicts", "to_pylist"))


def rows_of(table: Any) -> Iterable[dict[str, Any]]:
    if not hasattr(table, "itertuples"):
        return list(table.to_dicts() if hasattr(table, "to_dicts") else table.to_pylist())
    named = [name for name in table.index.names if name is not None and name not in table.columns]
    table = table.reset_index(named) if named else table
    columns = list(map(str, table.columns))
    return (dict(zip(columns, row, strict=True)) for row in table.itertuples(index=False, name=None))
