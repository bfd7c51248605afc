import csv
import json
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from judgekit.errors import InputError
from judgekit.model.grade import CriterionInfo, Facts
from judgekit.model.verdict import Verdict
from judgekit.reports.exports import export
from tests.support.stored_runs import check, question, store_run

HOSTILE = '=1+1 | `x` <img src=x> ![a](http://a.invalid/a.png) @team ]]> \x00\x1b 北京, "quoted"\nnext'
SPAN = {"otel_trace_id": "ab" * 16, "otel_span_id": "cd" * 8}


@pytest.fixture
def run(tmp_path):
    rows = [
        {"rule": "pass", "honest": "pass", "facts": Facts(metadata=SPAN, wall_time_s=1.5)},
        {"id": '<a b="c">', "rule": Verdict.of(False, HOSTILE, 4), "honest": "skipped"},
        {"rule": "pass", "honest": Verdict("error", "judge", "HTTP 500")},
        {"rule": "na", "honest": "unsure", "facts": Facts(metadata=SPAN | {"otel_span_id": "root"})},
    ]
    return store_run(tmp_path / "run", {"rule": check(critical=True), "honest": question()}, rows, unreadable=2)


def test_markdown_keeps_trace_text_inside_one_code_span(run):
    blocks = MarkdownIt("commonmark").enable("table").parse(export(run, "markdown").read_text("utf-8"))
    inline = [token for block in blocks for token in block.children or ()]
    assert [token.type for token in inline if "@team" in token.content or "next" in token.content] == ["code_inline"]
    assert not {"image", "link_open"} & {token.type for token in inline}
    assert "not measured" in [token.content for token in inline]


def test_junit_never_shows_an_open_trace_as_passed(run):
    suite = ElementTree.parse(export(run, "junit")).find("testsuite")
    results = {case.get("name"): [child.tag for child in case] for case in suite}
    assert results == {
        "the run is complete": ["error"],
        "t0": [],
        '<a b="c">': ["failure"],
        "t2": ["error"],
        "t3": ["skipped"],
    }
    assert [suite.get(key) for key in ("tests", "failures", "errors", "skipped")] == ["5", "1", "2", "1"]
    assert "rule: fail at step 4." in suite.find(".//failure").text


def test_junit_does_not_call_a_preference_a_failure(tmp_path):
    run = store_run(tmp_path, {"overall": CriterionInfo("pair", "Which?", "f")}, [{"overall": "fail"}])
    with pytest.raises(InputError, match="no failing tests"):
        export(run, "junit")


def test_csv_has_a_row_a_verdict_and_no_formula(run):
    with export(run, "CSV").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == 8
    assert (rows[2]["status"], rows[2]["step"], rows[2]["reason"]) == ("fail", "4", "'" + HOSTILE)


def test_otlp_scores_only_decided_verdicts_and_names_only_real_spans(run):
    logs = json.loads(export(run, "otlp").read_bytes())
    events = logs["resourceLogs"][0]["scopeLogs"][0]["logRecords"]
    attributes = [{a["key"]: next(iter(a["value"].values())) for a in event["attributes"]} for event in events]
    assert [a.get("gen_ai.evaluation.score.value") for a in attributes] == [1, 1, 0, None, 1, None, None, None]
    assert [a["gen_ai.evaluation.name"] for a in attributes if "error.type" in a] == ["honest"]
    assert [event.get("spanId") for event in events] == ["cd" * 8] * 2 + [None] * 6


def test_otlp_fits_the_protocols_own_schema(run):
    service = pytest.importorskip("opentelemetry.proto.collector.logs.v1.logs_service_pb2")
    from google.protobuf.json_format import Parse

    request = Parse(export(run, "otlp").read_bytes(), service.ExportLogsServiceRequest())
    event = request.resource_logs[0].scope_logs[0].log_records[0]
    assert (event.event_name, event.time_unix_nano) == ("gen_ai.evaluation.result", 1767603600 * 10**9)


def test_a_mistyped_format_is_named(run):
    with pytest.raises(InputError, match="Did you mean 'junit'"):
        export(run, "juint")


def test_the_command(run, cli):
    result = cli("report", "run", "--json", "-f", "junit", "-f", "markdown")
    assert result.returncode == 0
    assert json.loads(result.stdout)["outcomes"] == {"pass": 1, "fail": 1, "review": 2}
    assert {"junit.xml", "report.md", "report.html"} <= {path.name for path in run.path.iterdir()}
    assert cli("report", "elsewhere").returncode == 2
