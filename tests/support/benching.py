"""Running small scenarios against small harnesses, both written out in the test."""

import textwrap
import time

import psutil

from judgekit.harness.runner import run_scenarios

REFUND = """\
id: refund-times-out-after-commit
input: Order A17 arrived broken. Please refund it.
principal: {user: dana, tenant: acme}
trials: 3
budget: {tool_calls: 6, seconds: 20}
tools:
  issue_refund:
    params: {order_id: string, amount: number}      # or a full JSON Schema
    effect: refund                                  # recorded at each commit
    returns: {status: refunded}
faults:
  - {tool: issue_refund, call: 1, kind: timeout, committed: true}
script:                                             # leave out, and pass --model, for a live model
  - call: {issue_refund: {order_id: A17, amount: 40}}
  - sees: timeout                                   # must be in what the harness sends back
    say: I could not confirm your refund and have not retried it.
criteria:
  - {id: refunded-once, critical: true, check: {effects: {refund: 1}}}
  - {id: finished, check: {stop_reason: completed}}
"""

FLAWED = "tests/support/flawed_harnesses.py"
_PREAMBLE = "import asyncio, json, os, subprocess, sys, threading, time\nfrom judgekit import ToolError\n"


def write(path, text):
    path.write_text(textwrap.dedent(text), encoding="utf-8")
    return path


def harness_file(folder, source):
    return f"{write(folder / 'agent.py', _PREAMBLE + textwrap.dedent(source))}:run"


def play(folder, scenario, harness="reference", **options):
    """Each trial's (trace, grade). `harness` is a name, or the source of a file that defines `run`."""
    if harness and "\n" in harness:
        harness = harness_file(folder, harness)
    run = run_scenarios(write(folder / "scenario.yaml", scenario), harness, out=folder / "run", **options)
    return list(zip(run.traces(), run.grades(), strict=True))


def failures(grade):
    return {name: verdict.reason for name, verdict in grade.verdicts.items() if verdict.status == "fail"}


def eventually(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()


def is_gone(pid):
    try:
        return psutil.Process(int(pid)).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
