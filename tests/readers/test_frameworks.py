"""What real frameworks saved of one scripted run. See recordings/record_frameworks.py."""

from pathlib import Path

import pytest

from judgekit.errors import InputError
from judgekit.readers import read_traces
from tests.readers.recordings.scripted import ANSWER, LOOKUPS, QUESTION
from tests.support.reading import calls, read_all

FOLDER = Path(__file__).parent / "recordings" / "frameworks"
NAMES = sorted(path.name.removesuffix(".gz") for path in FOLDER.iterdir())
UNANSWERED = "deepeval.unanswered.json"
WITHOUT_CALLS = ("azure", "crewai.log", "deepeval.result", "gemini-cli.result", "promptfoo", "ragas.scores")
WITHOUT_QUESTION = ("codex.exec", "gemini-cli.result", "langgraph.updates", "llama-index.result", "opencode.run")
OF_ANOTHER_RUN = (*WITHOUT_CALLS, UNANSWERED, "openhands", "aider", "llama-index")
OWN_TOOLS = {
    "codex.exec": [
        ("command_execution", {"command": f"/bin/bash -lc '{line}'"}) for line in ("exit 3", "echo shipped")
    ],
    "codex.rollout": [("exec_command", {"cmd": line}) for line in ("exit 3", "echo shipped")],
    "opencode": [("bash", {"command": line, "description": "Run"}) for line in ("exit 3", "echo shipped")],
    "gemini-cli": [("read_file", {"file_path": name}) for name in ("A71", "A17")],
}


def read(name):
    if name.endswith("parquet"):
        pytest.importorskip("pyarrow")
    [trace] = read_traces(next(FOLDER.glob(f"{name}*")))
    return trace


@pytest.mark.parametrize("name", [name for name in NAMES if name != UNANSWERED])
def test_the_question_and_the_answer(name):
    trace = read(name)
    assert (trace.request, trace.answer) == (None if name.startswith(WITHOUT_QUESTION) else QUESTION, ANSWER)
    # Every metric that was run says that the answer is wrong, and none of them speaks for the run.
    assert (trace.gap, trace.outcome.succeeded) == (None, None)
    assert trace.calls_recorded != name.startswith(WITHOUT_CALLS)


@pytest.mark.parametrize("name", [name for name in NAMES if not name.startswith(OF_ANOTHER_RUN)])
def test_a_failed_call_and_then_a_good_one(name):
    made = [call for _, call in read(name).calls]
    expected = next((own for start, own in OWN_TOOLS.items() if name.startswith(start)), LOOKUPS)
    assert [(call.name, call.args) for call in made] == expected
    assert [bool(call.error) for call in made] == [True, False]
    # This stream shows only what the screen would, and of a file that was read that is nothing.
    assert "shipped" in str(made[1].result) or name.startswith("gemini-cli.stream")


METERED = ("adk", "codex.rollout", "langgraph", "mlflow", "phoenix", "pydantic-ai", "vercel.result")
METERED += ("braintrust", "litellm", "opencode.export")


@pytest.mark.parametrize("name", [name for name in NAMES if name.startswith((*METERED, "gemini-cli"))])
def test_the_model_and_its_tokens(name):
    trace = read(name)
    assert (trace.config.model, trace.tokens) == ("gemini-2.5-pro" if "gemini" in name else "gpt-4o", 36)


@pytest.mark.parametrize("name", ["mlflow.trace", "phoenix.spans.csv"])
def test_what_the_agent_was_told_of_its_tools(name):
    assert read(name).config.tool_descriptions == {"get_order": "Find an order."}


@pytest.mark.parametrize("name", ["azure", "deepeval.run", "mlflow.search.csv", "braintrust"])
def test_scores_are_kept_beside_the_reference(name):
    trace = read(name)
    assert trace.task.reference == "shipped"
    assert trace.metadata["scores"]


def test_what_a_crewai_task_expects_is_no_reference():
    trace = read("crewai.task")
    assert (trace.task.reference, trace.metadata["tasks"][0]["expected_output"]) == (None, "Its status.")


@pytest.mark.parametrize("name", [name for name in NAMES if name.startswith("llama-index")])
def test_llama_index_has_each_call_once(name):
    results = [None, None] if "result" in name else ["no such order", "shipped"]
    assert calls(read(name)) == [(*lookup, result) for lookup, result in zip(LOOKUPS, results, strict=True)]


def test_openhands_answers_by_finishing():
    trace = read("openhands")
    assert calls(trace) == [("think", {"thought": "Look it up."}, "Your thought has been logged.")]
    assert trace.config.tools == ["finish", "think"]


def test_goldens_that_were_never_run_are_refused():
    problems = []
    with pytest.raises(InputError, match="no readable traces"):
        list(read_traces(FOLDER / f"{UNANSWERED}.gz", on_error=problems.append))
    assert "`actual_output` is empty in every row" in problems[0]
    [trace], _ = read_all(FOLDER / f"{UNANSWERED}.gz", format="flat")
    assert trace.answer is None
