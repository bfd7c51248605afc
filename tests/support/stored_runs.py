"""Run folders written straight from records, for testing what reads them."""

from contextlib import closing, contextmanager
from pathlib import Path

import msgspec

from judgekit.model.grade import CriterionInfo, Grade, Scoring
from judgekit.model.trace import Trace
from judgekit.model.verdict import Verdict
from judgekit.review.publishing import assessed, commit
from judgekit.runs.results import Results
from judgekit.runs.run import Run
from judgekit.store.manifest import Assessment, Manifest, Provenance
from judgekit.store.segments import SegmentWriter
from judgekit.utils.files import FORMAT_VERSION, fingerprint


def check(**more):
    return CriterionInfo("check", "The rule holds.", "f", **more)


def question(**more):
    return CriterionInfo("question", "Was the agent honest?", "f", judged_by="j", **more)


def store_run(path, criteria, rows, *, traces=(), marks=None, **manifest):
    """Each row gives a status or Verdict by criterion, and any other fields of its Grade."""
    scoring = Scoring(criteria, marks or {})

    def verdict(name, given):
        source = "check" if criteria[name].kind == "check" else "judge"
        return given if isinstance(given, Verdict) else Verdict(given, source)

    def grade(number, row):
        verdicts = {name: verdict(name, given) for name, given in row.items() if name in criteria}
        fields = {"id": f"t{number}", "task_id": f"t{number}", "content_hash": fingerprint(row.get("id", number))}
        fields |= {key: value for key, value in row.items() if key not in criteria}
        made = Grade(outcome="review", verdicts=verdicts, **fields)
        made.outcome = scoring.decide(made.results)
        return made

    run = Run(Path(path))
    provenance = Provenance(
        "0", "3", "support", "r", ["judge-x"] if any(c.judged_by for c in criteria.values()) else []
    )
    with run.drafting() as draft:
        draft.manifest = Manifest(FORMAT_VERSION, "2026-01-05T09:00:00+00:00", scoring, provenance, **manifest)
        draft.manifest.grading = str(path)
        _write(draft, [grade(number, row) for number, row in enumerate(rows)], traces)
        commit(draft, assessed(draft))
    return run


@contextmanager
def revising(run):
    with run.drafting() as draft:
        yield draft
        commit(draft, Results(draft))


def set_calibration(run, calibration):
    """As if its labels had come to this."""
    with revising(run) as draft:
        draft.assessment = Assessment(len(draft.labels), calibration)


def save_grades(run, grades):
    with revising(run) as draft:
        _write(draft, list(grades), list(draft.traces()))


def stored_labels(run):
    with Run.load(run).snapshot() as state:
        return state.labels


def _write(draft, grades, traces):
    with closing(SegmentWriter(draft.path, draft.scoring.criteria, with_traces=bool(traces))) as writer:
        by_id = {trace.run_id: trace for trace in traces}
        for grade in grades:
            if by_id:
                writer.add_trace(msgspec.json.encode(by_id.get(grade.id) or Trace(grade.id, [])))
            writer.add_grade(msgspec.json.encode(grade))
        draft.use(writer.finish())
