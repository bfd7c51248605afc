"""The pages of a run, and the data that the scripts in assets/ draw in them."""

import os
from pathlib import Path

from msgspec.structs import asdict

from judgekit.model.grade import Grade, Scoring
from judgekit.model.run_files import GRADES
from judgekit.reports import mode_text, standing, summary_text, wording
from judgekit.reports.document import asset, document, embedded
from judgekit.reports.excerpts import Picker, excerpts
from judgekit.reports.records import Summary
from judgekit.reports.slices import MAX_FIELDS, MAX_VALUES, Slicer
from judgekit.reports.worklist import Labelling
from judgekit.runs.state import Snapshot
from judgekit.version import __version__

MAX_DATA_BYTES = 16_000_000
MAX_LABELLING_BYTES = 100_000_000
MAX_TO_LABEL = 200
LABELLING_TITLE = "Label traces · judgekit"

_LABELLING = ("elements.js", "prose.js", "transcript.js", "ballot.js", "keyboard.js", "labelling.js")
RUN_SCRIPTS = (*_LABELLING, "charts.js", "overview.js", "slices.js", "judge.js", "traces.js", "side.js")


def run_styles() -> str:
    return asset("report.css") + asset("reading.css")


class Page:
    """Shown every grade, it remembers what the page needs of them."""

    def __init__(self, scoring: Scoring) -> None:
        self._slicer, self._picker = Slicer(scoring.unit), Picker()

    def add(self, grade: Grade) -> None:
        self._slicer.add(grade)
        self._picker.add(grade)

    def overview(self, run: Snapshot, summary: Summary) -> dict[str, object]:
        """All that the pages show of the run as a whole."""
        sides = run.manifest.sides or (run.manifest.sources if len(run.manifest.sources) == 2 else [])
        return _for_labelling(run) | {
            "stamp": stamp_of(run),
            "summary": summary,
            "applied": list(summary.applied),
            "words": _words(summary, run.scoring) | {"unsliced": _unsliced(sorted(self._slicer.left_out))},
            "discovery": run.modes and mode_text.for_page(run.modes),
            "created": run.manifest.created_at,
            "sources": wording.listed([Path(source).name for source in run.manifest.sources]),
            "sides": [] if summary.unit.can_fail else sides,
            "calibration": run.calibration.printed()["criteria"] if run.calibration else {},
            "slices": self._slicer.slices(),
        }

    def render(self, run: Snapshot, summary: Summary, overview: dict[str, object]) -> bytes:
        labelling = Labelling(run, list(run.labels.current().values()), summary.traces)
        work, disputes = labelling.worklist(queue_only=True), labelling.disputes()[:MAX_TO_LABEL]
        work.items = work.items[:MAX_TO_LABEL]
        data = overview | {"work": work, "disputes": disputes}
        to_read = dict.fromkeys(item.id for item in (*work.items, *disputes))
        fitted = run.calibration.criteria.values() if run.calibration else ()
        mistakes = (mistake.id for criterion in fitted for mistake in criterion.disagreements)
        examples = (one.id for mode in (run.modes.modes if run.modes else ()) for one in mode.examples)
        ids = self._picker.pick([*to_read, *examples, *(failure.id for failure in summary.failures), *mistakes])
        data["traces"] = excerpts(run, ids, to_read, MAX_DATA_BYTES - len(embedded(data)))
        return document(
            f"{summary.provenance.rubric} · judgekit report",
            asset("report.html"),
            styles=run_styles(),
            scripts=[asset(name) for name in (*RUN_SCRIPTS, "offline.js", "embedded.js", "app.js")],
            data=data,
        )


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
        "first": summary_text.before_next(summary),
    }


def labelling_page(run: Snapshot) -> bytes:
    """The run's queue, for someone with only a browser. Nothing in it tells what any check or judge said."""
    work = Labelling(run, list(run.labels.current().values()), run.size()).worklist(queue_only=True)
    traces = excerpts(run, {item.id for item in work.items}, (), MAX_LABELLING_BYTES, blind=True)
    return document(
        LABELLING_TITLE,
        asset("labelling.html"),
        styles=run_styles(),
        scripts=[asset(name) for name in (*_LABELLING, "offline.js", "labelling-page.js")],
        data=_for_labelling(run) | {"work": work, "traces": traces},
    )


def _for_labelling(run: Snapshot) -> dict[str, object]:
    return {"run_id": run.queue.run_id, "pairwise": not run.scoring.unit.can_fail, "background": run.manifest.context}


def stamp_of(run: Snapshot) -> str:
    """Tells an overview that was made of these grades from one that was not."""
    return f"{__version__} {run.manifest.grading} {os.fstat(run.files[GRADES].fileno()).st_size}"


def _unsliced(fields: list[str]) -> str | None:
    limits = f"over {MAX_VALUES} values, or past the first {MAX_FIELDS} fields"
    return f"Left out ({limits}): {wording.listed(fields, 10)}." if fields else None
