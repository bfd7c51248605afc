"""A format that the user declares, and the draft of one that a refusal prints."""

import json

import pandas as pd
import pytest

import judgekit as jk
from judgekit.errors import InputError
from judgekit.readers import draft_mapping
from judgekit.readers.values import without
from tests.support.reading import calls, read_all, said, write_lines

SECRET = "Where is A17?"
TURNS = [
    {"who": "caller", "utterance": SECRET},
    {"who": "tool", "toolName": "find", "params": {"id": "A17"}, "result": "sent"},
    {"who": "bot", "utterance": "Shipped"},
]
LINES = [
    {"session": {"chatId": "c1"}, "event": kind, "payload": json.dumps(payload)}
    for kind, payload in [
        ("user_said", {"text": SECRET}),
        ("tool_started", {"name": "find", "arguments": {"id": "A17"}, "callId": "1"}),
        ("tool_ended", {"output": "sent", "callId": "1"}),
        ("agent_delta", {"delta": "Ship"}),
        ("agent_delta", {"delta": "ped"}),
    ]
]
SPANS = [
    {"traceId": "c1", "id": id, "parentId": parent, "spanType": kind, "name": name, "input": given, "output": made}
    for id, parent, kind, name, given, made in [
        ("1", None, "general", "help", SECRET, "Shipped"),
        ("2", "1", "tool", "find", {"id": "A17"}, "sent"),
    ]
]
FILES = {
    "runs in a wrapper": [{"page": 1, "body": {"found": [{"uuid": "c1", "log": TURNS}]}}],
    "a run a line": [{"uuid": "c1", "log": TURNS}],
    "an event a line": LINES,
    "spans in a run": [{"uuid": "c1", "tree": [without(span, "traceId") for span in SPANS]}],
}


def mapped(folder, mapping, *records, name="a.jsonl"):
    path = write_lines(folder / "m.yaml", mapping)
    return read_all(write_lines(folder / name, *records), format=str(path))


@pytest.mark.parametrize("records", FILES.values(), ids=FILES)
def test_a_refusal_prints_a_mapping_that_reads_the_file(tmp_path, records):
    with pytest.raises(InputError, match=r"no readable traces(?s:.*)give --format mapping.yaml") as refusal:
        read_all(write_lines(tmp_path / "a.jsonl", *records))
    drafted = str(refusal.value).partition("\n\n")[2]
    assert drafted.startswith(f"# The records of {tmp_path / 'a.jsonl'} hold:") and SECRET not in drafted
    [trace], problems = mapped(tmp_path, drafted, *records)
    assert (trace.run_id, trace.request, trace.answer) == ("c1", SECRET, "Shipped")
    assert (calls(trace), trace.gap, problems) == ([("find", {"id": "A17"}, "sent")], None, [])


def test_spans_of_an_unknown_tool_do_not_pass_for_runs(tmp_path):
    path = write_lines(tmp_path / "a.jsonl", *SPANS)
    [whole], [problem] = read_all(path)
    assert not whole.calls_recorded and "one part of a run" in problem and "--draft" in problem
    [trace], _ = mapped(tmp_path, draft_mapping(path), *SPANS)
    assert (trace.run_id, calls(trace), trace.answer) == ("c1", [("find", {"id": "A17"}, "sent")], "Shipped")


def test_a_table_and_its_draft_from_the_command_line(cli, tmp_path):
    write_lines(tmp_path / "a.csv", "User message,Bot response,Team", '"Sum, please","[1,  2]",blue')
    refused = cli("grade", "a.csv")
    assert refused.returncode == 2
    assert "Mend" not in refused.stderr and """input: '"User message"'""" in refused.stderr
    assert cli("convert", "a.csv", "--draft", "-o", "m.yaml").returncode == 0
    assert cli("convert", "a.csv", "--draft", "-o", "m.yaml").returncode == 2
    [trace], _ = read_all(tmp_path / "a.csv", format=str(tmp_path / "m.yaml"))
    assert (trace.request, trace.answer, trace.metadata) == ("Sum, please", "[1,  2]", {"Team": "blue"})
    assert not trace.calls_recorded


def test_a_kind_that_was_not_guessed_is_not_understood_until_a_rule_takes_it(tmp_path):
    record = {"log": [*TURNS, {"who": "pager", "paged": "ops"}]}
    drafted = draft_mapping(write_lines(tmp_path / "a.jsonl", record))
    [trace], _ = mapped(tmp_path, drafted, record)
    assert trace.not_understood == ["an entry that the mapping does not read"]
    assert trace.steps[-1].data == {"entry": {"who": "pager", "paged": "ops"}}
    [trace], _ = mapped(tmp_path, drafted.replace("# - when", "- when").replace("#   skip", "  skip"), record)
    assert trace.gap is None


@pytest.mark.parametrize(
    "rules",
    [
        "[{when: who == 'caller', user: utterance}, {when: who == 'bot', assistant: uterance}, {call: toolName}]",
        "[{user: utterance}, {usage: tokens, model: who}]",
    ],
    ids=["a mistyped path", "a rule that only counts"],
)
def test_no_entry_is_lost_in_silence(tmp_path, rules):
    [trace], _ = mapped(tmp_path, f"steps: [{{each: log, steps: {rules}}}]", {"log": TURNS})
    assert trace.not_understood[0] == "an entry that the mapping does not read"


def test_a_call_that_the_mapping_misses_is_flagged(tmp_path):
    record = {"q": "Go", "a": "Done", "work": [{"tool": "wipe", "args": {"disk": "a"}}]}
    [trace], _ = mapped(tmp_path, "fields: {input: q, output: a}", record)
    assert trace.not_understood == ["a call in an unknown place or form"]


