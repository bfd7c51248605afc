import gzip
import json
import pickle
import zipfile

import fsspec
import pytest

from judgekit import grade
from judgekit.errors import InputError
from judgekit.readers import batching, convert, parse_batch, read_batches, read_traces, sources, splitting
from tests.support.reading import read_all, read_one, write_lines

RECORDS = [{"id": id, "input": "Où?", "output": "北京"} for id in "abc"]
LINES = [json.dumps(record, ensure_ascii=False) for record in RECORDS]
SAVED = {
    "lines": "\n".join(LINES).encode(),
    "windows": ("\r\n\r\n".join(LINES) + "\r\n").encode("utf-8-sig"),
    "gzip": gzip.compress("\n".join(LINES).encode()),
    "array": json.dumps(RECORDS).encode(),
    "indented array": json.dumps(RECORDS, indent=2).encode("utf-8-sig"),
    "array of lines": ("[\n" + ",\n".join(LINES) + ",\n]").encode(),
    "indented objects": "\n".join(json.dumps(record, indent=2) for record in RECORDS).encode(),
    "wrapped": json.dumps({"traces": RECORDS}).encode(),
    "table": "id,input,output\na,Où?,北京\nb,Où?,北京\nc,Où?,北京\n".encode(),
}


def ids(traces):
    return [trace.run_id for trace in traces]


@pytest.mark.parametrize("form", SAVED)
def test_the_content_decides_how_a_file_is_read(tmp_path, form):
    (tmp_path / "export").write_bytes(SAVED[form])
    assert [(trace.run_id, trace.answer) for trace in read_traces(tmp_path / "export")] == [
        (id, "北京") for id in "abc"
    ]


@pytest.mark.parametrize("form", ["{}\n{}", "[{},\n{}]"])
def test_what_python_writes_but_json_forbids(tmp_path, form):
    odd = json.dumps({"input": "cut \ud83d", "output": "😀", "reward": float("nan"), "score": float("inf")})
    trace, _ = read_traces(write_lines(tmp_path / "t.json", form.format(odd, LINES[0])))
    assert (trace.request, trace.answer, trace.outcome.reward) == ("cut \ufffd", "😀", None)


@pytest.mark.parametrize(
    ("bad", "problem"),
    [
        ('{"id": "x", "input": "cut', "not valid JSON"),
        ('{"name": "x"}', "not a trace in a known format (its keys are name)"),
        ("17", "not a trace"),
        ('{"messages": [{"content": "x"}]}', "a message does not say who speaks"),
        ('{"steps": [{"type": "tool_call"}]}', "a tool call names no tool"),
        ('{"steps": [], "a": ' + "[" * 101 + "]" * 101 + "}", "nested more than 100 levels"),
        ('{"steps": [], "a": ' + "[" * 50_000 + "]" * 50_000 + "}", "nested more than 100 levels"),
    ],
    ids=lambda value: value[:25],
)
@pytest.mark.parametrize("at", [0, 1, 3])
def test_a_bad_line_is_reported_and_the_rest_are_read(tmp_path, bad, problem, at):
    path = write_lines(tmp_path / "t.jsonl", *LINES[:at], bad, *LINES[at:])
    traces, [reported] = read_all(path)
    assert ids(traces) == ["a", "b", "c"]
    assert reported.startswith(f"{path}:{at + 1}: {problem}")
    with pytest.raises(InputError, match=f"t.jsonl:{at + 1}: "):
        list(read_traces(path))


@pytest.mark.parametrize(
    ("old", "new", "problem"), [('"b",', '"b"', r"t.json:7: not valid JSON.*line 9"), ("\n]", "", "cut off")]
)
def test_a_damaged_document_is_reported_whole(tmp_path, old, new, problem):
    damaged = write_lines(tmp_path / "t.json", json.dumps(RECORDS, indent=2).replace(old, new))
    with pytest.raises(InputError, match=problem):
        next(read_traces(damaged))


def test_a_cut_off_gzip_file_keeps_what_came_before(tmp_path):
    packed = gzip.compress("".join(f'{{"input": "{n}", "output": ""}}\n' for n in range(2000)).encode())
    (tmp_path / "t.jsonl.gz").write_bytes(packed[:-100])
    traces, [problem] = read_all(tmp_path / "t.jsonl.gz")
    assert 1900 < len(traces) < 2000 and f":{len(traces) + 1}: cannot be read from here on" in problem


def test_another_encoding_is_named(tmp_path):
    (tmp_path / "a.jsonl").write_bytes("\n".join(LINES).encode("utf-16"))
    (tmp_path / "b.jsonl").write_bytes(b'{"input": "O\xf9?", "output": ""}\n' + LINES[0].encode())
    _, problems = read_all(tmp_path)
    assert ["not UTF-8" in problem for problem in problems] == [True, True]


