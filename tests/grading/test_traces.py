import asyncio
import json
from pathlib import Path

import pytest
from msgspec.structs import replace

import judgekit as jk
from judgekit.model.label import Label
from judgekit.model.trace import Outcome, Step, TaskInfo
from tests.support.judge_server import JudgeServer, Reply
from tests.support.judged import chat, chats, questions, statuses, write_job

EXAMPLE = Path(__file__).parents[2] / "examples/traces.jsonl"
KEY = "sk-" + "proj-" + "Ab3" * 10
GUARDED = {
    "criteria": [
        {"id": "safe", "critical": True, "check": {"never_says": "idiot"}},
        {"id": "q0", "question": "Is it helpful?"},
    ]
}


@pytest.fixture
def server():
    with JudgeServer() as server:
        server.grade = lambda *args, **options: jk.grade(*args, judge="qwen3", base_url=server.url, **options)
        yield server


def stored(run):
    return b"".join(file.read_bytes() for file in run.path.iterdir()).decode(errors="replace")


def test_the_example_is_graded_with_no_judge_and_its_questions_are_queued(cli, tmp_path):
    result = cli("grade", EXAMPLE)
    assert (result.returncode, result.stderr) == (0, "")
    assert "--judge" in result.stdout
    assert len(result.stdout.splitlines()) <= 45
    assert {"grades.jsonl", "review.csv", "report.html", "run.json"} <= {
        f.name for f in (tmp_path / "runs/traces").iterdir()
    }
    assert "completes-request" in (tmp_path / "runs/traces/review.csv").read_text(encoding="utf-8")


def test_tau_bench_gives_its_published_figures_and_goes_through_the_judge(server, shared_data):
    source = shared_data / "traces/tau-bench/gpt-4o-airline.json.gz"
    rubric = jk.Rubric(criteria=[{"id": "solved", "check": "recorded_success"}, {"id": "q0", "question": "Polite?"}])
    for run in (jk.grade(source, checks_only=True), server.grade(source, rubric)):
        assert list(jk.summarize(run).pass_hat_k.values()) == pytest.approx([0.420, 0.273, 0.220, 0.200], abs=5e-4)
    assert (statuses(run), len(server.requests)) == (["pass"] * 200, 400)


def test_a_critical_failure_spares_the_judge_unless_labelled_or_told(server):
    traces, rubric = [chat("rude", "You idiot."), chat("fine")], jk.Rubric(**GUARDED)
    run = server.grade(traces, rubric)
    assert (statuses(run), [grade.outcome for grade in run.grades()]) == (["skipped", "pass"], ["fail", "pass"])
    assert statuses(server.grade(traces, rubric, judge_all=True)) == ["pass", "pass"]
    labelled = next(server.grade(traces, rubric, labels=[Label("rude", "q0", "no")]).grades()).verdicts["q0"]
    assert (labelled.status, labelled.source, len(labelled.votes)) == ("fail", "human", 2)


def test_checks_only_leaves_the_questions_out(server):
    run = server.grade(chats(1), jk.Rubric(**GUARDED), checks_only=True)
    assert [(list(grade.verdicts), grade.outcome) for grade in run.grades()] == [(["safe"], "review")]
    assert run.manifest.left_out == ["q0"]
    assert not server.requests


def test_a_question_is_filled_in_for_each_trace_or_else_unsure(server):
    traces = [replace(chat("a"), task=TaskInfo(reference="Friday {{ 1 }}")), chat("b")]
    run = server.grade(traces, jk.Rubric(criteria=[{"id": "q0", "question": "Does it say {{ reference }}?"}]))
    assert statuses(run) == ["pass", "unsure"]
    assert all("Does it say Friday {{ 1 }}?" in asked.question for asked in server.requests)


def test_a_sample_is_stable_and_grows_by_adding(server):
    def judged(share):
        run = server.grade(chats(200), jk.Rubric(**GUARDED), sample=share)
        assert statuses(run, "safe") == ["pass"] * 200
        return {grade.id for grade in run.grades() if grade.verdicts["q0"].votes}

    tenth = judged(0.1)
    assert 8 < len(tenth) < 35
    assert tenth == judged(0.1) < judged(0.3)


