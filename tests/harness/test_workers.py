"""The processes of agents and harnesses: what one trial does must cost no other, and nothing may outlive the run."""

import os
import signal
import subprocess
import sys

import psutil
import pytest

import judgekit as jk
from tests.support.benching import eventually, is_gone, play, write

RIGHT = {"id": "right", "check": "answer_contains"}
PREAMBLE = "import asyncio, os, socket, subprocess, sys, threading, time\nfrom pathlib import Path\nkept = []\n"


def agent_file(folder, body):
    lines = "".join(f"    {line}\n" for line in body)
    return f"{write(folder / 'a.py', f'{PREAMBLE}def answer(task):{chr(10)}{lines}')}:answer"


def run_in_turn(agent, trials=3):
    tasks = [{"input": f"q{number}", "reference": f"q{number}"} for number in range(trials)]
    return jk.run_agent(tasks, agent, RIGHT, concurrency=1, deadline=30)


def outcomes(run):
    return " ".join(grade.outcome for grade in run.grades())


@pytest.mark.parametrize(("ending", "status"), [("sys.exit(3)", 3), ("return 'from the child'", 0)])
def test_a_fork_answers_no_task(tmp_path, ending, status):
    body = [f"if not (child := os.fork()): {ending}", "return f'{task.input} {os.waitpid(child, 0)[1] >> 8}'"]
    answers = [trace.answer for trace in run_in_turn(agent_file(tmp_path, body)).traces()]
    assert answers == [f"q{number} {status}" for number in range(3)]


def test_nor_does_a_fork_of_a_harness(tmp_path):
    source = """
        def run(task, model, tools):
            if not (child := os.fork()):
                sys.exit(3)
            return str(os.waitpid(child, 0)[1] >> 8)
    """
    ((trace, _),) = play(tmp_path, "input: x", source)
    assert trace.answer == "3"


ODD = [
    ("return __import__('functools').reduce(lambda inner, _: [inner], range(120), 'q1')", "review"),
    ("return __import__('functools').reduce(lambda inner, _: [inner], range(50_000), 'q1')", "fail"),
    ("return '\\ud800'", "fail"),
    ("raise ValueError('\\ud800')", "fail"),
    ("raise type('Mute', (Exception,), {'__str__': None})()", "fail"),
    ("next(iter([]))", "fail"),
    ("raise KeyboardInterrupt", "fail"),
    ("return cancelled()", "fail"),
]


@pytest.mark.parametrize("own_process", [True, False])
def test_an_odd_reply_costs_only_its_trial(tmp_path, own_process):
    body = ["async def cancelled(): raise asyncio.CancelledError"]
    body += [f"if task.input == 'q{2 * place}': {line}" for place, (line, _) in enumerate(ODD)]
    agent = agent_file(tmp_path, [*body, "return task.input"])
    if not own_process:
        exec((tmp_path / "a.py").read_text(), names := {})
        agent = names["answer"]
    run = run_in_turn(agent, 2 * len(ODD))
    assert outcomes(run) == " ".join(f"{outcome} pass" for _, outcome in ODD)
    assert "timeout" not in {trace.outcome.stop_reason for trace in run.traces()}


def test_stray_bytes_from_a_worker_cost_only_their_trial(tmp_path):
    sockets = "(s for s in __import__('gc').get_objects() if type(s) is socket.socket and s.fileno() > 0)"
    stray = f"[s.sendall(b'stray' * 9) for s in {sockets}]"
    agent = agent_file(tmp_path, [f"if task.input == 'q1': {stray}", "return task.input"])
    errors = [trace.outcome.error for trace in run_in_turn(agent).traces()]
    assert errors == [None, "its process sent something other than the answer", None]


@pytest.mark.parametrize(
    ("leak", "workers"),
    [
        ("pass", 1),
        ("kept.extend(open(os.devnull) for _ in range(60))", 2),
        ("[threading.Thread(target=time.sleep, args=[60]).start() for _ in range(60)]", 2),
        ("[os.system('sleep 60 &') for _ in range(12)]", 2),
        ("kept.append(__import__('opentelemetry.trace').trace.get_tracer('t').start_span('never ended'))", 4),
    ],
)
def test_a_worker_that_leaks_is_replaced(tmp_path, leak, workers):
    run = run_in_turn(agent_file(tmp_path, [leak, "return str(os.getpid())"]), 4)
    assert len({trace.answer for trace in run.traces()}) == workers


def test_a_worker_that_dies_between_trials_fails_neither(tmp_path):
    agent = agent_file(tmp_path, ["threading.Timer(0.1, os._exit, [1]).start()", "return task.input"])

    def wait_for_its_death():
        workers = [worker for child in psutil.Process().children() for worker in child.children()]
        assert eventually(lambda: all(is_gone(worker.pid) for worker in workers))

    tasks = [{"input": "a", "reference": "a"}, {"input": "b", "reference": "b"}]
    assert outcomes(jk.run_agent(tasks, agent, RIGHT, concurrency=1, on_trial=wait_for_its_death)) == "pass pass"


STARTS_CHILDREN = [
    "pool = __import__('concurrent.futures').futures.ProcessPoolExecutor(1)",
    "pids = [os.getpid(), pool.submit(os.getpid).result()]",
    "pids += [subprocess.Popen(['sleep', '60'], start_new_session=own).pid for own in (False, True)]",
    "daemon = 'sleep 60 >/dev/null 2>&1 & echo $!'",
    "pids.append(int(subprocess.check_output(daemon, shell=True, start_new_session=True)))",
    "Path(__file__).with_name('draft').write_text(' '.join(map(str, pids)))",
    "Path(__file__).with_name('draft').rename(Path(__file__).with_name('pids'))",
]


@pytest.mark.parametrize(("ending", "outcome"), [("return task.input", "pass"), ("os.kill(os.getpid(), 9)", "fail")])
def test_no_child_outlives_the_run(tmp_path, ending, outcome):
    run = run_in_turn(agent_file(tmp_path, [*STARTS_CHILDREN, ending]), 1)
    assert (outcomes(run), next(run.traces()).outcome.wall_time_s < 20) == (outcome, True)
    assert eventually(lambda: all(map(is_gone, (tmp_path / "pids").read_text().split())), 5)


@pytest.mark.parametrize("victim", ["judgekit", "launcher"])
def test_nor_a_run_that_is_killed(tmp_path, victim):
    agent = agent_file(tmp_path, [*STARTS_CHILDREN, "time.sleep(60)"])
    command = [sys.executable, "-m", "judgekit", "run", write(tmp_path / "t.csv", "input\na\n"), "--agent", agent]
    with subprocess.Popen(command, cwd=tmp_path) as process:
        assert eventually((tmp_path / "pids").exists)
        (launcher,) = psutil.Process(process.pid).children()
        os.kill(process.pid if victim == "judgekit" else launcher.pid, signal.SIGKILL)
        assert process.wait(20) == (-9 if victim == "judgekit" else 2)
    assert eventually(lambda: all(map(is_gone, [launcher.pid, *(tmp_path / "pids").read_text().split()])), 10)
