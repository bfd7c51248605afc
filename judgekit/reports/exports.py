"""A run in the formats that other tools read. Each is streamed, so the size of the run does not matter."""

import re
from collections import Counter
from collections.abc import Callable
from datetime import datetime
from itertools import islice
from operator import attrgetter
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, SubElement, tostring

import msgspec

from judgekit.errors import InputError, suggest
from judgekit.model.grade import ENDING, Grade
from judgekit.model.verdict import WORTH, Verdict
from judgekit.reports.markdown import markdown
from judgekit.reports.records import Summary
from judgekit.reports.summary import summary_of
from judgekit.runs.results import Results
from judgekit.runs.run import Run
from judgekit.utils.files import StrPath, replacing
from judgekit.utils.tables import write_csv
from judgekit.utils.text import one_line

_EVENTS_A_LINE = 500


def write_markdown(run: Results, summary: Summary, path: Path) -> None:
    with replacing(path) as file:
        file.write(markdown(summary).encode())


def write_verdicts(run: Results, summary: Summary, path: Path) -> None:
    """A row for each verdict."""
    of_verdict = ("status", "source", "reason", "step", "quote", "probability", "score", "value")
    cells = attrgetter(*of_verdict)
    rows = (
        (grade.id, grade.task_id, grade.trial, grade.facts.model, grade.outcome, name, *cells(verdict))
        for grade in run.grades()
        for name, verdict in grade.verdicts.items()
    )
    write_csv(path, ("trace_id", "task_id", "trial", "model", "outcome", "criterion", *of_verdict), rows)


def write_junit(run: Results, summary: Summary, path: Path) -> None:
    """A test case for each trace, and an erring one if the run left traces out."""
    if not summary.unit.can_fail:
        raise InputError(f"{run.path}: a preference between two systems has no failing tests. Use markdown or csv.")
    gaps = [_gap(summary)] if summary.unreadable or summary.stopped else []
    results = Counter(map(_result, run.grades()))
    with replacing(path) as file:
        file.write(
            f'<?xml version="1.0" encoding="utf-8"?>\n<testsuites>\n<testsuite name="judgekit"'
            f' tests="{results.total() + len(gaps)}" failures="{results["failure"]}"'
            f' errors="{results["error"] + len(gaps)}" skipped="{results["skipped"]}">\n'.encode()
        )
        for cases in gaps, map(_test_case, run.grades()):
            file.writelines(f"{tostring(case, 'unicode')}\n".encode() for case in cases)
        file.write(b"</testsuite>\n</testsuites>\n")


def _result(grade: Grade) -> str | None:
    if grade.outcome == "review":
        return "error" if any(verdict.status == "error" for verdict in grade.verdicts.values()) else "skipped"
    return "failure" if grade.outcome == "fail" else None


def _test_case(grade: Grade) -> Element:
    case = Element("testcase", classname=one_line(grade.task_id), name=one_line(grade.id))
    if grade.facts.wall_time_s is not None:
        case.set("time", f"{grade.facts.wall_time_s:.3f}")
    if result := _result(grade):
        wanting = {name: v for name, v in grade.explained.items() if v.status not in ("pass", "na")}
        causes = [name for name, verdict in wanting.items() if (verdict.status == "fail") == (result == "failure")]
        message = one_line(", ".join(wanting[name].reason if name == ENDING else name for name in causes))
        details = "\n".join(_finding(name, verdict) for name, verdict in wanting.items())
        SubElement(case, result, message=message or "no criterion applies").text = details
    return case


def _finding(name: str, verdict: Verdict) -> str:
    where = "" if verdict.step is None else f" at step {verdict.step}"
    return one_line(f"{name}: {verdict.status}{where}. {verdict.reason}")


def _gap(summary: Summary) -> Element:
    case = Element("testcase", classname="judgekit", name="the run is complete")
    SubElement(case, "error", message=one_line(summary.stopped or f"unreadable records: {summary.unreadable}"))
    return case


def write_otlp(run: Results, summary: Summary, path: Path) -> None:
    """A `gen_ai.evaluation.result` event for each verdict, as lines of OTLP/JSON logs."""
    time = str(int(datetime.fromisoformat(run.manifest.created_at).timestamp()) * 10**9)
    events = (
        {"timeUnixNano": time, "eventName": "gen_ai.evaluation.result", **_parent(grade)}
        | {"attributes": _attributes(_evaluation(grade, name, verdict))}
        for grade in run.grades()
        for name, verdict in grade.verdicts.items()
    )
    resource = {"attributes": _attributes({"service.name": "judgekit"})}
    scope = {"name": "judgekit", "version": summary.provenance.judgekit}
    with replacing(path) as file:
        while batch := list(islice(events, _EVENTS_A_LINE)):
            logs = {"resource": resource, "scopeLogs": [{"scope": scope, "logRecords": batch}]}
            file.write(msgspec.json.encode({"resourceLogs": [logs]}) + b"\n")


def _parent(grade: Grade) -> dict[str, str]:
    """The judged span, where the trace came from OpenTelemetry. A collector rejects a whole batch over one bad id."""
    trace, span = (str(grade.facts.metadata.get(key)) for key in ("otel_trace_id", "otel_span_id"))
    if not re.fullmatch("[0-9a-f]{32}", trace, re.IGNORECASE):
        return {}
    return {"traceId": trace} | ({"spanId": span} if re.fullmatch("[0-9a-f]{16}", span, re.IGNORECASE) else {})


def _evaluation(grade: Grade, name: str, verdict: Verdict) -> dict[str, str | float | None]:
    erred = verdict.status == "error"
    return {
        "gen_ai.evaluation.name": name,
        "gen_ai.evaluation.score.value": WORTH.get(verdict.result) if verdict.score is None else verdict.score,
        "gen_ai.evaluation.score.label": None if erred else verdict.result,
        "gen_ai.evaluation.explanation": verdict.reason or None,
        "gen_ai.response.id": str(grade.facts.metadata.get("response_id", "")) or None,
        "error.type": f"{verdict.source}_error" if erred else None,
        "judgekit.trace.id": grade.id,
        "judgekit.task.id": grade.task_id,
        "judgekit.verdict.source": verdict.source,
    }


def _attributes(values: dict[str, str | float | None]) -> list[dict[str, Any]]:
    return [
        {"key": key, "value": {"stringValue" if isinstance(value, str) else "doubleValue": value}}
        for key, value in values.items()
        if value is not None
    ]


FORMATS: dict[str, tuple[str, Callable[[Results, Summary, Path], None]]] = {
    "markdown": ("report.md", write_markdown),
    "junit": ("junit.xml", write_junit),
    "csv": ("verdicts.csv", write_verdicts),
    "otlp": ("otlp.jsonl", write_otlp),
}


def file_name(format: str) -> str:
    if format.lower() not in FORMATS:
        raise InputError(f"unknown format {format!r}. {suggest(format, FORMATS)}")
    return FORMATS[format.lower()][0]


def export(run: Run | StrPath, format: str) -> Path:
    """Write the run as `markdown`, `junit`, `csv` or `otlp`, into its own folder."""
    run = Run.load(run)
    path = run.path / file_name(format)
    with run.locked(), run.results() as results:
        FORMATS[format.lower()][1](results, summary_of(results), path)
    return path