def test_a_field_that_is_never_found_is_named(tmp_path, caplog):
    mapped(tmp_path, "fields: {input: a, output: a, reference: glod, error: problem}", {"a": "4", "gold": "4"})
    assert [message.partition(": ")[2] for message in caplog.messages] == [
        "the mapping finds nothing for `reference` in the first records. Check its path, `glod`."
    ]


def test_totals_attachments_and_a_tree(tmp_path):
    mapping = """
steps:
  - each: branch(nodes, last, 'up')
    steps:
      - {user: q, attachments: files}
      - {assistant: a, usage: "{input: sent, output: got}", cost_usd: price, model: by}
"""
    reply = {"sent": 5, "got": 1, "price": "$0.25", "by": "m"}
    nodes = {"1": {"q": "Hi", "files": ["a.pdf"]}, "x": {"up": "1", "a": "No"}, "2": {"up": "1", "a": "A", **reply}}
    [trace], _ = mapped(tmp_path, mapping, {"nodes": nodes | {"3": {"up": "2", "a": "B", **reply}}, "last": "3"})
    assert said(trace) == [("user", "Hi\n(file)"), ("assistant", "A"), ("assistant", "B")]
    assert (trace.tokens, trace.outcome.cost_usd, trace.config.model) == (12, 0.5, "m")
    assert trace.steps[0].images == ["attachment:a.pdf"]


@pytest.mark.parametrize(
    ("mapping", "problem"),
    [
        ("fields:\n  ouput: a", r"m.yaml:2: there is no field 'ouput'. Did you mean 'output'\?"),
        ("steps:\n  - user: a\n  - asistant: b", r"m.yaml:3: unknown key 'asistant'. Did you mean 'assistant'\?"),
        ("steps:\n  - when: a = 1\n    user: a", r"m.yaml:2: cannot read 'a = 1' near character 3"),
        ("fields:\n  output: jsn(a)", r"m.yaml:2: there is no function 'jsn'. Did you mean 'json'\?"),
        ("steps:\n  - each: a", r"m.yaml:2: `each` names a list"),
        ("fields:\n  input: a", r"m.yaml:1: the mapping names no answer"),
    ],
)
def test_a_faulty_mapping_is_refused_at_its_line(tmp_path, mapping, problem):
    with pytest.raises(InputError, match=problem):
        mapped(tmp_path, mapping, {"a": 1})


def test_a_record_that_does_not_fit_costs_only_itself(tmp_path):
    mapping = "when: kind != 'ping'\nfields: {output: \"join(' ', a)\"}"
    traces, problems = mapped(tmp_path, mapping, {"a": ["It", "is"]}, {"kind": "ping"}, {"b": 1})
    assert [trace.answer for trace in traces] == ["It is"]
    assert len(problems) == 1 and "a.jsonl:3: in the mapping, join() got null" in problems[0]


def test_workers_and_data_frames_follow_a_mapping(tmp_path):
    path = write_lines(tmp_path / "a.jsonl", *LINES)
    mapping = str(write_lines(tmp_path / "m.yaml", draft_mapping(path)))
    for given, workers in (path, 2), (pd.DataFrame(LINES), 1):
        run = jk.grade(given, [{"id": "c", "check": {"called": "find"}}], format=mapping, workers=workers)
        assert [(grade.id, grade.verdicts["c"].status) for grade in run.grades()] == [("c1", "pass")]


def test_text_of_another_kind_is_not_called_broken(tmp_path):
    problems = []
    path = write_lines(tmp_path / "chat.md", "[a link](x)", "# Chat", "", "{ a brace }")
    with pytest.raises(InputError, match=r"no readable traces[^\n]*$"):
        list(jk.read_traces(path, on_error=problems.append))
    assert len(problems) == 1 and "neither JSON nor a table" in problems[0] and "my.py:read" in problems[0]


LOG = """
group_by: run
steps:
  - {when: asked, user: asked, timestamp: at}
  - {when: tool, call: tool, args: params.kwargs, result: output}
  - {when: said, assistant: said}
  - {when: ping, skip: true}
"""


def test_a_log_is_put_in_order_and_a_run_of_nothing_but_pings_is_left_out(tmp_path):
    lines = [{"asked": "Hi"}, {"tool": "find", "params": {"kwargs": {"id": 1}}, "output": "ok"}, {"said": "Found"}]
    lines = [line | {"run": "r", "at": 1_700_000_000 + n} for n, line in enumerate(lines)]
    [trace], problems = mapped(tmp_path, LOG, *reversed(lines), {"run": "health", "ping": True})
    assert (trace.answer, calls(trace), trace.gap, problems) == ("Found", [("find", {"id": 1}, "ok")], None, [])


def test_a_draft_reads_a_call_that_did_not_succeed_and_a_missing_request_is_named(tmp_path, caplog):
    events = [
        {"event": "tool_started", "data": {"name": "find", "arguments": {"id": 1}}},
        {"event": "tool_ended", "data": {"result": "nothing", "success": False}},
        {"event": "agent_said", "data": {"text": "Sorry"}},
    ]
    [trace], _ = mapped(tmp_path, draft_mapping(write_lines(tmp_path / "a.jsonl", *events)), *events)
    assert trace.calls[0].tool.error == "nothing" and "the mapping reads no request" in caplog.text


def test_a_mistyped_group_by_does_not_pass_for_one_run(tmp_path):
    lines = [{"run": run, key: "Hi"} for run in "ab" for key in ("asked", "said")]
    [trace], _ = mapped(tmp_path, LOG.replace("group_by: run", "group_by: rnu"), *lines)
    assert "may be of several runs" in trace.gap
