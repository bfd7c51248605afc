"""judgekit writes only in a folder that it made, and no run is lost to another."""

import shutil
from pathlib import Path

import pytest

import judgekit as jk
from tests.support.folders import contents, run_command, write_traces

pytestmark = pytest.mark.usefixtures("here")


def outcomes(run):
    return [grade.outcome for grade in jk.Run.load(run).grades()]


@pytest.mark.parametrize("flags", ["", "--no-content", "--out runs/exp1"])
def test_a_folder_with_someone_elses_run_json_is_not_a_run(flags):
    write_traces("runs/exp1/traces.jsonl", success=True)
    Path("runs/exp1/run.json").write_text('{"seed": 7}')
    before = contents()
    assert "would overwrite your" in run_command(f"grade runs/exp1 --checks-only {flags}")
    assert contents() == before


@pytest.mark.parametrize("out", ["notes", "notes/todo.txt", "data", "data/run", "link/run", "data/t.jsonl"])
def test_nothing_is_written_in_a_users_folder_or_an_input(out):
    write_traces("data/t.jsonl")
    write_traces("notes/todo.txt")
    Path("link").symlink_to("data")
    before = contents()
    assert "Give --out" in run_command(f"grade data --out {out}")
    assert contents() == before


def test_the_working_folder_can_be_graded_again_and_again(here):
    write_traces("t.jsonl", success=True)
    assert [run_command("grade . --checks-only") for _ in range(2)] == [0, 0]
    assert outcomes(f"runs/{here.name}") == ["pass"] * 3


def test_an_input_under_runs_is_read_afresh_each_time():
    write_traces("runs/exp1/a.jsonl", 1, f"sk-ant-api03-{'x7Kq2Vb9Lm' * 5}", success=True)
    assert run_command("grade runs/exp1 --checks-only") == 0
    write_traces("runs/exp1/b.jsonl", 1, id="b", success=False)
    assert run_command("grade runs/exp1 --checks-only") == 0
    assert outcomes("runs/exp1-graded") == ["fail", "fail"]
    assert sorted(path.name for path in Path("runs/exp1").iterdir()) == ["a.jsonl", "b.jsonl"]


@pytest.mark.parametrize("source", ["runs/t", "runs/t/traces.jsonl", "'runs/*'", "'runs/*/traces.jsonl'"])
def test_a_masked_copy_is_never_graded(source):
    run_command(f"grade {write_traces('t.jsonl', 1, 'password=Hunter22x')}")
    assert "masked" in run_command(f"grade {source} --out other")
    assert not Path("other").exists()


def test_a_masked_copy_is_known_by_any_name(here):
    run_command(f"grade {write_traces('t.jsonl')}")
    Path("latest.jsonl").symlink_to("runs/t/traces.jsonl")
    for source in "latest.jsonl", Path("runs/t/traces.jsonl").resolve().as_uri():
        assert "masked" in run_command(f"grade {source} --out other")


def test_two_inputs_of_one_name_do_not_share_the_default_folder(here):
    write_traces("day1/traces.jsonl", success=True)
    write_traces("day2/traces.jsonl", success=False)
    assert run_command("grade day1/traces.jsonl --checks-only") == 0
    assert "holds a run of day1/traces.jsonl" in run_command("grade day2/traces.jsonl --checks-only")
    assert outcomes("runs/traces") == ["pass"] * 3
    assert run_command(f"grade {here}/day2/../day1/traces.jsonl --checks-only") == 0
    assert not Path("runs/traces/previous-run").exists()


def test_a_masked_file_name_still_resumes():
    write_traces("acme.jsonl")
    assert [run_command("grade acme.jsonl --redact acme") for _ in range(2)] == [0, 0]


@pytest.mark.parametrize(("second", "answer"), [("a.jsonl", "changed"), ("b.jsonl", "ok")])
def test_a_run_that_is_replaced_is_kept_and_named(caplog, second, answer):
    jk.grade(write_traces("a.jsonl", success=True), checks_only=True, out="run")
    for _ in range(2):
        jk.grade(write_traces(second, answer=answer, success=False), checks_only=True, out="run")
    assert (outcomes("run/previous-run"), outcomes("run")) == (["pass"] * 3, ["fail"] * 3)
    (message,) = caplog.messages
    assert "kept in run/previous-run" in message


def test_more_traces_or_another_rubric_replace_nothing(caplog):
    jk.grade(write_traces("a.jsonl"), out="run")
    jk.grade([write_traces("a.jsonl", 5), write_traces("b.jsonl", 1, id="b")], "support", out="run")
    assert (caplog.messages, Path("run/previous-run").exists()) == ([], False)


def test_a_run_is_not_gated_against_itself():
    solved = {"id": "solved", "check": "recorded_success"}
    write_traces("t.jsonl", 100, success=True)
    jk.grade("t.jsonl", solved, out="a")
    Path("link").symlink_to("a")
    shutil.copytree("a", "copy")
    for baseline in "a", "./a/", "link", "copy":
        assert "are one run" in run_command(f"gate a --baseline {baseline}")
    jk.grade("t.jsonl", solved, out="copy")
    assert run_command("gate a --baseline copy") == 0


@pytest.mark.parametrize(
    "line",
    [
        "calibrate run -o run/grades.jsonl",
        "calibrate run -o t.jsonl",
        "calibrate run --labels l.csv -o l.csv",
        "review export run -o t.jsonl",
        "review export run -o l.csv",
        "review export run -o run/cache.sqlite",
        "monitor run --html t.jsonl",
        "monitor run --html run/report.html",
        "convert t.jsonl -o t.jsonl",
        "convert t.jsonl -o run/traces.jsonl",
        "tune run -r r.yaml -o r.yaml --judge qwen3",
        "grade t.jsonl -r r.yaml -o new --judge qwen3 --cache t.jsonl",
    ],
)
def test_no_output_lands_on_an_input_or_a_file_of_the_run(line):
    Path("r.yaml").write_text("id: ok\nquestion: Right?\n")
    Path("l.csv").write_text("id,criterion,label\nt0,ok,no\n")
    jk.grade(write_traces("t.jsonl"), "r.yaml", out="run", labels="l.csv")
    before = contents()
    assert isinstance(run_command(line), str)
    assert contents() == before


def test_a_run_is_still_one_without_its_hidden_files():
    jk.grade(write_traces("t.jsonl"), out="run")
    shutil.copytree("run", "downloaded", ignore=shutil.ignore_patterns(".*"))
    assert run_command("grade t.jsonl -o downloaded") == 0
