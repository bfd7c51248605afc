"""Run folders written straight from records, for testing what reads them."""

from contextlib import contextmanager
from pathlib import Path

import msgspec

from judgekit.model.grade import CriterionInfo, Grade, Scoring
from judgekit.model.run_files import GRADES, TRACES
from judgekit.model.verdict import Verdict
from judgekit.runs.manifest import Manifest, Provenance
from judgekit.runs.run import Run
from judgekit.utils.files import FORMAT_VERSION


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
        fields = {"id": f"t{number}", "task_id": f"t{number}", "content_hash": f"h{number}"}
        fields |= {key: value for key, value in row.items() if key not in criteria}
        made = Grade(outcome="review", verdicts=verdicts, **fields)
        made.outcome = scoring.decide(made.statuses)
        return made

    run = Run(Path(path))
    provenance = Provenance(
        "0", "3", "support", "r", ["judge-x"] if any(c.judged_by for c in criteria.values()) else []
    )
    with run.drafting() as draft:
        draft.manifest = Manifest(FORMAT_VERSION, "2026-01-05T09:00:00+00:00", scoring, provenance, **manifest)
        draft.manifest.grading = str(path)
        draft.queue.population = ""
        _write(draft, GRADES, [grade(number, row) for number, row in enumerate(rows)])
        if traces:
            _write(draft, TRACES, traces)
        draft.publish()
    return run


@contextmanager
def revising(run):
    with run.drafting() as draft:
        yield draft
        draft.publish()


def save_grades(run, grades):
    with revising(run) as draft:
        _write(draft, GRADES, list(grades))


def stored_labels(run):
    with Run.load(run).snapshot() as state:
        return state.labels


def _write(draft, name, records):
    with draft.rewriting(name) as file:
        file.write(msgspec.json.Encoder().encode_lines(records))
