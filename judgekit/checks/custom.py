"""Checks from a user's own Python file. Only `--checks` leads here: YAML never imports code."""

import copyreg
import sys
from collections.abc import Iterable
from functools import cache
from importlib.machinery import SourceFileLoader
from importlib.util import module_from_spec, spec_from_loader
from pathlib import Path
from typing import Any

from judgekit.checks.base import BUILT_IN, Check
from judgekit.errors import InputError
from judgekit.files import StrPath, fingerprint


def load_checks(sources: Iterable[StrPath | type[Check]]) -> dict[str, type[Check]]:
    """The checks in these files, and these classes, by their YAML names."""
    found: dict[str, type[Check]] = {}
    for source in sources:
        for kind in [source] if isinstance(source, type) else _defined_in(Path(source).resolve()).values():
            if (BUILT_IN | found).get(kind.yaml_name, kind) is not kind:
                raise InputError(f"{source}: there is already a check called {kind.yaml_name!r}. Rename the class.")
            found[kind.yaml_name] = kind
    return found


@cache
def _defined_in(path: Path) -> dict[str, type[Check]]:
    name = f"judgekit_checks_{fingerprint(str(path))}"
    loader = SourceFileLoader(name, str(path))
    spec = spec_from_loader(name, loader)
    assert spec
    module = sys.modules[name] = module_from_spec(spec)
    try:
        loader.exec_module(module)
    except Exception as error:
        raise InputError(f"{path}: cannot be loaded. {type(error).__name__}: {error}") from error
    classes = [value for value in vars(module).values() if isinstance(value, type) and issubclass(value, Check)]
    own = {kind.yaml_name: kind for kind in classes if kind.__module__ == name and kind.run is not Check.run}
    if not own:
        raise InputError(f"{path}: defines no checks. Subclass judgekit.Check and give it a `run(self, trace)` method.")
    for kind in own.values():
        # A worker process cannot import this module by name, so a pickled check carries its file's path.
        copyreg.pickle(kind, lambda check: (_restore, (path, check.yaml_name, dict(check))))
    return own


def _restore(path: Path, name: str, options: dict[str, Any]) -> Check:
    return _defined_in(path)[name].model_construct(**options)
