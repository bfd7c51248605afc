"""Checks-only grading: CPU against a bare parse of the same file, memory as the file grows, and more workers.

python -m benchmarks.scale [parse] [memory] [workers]
"""

import sys
import tempfile
from pathlib import Path

from benchmarks import inputs
from benchmarks.measure import JUDGEKIT, measure, row, table, typical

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
    table("Traces", "File, MB", "CPU s", "Peak MB")
    for count in (20_000, 200_000):
        path = inputs.write_lines(folder / "traces.jsonl", inputs.native(inputs.DOJO, count))
        cost = graded(path)
        row(f"{count:,}", f"{path.stat().st_size / 1e6:,.0f}", f"{cost.cpu:.1f}", round(cost.peak_mb))


def workers(folder):
    table("Workers", "Wall s, 100,000 tau-bench lines")
    path = inputs.write_lines(folder / "traces.jsonl", inputs.tau_bench(100_000))
    for count in (1, 2):
        row(count, f"{graded(path, '--workers', count).wall:.1f}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (parse, memory, workers)}
    for name in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as folder:
            parts[name](Path(folder))
