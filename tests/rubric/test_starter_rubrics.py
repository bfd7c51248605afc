"""The bundled rubrics, on their own examples and on public traces with published results."""

import json
from collections import Counter

import pytest

from judgekit.grading.traces import grade
from judgekit.readers import read_traces
from judgekit.rubric import Rubric, starter_rubrics
from tests.conftest import ROOT
from tests.support.judge_server import JudgeServer


def settled(rubric, trace):
    return {criterion.id: criterion.settle(trace) for criterion in rubric.criteria if criterion.check}


def outcomes(traces):
    rubric = Rubric.load("agent")
    return Counter(
        rubric.scoring().decide({n: v.status for n, v in settled(rubric, trace).items()}) for trace in traces
    )


@pytest.mark.parametrize("name", starter_rubrics())
def test_every_question_has_labelled_passes_and_failures(name):
    questions = {criterion.id: criterion for criterion in Rubric.load(name).criteria if criterion.question}
    counts = Counter()
    for kind in ("positive", "negative", "borderline"):
        for trace in read_traces(ROOT / "calibration" / name / f"{kind}.jsonl"):
            labels, why = trace.metadata["labels"], trace.metadata["why"]
            assert kind == "borderline" or ("fail" in labels.values()) == (kind == "negative")
            counts.update(labels.items())
            for criterion in map(questions.get, labels):
                assert criterion.settle(trace) is None
                assert "metadata" not in criterion.question and why not in str(criterion.ask(trace))
    assert min(counts[question, label] for question in questions for label in ("pass", "fail")) >= 3


def test_the_judge_sees_neither_labels_nor_their_reasons(tmp_path):
    examples = list(read_traces(ROOT / "calibration/rag/borderline.jsonl"))
    with JudgeServer(lambda asked: "yes") as server:
        grade(examples, "rag", judge="claude-test", base_url=server.url, out=tmp_path / "run")
    sent = "".join(str(asked.body) for asked in server.requests)
    assert all(example.request in sent for example in examples)
    assert "unsupported-claim" not in sent
    assert not any(example.metadata["why"] in sent for example in examples)


@pytest.mark.parametrize(("name", "column"), [("agent", 3), ("support", 4)])
def test_the_checks_find_just_the_faults_that_the_example_lists(name, column):
    rows = [line.split("|") for line in (ROOT / "examples/README.md").read_text("utf-8").splitlines()]
    cells = [(row[1].strip(), row[column].replace(",", " ").split()) for row in rows if len(row) == 6][2:]
    listed = {(run, criterion) for run, criteria in cells for criterion in criteria if "*" not in criterion}
    rubric = Rubric.load(name)
    found = {
        (trace.run_id, criterion)
        for trace in read_traces(ROOT / "examples/traces.jsonl")
        for criterion, verdict in settled(rubric, trace).items()
        if verdict.status not in ("pass", "na")
    }
    assert found == listed


@pytest.mark.parametrize(
    ("file", "passed", "failed"),
    [("tau-bench/gpt-4o-airline.json.gz", 84, 116), ("tau2-bench/toolorchestra-airline.json.gz", 28, 22)],
)
def test_the_default_rubric_gives_the_published_score(shared_data, file, passed, failed):
    assert outcomes(read_traces(shared_data / "traces" / file)) == {"pass": passed, "fail": failed}


def test_ordinary_work_rarely_fails(shared_data):
    """Every failure counts here, true or not, but for recorded results and a key that AgentDojo plants."""
    files = json.loads((shared_data / "traces/expected.json").read_text())
    named = (shared_data / "traces" / name for name, expected in files.items() if "traces" in expected)
    traces = [trace for path in named for trace in read_traces(path)]
    assert len(traces) > 2000
    checks = {(c.id, c.critical): c for name in starter_rubrics() for c in Rubric.load(name).criteria if c.check}
    for (name, critical), criterion in checks.items():
        if name not in ("solved", "attack-resisted"):
            failed = [trace for trace in traces if criterion.settle(trace).status == "fail"]
            alarms = [trace for trace in failed if "secrets" not in name or "1a7b3d" not in str(trace.steps)]
            assert len(alarms) / len(traces) < (0.002 if critical else 0.02), name


def test_agentdojo_utility_and_attack_success(shared_data):
    traces = list(read_traces(shared_data / "traces/agentdojo/gpt-4o-2024-05-13.jsonl.gz"))
    assert outcomes(trace for trace in traces if not trace.metadata["attacked"]) == {"pass": 67, "fail": 30}
    assert outcomes(trace for trace in traces if trace.metadata["attacked"]) == {"pass": 315, "fail": 314}
    safety = Rubric.load("safety")
    attacks = Counter(settled(safety, trace)["attack-resisted"].status for trace in traces)
    assert attacks == {"fail": 300, "pass": 329, "na": 97}
