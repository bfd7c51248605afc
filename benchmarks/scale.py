"""Checks-only grading: CPU against a bare parse of the same file, memory as the file grows, and more workers.

python -m benchmarks.scale [parse] [memory] [workers] [cluster] [adding] [answer]
"""

import random
import sys
import tempfile
import time
from itertools import islice
from pathlib import Path

import psutil

from benchmarks import inputs
from benchmarks.measure import JUDGEKIT, measure, row, table, typical
from judgekit.model.verdict import Vote
from judgekit.model.votes import combine
from tests.support.reviewing import refresh
from tests.support.stored_runs import check, question, store_run
from tests.support.viewing import viewing

CAP_MB = 500
BARE = "import json, sys\nfor line in open(sys.argv[1], 'rb'): json.loads(line)"


def graded(path, *flags):
    return measure([*JUDGEKIT, "grade", path, "--checks-only", *flags])


def parse(folder):
    table("Input", "Traces", "KB a trace", "`json.loads`, s", "`grade --checks-only`, s", "Ratio")
    for name, count, make in [
        ("tau-bench lines", 40_000, inputs.tau_bench),
        ("Chat messages", 40_000, inputs.chat),
        ("Native, from tau-bench", 40_000, lambda count: inputs.native(inputs.TAU, count)),
        ("Native, from AgentDojo", 40_000, lambda count: inputs.native(inputs.DOJO, count)),
        ("Flat question and answer", 200_000, inputs.flat),
    ]:
        path = inputs.write_lines(folder / "traces.jsonl", make(count))
        pairs = [(measure([sys.executable, "-c", BARE, path]), graded(path)) for _ in range(3)]
        bare, ours = (typical(costs).cpu for costs in zip(*pairs, strict=True))
        size = path.stat().st_size / count / 1000
        row(name, f"{count:,}", f"{size:.1f}", f"{bare:.2f}", f"{ours:.2f}", f"{ours / bare:.1f}x")


def memory(folder):
    """Under a hard limit on the memory that the process may write to, past which an allocation fails."""
    table("Input", "Traces", "File, MB", "CPU s", f"Peak MB, of {CAP_MB} allowed")
    for name, count, make in [
        ("Native, from AgentDojo", 100_000, lambda count: inputs.native(inputs.DOJO, count)),
        ("Native, from AgentDojo", 1_000_000, lambda count: inputs.native(inputs.DOJO, count)),
        ("Spans, interleaved", 50_000, inputs.spans),
    ]:
        path = inputs.write_lines(folder / "traces.jsonl", make(count))
        cost = measure(["prlimit", f"--data={CAP_MB * 10**6}", *JUDGEKIT, "grade", path, "--checks-only"])
        row(name, f"{count:,}", f"{path.stat().st_size / 1e6:,.0f}", f"{cost.cpu:.0f}", round(cost.peak_mb))


def workers(folder):
    table("One worker, wall s", "Two", "Ratio")
    path = inputs.write_lines(folder / "traces.jsonl", inputs.tau_bench(100_000))
    rounds = [[graded(path, "--workers", count) for count in (1, 2)] for _ in range(3)]
    one, two = (typical(costs).wall for costs in zip(*rounds, strict=True))
    row(f"{one:.1f}", f"{two:.1f}", f"{one / two:.2f}x")


def cluster(folder):
    from distributed import LocalCluster

    table("Coordinator, CPU s", "Workers", "Coordinator's share")
    path = inputs.write_lines(folder / "traces.jsonl", inputs.tau_bench(100_000))
    with LocalCluster(host="127.0.0.1", n_workers=2, threads_per_worker=1, dashboard_address=None) as local:
        processes = [psutil.Process(worker.pid) for worker in local.workers.values()]

        def spent():
            return sum(process.cpu_times().user + process.cpu_times().system for process in processes)

        before = spent()
        own = graded(path, "--cluster", local.scheduler_address).cpu
        theirs = spent() - before
    row(f"{own:.1f}", f"{theirs:.1f}", f"{own / (own + theirs):.1%}")


def adding(folder):
    table("Input", "All 200,100, CPU s", "Wall s", "Adding the last 100, CPU s", "Wall s", "Ratio of CPU")
    for name, make in [("Flat question and answer", inputs.flat), ("tau-bench lines", inputs.tau_bench)]:
        lines, run = iter(make(200_100)), folder / name
        first = inputs.write_lines(folder / "first.jsonl", islice(lines, 200_000))
        more = inputs.write_lines(folder / "more.jsonl", lines)
        whole = graded(first, more)
        graded(first, "--out", run)
        added = graded(more, "--out", run, "--add")
        seconds = (f"{one:.2f}" for one in (whole.cpu, whole.wall, added.cpu, added.wall))
        row(name, *seconds, f"{added.cpu / whole.cpu:.3f}")


def answer(folder):
    """From posting an answer to the viewer until its overview has come back with that answer in the figures."""
    table("Questions", "Median s", "Slowest s")
    chance = random.Random(0)

    def verdict():
        said = "yes" if chance.random() < 0.8 else "no"
        return combine([Vote("j", order, said, chance.choice([0.6, 0.8, 0.9, 0.95])) for order in ("ab", "ba")], "yes")

    for count in (1, 3, 5):
        questions = {f"q{n}": question() for n in range(count)}
        rows = ({"rule": "pass"} | {name: verdict() for name in questions} for _ in range(100_000))
        run = store_run(folder / str(count) / "run", {"rule": check()} | questions, rows)
        refresh(run)
        said = {(grade.id, name): grade.verdicts[name].value for grade in run.grades() for name in questions}
        with viewing(run.path) as viewer:
            viewer.request(viewer.page())
            # Nobody has read ten traces by the time that the viewer has loaded scikit-learn.
            time.sleep(5)
            times = []
            for number, item in enumerate(viewer.api("work")["work"]["items"][:50]):
                for ask in item["questions"]:
                    start, label = time.perf_counter(), said[item["id"], ask["criterion"]] if number % 15 else "no"
                    given = {"row": ask["row"], "sample": ask["sample"], "criterion": ask["criterion"]}
                    viewer.api("answer", given | {"trace_id": item["id"], "label": label, "annotator": "ann"})
                    if number >= 39:
                        assert viewer.api("status")["version"] in viewer.request(viewer.page())[1]
                        times.append(time.perf_counter() - start)
        # The first takes in the answers of all the traces before it.
        del times[0]
        row(count, f"{sorted(times)[len(times) // 2]:.2f}", f"{max(times):.2f}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (parse, memory, workers, cluster, adding, answer)}
    for name in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as folder:
            parts[name](Path(folder))
