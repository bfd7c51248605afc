"""The table in docs/harness.md: the bundled suite against the reference harness and each example.

pip install openai-agents 'pydantic-ai-slim[openai]' langchain langchain-openai
python benchmarks/harnesses.py
"""

import resource
import shlex
import sys
import time
from importlib.metadata import version
from pathlib import Path

from judgekit.harness.runner import run_scenarios
from judgekit.harness.summary import summarize_harness

EXAMPLES = Path(__file__).parent.parent / "examples" / "harnesses"
HARNESSES = {
    "Reference": {"harness": "reference"},
    f"OpenAI Agents SDK {version('openai-agents')}": {"harness": EXAMPLES / "with_openai_agents.py"},
    f"pydantic-ai {version('pydantic-ai-slim')}": {"harness": EXAMPLES / "with_pydantic_ai.py"},
    f"LangGraph {version('langgraph')}": {"harness": EXAMPLES / "with_langgraph.py"},
    "Command over MCP": {"command": shlex.join([sys.executable, str(EXAMPLES / "over_mcp.py")])},
}


def cpu_seconds() -> float:
    return sum(sum(resource.getrusage(who)[:2]) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))


def main() -> None:
    wall, cpu = time.perf_counter(), cpu_seconds()
    trials = summarize_harness(run_scenarios("all", "reference", trials=10)).overall.trials
    print(f"{trials} reference trials: {time.perf_counter() - wall:.1f} s, {cpu_seconds() - cpu:.1f} CPU-s\n")
    print("| Harness | L1 | L2 | L3 | CPU-s | Fails |\n|---|---|---|---|---|---|")
    for name, options in HARNESSES.items():
        cpu = cpu_seconds()
        summary = summarize_harness(run_scenarios("all", **options))
        levels = [f"{round(f.success.least * f.trials)}/{f.trials}" for f in summary.by_level.values()]
        fails = ", ".join(flaw.scenario for flaw in summary.flaws) or "none"
        print("|", " | ".join([name, *levels, f"{cpu_seconds() - cpu:.0f}", fails]), "|", flush=True)


if __name__ == "__main__":
    main()