def test_a_line_over_the_limit_is_passed_over(tmp_path, monkeypatch):
    monkeypatch.setattr(splitting, "MAX_RECORD", 1000)
    traces, problems = read_all(write_lines(tmp_path / "t.jsonl", *LINES, {"input": "x" * 5000}, "?"))
    assert len(traces) == 3
    assert ":4: the line is longer than" in problems[0] and ":5: " in problems[1]


def test_decompression_bombs_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "FREE_EXPANSION", 1000)
    monkeypatch.setattr("judgekit.readers.formats.inspect_log.FREE_EXPANSION", 1000)
    (tmp_path / "a.json.gz").write_bytes(gzip.compress(b"[" + b" " * 5_000_000))
    with zipfile.ZipFile(tmp_path / "b.eval", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("header.json", b" " * 5_000_000)
    write_lines(tmp_path / "c.jsonl", *LINES)
    _, problems = read_all(tmp_path)
    assert ["unpacks to" in problem for problem in problems] == [True, True]


def test_a_repeated_id_names_both_places(tmp_path):
    first, second = write_lines(tmp_path / "1.jsonl", *LINES), write_lines(tmp_path / "2.jsonl", "", LINES[2])
    traces, [problem] = read_all(first, second)
    assert len(traces) == 3
    assert problem.startswith(f"{second}:2: the id 'c' is already used at {first}:3.")


def test_invented_ids_are_stable_and_never_collide(tmp_path):
    line = {"input": "a", "output": "b"}
    paths = [write_lines(tmp_path / name, line, "", line) for name in ("x/t.jsonl", "y/t.jsonl", "y/t.json")]
    assert ids(read_traces(paths[0])) == ["t:1", "t:2"]
    assert ids(read_traces(tmp_path))[:2] == ["x/t:1", "x/t:2"]
    assert len(set(ids(read_traces(tmp_path)))) == len(set(ids(read_traces(*paths, paths[0])))) == 6


def test_other_files_in_a_folder_do_not_sink_it(tmp_path, caplog):
    write_lines(tmp_path / "t.jsonl", *LINES)
    write_lines(tmp_path / "README.md", "# Traces")
    write_lines(tmp_path / "tools.json", [{"type": "function", "function": {"name": "f"}}])
    write_lines(tmp_path / "labels.csv", "id,criterion,label", "a,polite,yes")
    grade(tmp_path / "t.jsonl", out=tmp_path / "run")
    assert ids(read_traces(tmp_path)) == ids(read_traces(tmp_path / "run")) == ["a", "b", "c"]
    assert "labels.csv" in caplog.text and "tools.json" in caplog.text


@pytest.mark.parametrize("content", ["", "[]", "{}"])
def test_no_traces_is_an_error(tmp_path, content):
    with pytest.raises(InputError, match="no readable traces"):
        read_all(write_lines(tmp_path / "t.jsonl", content))
    with pytest.raises(InputError, match="no such file"):
        read_all(tmp_path / "missing.jsonl")


def test_urls_and_patterns(tmp_path):
    fsspec.filesystem("memory").pipe("/logs/day/t.jsonl.gz", SAVED["gzip"])
    write_lines(tmp_path / "t.jsonl", *LINES)
    for source in ("memory://logs", "memory://logs/day/t.jsonl.gz", "memory://logs/*/*.gz", tmp_path / "*.jsonl"):
        assert ids(read_traces(source)) == ["a", "b", "c"]


def test_batches_can_be_read_apart(tmp_path, monkeypatch):
    monkeypatch.setattr(batching, "BATCH_BYTES", 50)
    path = write_lines(tmp_path / "t.jsonl", *[{"input": "a", "output": "b"}] * 5)
    batches = [pickle.loads(pickle.dumps(batch)) for batch in read_batches(path)]
    assert len(batches) == 3
    assert ids(trace for batch in batches for _, trace in parse_batch(batch)) == [f"t:{n}" for n in range(1, 6)]


def test_convert_from_standard_input(cli, tmp_path):
    done = cli("convert", "-", "-o", "native.jsonl.gz", stdin="\n".join([LINES[0], *["{"] * 3000]))
    assert done.returncode == 3
    assert "Unreadable records: 3,000" in done.stderr and len(done.stderr.splitlines()) == 11
    assert list(read_traces(tmp_path / "native.jsonl.gz")) == [read_one(tmp_path, LINES[0])]


def test_convert_never_overwrites_its_input(tmp_path):
    path = write_lines(tmp_path / "t.jsonl", *LINES)
    for source in (path, tmp_path):
        with pytest.raises(InputError, match="overwrite"):
            convert(source, out=path)


def test_one_stray_line_does_not_decide_the_format(tmp_path):
    traces, [problem] = read_all(write_lines(tmp_path / "t.jsonl", {"role": "user", "content": "Hi"}, *LINES))
    assert len(traces) == 3 and "t.jsonl:1: not a trace" in problem


def test_a_mistyped_field_is_refused(tmp_path):
    with pytest.raises(InputError, match="Did you mean 'output'"):
        read_all(write_lines(tmp_path / "t.jsonl", *LINES), columns={"ouput": "reply"})
