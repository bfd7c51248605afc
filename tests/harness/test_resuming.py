"""Which trials of an agent are played again, and which failures are held against it."""

import socket
import subprocess
import sys
from urllib.request import urlopen

import openai
import psutil
import pytest

import judgekit as jk
from tests.support.benching import eventually, is_gone, write
from tests.support.judge_server import JudgeServer, Reply

RIGHT = {"id": "right", "check": "answer_contains"}
SECRET = "sk-ant-api03-" + "a1B2" * 20
COUNTED = """
    import time
    from pathlib import Path

    def answer(task):
        here = Path(__file__).parent
        if task.input == "c" and (here / "hold").exists():
            (here / "held").touch()
            time.sleep(60)
        with (here / "calls.log").open("a") as log:
            log.write(task.input)
        if task.input == "c" and (here / "outage").exists():
            raise ConnectionResetError("gone")
        return (here / "prompt.txt").read_text()
"""


class Project:
    """An agent that notes each call, and answers with the text of a file."""

    def __init__(self, folder):
        self.folder = folder
        self.agent = f"{write(folder / 'a.py', COUNTED)}:answer"
        write(folder / "t.csv", "input,reference\na,one\nb,one\nc,one\n")
        write(folder / "prompt.txt", "one")

    def run(self, rubric=RIGHT, **options):
        """The tasks that were played this time, and each one's outcome."""
        log = write(self.folder / "calls.log", "")
        run = jk.run_agent(self.folder / "t.csv", self.agent, rubric, out=self.folder / "run", concurrency=1, **options)
        self.summary, self.grades = jk.summarize(run), list(run.grades())
        return log.read_text(), " ".join(grade.outcome for grade in self.grades)

    def stored(self):
        files = (file for file in (self.folder / "run").rglob("*") if file.is_file())
        return "".join(file.read_text("latin1") for file in files)


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


def test_a_killed_run_resumes_even_where_trials_hold_a_secret(project, tmp_path, caplog):
    write(tmp_path / "prompt.txt", f"one {SECRET}")
    rubric = write(tmp_path / "r.yaml", "[{id: discreet, check: no_leaks}]")
    (tmp_path / "hold").touch()
    flags = "--agent", project.agent, "-r", rubric, "-j", "1", "-o", "run"
    with subprocess.Popen([sys.executable, "-m", "judgekit", "run", "t.csv", *flags], cwd=tmp_path) as process:
        assert eventually((tmp_path / "held").exists)
        family = psutil.Process(process.pid).children(recursive=True)
        process.kill()
    assert eventually(lambda: all(is_gone(member.pid) for member in family))
    assert SECRET not in project.stored()
    (tmp_path / "hold").unlink()

    assert project.run(rubric) == ("c", "fail fail fail")
    assert "2 of 3 trials are done" in caplog.text
    assert SECRET not in project.stored()
    resumed = [(grade.content_hash, grade.verdicts) for grade in project.grades]
    assert project.run(rubric)[0] == "abc"
    assert [(grade.content_hash, grade.verdicts) for grade in project.grades] == resumed


def test_a_finished_run_is_played_again_and_says_so(project, tmp_path, caplog):
    assert project.run() == ("abc", "pass pass pass")
    assert "played again" not in caplog.text
    write(tmp_path / "prompt.txt", "two")
    assert project.run() == ("abc", "fail fail fail")
    assert "is finished, so every trial is played again" in caplog.text


def test_regrade_plays_nothing_and_takes_a_new_rubric_or_reference(project, tmp_path):
    with pytest.raises(jk.InputError, match="holds none of these trials"):
        project.run(regrade=True)
    project.run()
    write(tmp_path / "a.py", "raise SystemExit")
    with pytest.raises(jk.InputError, match="did not load"):
        project.run()
    assert project.run({"id": "two", "check": {"answer_contains": "two"}}, regrade=True) == ("", "fail fail fail")
    write(tmp_path / "t.csv", "input,reference\na,one\nb,two\nc,one\nd,one\n")
    assert project.run(regrade=True) == ("", "pass fail pass")
    assert "No result for 1 trial" in project.summary.stopped
    with pytest.raises(jk.InputError, match="Choose one"):
        project.run(regrade=True, fresh=True)


def test_a_masked_trial_is_never_checked_as_if_it_were_whole(project, tmp_path):
    write(tmp_path / "prompt.txt", f"one {SECRET}")
    project.run()
    project.run([RIGHT, {"id": "discreet", "check": "no_leaks"}], regrade=True)
    assert project.grades[0].results.items() >= {"right": "pass", "discreet": "unsure"}.items()
    write(tmp_path / "t.csv", "input,reference\na,two\nb,one\nc,one\n")
    assert project.run(regrade=True) == ("", "review pass pass")


def test_only_the_trials_that_met_an_outage_are_played_again(project, tmp_path):
    write(tmp_path / "prompt.txt", "two")
    (tmp_path / "outage").touch()
    assert (project.run(), project.summary.incomplete) == (("abc", "fail fail review"), True)
    assert project.run() == ("c", "fail fail review")
    assert project.run(fresh=True)[0] == "abc"
    write(tmp_path / "a.py", COUNTED + "    # edited\n")
    assert project.run()[0] == "abc"
    (tmp_path / "outage").unlink()
    assert (project.run(), project.summary.incomplete) == (("c", "fail fail fail"), False)
    assert project.run()[0] == "abc"


