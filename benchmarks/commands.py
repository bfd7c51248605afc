"""Every other command, at a usual size and at ten times that, through the CLI and through Python.

python -m benchmarks.commands [PART OF A JOB'S NAME]
"""

import csv
import gzip
import re
import shutil
import sys
import tempfile
from functools import partial
from pathlib import Path

from msgspec.structs import replace

import judgekit as jk
from benchmarks import inputs
from benchmarks.measure import DATA, JUDGEKIT, measure, row, table
from benchmarks.peers.server import chance
from judgekit.model.trace import Step, ToolCall, Trace
from tests.support.judge_server import JudgeServer, verdict

RUBRIC = "- {id: solved, check: recorded_success}\n- {id: good, question: 'Was it good?'}\n"
SHOP_AGENT = f"{inputs.SHOP}/agent.py:answer"
FOLDERS = {
    "AgentDojo": "agentdojo/runs",
    "ATIF": "harbor-atif/openhands_hello-world",
    "Claude Code": "claude-code/edit-permission-dialog",
    "Inspect": "inspect-docent",
    "Jaeger": "kagent-otel/helm.json",
    "Langfuse": "langfuse",
    "LangSmith": "langsmith",
    "Responses": "nemo-gym-responses",
    "SWE-agent": "swe-agent",
    "tau2-bench": "tau2-bench/gpt-4.1-airline.json",
}


class Erring:
    """Right four times in five, by the case number that each trace ends with."""

    name = "erring"

    async def complete(self, messages):
        case = re.search(r"Case (r\d+)", messages[-1]["content"])[1]
        return verdict("yes" if (chance(case) < 0.6) == (chance("right", case) < 0.8) else "no")


def cases(count):
    for trace in inputs.native(inputs.DOJO, count):
        yield replace(trace, steps=[*trace.steps, Step("message", "assistant", f"Case {trace.run_id}")])


def converting(path):
    return ["convert", path, "-o", "out.jsonl"], f"jk.convert({str(path)!r}, out='out.jsonl', on_error=len)"


def checking(path):
    return ["grade", path, "--checks-only"], f"jk.grade({str(path)!r}, checks_only=True)"


def copies(folder, source, megabytes):
    """A folder of copies of real files. Where their ids repeat, each is parsed in full and then reported."""
    files = [source] if source.is_file() else [f for f in source.rglob("*.*") if f.is_file()]
    folder.mkdir()
    for number in range(max(1, round(megabytes * 1e6 / sum(file.stat().st_size for file in files)))):
        for index, file in enumerate(files):
            shutil.copyfile(file, folder / f"{number}-{index}{file.suffix}")
    return folder


def one_trace(path, steps, result_bytes):
    with gzip.open(inputs.TAU, "rt") as file:
        text = (file.read() * 3)[:result_bytes]
    calls = [Step("tool_call", tool=ToolCall("read", {"page": n}, text)) for n in range(steps)]
    return inputs.write_lines(path, [Trace("one", [Step("message", "user", "Read it."), *calls])])


