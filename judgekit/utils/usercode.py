"""Import the Python files that a user names on the command line: checks, readers, harnesses and agents."""

import importlib.util
import inspect
import os
import site
import sys
import traceback
from pathlib import Path
from types import ModuleType
from typing import Any

from judgekit.errors import InputError, suggest
from judgekit.utils.files import StrPath, fingerprint

PREFIX = "judgekit_user_"
LIBRARIES = (*site.getsitepackages(), site.getusersitepackages(), str(Path(os.__file__).parent))
_NOT_THE_USERS = (*LIBRARIES, f"{Path(__file__).parents[1]}{os.sep}", "<")


def is_users(file: str) -> bool:
    return not file.startswith(_NOT_THE_USERS)


def describe_error(error: BaseException) -> str:
    """Its type and text, fit to be encoded whatever they are."""
    try:
        text = str(error)
    except Exception:
        text = "(its text could not be read)"
    return f"{type(error).__name__}: {text}".encode(errors="replace").decode()


def split_target(target: str) -> tuple[str, str]:
    """`FILE.py:NAME` in its two parts. A path on Windows has a colon of its own."""
    source, _, name = target.rpartition(":")
    return (source, name) if source and (name.isidentifier() or source.endswith(".py")) else (target, "")


def load(target: str) -> Any:
    """Import `FILE.py` or `package.module`, and take `:NAME` from it if one is given."""
    source, name = split_target(target)
    module = import_file(source) if source.endswith(".py") else importlib.import_module(source)
    if name and not callable(getattr(module, name, None)):
        functions = [known for known, _ in inspect.getmembers(module, inspect.isfunction)]
        raise InputError(f"{source} defines no function {name!r}. {suggest(name, functions)}")
    return getattr(module, name) if name else module


def import_file(file: StrPath) -> ModuleType:
    """Run a file once per version of its text. Like a script, it can import the modules beside it."""
    path = Path(file).resolve()
    if not path.is_file():
        raise InputError(f"{file}: no such file. Give the path of a Python file.")
    source = path.read_bytes()
    name = PREFIX + fingerprint(str(path), source)
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, path)
        if spec is None:
            raise InputError(f"{file}: not a Python file. Its name must end in .py.")
        if str(path.parent) not in sys.path:
            sys.path.append(str(path.parent))
        sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            # Not from cached bytecode, which misses an edit of the same size within the same second.
            exec(compile(source, path, "exec", dont_inherit=True), vars(sys.modules[name]))
        except Exception as error:
            del sys.modules[name]
            lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)]
            line = lines[-1] if lines else getattr(error, "lineno", 1)
            raise InputError(f"{file}:{line}: {type(error).__name__}: {error}. Correct the file.") from error
    return sys.modules[name]
