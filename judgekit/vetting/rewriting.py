"""Write a rubric again with some questions changed, keeping its comments and layout."""

import io
from collections.abc import Iterable
from difflib import unified_diff
from pathlib import Path

from ruamel.yaml import YAML

from judgekit.plumbing.files import StrPath, replacing
from judgekit.rubric import Criterion, starter_rubrics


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
    entries = document if isinstance(document, list) else document.get("criteria", [document])
    for criterion in changed:
        entry = next(entry for entry in entries if str(entry["id"]) == criterion.id)
        entry["question"] = criterion.question
        if added := criterion.examples[len(entry.get("examples", ())) :]:
            entry.setdefault("examples", []).extend(example.model_dump() for example in added)
        entry["tuned_on"] = criterion.tuned_on
    after = text()
    with replacing(out) as file:
        file.write("".join(after).encode())
    return "".join(unified_diff(before, after, str(rubric), str(out)))
