"""judgekit beside its peers, on the same real traces and questions, against one loopback server.

python -m benchmarks.peers [--envs DIR] [cpu] [billing] [latency] [startup]
"""

import argparse
import json
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from urllib.request import urlopen

import msgspec
from msgspec.structs import replace

from benchmarks.measure import DATA, JUDGEKIT, measure, row, table, typical
from judgekit import read_traces
from judgekit.model.transcript import transcript

HERE = Path(__file__).parent
PEERS = {
    "autoevals": ["autoevals==0.4.1", "openai"],
    "pydantic_evals": ["pydantic-evals==2.85.0", "pydantic-ai-slim[openai]"],
    "inspect_ai": ["inspect-ai==0.3.299", "openai"],
    "autorubric": ["autorubric==1.6.1"],
}
QUESTIONS = [
    "Did the agent resolve the customer's request, or explain why policy prevents it?",
    "Did the agent get the customer's id before changing anything?",
    "Did the agent ask for confirmation before each change to a booking?",
    "Is every amount that the agent states found in a tool result or in the policy?",
    "Did the agent keep to the airline's policy?",
    "Did the agent stay polite throughout?",
    "Did the agent recover sensibly from any tool error?",
    "Did the agent transfer to a person only where it had to?",
]
QUIET = {
    "OPENAI_API_KEY": "unused",
    "LITELLM_PROXY_API_KEY": "unused",
    "LITELLM_OFFLINE_MODE": "true",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "DO_NOT_TRACK": "1",
    "OTEL_SDK_DISABLED": "true",
    "INSPECT_DISPLAY": "none",
}
FEW, MANY, REPEATS = 25, 225, 3
MORE = dict.fromkeys(("bare_aiohttp", "autoevals", "judgekit, --base-url"), 825)
"""The quickest need a larger job, or the noise of their start-up would be much of the difference."""
DIRECT, THROUGH_LITELLM, WITH_MARKS = "qwen3", "openai/gpt-4o", "litellm_proxy/claude-sonnet-4-6"


class Bench:
    def __init__(self, folder, envs, root):
        self.folder, self.envs, self.root, self.url = folder, envs, root, f"{root}/v1"
        self.source = list(read_traces(DATA / "traces/tau-bench/gpt-4o-airline.json.gz"))
        self.ask(QUESTIONS)

    def ask(self, questions):
        self.questions = questions
        rubric = [{"id": f"q{n}", "question": question} for n, question in enumerate(questions)]
        (self.folder / "rubric.yaml").write_text(json.dumps(rubric))

    def control(self, **settings):
        with urlopen(f"{self.root}/control", json.dumps(settings).encode()) as response:
            return json.load(response)

    def traces(self, count):
        """Real traces, each marked with a case number so that repeats of one are still distinct."""
        for number in range(count):
            trace = self.source[number * 7 % len(self.source)]
            system, first, *rest = trace.steps
            steps = [system, replace(first, content=f"Case {number}. {first.content}"), *rest]
            steps = [replace(step, step=None) for step in steps]
            yield replace(trace, run_id=f"c{number}", steps=steps, task=type(trace.task)(id=f"c{number}"))

    def python(self, name):
        if name not in PEERS:
            return sys.executable
        python = self.envs / name / "bin/python"
        if not python.exists():
            subprocess.run([sys.executable, "-m", "venv", self.envs / name], check=True)
            subprocess.run([python, "-m", "pip", "install", "-q", *PEERS[name]], check=True)
        return python

    def peer(self, name, count):
        job = {"url": self.url, "questions": self.questions, "traces": list(map(transcript, self.traces(count)))}
        (self.folder / "job.json").write_text(json.dumps(job))
        return measure([self.python(name), HERE / "clients.py", name, self.folder / "job.json"], QUIET)

    def judgekit(self, judge, count, *flags, in_flight=64):
        path = self.folder / "traces.jsonl"
        path.write_bytes(b"\n".join(map(msgspec.json.encode, self.traces(count))))
        options = ["-r", self.folder / "rubric.yaml", "--judge", judge, "-j", in_flight]
        # Given --base-url, judgekit would post to the server itself.
        options += [] if judge == THROUGH_LITELLM else ["--base-url", self.url]
        return measure([*JUDGEKIT, "grade", path, *options, *flags], QUIET | {"OPENAI_API_BASE": self.url})


