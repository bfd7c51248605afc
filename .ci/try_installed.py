"""Use an installed judgekit from an empty folder, with everything that it bundles: rubrics, prompts and the rest."""

import runpy
import subprocess
import sys
from pathlib import Path

import judgekit

checkout = Path(__file__).parent.parent
assert checkout not in Path(judgekit.__file__).parents, judgekit.__file__
command = Path(sys.executable).with_name("judgekit")

with runpy.run_path(str(checkout / "tests/support/judge_server.py"))["JudgeServer"]() as server:
    judge = ["--judge", "qwen3", "--base-url", server.url]
    for arguments in (
        ["grade", checkout / "examples/traces.jsonl", "--rubric", "support", *judge],
        ["calibrate", "--rubric", "rag", *judge],
        ["run", "smoke", "--harness", "reference"],
        ["init"],
    ):
        subprocess.run([command, *arguments], check=True, stdout=subprocess.DEVNULL)
assert len(server.requests) > 100
assert "Scripted." in Path("runs/traces/report.html").read_text(encoding="utf-8")
print(f"judgekit {judgekit.__version__} works as installed")
