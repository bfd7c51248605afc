"""The files that a project starts from: a rubric, its schema for editors, and the judge's prompts."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from judgekit.checks import BUILT_IN, Check, load_checks
from judgekit.errors import InputError, suggest
from judgekit.rubric import Rubric, starter_rubrics
from judgekit.utils.files import StrPath, bundled, replacing

SCHEMA_FILE = "rubric.schema.json"


def init(
    folder: StrPath = ".", rubric: str = "agent", checks: Iterable[StrPath | type[Check]] = ()
) -> dict[Path, bool]:
    """Copy a starter rubric and the prompts into a folder. Gives each path, with False if it was already there."""
    starters = starter_rubrics()
    if rubric not in starters:
        raise InputError(f"there is no starter rubric {rubric!r}. {suggest(rubric, starters)}")
    contents = {
        "rubric.yaml": f"# yaml-language-server: $schema={SCHEMA_FILE}\n".encode() + starters[rubric].read_bytes(),
        SCHEMA_FILE: json.dumps(rubric_schema(checks), indent=2).encode() + b"\n",
    }
    contents |= {f"prompts/{path.name}": path.read_bytes() for path in sorted(bundled("prompts").glob("*.*"))}
    written = {}
    for name, content in contents.items():
        path = Path(folder) / name
        written[path] = not (path.exists() or path.is_symlink())
        if written[path]:
            with replacing(path) as file:
                file.write(content)
    return written


def rubric_schema(checks: Iterable[StrPath | type[Check]] = ()) -> dict[str, Any]:
    """A JSON Schema for rubric files, with every check in each of its spellings."""
    kinds = BUILT_IN | load_checks(checks)
    models: list[type[BaseModel]] = [Rubric, *kinds.values()]
    references, schema = models_json_schema([(model, "validation") for model in models])
    definitions = schema["$defs"]
    spellings, bare = {}, []
    for name, kind in kinds.items():
        reference = references[kind, "validation"]
        options = definitions[reference["$ref"].rpartition("/")[2]]
        shorthand = list(options["properties"].values())[:1]
        if not kind.takes_mapping:
            shorthand = [{"allOf": [first, {"not": {"type": "object"}}]} for first in shorthand]
        spellings[name] = {"description": options.get("description", ""), "anyOf": [reference, *shorthand]}
        if not options.get("required"):
            bare.append(name)
    one_key = {"type": "object", "minProperties": 1, "maxProperties": 1, "additionalProperties": False}
    definitions["AnyCheck"] = {"anyOf": [{"enum": bare}, one_key | {"properties": spellings}]}
    criterion = {"$ref": "#/$defs/Criterion"}
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "judgekit rubric",
        "anyOf": [references[Rubric, "validation"], {"type": "array", "items": criterion}, criterion],
        "$defs": _link_checks(definitions),
    }


def _link_checks(schema: Any) -> Any:
    """Which checks exist is known only now, so AnyCheck leaves a marker where its reference belongs."""
    if isinstance(schema, list):
        return [_link_checks(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    return {"$ref": "#/$defs/AnyCheck"} if "x-check" in schema else {k: _link_checks(v) for k, v in schema.items()}
