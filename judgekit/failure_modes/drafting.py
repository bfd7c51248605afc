"""A rubric with a criterion for each mode."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from judgekit.errors import InputError
from judgekit.model.modes import Mode
from judgekit.utils import yamlfile
from judgekit.utils.files import fingerprint, replacing

_HEAD = """\
# Drafted by `judgekit discover` ({digest}). Each criterion fails a trace that shows one mode.
# A mode is only an association until it is graded and calibrated. Edit or delete what is no fault.
"""
_ADVISORY = "watch"


def require_free(path: Path) -> None:
    """An earlier draft may be replaced, unless someone has worked on it."""
    if path.exists():
        text = path.read_text("utf-8", "replace")
        body = text.split("\n", _HEAD.count("\n"))[-1]
        if text != _headed(body):
            raise InputError(f"{path}: this is no untouched draft, so it is not replaced. Give -o another name.")


def write_rubric(path: Path, modes: Sequence[Mode], context: str | None) -> None:
    criteria = list(map(_criterion, modes))
    advisory = any("dimension" in criterion for criterion in criteria)
    rubric = {"context": context, "dimensions": {_ADVISORY: 0} if advisory else None, "criteria": criteria}
    with replacing(path) as file:
        file.write(_headed(yamlfile.dumps({key: value for key, value in rubric.items() if value})).encode())


def _headed(body: str) -> str:
    return _HEAD.format(digest=fingerprint(body)[:8]) + body


def _criterion(mode: Mode) -> dict[str, Any]:
    about = {"id": mode.id}
    if "check" in mode.criterion:
        about["description"] = f"This fails a trace: {mode.description}"
    if (mode.also_in or 0) > len(mode.traces):
        # It would fail more good traces than bad ones.
        about["dimension"] = _ADVISORY
    return about | mode.criterion
