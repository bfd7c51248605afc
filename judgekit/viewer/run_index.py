"""The runs under a folder, by the names that the viewer gives them."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from threading import Lock

from judgekit.errors import InputError
from judgekit.model.run_files import PREVIOUS, is_kept_by_run, is_run_folder
from judgekit.runs.run import Run
from judgekit.viewer.open_run import OpenRun

_DEPTH = 3


class NotFound(InputError):
    pass


class RunIndex:
    """Runs go by their paths under the folder, and are only ever looked up among those that were found in it."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._lock = folder.resolve(), Lock()
        self._open: dict[Path, OpenRun] = {}
        self._paths: dict[str, Path] = {}
        if not self.names():
            raise InputError(
                f"{folder}: holds no graded run. Give a folder that `judgekit grade` printed, or one above it."
            )
        # Opening a run brings its files up to date with any answers that a killed viewer left.
        for name in self._paths:
            with suppress(InputError):
                self[name]

    @property
    def only(self) -> str | None:
        """The run's name, if the folder is itself one."""
        return self.folder.name if is_run_folder(self.folder) else None

    def names(self) -> list[str]:
        root = self.folder.parent if self.only else self.folder
        self._paths = {path.relative_to(root).as_posix(): path for path in _runs_in(self.folder, _DEPTH)}
        return list(self._paths)

    def __getitem__(self, name: str) -> OpenRun:
        if name not in self._paths and name not in self.names():
            raise NotFound(f"There is no run {name!r} here.")
        with self._lock:
            path = self._paths[name]
            if path not in self._open:
                self._open[path] = OpenRun(path)
            return self._open[path]

    def comparable_with(self, name: str) -> list[str]:
        """Pairs and single traces have nothing to compare."""
        unit, found = self[name].run.manifest.scoring.unit, []
        for other in self.names():
            with suppress(InputError):
                if self[other].run.manifest.scoring.unit == unit:
                    found.append(other)
        return found

    def close(self) -> None:
        for run in self._open.values():
            run.refresher.close()


def _runs_in(folder: Path, depth: int) -> Iterator[Path]:
    """Links are not followed, since they may lead anywhere."""
    if is_run_folder(folder):
        has_links = any(path.is_symlink() and is_kept_by_run(Path(path.name)) for path in folder.iterdir())
        if not has_links and Run(folder).is_graded:
            yield folder
        below = [folder / PREVIOUS]
    else:
        below = sorted(path for path in folder.glob("*/") if not path.name.startswith(".")) if depth else []
    for path in below:
        if path.is_dir() and not path.is_symlink():
            yield from _runs_in(path, max(depth - 1, 0))
