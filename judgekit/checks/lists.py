"""The lists in a trace that a question can be asked of, item by item."""

import re
from typing import Any

from judgekit.checks.text.fences import fences
from judgekit.checks.values import structured
from judgekit.model.trace import Trace
from judgekit.utils.loose_values import as_list
from judgekit.utils.text import as_text

_LIST_MARK = re.compile(r"^\s*(?:[-*+•]|\d{1,3}[.)])\s+")
_TABLE_HEAD = re.compile(r"^.*\|.*\n(?=.*\|)[ |:]*-[ |:-]*$", re.MULTILINE)
_CITATIONS = r"(?: ?\[[^\]\n]{1,40}\](?!\())*"
_SENTENCE_END = re.compile(rf"""[.!?]["'”’)*]*{_CITATIONS}(?=\s+[^\sa-z\[])|[。！？][”」]?{_CITATIONS}""")
_ABBREVIATION = re.compile(
    r"(?:^|[\s(.])(?:[A-Z]|[A-Z]\.[A-Z]|e\.g|i\.e|vs|cf|Mr|Mrs|Ms|Dr|Prof|St|Mt|No|Nr|Fig|Art|Sec|approx|ca|Jan|Feb|Aug"
    r"|Sept?|Oct|Nov|Dec)$"
)
_HOLDS_RESULTS = re.compile(r"result|doc|hit|match|chunk|passage|source|item|node|context|data", re.IGNORECASE)
_NO_STATEMENT = re.compile(
    r"\W*(?:sure|certainly|of course|hello|hi|thanks|thank you|(?:great|good) question|(?:i )?hope th\w+ helps"
    r"|(?:please )?(?:let me know if|feel free to) (?:ask|reach out|you (?:have|need) (?:any|more|further))\D{0,60}"
    r"|(?:i'm )?(?:happy|glad) to help)\W*"
    # A question with a figure or a second clause may state something too.
    r"|[^\d,;，—]*[?？]|.*[:：]",
    re.IGNORECASE,
)


def claims(text: Any) -> list[str] | None:
    """Sentences, list items and table rows, less questions, headings and pleasantries.

    Code finds them, and not a model, so that people and every judge are asked about the same ones.
    """
    if isinstance(text, list):
        return [claim for part in text for claim in claims(part) or ()]
    if text is None:
        return None
    prose, found = as_text(text), []
    for body in fences(prose).bodies:
        prose = prose.replace(body, " ".join(body.split()), 1)
    for line in _TABLE_HEAD.sub("", prose).splitlines():
        line = _LIST_MARK.sub("", line).strip()
        if not re.fullmatch(r"#+ .*|```\w*|\*\*[^*]*:\*\*", line):
            found += _sentences(line)
    return [one for one in found if re.search(r"\w", one) and not _NO_STATEMENT.fullmatch(one)]


def _sentences(line: str) -> list[str]:
    found, start = [], 0
    for end in _SENTENCE_END.finditer(line):
        if not (end[0] == "." and _ABBREVIATION.search(line[max(start, end.start() - 8) : end.start()])):
            found.append(line[start : end.end()].strip())
            start = end.end()
    return [*found, line[start:].strip()]


def sources(trace: Trace) -> list[Any] | None:
    """What was retrieved, in order: the task's context, else what the agent's calls returned."""
    if (context := trace.task.context) is not None:
        return _results_in(context)
    if not trace.calls_recorded or not trace.calls:
        return None
    returned = [call.tool.result for call in trace.calls if call.tool.error is None]
    if None in returned:
        return None
    return list({as_text(one): one for result in returned for one in _results_in(result)}.values())


def _results_in(value: Any) -> list[Any]:
    value = _spelt(value)
    if isinstance(value, dict):
        lists = [inner for key, inner in value.items() if isinstance(inner, list) and _HOLDS_RESULTS.search(key)]
        value = lists[0] if len(lists) == 1 else value
    return as_list(value)


def _spelt(value: Any) -> Any:
    return structured(value) if isinstance(value, str) and value.lstrip().startswith(("[", "{")) else value


def items_in(value: Any) -> list[Any]:
    """A list as files hold one: as a list, as a mapping, or as text that spells it or has a line for each item."""
    value = _spelt(value)
    if isinstance(value, str):
        value = [_LIST_MARK.sub("", line).strip() for line in value.splitlines()]
    elif isinstance(value, dict):
        value = [f"{key}: {as_text(item)}" for key, item in value.items()]
    return [item for item in (value if isinstance(value, list) else [value]) if item not in (None, "")]
