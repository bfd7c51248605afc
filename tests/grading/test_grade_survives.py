"""Whatever stops `grade`, the same command then gives the same grades, and pays again only for requests in flight."""

import csv
import os
import random
import signal
import subprocess
import sys
import threading
import time
from collections import Counter

import pytest

from judgekit import grade, summarize
from judgekit.judges import sender
from tests.support.judge_server import JudgeServer, Reply, verdict
from tests.support.judged import chats, questions, write_job

pytestmark = pytest.mark.skipif(os.name != "posix", reason="uses signals and resource limits")

IN_FLIGHT = 4
REQUESTS = 40 * 2 * 2


def opinion(asked):
    return random.Random(asked.record + asked.question.split("?")[0]).choice(["yes", "no"])


@pytest.fixture
def job(tmp_path):
    with JudgeServer(opinion) as server:
        arguments = [*write_job(tmp_path, 40), "--judge", "qwen3", "--base-url", server.url, "-j", str(IN_FLIGHT)]

        def start(*more, **options):
            command = [sys.executable, "-m", "judgekit", *arguments, *more]
            return subprocess.Popen(
                command, cwd=tmp_path, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, **options
            )

        def finish(*more, **options):
            process = start(*more, **options)
            return process.communicate()[1], process.returncode

        clean = grade(tmp_path / "traces.jsonl", tmp_path / "rubric.yaml", judge="qwen3", base_url=server.url)
        server.requests.clear()
        server.start, server.finish = start, finish
        server.is_whole = lambda run="run": (
            (tmp_path / run / "grades.jsonl").read_bytes() == (clean.path / "grades.jsonl").read_bytes()
        )
        yield server


@pytest.mark.parametrize("how", ["SIGKILL", "SIGINT"])
def test_being_stopped_at_random_moments(job, how):
    stops = 3
    moments = random.Random(how).sample(range(5, REQUESTS - 20, 2 * IN_FLIGHT), stops)

    def script(asked):
        if asked.number in moments:
            job.process.send_signal(getattr(signal, how))
        time.sleep(0.005)
        return opinion(asked)

    job.script = script
    for _ in moments:
        process = job.process = job.start()
        assert "Traceback" not in process.communicate()[1]
        assert process.returncode in (-signal.SIGKILL, 130)
    assert job.finish() == ("", 0)
    assert job.is_whole()
    assert len(job.requests) <= REQUESTS + stops * IN_FLIGHT


def test_ctrl_c_ends_a_run_that_waits_for_its_pipe(job, tmp_path):
    command = [sys.executable, "-m", "judgekit", "grade", "-", "--judge", "qwen3", "--base-url", job.url]
    with subprocess.Popen(command, cwd=tmp_path, stdin=subprocess.PIPE) as process:
        while not (tmp_path / "runs/stdin/cache.sqlite").exists():
            time.sleep(0.01)
        process.send_signal(signal.SIGINT)
        try:
            assert process.wait(60) == 130
        finally:
            process.kill()


def test_being_killed_while_writing_loses_no_label(job, tmp_path):
    job.finish()
    sheet = tmp_path / "run/review.csv"
    with sheet.open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    with sheet.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows([row | {"label": "no"} for row in rows[:3]] + rows[3:])
    for name in ("grades.jsonl", "run.json", "labels.json", "review.csv"):
        path = tmp_path / "run" / name
        before, process = path.exists() and path.stat().st_ino, job.start()
        while process.poll() is None and (path.exists() and path.stat().st_ino) == before:
            time.sleep(0.001)
        process.kill()
        process.communicate()
    assert job.finish()[1] == 0
    assert (tmp_path / "run/grades.jsonl").read_text().count('"source":"human"') == 3
    assert len(job.requests) == REQUESTS


@pytest.mark.parametrize("room", [2_000, 60_000])
def test_a_full_disk(job, room):
    import resource

    message, status = job.finish(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)))
    assert (status, len(message.splitlines())) == (2, 1)
    assert job.finish() == ("", 0)
    assert job.is_whole()
    assert len(job.requests) <= REQUESTS + IN_FLIGHT


def test_a_second_process_on_one_run_is_turned_away(job):
    asked_once, go_on = threading.Event(), threading.Event()
    job.script = lambda asked: asked_once.set() or (go_on.wait(120) and opinion(asked))
    first = job.start()
    assert asked_once.wait(120)
    message, status = job.finish()
    go_on.set()
    first.communicate()
    assert (status, first.returncode) == (2, 0)
    assert "another judgekit process" in message
    assert job.is_whole()
    assert len(job.requests) == REQUESTS


def test_two_processes_on_one_cache(job):
    processes = [job.start("--out", name, "--cache", "shared.sqlite") for name in "ab"]
    assert [process.communicate()[1] for process in processes] == ["", ""]
    assert job.is_whole("a")
    assert job.is_whole("b")


def test_a_judge_that_is_flaky_in_every_way_over_ten_thousand_verdicts(tmp_path, monkeypatch):
    monkeypatch.setattr(sender, "FIRST_WAIT", 0.001)
    attempts, answered = Counter(), Counter()
    faults = [
        Reply("busy", 500),
        Reply("overloaded", 529),
        Reply("slow down", 429, {"Retry-After": "0"}),
        Reply(hang_up=True),
        Reply(""),
        Reply('{"reason": "cut', finish="length"),
        Reply(None, refusal="No."),
        Reply(verdict("yes") + verdict("no")),
    ]

    def flaky(asked):
        key = asked.prompt.partition("Where is")[2]
        attempts[key] += 1
        chance = random.Random(f"{key}{attempts[key]}")
        if (draw := chance.random()) < 0.0002:
            server.closing.wait(60)
        if draw < 0.1:
            return chance.choice(faults)
        answered[key] += 1
        return opinion(asked)

    with JudgeServer(flaky) as server:
        for _ in range(5):
            run = grade(chats(1250), questions(8), judge="qwen3", base_url=server.url, out=tmp_path, timeout=5)
            if not summarize(run).incomplete:
                break
        expected = {
            (a.record.split("Order ")[1].split()[0], a.question.split("point ")[1][0]): opinion(a)
            for a in server.requests
        }
    graded = {(g.id, name[1]): verdict.status for g in run.grades() for name, verdict in g.verdicts.items()}
    assert graded == {key: "pass" if answer == "yes" else "fail" for key, answer in expected.items()}
    assert (len(graded), len(answered), set(answered.values())) == (10_000, 20_000, {1})
