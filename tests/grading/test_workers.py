import json
import random
import socket
import subprocess
import sys
import tracemalloc
from contextlib import ExitStack
from types import SimpleNamespace

import fsspec
import pytest

from judgekit import grade, read_traces
from judgekit.grading.workers import _numbered
from judgekit.readers import chunks, read_batches, spool
from judgekit.readers.batching import read_batches_or_chunks
from tests.support.judge_server import JudgeServer

CHECKS = '''
import os, pathlib, signal
from judgekit import Check, Verdict

class Survives(Check):
    """Kills the first worker that meets trace 700."""

    marker: str

    def run(self, trace):
        if trace.run_id == "t700" and not pathlib.Path(self.marker).exists():
            pathlib.Path(self.marker).touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return Verdict.of(len(trace.run_id) % 2 == 0)
'''


@pytest.fixture
def job(tmp_path):
    """Several batches of traces, one of them unreadable and one a duplicate; and the grades of a single process."""
    lines = [json.dumps({"id": f"t{n}", "input": "Hi " * 700, "output": f"Answer {n}"}) for n in [*range(1500), 3]]
    lines[900] = "{broken"
    (tmp_path / "traces.jsonl").write_text("\n".join(lines))
    (tmp_path / "mine.py").write_text(CHECKS)
    marker = tmp_path / "killed"
    (tmp_path / "rubric.yaml").write_text(
        f"- {{id: own, check: {{survives: '{marker}'}}}}\n- {{id: q, question: Good}}"
    )
    with JudgeServer(lambda asked: "no" if "7" in asked.record else "yes") as server:
        settings = {"checks": [tmp_path / "mine.py"], "judge": "qwen3", "base_url": server.url, "sample": 0.03}

        def graded(source=tmp_path / "traces.jsonl", **options):
            run = grade(source, tmp_path / "rubric.yaml", **settings, **options)
            return list(run.grades()), list(run.traces()), run.manifest.unreadable, run.manifest.usage

        marker.touch()
        graded.alone, graded.marker = graded(), marker
        marker.unlink()
        yield graded


def test_processes_give_the_same_grades_though_one_is_killed(job):
    assert job(workers=2) == job.alone
    assert job.marker.exists()
    assert (len(job.alone[0]), job.alone[2]) == (1499, 2)


@pytest.mark.parametrize("opening", [b"", b"\xef\xbb\xbf\n"])
def test_chunks_hold_just_the_records_and_places_of_their_file(tmp_path, monkeypatch, opening):
    chance = random.Random(0)
    lines = [b'{"input": "%b", "output": "a"}' % (b"x" * chance.randint(1, 300)) for _ in range(200)]
    (tmp_path / "t.jsonl").write_bytes(
        opening + b"".join(line + chance.choice([b"\n", b"\r\n\n"]) for line in lines)[:-1]
    )
    whole = [raw for batch in read_batches(tmp_path / "t.jsonl") for raw in batch]
    for size in (7, 150, 1000):
        monkeypatch.setattr(chunks, "FEWEST_BYTES", 1)
        monkeypatch.setattr(chunks, "MOST_BYTES", size)
        parts = read_batches_or_chunks([tmp_path / "t.jsonl"], None, None, None, divide=True)
        numbered = list(_numbered(parts, lambda work, part: SimpleNamespace(result=lambda: work(part))))
        assert len(numbered) > 30
        assert [raw for chunk in numbered for raw in chunk.records()] == whole


def test_a_log_need_not_fit_in_memory(tmp_path, monkeypatch):
    events = (
        {"conversation_id": n % 50, "role": ("user", "assistant")[n // 50 % 2], "content": f"{n} " + "word " * 4000}
        for n in range(2000)
    )
    (tmp_path / "log.jsonl").write_text("\n".join(map(json.dumps, events)))
    monkeypatch.setattr(spool, "IN_MEMORY", 1 << 20)
    tracemalloc.start()
    sizes = [len(trace.steps) for trace in read_traces(tmp_path / "log.jsonl")]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (sizes, peak < (tmp_path / "log.jsonl").stat().st_size / 3) == ([40] * 50, True)


def test_the_budget_holds_across_workers(job):
    job.marker.touch()
    *_, usage = job(workers=2, max_cost=0.02, price=(1, 1))
    assert 0.01 < usage.cost_usd <= 0.02


def test_a_dask_cluster_gives_the_same_grades_though_a_worker_is_killed(job, tmp_path, monkeypatch):
    distributed = pytest.importorskip("distributed")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    address, local = (
        f"tcp://127.0.0.1:{port}",
        ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"],
    )
    worker = ["worker", address, "--nthreads", "1", "--no-nanny", "--local-directory", tmp_path, *local]
    fsspec.filesystem("memory").pipe("bucket/traces.jsonl", (tmp_path / "traces.jsonl").read_bytes())
    with ExitStack() as stack:
        for command in (["scheduler", "--port", str(port), *local], worker, worker):
            process = subprocess.Popen([sys.executable, "-m", "dask", *command], stderr=subprocess.DEVNULL)
            stack.enter_context(process)
            stack.callback(process.kill)
        with distributed.Client(address, timeout=90) as client:
            client.wait_for_workers(2, timeout=90)
            assert job("memory://bucket/traces.jsonl", cluster=address) == job.alone
            assert len(client.nthreads()) == 1
            # Where the workers can reach the file, they read it.
            monkeypatch.setattr(chunks.Chunk, "_lines", None)
            assert job(cluster=address) == job.alone
