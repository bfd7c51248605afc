"""Checks from a user's own Python file. Only `--checks` leads here: YAML never imports code."""

from collections.abc import Iterable

from judgekit.checks.base import BUILT_IN, Check
from judgekit.errors import InputError
from judgekit.utils.files import StrPath
from judgekit.utils.usercode import import_file


def load_checks(sources: Iterable[StrPath | type[Check]]) -> dict[str, type[Check]]:
    """The checks in these files, and these classes, by their YAML names."""
    found: dict[str, type[Check]] = {}
    for source in sources:
        for kind in [source] if isinstance(source, type) else _defined_in(source):
            if (BUILT_IN | found).get(kind.yaml_name, kind) is not kind:
                raise InputError(f"{source}: there is already a check called {kind.yaml_name!r}. Rename the class.")
            found[kind.yaml_name] = kind
    return found


def _defined_in(path: StrPath) -> list[type[Check]]:
    module = import_file(path)
    classes = [value for value in vars(module).values() if isinstance(value, type) and issubclass(value, Check)]
    own = [kind for kind in classes if kind.__module__ == module.__name__ and kind.run is not Check.run]
    if not own:
        raise InputError(f"{path}: defines no checks. Subclass judgekit.Check and give it a `run(self, trace)` method.")
    return own
