"""What a list in the reference means depends on its source, so these go through the readers."""

import json

import pytest

import judgekit as jk
from judgekit.rubric import Criterion

TARGETS = ["45", "90"]


def inspect_log(said):
    sample = {"id": 1, "epoch": 1, "input": "?", "target": TARGETS, "messages": said}
    return {"version": 2, "eval": {"task": "t", "model": "m"}, "samples": [sample]}


def tau_bench(said):
    task = {"user_id": "u", "instruction": "Ask.", "actions": [], "outputs": TARGETS}
    return [{"task_id": 1, "trial": 1, "reward": 0, "domain": "retail", "info": {"task": task}, "traj": said}]


def tau2(said):
    criteria = {"actions": [], "communicate_info": TARGETS}
    task = {"id": "1", "user_scenario": {"instructions": "Ask."}, "evaluation_criteria": criteria}
    run = {"task_id": "1", "trial": 1, "reward_info": {"reward": 0}, "messages": said}
    return {"info": {"environment_info": {"domain_name": "retail"}}, "tasks": [task], "simulations": [run]}


def row(said):
    return [{"id": "r", "input": "?", "output": said[-1]["content"], "reference": TARGETS}]


@pytest.mark.parametrize(
    ("source", "check", "answer", "right"),
    [
        (inspect_log, "answer_equals", "90", "pass"),
        (inspect_log, "answer_equals", "91", "fail"),
        (inspect_log, "answer_contains", "It is 45", "pass"),
        (inspect_log, "answer_close_to", "It is 90.0", "pass"),
        (inspect_log, {"answer_contains": {"need": "all"}}, "It is 45", "fail"),
        (inspect_log, {"answer_equals": {"any_order": True}}, "45", "fail"),
        (tau_bench, "answer_contains", "It is 45", "fail"),
        (tau_bench, "answer_contains", "45 and 90", "pass"),
        (tau_bench, "answer_equals", "45", "fail"),
        (tau2, "answer_contains", "It is 45", "fail"),
        (tau2, "answer_contains", "45 and 90", "pass"),
        (row, "answer_contains", "It is 45", "unsure"),
        (row, {"answer_contains": {"need": "all"}}, "It is 45", "fail"),
        (row, {"answer_contains": {"need": "any"}}, "It is 45", "pass"),
        (row, {"answer_equals": {"any_order": True}}, "90, 45", "pass"),
    ],
)
def test_a_list_means_what_its_source_means(tmp_path, source, check, answer, right):
    path = tmp_path / "log.json"
    path.write_text(json.dumps(source([{"role": "user", "content": "?"}, {"role": "assistant", "content": answer}])))
    (trace,) = jk.read_traces(path)
    assert Criterion(id="c", check=check).settle(trace).status == right