def jobs(folder, scale, server):
    """Each is a name, its usual size, and a function that prepares it and gives both ways to run it."""
    rubric, count = folder / "rubric.yaml", 2000 * scale
    rubric.write_text(RUBRIC)
    for name, source in FOLDERS.items():
        yield (
            f"Read {name}",
            "3 MB",
            lambda n=name, s=source: converting(copies(folder / n, inputs.TRACES / s, 3 * scale)),
        )
    yield (
        "Read spans",
        "10 MB",
        lambda: converting(inputs.write_lines(folder / "spans.jsonl", inputs.spans(340 * scale))),
    )
    yield "Check one large trace", "5 MB", lambda: checking(one_trace(folder / "large.jsonl", 5, 1_000_000 * scale))
    yield "Check one long trace", "1,000 steps", lambda: checking(one_trace(folder / "long.jsonl", 1000 * scale, 300))

    def judged():
        path, url = one_trace(folder / "large.jsonl", 5, 1_000_000 * scale), server.url
        python = f"jk.grade({str(path)!r}, judge='qwen3', base_url={url!r})"
        return ["grade", path, "--judge", "qwen3", "--base-url", url], python

    def pairs():
        path = inputs.write_lines(folder / "side.jsonl", cases(100 * scale))
        python = f"jk.prefer({str(path)!r}, {str(path)!r}, judge='qwen3', base_url={server.url!r})"
        return ["prefer", path, path, "--judge", "qwen3", "--base-url", server.url], python

    yield "Judge one large trace", "5 MB", judged
    yield "`prefer`", "100 pairs", pairs
    yield (
        "`run`",
        "40 trials",
        lambda: (
            ["run", "all", "--harness", "reference", "--trials", scale],
            f"jk.run_scenarios('all', 'reference', trials={scale})",
        ),
    )

    def with_an_agent():
        tasks = inputs.write_lines(folder / "tasks.jsonl", inputs.shop_tasks(200 * scale))
        return ["run", tasks, "--agent", SHOP_AGENT], f"jk.run_agent({str(tasks)!r}, {SHOP_AGENT!r})"

    def discovering():
        path = inputs.write_lines(folder / "airline.jsonl", inputs.tau_bench(200 * scale))
        return ["discover", path], f"jk.discover({str(path)!r})"

    def replaying():
        path = inputs.write_lines(folder / "replayed.jsonl", inputs.tau_bench(20 * scale))
        return ["replay", path], f"jk.replay_all({str(path)!r})"

    def to_a_precision():
        path = inputs.write_lines(folder / "many.jsonl", cases(count))
        flags = ["-r", rubric, "--judge", "qwen3", "--base-url", server.url, "--precision", "5%", "--cascade"]
        options = f"judge='qwen3', base_url={server.url!r}, precision=0.05, cascade=True"
        return ["grade", path, *flags], f"jk.grade({str(path)!r}, {str(rubric)!r}, {options})"

    yield "`run --agent`", "200 tasks", with_an_agent
    yield "`discover`", "200 traces", discovering
    yield "`replay`", "20 traces", replaying
    yield "`grade --precision 5% --cascade`", "2,000 traces", to_a_precision

    run, base, labels = (str(folder / name) for name in ("run", "base", "labels.csv"))

    def on_a_run(arguments, python):
        if not Path(run).exists():
            for out in (base, run):
                jk.grade(cases(count), rubric, judge=Erring(), out=out)
            with Path(labels).open("w") as file:
                rows = [(f"r{n}", "yes" if chance(f"r{n}") < 0.6 else "no") for n in range(0, count, 10)]
                csv.writer(file).writerows([("id", "good"), *rows])
        return arguments, python

    for name, arguments, python in [
        ("review export", [run, "-o", "out.csv"], f"jk.export_review({run!r}, 'out.csv')"),
        ("review import", [run, labels], f"jk.import_labels({run!r}, {labels!r})"),
        ("calibrate", [run], f"jk.calibrate({run!r})"),
        ("report", [run], f"from judgekit.reports import write_report; write_report({run!r})"),
        ("compare", [base, run], f"jk.compare({base!r}, {run!r})"),
        ("gate", [run, "--baseline", base], f"jk.gate({run!r}, {base!r})"),
        ("monitor", [run], f"jk.monitor([{run!r}])"),
    ]:
        yield f"`{name}`", "2,000 traces", partial(on_a_run, [*name.split(), *arguments], python)


def main(only=""):
    assert DATA.is_dir(), DATA
    table("Job", "Usual size", "CLI, s", "At 10x", "Python, s", "At 10x", "Peak MB at 10x")
    with (
        tempfile.TemporaryDirectory() as small,
        tempfile.TemporaryDirectory() as large,
        JudgeServer(lambda asked: "first" if "<first_run>" in asked.prompt else "yes") as server,
    ):
        for (name, size, usual), (_, _, tenfold) in zip(
            jobs(Path(small), 1, server), jobs(Path(large), 10, server), strict=True
        ):
            if only in name:
                ways = [usual(), tenfold()]
                cli = [measure([*JUDGEKIT, *arguments], allowed=(0, 1, 3)) for arguments, _ in ways]
                python = [measure([sys.executable, "-c", f"import judgekit as jk; {code}"]) for _, code in ways]
                row(name, size, *(f"{cost.cpu:.1f}" for cost in cli + python), round(cli[1].peak_mb))


if __name__ == "__main__":
    main(*sys.argv[1:])
