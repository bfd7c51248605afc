"""Run folders written straight from records, for testing what reads them."""

from pathlib import Path

import msgspec

from judgekit.plumbing.files import FORMAT_VERSION
from judgekit.records.grade import CriterionInfo, Grade, Scoring
from judgekit.records.verdict import Verdict
from judgekit.runs.run import Manifest, Provenance, Run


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
        return Grade(outcome=scoring.outcome(verdicts), verdicts=verdicts, **fields)

    run = Run(Path(path))
    provenance = Provenance(
        "0", "3", "support", "r", ["judge-x"] if any(c.judged_by for c in criteria.values()) else []
    )
    run.save_manifest(Manifest(FORMAT_VERSION, "2026-01-05T09:00:00+00:00", scoring, provenance, **manifest))
    run.save_grades(grade(number, row) for number, row in enumerate(rows))
    if traces:
        (run.path / "traces.jsonl").write_bytes(msgspec.json.Encoder().encode_lines(traces))
    return run
