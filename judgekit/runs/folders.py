"""Where a run may be written: in a folder that judgekit made, apart from its input."""

import shutil
import tempfile
import weakref
from collections.abc import Sequence
from glob import glob
from pathlib import Path
from urllib.parse import unquote, urlsplit

from judgekit.errors import InputError
from judgekit.model.run_files import CALIBRATION, GRADES, MANIFEST, REPORT, REVIEW, TRACES, is_run_folder
from judgekit.runs.run import Run
from judgekit.store.manifest import place_of
from judgekit.utils.files import StrPath

_ENDINGS = (".gz", ".jsonl", ".json", ".ndjson", ".csv", ".parquet", ".eval", ".traj", ".yaml")


def claim(out: StrPath | None, sources: Sequence[StrPath] = ()) -> Run:
    """The run to write in `out`, or in a temporary folder that lasts as long as the Run does. `out` is not made yet."""
    names = [unquote(urlsplit(name).path) if name.startswith("file://") else name for name in map(str, sources)]
    paths = [Path(match) for name in names for match in glob(name, recursive=True) or [name]]  # noqa: PTH207
    for source in paths:
        real = source.resolve()
        if is_run_folder(real) or (real.name == TRACES and is_run_folder(real.parent)):
            raise InputError(
                f"{source}: a run's copy of its traces is masked, so checks would miss what was masked. Name the "
                "original files; or, to grade the copy knowingly, write it out with `judgekit convert`."
            )
    if out is None:
        run = Run(tempfile.mkdtemp(prefix="judgekit-"))
        weakref.finalize(run, shutil.rmtree, run.path, ignore_errors=True)
        return run
    folder = Path(out)
    _require_no_namesake(folder)
    if _is_foreign(folder):
        raise InputError(f"{folder}: this is not a run, and not empty. Give --out a new folder.")
    for source in map(Path.resolve, paths):
        # With `judgekit grade .`, runs/ has nowhere else to be. Readers pass over it.
        if source.is_dir() and folder.resolve().is_relative_to(source) and not Path.cwd().is_relative_to(source):
            raise InputError(f"{folder}: this is inside the input {source.name}. Give --out a folder outside it.")
    return Run(folder)


def default_folder(*sources: StrPath, suffix: str = "") -> Path:
    """runs/NAME, after the input. Raises InputError if that holds a run of other files.

    Another name would be worse: a script that goes on to gate runs/NAME would then gate the earlier run.
    """
    folder = Path("runs", "-vs-".join(map(_name, sources)) + suffix)
    _require_no_namesake(folder)
    if _is_foreign(folder):
        folder = folder.with_name(f"{folder.name}-graded")
    earlier = Run(folder).manifest if Run(folder).is_graded else None
    if earlier and earlier.places[: len(sources)] not in ([], [*map(place_of, sources)]):
        raise InputError(
            f"{folder} holds a run of {', '.join(earlier.sources[:3])}. Give this input a folder of its own, as in "
            f"--out {folder}-2, or replace that run with --out {folder}."
        )
    return folder


def _name(source: StrPath) -> str:
    name = Path(str(source).partition("?")[0]).resolve().name if str(source) != "-" else "stdin"
    for ending in _ENDINGS:
        name = name.removesuffix(ending)
    return name or "run"


def _is_foreign(folder: Path) -> bool:
    if not folder.exists() or is_run_folder(folder):
        return False
    return not folder.is_dir() or any(not path.name.startswith(".") for path in folder.iterdir())


def _require_no_namesake(folder: Path) -> None:
    if is_run_folder(folder):
        return
    for name in (TRACES, MANIFEST, GRADES, REVIEW, REPORT, CALIBRATION):
        if (folder / name).exists():
            raise InputError(f"{folder}: a run here would overwrite your {name}. Give --out a folder of its own.")
