"""report.html: the data that the scripts in assets/ draw."""

from pathlib import Path

from msgspec.structs import asdict

from judgekit.records.grade import Grade, Scoring
from judgekit.reports import wording
from judgekit.reports.document import asset, document, embedded
from judgekit.reports.excerpts import Picker, excerpts
from judgekit.reports.records import Summary
from judgekit.reports.slices import MAX_FIELDS, MAX_VALUES, Slicer
from judgekit.runs.state import Snapshot

MAX_DATA_BYTES = 16_000_000
MAX_QUEUE_ROWS = 400

_SCRIPTS = ("elements.js", "charts.js", "overview.js", "slices.js", "judge.js", "traces.js", "review.js", "app.js")


class Page:
    """Shown every grade, it remembers what the page needs of them."""

    def __init__(self, scoring: Scoring) -> None:
        self._slicer, self._picker = Slicer(scoring.unit), Picker()

    def add(self, grade: Grade) -> None:
        self._slicer.add(grade)
        self._picker.add(grade)

    def render(self, run: Snapshot, summary: Summary) -> bytes:
        return document(
            f"{summary.provenance.rubric} · judgekit report",
            asset("report.html"),
            styles=asset("report.css"),
            scripts=[asset(name) for name in _SCRIPTS],
            data=_data(run, summary, self._slicer, self._picker),
        )


def _data(run: Snapshot, summary: Summary, slicer: Slicer, picker: Picker) -> dict[str, object]:
    rows = [row for row in run.queue.rows if not row.answered]
    queue = rows[:MAX_QUEUE_ROWS]
    data: dict[str, object] = {
        "summary": summary,
        "applied": list(summary.applied),
        "pairwise": not summary.unit.can_fail,
        "words": asdict(summary.unit)
        | {
            "size": wording.size(summary),
            "settled": wording.settled(summary),
            "covers": wording.raw_covers(summary),
            "corrected": wording.CORRECTED_COVERS,
            "good_for": {use or "unknown": text for use, text in wording.GOOD_FOR.items()},
            "too_wide": wording.TOO_WIDE,
            "more": wording.more_labels(summary, "RUN"),
            "trouble": [*wording.trouble(summary), *filter(None, [wording.crashes(summary)])],
            "judging": list(wording.judging(summary)),
            "reliability": wording.reliability(summary),
            "undefined": wording.undefined(summary),
            "first": wording.before_next(summary),
            "unsliced": _unsliced(sorted(slicer.left_out)),
        },
        "created": run.manifest.created_at,
        "sources": wording.listed([Path(source).name for source in run.manifest.sources]),
        "background": run.manifest.context,
        "calibration": run.calibration.printed()["criteria"] if run.calibration else {},
        "slices": slicer.slices(),
        "queue": queue,
        "queued": len(rows),
    }
    queued = {row.trace_id for row in queue}
    ids = picker.pick([*queued, *(failure.id for failure in summary.failures)])
    return data | {"traces": excerpts(run, ids, queued, MAX_DATA_BYTES - len(embedded(data)))}


def _unsliced(fields: list[str]) -> str | None:
    limits = f"over {MAX_VALUES} values, or past the first {MAX_FIELDS} fields"
    return f"Left out ({limits}): {wording.listed(fields, 10)}." if fields else None
