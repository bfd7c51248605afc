"""Keywords that several functions share, declared once as a TypedDict, for mypy, `help` and the command line alike."""

from collections.abc import Awaitable, Callable
from functools import wraps
from inspect import Parameter, cleandoc, iscoroutinefunction, signature
from numbers import Real
from typing import Any, NamedTuple, ParamSpec, TypeVar, cast, get_args, get_type_hints

from judgekit.errors import InputError, suggest

P = ParamSpec("P")
R = TypeVar("R")


class About(NamedTuple):
    """The annotation of a keyword."""

    help: str
    takes: str = ""
    """What the flag is followed by. One that may be repeated ends in `...`, and a switch takes nothing."""
    group: str | None = None
    flags: str | None = None
    """Its spellings, where the name does not give them. Empty if there is no flag."""


def flag_for(keyword: str) -> str:
    return "--" + keyword.replace("_", "-")


def require_above_zero(keyword: str, value: object) -> None:
    if value is not None and not (isinstance(value, Real) and float(value) > 0):
        raise InputError(f"{flag_for(keyword)} must be above zero, not {value}.")


def declared(options: type) -> dict[str, tuple[Any, About]]:
    return {name: get_args(hint) for name, hint in get_type_hints(options, include_extras=True).items()}


def flag_in(options: type, keyword: str) -> str:
    """The flag to name in a message: the first that `options` declares for a keyword, or else its own spelling."""
    _, about = declared(options).get(keyword, (None, None))
    return about.flags.split()[0] if about and about.flags else flag_for(keyword)


def expand_options(defaults: object) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Show a function's `**options: Unpack[…]` as the keywords that they are, and refuse any other."""

    def decorate(function: Callable[P, R]) -> Callable[P, R]:
        *own, options = signature(function).parameters.values()
        shared = declared(*get_args(options.annotation))
        known = [*(parameter.name for parameter in own), *shared]

        def checked(*args: P.args, **keywords: P.kwargs) -> R:
            for name in keywords.keys() - known:
                raise TypeError(f"{function.__name__}() has no option {name!r}. {suggest(name, known)}")
            return function(*args, **keywords)

        async def awaited(*args: P.args, **keywords: P.kwargs) -> Any:
            return await cast(Awaitable[Any], checked(*args, **keywords))

        # Frameworks ask `iscoroutinefunction` whether to await a function.
        wrapper = wraps(function)(awaited if iscoroutinefunction(function) else checked)
        for name, (kind, _) in shared.items():
            own.append(Parameter(name, Parameter.KEYWORD_ONLY, default=getattr(defaults, name, None), annotation=kind))
        vars(wrapper)["__signature__"] = signature(function).replace(parameters=own)
        described = [f"{name}: {about.help}" for name, (_, about) in shared.items()]
        wrapper.__doc__ = "\n".join([cleandoc(function.__doc__ or ""), "", *described])
        return cast(Callable[P, R], wrapper)

    return decorate
