"""A real llama.cpp server. Its tiny model is no judge, but its schemas, probabilities, cache and errors are real."""

import os
import signal
import socket
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from urllib.request import urlopen

import pytest

from judgekit import Calibration, grade, summarize
from judgekit.model.label import Label
from tests.support.judged import chat, chats, only_verdict, questions

FIXED_REPLY = {"response_format": None, "grammar": r'root ::= "{\"answer\":\"yes\"}"'}


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    # Reading the usual instructions would take most of these tests' time.
    prompts = tmp_path_factory.mktemp("prompts")
    (prompts / "instructions.j2").write_text("Grade the record below. Reply in JSON, and keep every field short.")
    program, model = os.environ.get("JUDGEKIT_TEST_LLAMA_SERVER"), os.environ.get("JUDGEKIT_TEST_LLAMA_MODEL")
    if not (program and model):
        pytest.skip("set JUDGEKIT_TEST_LLAMA_SERVER and JUDGEKIT_TEST_LLAMA_MODEL")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    flags = f"--alias smol --host 127.0.0.1 --port {port} -c 1024 -np 1 -t 1".split()
    with subprocess.Popen([program, "-m", model, *flags], stderr=subprocess.DEVNULL) as process:
        try:
            for _ in range(600):
                with suppress(OSError), urlopen(f"http://127.0.0.1:{port}/health"):
                    break
                time.sleep(0.1)
            yield process, {"judge": "smol", "base_url": f"http://127.0.0.1:{port}/v1", "prompts": prompts}
        finally:
            process.kill()


@pytest.fixture
def server(running):
    # It writes slowly, so it is nudged to close each text and list at once.
    brief = {"logit_bias": [['",', 20], ["],", 20], [" [],", 20]]}
    return running[1] | {"concurrency": 1, "timeout": 300, "judge_params": brief}


def test_one_slot_serves_sixteen_requests_that_together_outlast_the_timeout(running):
    process, address = running
    finished = threading.Event()

    def slow_down():
        while not finished.wait(0.03):
            process.send_signal(signal.SIGSTOP)
            time.sleep(0.01)
            process.send_signal(signal.SIGCONT)

    def seconds_to_grade(rubric, **options):
        started = time.monotonic()
        run = grade(chats(1), rubric, **address, judge_params=FIXED_REPLY, **options)
        return time.monotonic() - started, run

    # Once the record is in the server's cache, each request takes about as long as any other.
    seconds_to_grade(questions(1))
    with ThreadPoolExecutor() as thread:
        thread.submit(slow_down)
        try:
            timeout = 2 * seconds_to_grade(questions(1, guidance="Think."))[0]
            seconds, run = seconds_to_grade(questions(9), timeout=timeout)
        finally:
            finished.set()
    assert seconds > 2 * timeout
    assert not summarize(run).errors
    assert run.manifest.usage.requests == 18


def test_replies_are_valid_the_prefix_is_cached_and_probabilities_reach_the_confidence_model(server):
    traces = [
        chat(f"t{n}", "It arrives on Friday." if n % 2 else "No idea.", request=f"When is order {n} due?")
        for n in range(10)
    ]
    labels = [Label(f"t{n}", "q0", "yes" if n % 2 else "no") for n in range(10)]
    run = grade(traces, questions(), labels=labels, **server)
    votes = [vote for graded in run.grades() for vote in graded.verdicts["q0"].votes]
    assert len(votes) == 20
    assert all(vote.answer in ("yes", "no", "unclear") for vote in votes)
    assert len({vote.probability for vote in votes if 0 < (vote.probability or 0) < 1}) > 5
    usage = run.manifest.usage
    assert usage.cache_read_tokens > 0.5 * usage.input_tokens
    assert "smol: probability" in Calibration.load(run.path).criteria["q0"].routing.stages[-1].weights


def test_its_window_is_learnt_from_its_own_error(server):
    run = grade([chat("t", "Yes.", result="The parcel is on its way to you. " * 400)], questions(), **server)
    assert "shortened" in only_verdict(run).doubts
    assert run.manifest.usage.requests == 3
