import json
import socket
import subprocess
import sys
from contextlib import ExitStack

import fsspec
import pytest

from judgekit import grade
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


def test_the_budget_holds_across_workers(job):
    job.marker.touch()
    *_, usage = job(workers=2, max_cost=0.02, price=(1, 1))
    assert 0.01 < usage.cost_usd <= 0.02


def test_a_dask_cluster_gives_the_same_grades_though_a_worker_is_killed(job, tmp_path):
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