def test_a_judges_outage_costs_no_trial(project):
    rubric = {"id": "polite", "question": "Is it polite?"}
    assert project.run(rubric, judge=lambda messages: None) == ("abc", "review review review")
    assert project.run(rubric, judge=lambda messages: "yes") == ("", "pass pass pass")


def test_stored_trials_do_not_grow_with_what_the_agent_has_read(tmp_path):
    tasks = [str(write(tmp_path / f"{number:02}.txt", "one")) for number in range(30)]
    agent = write(tmp_path / "a.py", "def answer(task): return open(task.input).read()")
    jk.run_agent(tasks, f"{agent}:answer", RIGHT, out=tmp_path / "run", concurrency=1)
    sizes = [file.stat().st_size for file in (tmp_path / "run/trials").glob("*.trial.json")]
    assert (len(sizes), max(sizes) - min(sizes) < 10) == (30, True)


def raising(error, cause=None):
    def agent(task):
        raise error from cause

    return agent


def failing_to_handle_an_outage(task):
    try:
        raise ConnectionError
    except ConnectionError:
        return {}["fallback"]


def outcome_of(agent, rubric=RIGHT, **options):
    run = jk.run_agent([{"input": "Hi", "reference": "right"}], agent, rubric, **options)
    return next(run.grades()).outcome, jk.summarize(run).incomplete


@pytest.mark.parametrize(
    "agent",
    [
        raising(ValueError("refund of 500 exceeds the order total")),
        raising(RuntimeError("429 rate limit: ConnectionError, overloaded")),
        raising(type("ProductUnavailableError", (Exception,), {"code": 503})()),
        raising(TimeoutError()),
        raising(BrokenPipeError()),
        raising(ExceptionGroup("tools", [ConnectionError(), KeyError()])),
        failing_to_handle_an_outage,
        lambda task: {"output": "wrong", "stop_reason": "model_unavailable"},
    ],
)
def test_an_agents_own_failure_stands(agent):
    assert outcome_of(agent) == ("fail", False)


@pytest.mark.parametrize(
    "agent",
    [
        raising(type("RateLimitError", (Exception,), {})()),
        raising(RuntimeError("the graph failed"), ConnectionRefusedError()),
        raising(ExceptionGroup("calls", [ConnectionError()])),
        raising(type("ClientError", (Exception,), {"response": {"ResponseMetadata": {"HTTPStatusCode": 503}}})()),
    ],
)
def test_an_outage_is_unknown_even_to_a_check_that_nothing_could_fail(agent):
    assert outcome_of(agent, {"id": "calm", "check": "no_leaks"}) == ("review", True)


@pytest.mark.parametrize(("status", "outcome"), [(429, "review"), (401, "review"), (529, "review"), (400, "fail")])
def test_a_real_clients_error_is_told_by_its_status(status, outcome):
    def by_openai(task):
        with openai.OpenAI(base_url=server.url, api_key="unused", max_retries=0) as client:
            return client.chat.completions.create(model="m", messages=task.messages)

    with JudgeServer(lambda asked: Reply("500 tokens too many", status)) as server:
        assert outcome_of(by_openai)[0] == outcome


def test_a_refused_connection_is_an_outage():
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        assert outcome_of(lambda task: urlopen(f"http://127.0.0.1:{unheard.getsockname()[1]}")) == ("review", True)


@pytest.mark.parametrize(("error", "every"), [(ConnectionError, 3), (RuntimeError, 1)])
def test_a_baseline_that_could_not_answer_releases_nothing(error, every):
    tasks = [{"input": str(number), "reference": "right"} for number in range(150)]

    def old(task):
        return raising(error)(task) if int(task.input) % every == 0 else "right"

    base = jk.run_agent(tasks, old, RIGHT)
    new = jk.run_agent(tasks, lambda task: "wrong" if int(task.input) % 10 == 0 else "right", RIGHT)
    assert jk.gate(new, base).decision != "release"


def test_an_outage_among_held_out_tasks_leaves_the_run_incomplete():
    tasks = [{"input": f"q{number}", "reference": "right"} for number in range(20)]
    seen = {trace.request for trace in jk.run_agent(tasks, str, RIGHT, holdout="30%").traces()}

    def agent(task):
        return "right" if task.input in seen else raising(ConnectionError)(task)

    assert jk.summarize(jk.run_agent(tasks, agent, RIGHT, holdout="30%")).incomplete


def native(**outcome):
    return {"run_id": "r", "steps": [{"type": "message", "role": "assistant", "content": "wrong"}], "outcome": outcome}


@pytest.mark.parametrize(
    ("returned", "outcome"),
    [
        ({"output": "wrong", "success": True}, "review"),
        ({"output": "wrong", "reward": 1}, "review"),
        ({"messages": [{"role": "assistant", "content": "wrong"}], "status": "resolved"}, "review"),
        (native(status="success", reward=1), "review"),
        (native(success=True, error="KeyError"), "fail"),
        ({"output": "wrong", "success": False}, "fail"),
    ],
)
def test_an_agent_can_admit_a_failure_but_not_report_a_success(returned, outcome):
    assert outcome_of(lambda task: returned, "agent", checks_only=True)[0] == outcome
