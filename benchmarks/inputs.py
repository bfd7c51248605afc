"""Large inputs, made by repeating real records under new ids."""

import csv
import gzip
import json
from itertools import cycle, islice
from pathlib import Path

import msgspec
from msgspec.structs import replace

from benchmarks.measure import DATA
from judgekit import read_traces

TRACES = DATA / "traces"
SHOP = Path(__file__).parents[1] / "examples/shop"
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


def spans(count):
    """A log in which a thousand traces are under way at once."""
    recorded = json.loads((TRACES / "strands-spans/openai_agents_genai_live_spans.json").read_text())
    recorded = recorded if isinstance(recorded, list) else recorded["spans"]
    for first in range(0, count, 1000):
        together = range(first, min(first + 1000, count))
        yield from (span | {"trace_id": f"{n + 1:032x}"} for span in recorded for n in together)


def shop_tasks(count):
    with (SHOP / "tasks.csv").open() as file:
        return (task | {"id": f"t{n}"} for n, task in repeated(list(csv.DictReader(file)), count))


def flat(count):
    items = [json.loads(line) for line in (DATA / "labels/nq301/items.jsonl").read_text().splitlines()]
    return ({"id": f"r{n}", "input": item["input"], "output": item["output"]} for n, item in repeated(items, count))
