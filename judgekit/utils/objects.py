"""Python objects as the data that they stand for, whether at hand or as Python printed them."""

import ast
import json
import re
import warnings
from collections.abc import Iterable, Mapping
from typing import Any

import msgspec

# The results of pydantic-ai and of the OpenAI Agents SDK. They are dataclasses, which msgspec would write out whole.
_OF_A_RESULT = ("all_messages", "to_input_list")
# The methods that turn an object into data: those, then pydantic's, most other libraries', numpy's, and that of times.
_WAYS_OUT = (*_OF_A_RESULT, "model_dump", "to_dict", "tolist", "isoformat")

_TOKEN = re.compile(
    r"""[\s,]* (?:
        (?P<skip> dtype= (?: '[^']*' | \w+ ) )
      | (?P<call> (?: np\.\w+ | array ) \( )
      | (?P<text> '(?:[^'\\]|\\.)*+' | "(?:[^"\\]|\\.)*+" )
      | (?P<word> [\w.+-]+ )
      | (?P<sign> \S )
    )""",
    re.VERBOSE,
)
_WORDS = {"True": "true", "False": "false", "None": "null", "nan": "null", "np.True_": "true", "np.False_": "false"}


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


def respelt_as_json(source: str) -> str:
    """The same in JSON, or else the source as it is."""
    try:
        return _respelt(source)
    except (ValueError, SyntaxError, IndexError):
        return source


def _respelt(source: str) -> str:
    """Not `ast.literal_eval` on the whole: numpy writes no commas, and Python would join `['a' 'b']` into one text."""
    pieces: list[str] = []
    # What each open parenthesis ends with: a tuple becomes a list, and a call such as `array(…)` leaves no mark.
    closers: list[str] = []
    for token in _TOKEN.finditer(source.strip()):
        if token["call"] or token["sign"] == "(":
            closers.append("" if token["call"] else "]")
        piece = closers.pop() if token["sign"] == ")" else _spelling(token)
        if piece:
            if pieces and pieces[-1] not in ("[", "{", ":") and piece not in ("]", "}", ":"):
                pieces.append(",")
            pieces.append(piece)
    return "".join(pieces)


def _spelling(token: re.Match[str]) -> str | None:
    if quoted := token["text"]:
        if "\\" not in quoted:
            return json.dumps(quoted[1:-1])
        with warnings.catch_warnings(action="ignore"):  # of an escape that Python does not know
            return json.dumps(ast.literal_eval(quoted))
    if word := token["word"]:
        return _WORDS.get(word, f"{word}0" if word.endswith(".") else word)
    if token["sign"] and token["sign"] not in "([{:}]":
        raise ValueError(token["sign"])
    return "[" if token["sign"] == "(" else token["sign"]
