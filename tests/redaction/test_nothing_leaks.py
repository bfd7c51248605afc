"""In a network namespace that has only loopback, every connection and name lookup is seen by strace."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
KEY = "k3y-0f-no-known-shape-7391"
PLANTED = "ghp_" + "pL4nt3d" * 5

SESSION = f"""
import json, os, subprocess, sys
from tests.support.judge_server import PATHS, JudgeServer, Reply

line = {{"id": "t", "model": "llama-3", "messages": [
    {{"role": "user", "content": [{{"type": "image_url", "image_url": {{"url": "http://127.0.0.1:9/seen.png"}}}}]}},
    {{"role": "assistant", "content": "Use {PLANTED}"}}]}}
open("traces.jsonl", "w").write(json.dumps(line) + '\\n{{"broken": "{PLANTED}')
with JudgeServer(lambda asked: Reply("bad key {KEY}", 500) if asked.number == 0 else "yes") as server:
    os.environ.update({{f"{{provider.upper()}}_API_BASE": server.root + path for provider, path in PATHS.items()}})
    judges = [f"qwen3@{{server.url}}", "openai/gpt-4o", "anthropic/claude-sonnet-4-6", "gemini/gemini-2.5-flash"]
    watched = "strace -f --seccomp-bpf -qq -e trace=connect,sendto,sendmmsg -s0 -A -o ../calls".split()
    grading = ["grade", "traces.jsonl", "--panel", "--judge-all", *(f"--judge={{judge}}" for judge in judges)]
    for command in (grading, ["gate", "runs/traces"]):
        subprocess.run([*watched, sys.executable, "-m", "judgekit", *command])
    print("PORT", server.server_port, "WIRES", len({{asked.path for asked in server.requests}}))
    print([asked.body for asked in server.requests])
"""


def test_only_the_named_judge_is_contacted_and_no_secret_is_kept(tmp_path):
    isolate = ["unshare", "--map-root-user", "--net"] if os.name == "posix" and os.geteuid() else ["unshare", "--net"]
    if not all(map(shutil.which, ("unshare", "strace", "ip"))) or subprocess.run([*isolate, "true"]).returncode:
        pytest.skip("needs Linux with unshare, ip and strace")
    work = tmp_path / "work"
    work.mkdir()
    keys = {f"{name}_API_KEY": KEY for name in ("JUDGEKIT", "OPENAI", "ANTHROPIC", "GEMINI")}
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("LITELLM_")}
    session = subprocess.run(
        [*isolate, "sh", "-c", 'ip link set lo up && exec "$0" -c "$1"', sys.executable, SESSION],
        cwd=work,
        env=inherited | keys | {"PYTHONPATH": str(ROOT)},
        capture_output=True,
        text=True,
    )
    port, wires = re.search(r"PORT (\d+) WIRES (\d+)", session.stdout).groups()
    assert wires == "3"
    contacted = set(re.findall(r'sin6?_port=htons\((\d+)\).*?"(.*?)"', (tmp_path / "calls").read_text()))
    assert contacted == {(port, "127.0.0.1")}
    kept = b"".join(file.read_bytes() for file in (work / "runs/traces").iterdir()).decode(errors="replace")
    assert "[TOKEN_1]" in kept
    assert not [secret for secret in (KEY, PLANTED) if secret in kept + session.stdout + session.stderr]
