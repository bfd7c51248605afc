"""`discover`: its options, the run that it looks into, and what it writes."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Unpack

from judgekit.errors import InputError
from judgekit.failure_modes.drafting import require_free, write_rubric
from judgekit.failure_modes.search import MOST_NOTES, Search
from judgekit.grading.options import JudgeOptions, Settings
from judgekit.grading.traces import Traces, grade
from judgekit.judges.dry_run import Plan
from judgekit.model.modes import Discovery
from judgekit.model.run_files import is_run_folder, require_apart
from judgekit.readers.options import ReadOptions
from judgekit.reports.views import publish_with_views
from judgekit.runs.run import Run
from judgekit.utils.aio import run_sync
from judgekit.utils.files import StrPath
from judgekit.utils.keywords import About, expand_options

SAMPLE = 60
_FOR_READING = ("format", "columns", "encoding")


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
        with self._run.snapshot() as state:
            return run_sync(Search(state, replace(self._settings, dry_run=True), self._limit).plan())

    def run(self) -> Discovery:
        with self._run.drafting() as draft:
            found = draft.modes = Search(draft, self._settings, self._limit).discovery()
            publish_with_views(draft)
        if self._out and found.modes:
            write_rubric(self._out, found.modes, draft.manifest.context)
        return found
