"""JSON Schemas, as rubrics, traces and scenarios give them."""

from functools import lru_cache
from typing import Annotated, Any

import msgspec
from pydantic import AfterValidator

from judgekit.checks.values import brief
from judgekit.errors import MissingData


@lru_cache(maxsize=1024)
def _validator(schema: bytes) -> Any:
    import jsonschema_rs

    try:
        return jsonschema_rs.validator_for(msgspec.json.decode(schema), offline=True)
    except jsonschema_rs.ReferencingError as error:
        raise ValueError(str(error)) from None


def _sound_schema(schema: dict[str, Any]) -> dict[str, Any]:
    try:
        _validator(msgspec.json.encode(schema))
    except ValueError as error:
        problem = str(error).splitlines()[0]
        raise ValueError(f"not a usable JSON Schema: {problem}. A $ref may point only inside the schema.") from None
    return schema


Schema = Annotated[dict[str, Any], AfterValidator(_sound_schema)]


def violation(schema: dict[str, Any], value: Any) -> str | None:
    """The first way in which a value breaks a JSON Schema, or None."""
    try:
        validator = _validator(msgspec.json.encode(schema))
    except ValueError as unusable:
        raise MissingData(f"the trace's schema is not usable: {str(unusable).splitlines()[0]}") from None
    if validator.is_valid(value):
        return None
    error = next(validator.iter_errors(value))
    if "BacktrackLimit" in type(error.kind).__name__:
        raise MissingData("a pattern in the schema was too slow")
    place = ".".join(map(str, error.instance_path))
    message = brief(error.message)[1:-1]
    return f"{place}: {message}" if place else message
