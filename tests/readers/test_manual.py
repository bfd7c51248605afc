"""The examples in docs/formats.md."""

import shlex

from judgekit.readers import read_traces
from tests.support.reading import calls, write_lines
from tests.test_docs import blocks

PAGE = "docs/formats.md"


def test_the_json_examples(tmp_path):
    native, event = blocks(PAGE, "json")
    [trace] = read_traces(write_lines(tmp_path / "native.json", native))
    assert (calls(trace), trace.answer) == ([("get_weather", {"city": "北京"}, "晴，25℃")], "北京今天晴，25℃。")
    [trace] = read_traces(write_lines(tmp_path / "events.jsonl", event))
    assert (trace.task.id, trace.calls[0].tool.args_digest) == ("refund", "sha256:9f3a")


def test_the_python_examples(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    listing, reader = blocks(PAGE, "python")
    write_lines(tmp_path / "traces.jsonl", {"id": "a", "output": "Yes"})
    exec("import judgekit\n" + listing)
    assert capsys.readouterr().out == "a Yes\n"
    write_lines(tmp_path / "my.py", reader)
    [trace] = read_traces(write_lines(tmp_path / "tickets.txt", "7|Où?|Ici"), format="my.py:read")
    assert (trace.run_id, trace.request, trace.answer) == ("7", "Où?", "Ici")


def test_naming_columns(cli, tmp_path):
    write_lines(tmp_path / "chats.csv", "Customer said,Bot reply", "Hi,Hello")
    assert cli(*shlex.split(blocks(PAGE, "sh")[1])[1:]).returncode == 0
    assert [(trace.request, trace.answer) for trace in read_traces(tmp_path / "runs/chats")] == [("Hi", "Hello")]
