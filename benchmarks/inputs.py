"""Large inputs, made by repeating real records under new ids."""

import gzip
import json
from itertools import cycle, islice

import msgspec
from msgspec.structs import replace

from benchmarks.measure import DATA
from judgekit import read_traces

TRACES = DATA / "traces"
TAU = TRACES / "tau-bench/gpt-4o-airline.json.gz"
DOJO = TRACES / "agentdojo/llama-3.3-70b-instruct.jsonl.gz"


def write_lines(path, records):
    with path.open("wb") as file:
        file.writelines(msgspec.json.encode(record) + b"\n" for record in records)
    return path


def repeated(records, count):
    return enumerate(islice(cycle(records), count))


def native(source, count):
    """Four trials a task, spread over eight weeks."""
    for n, trace in repeated(list(read_traces(source)), count):
        day = f"2026-{10 + n % 56 // 28}-{1 + n % 28:02}T12:00:00"
        yield replace(trace, run_id=f"r{n}", trial=n % 4, task=replace(trace.task, id=f"task{n // 4}"), started_at=day)


def tau_bench(count):
    with gzip.open(TAU) as file:
        return (run | {"task_id": n // 4, "trial": n % 4} for n, run in repeated(json.load(file), count))


def chat(count):
    return ({"id": f"r{n}", "model": "gpt-4o", "messages": run["traj"]} for n, run in enumerate(tau_bench(count)))


def flat(count):
    items = [json.loads(line) for line in (DATA / "labels/nq301/items.jsonl").read_text().splitlines()]
    return ({"id": f"r{n}", "input": item["input"], "output": item["output"]} for n, item in repeated(items, count))
