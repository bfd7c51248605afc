"""The files that show a run: report.html and the exports. They change together with the grades."""

from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from judgekit.errors import InputError
from judgekit.metrics.tally import Tally
from judgekit.model.grade import Grade
from judgekit.model.run_files import OVERVIEW, REPORT
from judgekit.reports.exports import FORMATS, file_name
from judgekit.reports.page import Page, stamp_of
from judgekit.reports.records import Summary
from judgekit.reports.summary import summary_of
from judgekit.runs.run import Run
from judgekit.runs.state import Draft, Snapshot
from judgekit.utils.files import StrPath, replacing


class Views:
    def __init__(self, draft: Draft) -> None:
        self._draft, self._tally, self._page = draft, Tally(draft.scoring), Page(draft.scoring)

    def add(self, grade: Grade) -> None:
        self._tally.add(grade)
        self._page.add(grade)

    def write(self, formats: Collection[str] = ()) -> Summary:
        """Once every grade is added, draft the page, the exports in `formats` and those that the run already has."""
        draft, wanted = self._draft, {*map(file_name, formats)}
        summary = summary_of(draft, self._tally)
        overview = self._page.overview(draft, summary)
        # `judgekit view` opens a large run at once from this.
        with replacing(draft.staged(OVERVIEW)) as file:
            file.write(msgspec.json.encode(overview))
        with replacing(draft.staged(REPORT)) as file:
            file.write(self._page.render(draft, summary, overview))
        for name, write in FORMATS.values():
            if name in wanted:
                write(draft, summary, draft.staged(name))
            elif (draft.path / name).exists():
                try:
                    write(draft, summary, draft.staged(name))
                except InputError:
                    draft.remove(name)
        return summary


def overview_of(run: Snapshot) -> dict[str, Any]:
    """As it was last published or, where the run has none that fits its grades, worked out now."""
    with suppress(OSError, msgspec.DecodeError):
        stored = msgspec.json.decode((run.path / OVERVIEW).read_bytes(), type=dict[str, Any])
        if stored.get("stamp") == stamp_of(run):
            return stored
    tally, page = Tally(run.scoring), Page(run.scoring)
    for grade in run.grades():
        tally.add(grade)
        page.add(grade)
    found: dict[str, Any] = msgspec.to_builtins(page.overview(run, summary_of(run, tally)))
    return found


def report(run: Run | StrPath, formats: Collection[str] = ()) -> Summary:
    """Write a run's views again, as `judgekit report` does."""
    with Run.load(run).drafting() as draft:
        return publish_with_views(draft, formats)


def publish_with_views(draft: Draft, formats: Collection[str] = ()) -> Summary:
    views = Views(draft)
    for grade in draft.grades():
        views.add(grade)
    summary = views.write(formats)
    draft.publish()
    return summary


def write_report(run: Run | StrPath) -> Path:
    """Write RUN/report.html."""
    return Path(report(run).run, REPORT)
