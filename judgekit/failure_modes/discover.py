"""`discover`: its options, the run that it looks into, and the rubric that it drafts."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Unpack

from judgekit.errors import InputError
from judgekit.failure_modes.search import MOST_NOTES, Search
from judgekit.grading.options import JudgeOptions, Settings
from judgekit.grading.traces import Traces, grade
from judgekit.judges.dry_run import Plan
from judgekit.model.modes import Discovery, Mode
from judgekit.model.run_files import is_run_folder, require_apart
from judgekit.readers.options import ReadOptions
from judgekit.review.publishing import commit
from judgekit.runs.results import Results
from judgekit.runs.run import Run
from judgekit.utils import yamlfile
from judgekit.utils.aio import run_sync
from judgekit.utils.files import StrPath, fingerprint, replacing
from judgekit.utils.keywords import About, expand_options

SAMPLE = 60
_FOR_READING = ("format", "columns", "encoding", "unit")

_HEAD = """\
# Drafted by `judgekit discover` ({digest}). Each criterion fails a trace that shows one mode.
# A mode is only an association until it is graded and calibrated. Edit or delete what is no fault.
"""
_ADVISORY = "watch"


class DiscoverOptions(JudgeOptions, ReadOptions, total=False):
    limit: Annotated[int | None, About(f"How many traces the judge reads. Default: {SAMPLE}.", "N", "Judge")]


@expand_options(Settings)
def discover(run: Run | Traces, out: StrPath | None = None, **options: Unpack[DiscoverOptions]) -> Discovery:
    """Find the ways in which a run's traces fail, and draft a rubric in `out`. Other traces are first checked."""
    return DiscoverJob(run, out, options).run()


class DiscoverJob:
    def __init__(self, given: Any, out: StrPath | None, options: Any, folder: Path | None = None) -> None:
        """`folder` is for the run, if what is `given` is not one yet."""
        own = {name: value for name, value in options.items() if name not in ("limit", *_FOR_READING)}
        self._settings = Settings.of(own)
        self._out = Path(out) if out else None
        self._limit = SAMPLE if options.get("limit") is None else options["limit"]
        if not 2 <= self._limit <= MOST_NOTES or (options.get("limit") and not self._settings.endpoints):
            raise InputError(f"--limit is how many traces a judge reads: 2 to {MOST_NOTES}, with --judge MODEL.")
        if self._settings.panel or self._settings.votes > 1:
            raise InputError("discover asks one judge once. Leave out --panel and --votes.")
        if self._out:
            require_apart(self._out, [given])
            require_free(self._out)
        if isinstance(given, Run) or (isinstance(given, str | os.PathLike) and is_run_folder(Path(given))):
            self._run = Run.load(given)
            kept = self._run.manifest.settings.privacy
            if self._settings.privacy(kept).stricter_than(kept):
                raise InputError(f"{self._run.path} holds what these flags would mask. Grade it again with them first.")
        else:
            first = {name: options[name] for name in (*_FOR_READING, "redact", "redact_personal") if name in options}
            self._run = grade(given, checks_only=True, out=folder, **first)

    def plan(self) -> Plan:
        self._settings.require_judge("--dry-run")
        with self._run.results() as state:
            return run_sync(Search(state, replace(self._settings, dry_run=True), self._limit).plan())

    def run(self) -> Discovery:
        with self._run.drafting() as draft:
            results = Results(draft)
            found = draft.modes = Search(results, self._settings, self._limit).discovery()
            commit(draft, results)
        if self._out and found.modes:
            write_rubric(self._out, found.modes, draft.manifest.context)
        return found


def require_free(path: Path) -> None:
    """An earlier draft may be replaced, unless someone has worked on it."""
    if path.exists():
        text = path.read_text("utf-8", "replace")
        body = text.split("\n", _HEAD.count("\n"))[-1]
        if text != _with_header(body):
            raise InputError(f"{path}: this is no untouched draft, so it is not replaced. Give -o another name.")


def write_rubric(path: Path, modes: Sequence[Mode], context: str | None) -> None:
    criteria = list(map(_criterion, modes))
    advisory = any("dimension" in criterion for criterion in criteria)
    rubric = {"context": context, "dimensions": {_ADVISORY: 0} if advisory else None, "criteria": criteria}
    with replacing(path) as file:
        file.write(_with_header(yamlfile.dumps({key: value for key, value in rubric.items() if value})).encode())


def _with_header(body: str) -> str:
    return _HEAD.format(digest=fingerprint(body)[:8]) + body


def _criterion(mode: Mode) -> dict[str, Any]:
    about = {"id": mode.id}
    if "check" in mode.criterion:
        about["description"] = f"This fails a trace: {mode.description}"
    if (mode.also_in or 0) > len(mode.traces):
        # It would fail more good traces than bad ones.
        about["dimension"] = _ADVISORY
    return about | mode.criterion
