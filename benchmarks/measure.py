"""What one process costs, as the kernel counts it."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median
from typing import NamedTuple

DATA = Path(os.environ.get("JUDGEKIT_DATA") or Path(__file__).parents[2] / "shared" / "data").absolute()
JUDGEKIT = [sys.executable, "-m", "judgekit"]

# A child's peak memory starts from its parent's, so a small process in between does the measuring.
_WAITER = """
import os, subprocess, sys
child = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL)
_, status, used = os.wait4(child.pid, 0)
print(os.waitstatus_to_exitcode(status), used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)
"""


class Cost(NamedTuple):
    cpu: float
    wall: float
    peak_mb: float


def measure(command, env=None, cwd=None, allowed=(0,)):
    """Run a command, in an empty folder unless one is given."""
    with tempfile.TemporaryDirectory() as empty:
        started = time.monotonic()
        done = subprocess.run(
            [sys.executable, "-S", "-c", _WAITER, *map(str, command)],
            cwd=cwd or empty,
            env=os.environ | (env or {}),
            capture_output=True,
            text=True,
        )
        wall = time.monotonic() - started
    status, cpu, peak = done.stdout.split()
    if int(status) not in allowed:
        raise SystemExit(f"{command} exited with {status}:\n{done.stderr[-3000:]}")
    return Cost(float(cpu), wall, float(peak))


def typical(costs):
    return Cost(*map(median, zip(*costs, strict=True)))


def table(*titles):
    print(f"\n| {' | '.join(titles)} |\n|{'---|' * len(titles)}")


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)