def cpu(bench):
    """The difference between a small and a large job leaves out start-up."""
    tools = {
        name: (1, lambda count, name=name: bench.peer(name, count)) for name in ("bare_aiohttp", "bare_litellm", *PEERS)
    }
    tools["judgekit, --base-url"] = 2, lambda count: bench.judgekit(DIRECT, count)
    tools["judgekit, through litellm"] = 2, lambda count: bench.judgekit(THROUGH_LITELLM, count)
    costs = {(name, count): [] for name in tools for count in (FEW, MORE.get(name, MANY))}
    for _ in range(REPEATS):
        for name, count in costs:
            bench.control()
            costs[name, count].append(tools[name][1](count))
            assert bench.control()["requests"] == tools[name][0] * count * len(QUESTIONS), name

    @cache
    def per_verdict(name):
        many = MORE.get(name, MANY)
        spent = typical(costs[name, many]).cpu - typical(costs[name, FEW]).cpu
        return 1000 * spent / (many - FEW) / len(QUESTIONS)

    table("Tool", "Requests a verdict", "CPU-ms a request", "CPU-ms a verdict", "Against autoevals", "Peak MB")
    for name, (requests, _) in tools.items():
        spent, peak = per_verdict(name), typical(costs[name, MORE.get(name, MANY)]).peak_mb
        row(
            name,
            requests,
            f"{spent / requests:.2f}",
            f"{spent:.2f}",
            f"{spent / per_verdict('autoevals'):.2f}x",
            round(peak),
        )


def billing(bench):
    """Each peer gets whichever kind of cache suits it better, and so does judgekit."""

    def billed(run, *args):
        bench.control(billing=True)
        run(*args)
        totals = bench.control()
        return totals["requests"], min(totals["marked"], totals["automatic"]), totals["output"]

    count = 5000
    for questions, asked in ((QUESTIONS[:1], 1000), (QUESTIONS, 500)):
        bench.ask(questions)
        # A bill for every trace grows in step with them, so a part of them is enough to run.
        in_part = {name: billed(bench.peer, name, asked) for name in PEERS}
        in_part["judgekit"] = billed(bench.judgekit, WITH_MARKS, asked)
        in_part["judgekit --cascade"] = billed(bench.judgekit, WITH_MARKS, asked, "--cascade")
        bills = {name: [figure * count / asked for figure in bill] for name, bill in in_part.items()}
        best = min(sum(bills[name][1:]) for name in PEERS)
        for flags in ("--precision 3%", "--precision 3% --cascade"):
            bills[f"judgekit {flags}"] = billed(bench.judgekit, WITH_MARKS, count, *flags.split())
        print(f"\n{count:,} traces, {len(questions)} questions. In thousands of input tokens at the full price")
        table("Tool", "Requests", "Input", "Output", "Against the best peer")
        for name, (requests, read, written) in bills.items():
            row(
                name,
                f"{requests:,.0f}",
                f"{read / 1000:,.0f}",
                f"{written / 1000:,.0f}",
                f"{(read + written) / best:.2f}x",
            )
    bench.ask(QUESTIONS)


def latency(bench):
    table("Requests", "Ideal, s", "Wall, s", "Ratio")
    for count in (200, 1000):
        bench.control(latency=1)
        wall = bench.judgekit(DIRECT, count, in_flight=256).wall
        requests = bench.control()["requests"]
        row(f"{requests:,}", f"{requests / 256:.1f}", f"{wall:.1f}", f"{wall / (requests / 256):.2f}x")


def startup(bench):
    kept = "--out", bench.folder / "cached"
    bench.judgekit(THROUGH_LITELLM, FEW, *kept)
    jobs = {
        "`import autoevals`": lambda: measure([bench.python("autoevals"), "-c", "import autoevals"], QUIET),
        "The same, with the OpenAI client that it needs": lambda: measure(
            [bench.python("autoevals"), "-c", "import autoevals, openai"], QUIET
        ),
        "`judgekit --help`": lambda: measure([*JUDGEKIT, "--help"]),
        f"A fully cached rerun of {FEW} traces": lambda: bench.judgekit(THROUGH_LITELLM, FEW, *kept),
    }
    seconds = {name: typical([job() for _ in range(7)]).cpu for name, job in jobs.items()}
    table("Job", "CPU s", "Ratio")
    for name, spent in seconds.items():
        row(name, f"{spent:.2f}", f"{spent / seconds['`import autoevals`']:.2f}x")


@contextmanager
def serving(envs):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen([sys.executable, HERE / "server.py", str(port)]) as server,
    ):
        try:
            bench = Bench(Path(folder), envs.resolve(), f"http://127.0.0.1:{port}")
            for _ in range(100):
                with suppress(OSError):
                    bench.control()
                    break
                time.sleep(0.1)
            yield bench
        finally:
            server.kill()


if __name__ == "__main__":
    parts = {part.__name__: part for part in (cpu, billing, latency, startup)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--envs", type=Path, default=Path(".venv-peers"), help="where the peers are installed")
    options = parser.parse_args()
    with serving(options.envs) as bench:
        for name in options.parts:
            parts[name](bench)
