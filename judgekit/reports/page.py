"""The pages of a run, and the data that the scripts in assets/ draw in them."""

from pathlib import Path

from msgspec.structs import asdict

from judgekit.metrics.tally import MAX_FIELDS, MAX_VALUES
from judgekit.model.grade import Scoring
from judgekit.model.run_files import REPORT
from judgekit.reports import mode_text, standing, summary_text, wording
from judgekit.reports.document import asset, document, embedded
from judgekit.reports.excerpts import excerpts, rows_to_show
from judgekit.reports.records import Summary
from judgekit.reports.slices import slices_of
from judgekit.reports.summary import summary_of
from judgekit.reports.worklist import Labelling
from judgekit.runs.results import Results
from judgekit.runs.run import Run
from judgekit.utils.files import StrPath, replacing

MAX_DATA_BYTES = 16_000_000
MAX_LABELLING_BYTES = 100_000_000
MAX_TO_LABEL = 200
LABELLING_TITLE = "Label traces · judgekit"

_LABELLING = ("elements.js", "prose.js", "transcript.js", "ballot.js", "keyboard.js", "labelling.js")
RUN_SCRIPTS = (*_LABELLING, "charts.js", "overview.js", "slices.js", "judge.js", "traces.js", "side.js")


def run_styles() -> str:
    return asset("report.css") + asset("reading.css")


def overview_of(run: Results, summary: Summary) -> dict[str, object]:
    """All that the pages show of the run as a whole."""
    manifest, modes = run.manifest, run.stored.modes
    sides = manifest.sides or (manifest.sources if len(manifest.sources) == 2 else [])
    unsliced = sorted(name for name, column in run.tally.slices.items() if column is None)
    return _for_labelling(run) | {
        "summary": summary,
        "applied": list(summary.applied),
        "idle": summary.idle,
        "words": _words(summary, run.scoring) | {"unsliced": _unsliced(unsliced)},
        "discovery": modes and mode_text.for_page(modes),
        "created": manifest.created_at,
        "sources": wording.listed([Path(source).name for source in manifest.sources]),
        "sides": [] if summary.unit.can_fail else sides,
        "calibration": run.calibration.printed()["criteria"] if run.calibration else {},
        "slices": slices_of(run),
    }


def report_page(run: Results, summary: Summary) -> bytes:
    labelling, modes = Labelling(run), run.stored.modes
    work, disputes = labelling.worklist(queue_only=True), labelling.disputes()[:MAX_TO_LABEL]
    work.items = work.items[:MAX_TO_LABEL]
    data = overview_of(run, summary) | {"work": work, "disputes": disputes}
    to_read = dict.fromkeys(item.id for item in (*work.items, *disputes))
    fitted = run.calibration.criteria.values() if run.calibration else ()
    mistakes = (mistake.id for criterion in fitted for mistake in criterion.disagreements)
    examples = (one.id for mode in (modes.modes if modes else ()) for one in mode.examples)
    rows = rows_to_show(run, [*to_read, *examples, *(failure.id for failure in summary.failures), *mistakes])
    data["traces"] = excerpts(run, rows, to_read, MAX_DATA_BYTES - len(embedded(data)))
    return document(
        f"{summary.provenance.rubric} · judgekit report",
        asset("report.html"),
        styles=run_styles(),
        scripts=[asset(name) for name in (*RUN_SCRIPTS, "offline.js", "embedded.js", "app.js")],
        data=data,
    )


def write_report(run: Run | StrPath) -> Path:
    """Write RUN/report.html."""
    run = Run.load(run)
    with run.locked(), run.results() as results, replacing(run.path / REPORT) as file:
        file.write(report_page(results, summary_of(results)))
    return run.path / REPORT


def _words(summary: Summary, scoring: Scoring) -> dict[str, object]:
    """The sentences and tables that the pages share with the terminal, so that the scripts need not repeat them."""
    trouble = list(summary_text.trouble(summary))
    if crashes := summary_text.crashes(summary):
        trouble.append(crashes)
    return asdict(summary.unit) | {
        "size": summary_text.size(summary),
        "sample": summary_text.sample(summary),
        "settled": summary_text.settled(summary),
        "meaning": standing.meaning(summary, scoring),
        "conclusion": standing.preferred(summary),
        "standing": standing.of_judge(summary),
        "scores": summary_text.scores(summary),
        "explained": list(summary_text.explained(summary)),
        "tools": summary_text.tools(summary),
        "held_out": summary_text.held_out(summary),
        "covers": summary_text.raw_covers(summary),
        "corrected_rate": wording.estimate(summary.corrected) if summary.corrected else None,
        "corrected": wording.CORRECTED_COVERS,
        "good_for": {use or "unknown": text for use, text in wording.GOOD_FOR.items()},
        "too_wide": wording.TOO_WIDE,
        "more": summary_text.more_labels(summary, "RUN"),
        "trouble": trouble,
        "judging": list(summary_text.judging(summary)),
        "reliability": summary_text.reliability(summary),
        "undefined": summary_text.undefined(summary),
        "rulings": list(summary_text.rulings(summary)),
        "teaching": summary_text.teaching(summary),
        "first": summary_text.before_next(summary),
    }


def labelling_page(run: Results) -> bytes:
    """The run's queue, for someone with only a browser. Nothing in it tells what any check or judge said."""
    work = Labelling(run).worklist(queue_only=True)
    traces = excerpts(
        run, run.tally.rows_of(item.id for item in work.items).values(), (), MAX_LABELLING_BYTES, blind=True
    )
    return document(
        LABELLING_TITLE,
        asset("labelling.html"),
        styles=run_styles(),
        scripts=[asset(name) for name in (*_LABELLING, "offline.js", "labelling-page.js")],
        data=_for_labelling(run) | {"work": work, "traces": traces},
    )


def _for_labelling(run: Results) -> dict[str, object]:
    pairwise = not run.scoring.unit.can_fail
    return {"run_id": run.stored.queue.run_id, "pairwise": pairwise, "background": run.manifest.context}


def _unsliced(fields: list[str]) -> str | None:
    limits = f"over {MAX_VALUES} values, or past the first {MAX_FIELDS} fields"
    return f"Left out ({limits}): {wording.listed(fields, 10)}." if fields else None
