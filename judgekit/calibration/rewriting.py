"""Write a rubric again with new guidance, keeping its comments and layout."""

import io
from collections.abc import Iterable
from difflib import unified_diff
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from judgekit.rubric import Criterion, starter_rubrics
from judgekit.utils.files import StrPath, replacing


def rewrite_rubric(rubric: StrPath, changed: Iterable[Criterion], out: Path) -> str:
    """Save the new rubric, and return the change as a unified diff."""
    source = starter_rubrics().get(str(rubric), Path(rubric))
    yaml = YAML()
    yaml.preserve_quotes, yaml.width = True, 120
    yaml.indent(mapping=2, sequence=4, offset=2)

    def text() -> list[str]:
        stream = io.StringIO()
        yaml.dump(document, stream)
        return stream.getvalue().splitlines(keepends=True)

    document = yaml.load(source)
    before = text()
    entries = document if isinstance(document, list) else document.get("criteria", document)
    for criterion in changed:
        entry = _entry(entries, criterion.id)
        entry["guidance"], entry["tuned_on"] = criterion.guidance, criterion.tuned_on
    after = text()
    with replacing(out) as file:
        file.write("".join(after).encode())
    return "".join(unified_diff(before, after, str(rubric), str(out)))


def _entry(entries: Any, name: str) -> Any:
    """A criterion's mapping, in a list, alone or under its id. A bare question becomes a mapping."""
    if isinstance(entries, list):
        return next(entry for entry in entries if _is_named(entry["id"], name))
    if "id" in entries:
        return entries
    key = next(key for key in entries if _is_named(key, name))
    if not isinstance(entries[key], dict):
        entries[key] = {"question": entries[key]}
    return entries[key]


def _is_named(key: object, name: str) -> bool:
    """An id such as 1.10 is text in a rubric, and a number here."""
    return str(key) == name or (not isinstance(key, str) and key == YAML().load(name))
