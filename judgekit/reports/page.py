"""report.html: the data that the scripts in assets/ draw."""

from pathlib import Path

from judgekit.plumbing.files import StrPath, replacing
from judgekit.reports import wording
from judgekit.reports.document import asset, document, embedded
from judgekit.reports.excerpts import Picker, excerpts
from judgekit.reports.records import Summary
from judgekit.reports.slices import MAX_FIELDS, MAX_VALUES, Slicer
from judgekit.reports.summary import calibration_of, summarize
from judgekit.review.sheet import open_rows
from judgekit.runs.run import Run

MAX_DATA_BYTES = 16_000_000
MAX_QUEUE_ROWS = 400

_SCRIPTS = ("elements.js", "charts.js", "overview.js", "slices.js", "judge.js", "traces.js", "review.js", "app.js")


def write_report(run: Run | StrPath, summary: Summary | None = None) -> Path:
    """Write RUN/report.html. Give the run's summary if it is at hand, to save a pass over the grades."""
    run = Run.load(run)
    summary = summary or summarize(run)
    page = document(
        f"{summary.provenance.rubric} · judgekit report",
        asset("report.html"),
        styles=asset("report.css"),
        scripts=[asset(name) for name in _SCRIPTS],
        data=_data(run, summary),
    )
    path = run.path / "report.html"
    with replacing(path) as file:
        file.write(page)
    return path


def _data(run: Run, summary: Summary) -> dict[str, object]:
    slicer, picker = Slicer(summary.pairwise), Picker()
    for grade in run.grades():
        slicer.add(grade)
        picker.add(grade)
    rows = open_rows(run)
    keys = ("row", "trace_id", "criterion", "question")
    queue = [{key: row.get(key, "")[:4000] for key in keys} for row in rows[:MAX_QUEUE_ROWS]]
    data: dict[str, object] = {
        "summary": summary,
        "applied": list(summary.applied),
        "pairwise": summary.pairwise,
        "words": {
            "size": wording.size(summary),
            "outcomes": wording.outcomes(summary),
            "columns": wording.columns(summary),
            "covers": wording.raw_covers(summary),
            "corrected": wording.CORRECTED_COVERS,
            "trust": wording.TRUST,
            "trouble": list(wording.trouble(summary)),
            "judging": list(wording.judging(summary)),
            "reliability": wording.reliability(summary),
            "undefined": wording.undefined(summary),
            "first": wording.before_next(summary),
            "unsliced": _unsliced(sorted(slicer.left_out)),
        },
        "created": run.manifest.created_at,
        "sources": wording.listed([Path(source).name for source in run.manifest.sources]),
        "background": run.manifest.context,
        "calibration": calibration_of(run).criteria,
        "slices": slicer.slices(),
        "queue": queue,
        "queued": len(rows),
    }
    queued = {row["trace_id"] for row in queue}
    ids = picker.pick([*queued, *(failure.id for failure in summary.failures)])
    return data | {"traces": excerpts(run, ids, queued, MAX_DATA_BYTES - len(embedded(data)))}


def _unsliced(fields: list[str]) -> str | None:
    limits = f"over {MAX_VALUES} values, or past the first {MAX_FIELDS} fields"
    return f"Left out ({limits}): {wording.listed(fields, 10)}." if fields else None
