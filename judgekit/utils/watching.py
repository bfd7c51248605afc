"""The modules, files and variables that a user's code reads. A trial is reused only while those are unchanged."""

import os
import re
import site
import sys
import traceback
from functools import cache
from pathlib import Path
from typing import Any

CREDENTIAL = re.compile("KEY|TOKEN|SECRET|PASSWORD", re.IGNORECASE)
LIBRARIES = (*site.getsitepackages(), site.getusersitepackages(), str(Path(os.__file__).parent))
_NOT_THE_USERS = (*LIBRARIES, f"{Path(__file__).parents[1]}{os.sep}", "/proc/", "/dev/", "/sys/", "<")
_NAMES_A_MODEL = re.compile("MODEL|BASE_URL|API_BASE|ENDPOINT")
_OF_THE_SHELL = re.compile(r"_|OLDPWD|SHLVL|(TERM|SSH|XDG|TMUX|PYTEST)\w*")
_read: set[str] = set()
_written: set[str] = set()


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