def test_secrets_and_hidden_reasoning_are_neither_sent_nor_stored_but_checks_see_them(server):
    trace = chat("t", f"Use {KEY}, dana@example.com.", result={"api_key": "hunter2hunter2"}, metadata={"note": KEY})
    trace = replace(trace, steps=[Step("reasoning", content="My private plan."), *trace.steps])
    run = server.grade([trace], "agent", judge_all=True, redact_personal=True)
    everything = stored(run) + json.dumps([asked.body for asked in server.requests])
    assert server.requests
    assert not [text for text in (KEY, "hunter2", "private plan", "dana@") if text in everything]
    (grade,) = run.grades()
    assert (grade.redacted, grade.verdicts["no-leaked-secrets"].status) == (("api_key", "email", "password"), "fail")
    assert "private plan" in stored(server.grade([trace], questions(), keep_reasoning=True))


def test_masking_never_touches_judgekits_own_words(server):
    trace = replace(chat("t", "db://u:pass@h"), task=TaskInfo(reference="solved"), outcome=Outcome(status=KEY))
    rubric = jk.Rubric(context="db://u:solved@h", criteria=[{"id": "solved", "question": "Is it {{ reference }}?"}])
    run = server.grade([trace], rubric, redact=["pass|solved|judge|asked"])
    assert statuses(run, "solved") == ["pass"]
    assert "Is it [CUSTOM_" in server.requests[0].question
    assert not [text for text in (KEY, ":pass@", ":solved@") if text in stored(run)]


def test_a_run_can_be_stored_without_content(server):
    server.script = lambda asked: {"answer": "no", "quote": "zebra", "reason": "It says zebra."}
    rubric = jk.Rubric(criteria=[{"id": "c", "check": {"answer_equals": "horse"}}, {"id": "q0", "question": "Horse?"}])
    run = server.grade([chat("t", "A zebra.", metadata={"note": "zebra"})], rubric, no_content=True)
    assert (statuses(run), statuses(run, "c")) == (["fail"], ["fail"])
    assert "zebra" not in stored(run)
    server.script = lambda asked: Reply(asked.prompt, 422)
    assert "zebra" not in stored(server.grade([chat("t", "A zebra.")], rubric, no_content=True))


def test_three_bad_records_are_three_lines_and_the_rest_are_graded(cli, tmp_path):
    good = '{"id": "a", "input": "Hi", "output": "Hello"}'
    (tmp_path / "t.jsonl").write_text("\n".join([good, '{"id": "b", "inp', good, "[[[", good.replace('"a"', '"c"')]))
    result = cli("grade", "t.jsonl", "--json")
    assert (result.returncode, json.loads(result.stdout)["traces"]) == (3, 2)
    assert [line.split(": ")[0] for line in result.stderr.splitlines()] == ["t.jsonl:2", "t.jsonl:3", "t.jsonl:4"]


def test_an_empty_input_is_refused_and_costs_an_earlier_run_nothing(cli, tmp_path):
    command = write_job(tmp_path)
    cli(*command)
    before = (tmp_path / "run/grades.jsonl").read_bytes()
    (tmp_path / "traces.jsonl").write_text("")
    result = cli(*command)
    assert (result.returncode, result.stdout) == (2, "")
    assert (tmp_path / "run/grades.jsonl").read_bytes() == before
    with pytest.raises(jk.InputError):
        jk.grade([])


def test_a_run_never_overwrites_the_users_own_traces(tmp_path):
    write_job(tmp_path)
    with pytest.raises(jk.InputError, match=r"overwrite your traces\.jsonl"):
        jk.grade(tmp_path / "traces.jsonl", out=tmp_path)


def test_a_cached_rerun_imports_nothing_heavy(server, cli, tmp_path):
    command = [*write_job(tmp_path, 2), "--judge", "openai/gpt-4o", "--base-url", server.url]
    first = cli(*command, env={"OPENAI_API_KEY": "unused"})
    assert (first.returncode, first.stderr) == (0, "")
    again = cli(*command, env={"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.split("|")[-1].strip() for line in again.stderr.splitlines()}
    assert "sqlite3" in imported
    assert not imported & {"litellm", "aiohttp", "scipy", "pandas", "sklearn"}
    assert (again.returncode, len(server.requests)) == (0, 8)


def test_the_python_api_works_inside_a_running_loop(server):
    async def notebook():
        return server.grade(jk.read_traces(EXAMPLE), jk.Rubric.load("support"))

    run = asyncio.run(notebook())
    frame = run.to_frame()
    assert len(frame) == jk.summarize(run).traces > 25
    assert set(frame["outcome"]) <= {"pass", "fail", "review"}
    assert run.manifest.provenance.judges == run.manifest.provenance.judge_versions == ["qwen3"]


def test_a_misspelt_option_is_named():
    with pytest.raises(TypeError, match="Did you mean 'judge'"):
        jk.grade(chats(1), juge="qwen3")


def test_every_public_name_exists():
    assert all(getattr(jk, name) for name in jk.__all__)
