"""The code under test, as the user names it."""

import inspect
import os
import shlex
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, Self

from judgekit.errors import InputError
from judgekit.utils.files import StrPath, fingerprint
from judgekit.utils.usercode import split_target

Harness = StrPath | Callable[..., Any]


class Subject(NamedTuple):
    target: str
    """What the launcher imports: `FILE.py[:NAME]` or `module:NAME`. Empty for a command."""
    command: list[str]
    name: str

    def source_digest(self) -> str:
        """Of the one file that was named. It can show that the code has changed, and never that it has not."""
        source, _ = split_target(self.target)
        return fingerprint(Path(source).read_bytes()) if source.endswith(".py") else ""

    @classmethod
    def function(cls, harness: Harness) -> Self:
        if callable(harness):
            if not harness.__qualname__.isidentifier() or not Path(inspect.getfile(harness)).is_file():
                raise InputError("A harness runs in a process of its own. Define it at the top level of a .py file.")
            harness = f"{inspect.getfile(harness)}:{harness.__name__}"
        source, name = split_target(str("judgekit.harness.reference" if harness == "reference" else harness))
        module = cls.module(source)
        return cls(f"{module.target}:{name or 'run'}", [], f"{module.name}:{name or 'run'}")

    @classmethod
    def module(cls, source: StrPath) -> Self:
        path = Path(source)
        if path.suffix != ".py" and all(part.isidentifier() for part in str(source).split(".")):
            return cls(str(source), [], str(source))
        if path.suffix != ".py" or not path.is_file():
            raise InputError(f"{source}: no such Python file. Name one, as in agent.py:run.")
        return cls(str(path.resolve()), [], path.name)

    @classmethod
    def shell(cls, line: str) -> Self:
        """A command runs in the trial's folder, so the words that name files here are made absolute."""
        try:
            program, *arguments = shlex.split(line)
        except ValueError:
            raise InputError(f"--harness-cmd {line!r}: not a whole command. Check its quotes.") from None
        if not (found := shutil.which(program)):
            raise InputError(f"--harness-cmd: cannot find the program {program!r}. Give its path.")
        words = [str(Path(word).absolute()) if os.path.isfile(word) else word for word in arguments]  # noqa: PTH113
        return cls("", [str(Path(found).absolute()), *words], line)
