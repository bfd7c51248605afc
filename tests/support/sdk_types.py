"""Hold a request's body to the types that its provider's SDK declares."""

from collections.abc import Iterable, Mapping
from types import UnionType
from typing import Annotated, Literal, Required, Union, get_args, get_origin

from typing_extensions import get_type_hints, is_typeddict


def mismatches(value, kind, path="body"):
    """Where `value` is no `kind`. pydantic would let unknown keys through, and check an Iterable only as it is read."""
    origin, arguments = get_origin(kind) or kind, get_args(kind)
    if origin in (Annotated, Required):
        return mismatches(value, arguments[0], path)
    if origin in (Union, UnionType):
        return min((mismatches(value, option, path) for option in arguments), key=len)
    if is_typeddict(kind) and isinstance(value, dict):
        fields = get_type_hints(kind, include_extras=True)
        required = {name for name, field in fields.items() if get_origin(field) is Required}
        found = [f"{path}.{name} is missing" for name in required - value.keys()]
        for name, part in value.items():
            found += (
                mismatches(part, fields[name], f"{path}.{name}") if name in fields else [f"{path}.{name} is unknown"]
            )
        return found
    if origin in (Iterable, list) and isinstance(value, list):
        return [found for n, item in enumerate(value) for found in mismatches(item, arguments[0], f"{path}[{n}]")]
    if origin is Literal:
        fits = value in arguments
    elif is_typeddict(kind) or origin is Iterable:
        fits = False
    else:
        fits = isinstance(value, {float: int | float, Mapping: dict}.get(origin, origin))
    return [] if fits else [f"{path} is no {kind}"]
