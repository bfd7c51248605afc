"""Import the Python files that a user names on the command line: checks, readers, harnesses and agents."""

import importlib.util
import inspect
import os
import re
import site
import sys
import traceback
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

from judgekit.errors import InputError, suggest
from judgekit.plumbing.files import StrPath, fingerprint

PREFIX = "judgekit_user_"
CREDENTIAL = re.compile("KEY|TOKEN|SECRET|PASSWORD", re.IGNORECASE)
LIBRARIES = (*site.getsitepackages(), site.getusersitepackages(), str(Path(os.__file__).parent))
_NOT_THE_USERS = (*LIBRARIES, f"{Path(__file__).parents[1]}{os.sep}", "/proc/", "/dev/", "/sys/", "<")
_NAMES_A_MODEL = re.compile("MODEL|BASE_URL|API_BASE|ENDPOINT")
_OF_THE_SHELL = re.compile(r"_|OLDPWD|SHLVL|(TERM|SSH|XDG|TMUX|PYTEST)\w*")
_read: set[str] = set()
_written: set[str] = set()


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


def watch_reads() -> None:
    """For `files_used`. It cannot be undone, so it is for a process that runs only the user's code."""

    def note(event: str, args: tuple[Any, ...]) -> None:
        if event == "open" and isinstance(args[0], str | Path):
            (_written if args[2] & (os.O_WRONLY | os.O_RDWR) else _read).add(str(Path(args[0]).absolute()))
        elif event in ("os.listdir", "os.scandir", "sqlite3.connect") and isinstance(args[0], str | Path):
            # An import lists every folder on the path, the one that runs are written to included.
            if not sys._getframe(1).f_code.co_filename.startswith("<frozen importlib"):
                _read.add(str(Path(args[0]).absolute()))
        elif event in ("subprocess.Popen", "os.system"):
            command = args[1 if event == "subprocess.Popen" else 0]
            parts = map(os.fsdecode, command if isinstance(command, list | tuple) else [command])
            words = (word for part in parts for word in (part, *part.split()[:20]))
            _read.update(str(Path(word).absolute()) for word in words if os.path.isfile(word))  # noqa: PTH113

    sys.addaudithook(note)


def watch_variables() -> None:
    """Add to `files_used`, as `$NAME`, what the user's code reads from the environment, and what names a model."""

    class Watched(type(os.environ)):  # type: ignore[misc]
        def __getitem__(self, name: str) -> Any:
            callers = (frame.f_code.co_filename for frame, _ in traceback.walk_stack(sys._getframe(1)))
            asker = next((file for file in callers if not file.startswith("<frozen")), "<")
            if _NAMES_A_MODEL.search(name) or (is_users(asker) and not _OF_THE_SHELL.fullmatch(name)):
                _read.add(f"${name}")
            return super().__getitem__(name)

    os.environ.__class__ = Watched


def module_files() -> dict[str, str]:
    # Read from __dict__, because some lazy modules import the world on any attribute access.
    files = {name: getattr(module, "__dict__", {}).get("__file__") for name, module in sys.modules.copy().items()}
    return {name: file for name, file in files.items() if isinstance(file, str)}


def is_users(file: str) -> bool:
    return not file.startswith(_NOT_THE_USERS) and not file.endswith(".pyc")


def files_used() -> set[str]:
    """What the user's code has imported or read, apart from libraries and from what it writes itself."""
    return set(filter(is_users, {*_read, *_modules(len(sys.modules))})) - _written


@cache
def _modules(_count: int) -> list[str]:
    """The files of the user's modules. `_count` only keys the cache, so that a new import renews the list."""
    return list(filter(is_users, module_files().values()))


def import_file(file: StrPath) -> ModuleType:
    """Run a file once per version of its text. Like a script, it can import the modules beside it."""
    path = Path(file).resolve()
    if not path.is_file():
        raise InputError(f"{file}: no such file. Give the path of a Python file.")
    name = PREFIX + fingerprint(str(path), path.read_bytes())
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, path)
        if spec is None or spec.loader is None:
            raise InputError(f"{file}: not a Python file. Its name must end in .py.")
        if str(path.parent) not in sys.path:
            sys.path.append(str(path.parent))
        sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(sys.modules[name])
        except Exception as error:
            del sys.modules[name]
            lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)]
            line = lines[-1] if lines else getattr(error, "lineno", 1)
            raise InputError(f"{file}:{line}: {type(error).__name__}: {error}. Correct the file.") from error
    return sys.modules[name]
