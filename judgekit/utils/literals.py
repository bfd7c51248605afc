"""Lists and objects as Python prints them, which is how pandas and numpy put them in a cell."""

import ast
import json
import re
import warnings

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
