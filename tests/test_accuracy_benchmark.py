"""The benchmark behind docs/accuracy.md."""

import json
import re

from benchmarks import accuracy
from benchmarks.outcomes import SETS


def test_the_prompts_hide_the_truth_and_the_answers_are_scored(shared_data, tmp_path, capsys):
    command = ["--offline", str(tmp_path), "--sets", "airline", "--ways", "plain"]
    accuracy.main(command)
    prompts = "".join(file.read_text() for file in tmp_path.rglob("*.txt"))
    ids = re.findall(r"^======== PROMPT (\w+)", prompts, re.MULTILINE)
    assert len(ids) == 50 and "<reference" not in prompts and '"reward"' not in prompts

    reply = {"reason": "It is fine.", "evidence": [], "answer": "yes", "confidence": 0.9}
    (tmp_path / "answers.jsonl").write_text("\n".join(json.dumps({"id": one} | reply) for one in ids))
    accuracy.main(command)
    failures = sum(not case.passed for case in SETS["airline"].split("test")[0])
    assert f"| All | plain | {failures} of 50 |  | 0 of {failures} | 0 of {50 - failures} |" in capsys.readouterr().out


def test_no_measured_trace_is_a_ruling_or_in_the_part_for_tuning(shared_data):
    for one in SETS.values():
        (measured, rulings), (tuned, _) = one.split("test"), one.split("tune")
        assert {case.trace.run_id for case in measured}.isdisjoint(case.trace.run_id for case in rulings)
        assert {case.group for case in measured}.isdisjoint(case.group for case in tuned)
