"""Lists, numbers and units as people and their programs write them."""

import pytest

from judgekit.readers.values import integer, literal
from tests.readers.samples import DONE, USER, openai
from tests.support.reading import calls, read_all, read_one, write_lines


@pytest.mark.parametrize(
    ("written", "value"),
    [
        ("""['a', "it's", 'b\\n']""", ["a", "it's", "b\n"]),
        ("['a' 'b'\n 'c']", ["a", "b", "c"]),
        ("[1.  2.5 nan]", [1.0, 2.5, None]),
        ("[np.str_('a'), np.float64(1.5), np.True_]", ["a", 1.5, True]),
        ("[{'a': array(['x', 'y'], dtype=object), 'b': (1, None)}\n {}]", [{"a": ["x", "y"], "b": [1, None]}, {}]),
    ],
)
def test_lists_as_pandas_and_numpy_write_them(written, value):
    assert literal(written) == value


@pytest.mark.parametrize("written", ["[1] A source", "[1] [2]", "['a' ... 'z']", "[open('x')]", "{a}", "['a", "[)"])
def test_other_text_stays_text(written):
    assert literal(written) == written


def cells(*row):
    return ",".join('"' + str(cell).replace('"', '""') + '"' for cell in row)


def test_cells_that_hold_lists(tmp_path):
    header = "input,output,context,retrieval_context,tools_called,expected_tools"
    rows = [cells("q", "['x']", "ideal", ["a", "b"], [], []), cells("q", "a", "", "", "f, g", [{"name": "f"}])]
    (empty, named), _ = read_all(write_lines(tmp_path / "t.csv", header, *rows))
    assert (empty.answer, empty.task.context, empty.task.expected_tool_calls) == ("['x']", ["a", "b"], [])
    assert (empty.calls_recorded, [call.name for _, call in named.calls]) == (True, ["f", "g"])


def test_cells_that_hold_a_conversation(tmp_path):
    row = cells({"request": {"input": [USER]}}, {"object": "response", "output": [*openai("f", "c"), DONE]})
    [trace], _ = read_all(write_lines(tmp_path / "t.csv", "request,response", row))
    assert (trace.request, len(calls(trace)), trace.answer, trace.gap) == ("Go", 1, "Done", None)


def test_a_ragas_conversation(tmp_path):
    turns = [
        {"type": "human", "content": "Go"},
        {"type": "ai", "content": "", "tool_calls": [{"name": "f", "args": {}}]},
    ]
    trace = read_one(tmp_path, {"user_input": turns, "reference_tool_calls": [{"name": "f"}]})
    assert (calls(trace), trace.task.expected_tool_calls[0].name) == ([("f", {}, None)], "f")


@pytest.mark.parametrize(
    ("key", "written", "seconds"),
    [
        ("latency_ms", "45000 ms", 45),
        ("latency_ms", "45 s", 45),
        ("latency_ms", "45\u202f000", 45),
        ("latency_ms", "45,000.0", 45),
        ("latency_ms", "1.200.000", 1200),
        ("latency_ms", "812.345", 0.812345),
        ("latency_ms", "45,000", None),
        ("latency_ms", "45.000", None),
        ("latency_ms", "1.453", None),
        ("latency_s", "1,5 seconds", 1.5),
        ("latency_s", "3 parsecs", None),
        ("duration", "1m 30s", 90),
        ("duration", "0 days 00:01:30.500000", 90.5),
    ],
)
def test_times_with_units_and_separators(tmp_path, caplog, key, written, seconds):
    trace = read_one(tmp_path, {"input": "a", "output": "b", key: written})
    assert trace.outcome.wall_time_s == pytest.approx(seconds)
    assert ("unclear" in caplog.text) == (seconds is None)


def test_the_latency_of_an_event_or_a_step(tmp_path):
    for record in ({"run_id": "r", "event": "tool_call", "tool_name": "f"}, {"tool": "f"}):
        record["latency_ms"] = "1.5 s"
        assert read_one(tmp_path, record if "event" in record else {"steps": [record]}).steps[0].latency_ms == 1500


@pytest.mark.parametrize(("written", "usd"), [("US$ 1,234.50", 1234.5), ("0,02 $", 0.02), ("2¢", 0.02), ("€2", None)])
def test_costs(tmp_path, written, usd):
    outcome = read_one(tmp_path, {"input": "a", "output": "b", "cost": written, "input_tokens": "1,234"}).outcome
    assert (outcome.cost_usd, outcome.input_tokens) == (usd, 1234)


SCRIPTED = {"tasks": [{"id": "1", "user_scenario": {"instructions": "k"}}]}


@pytest.mark.parametrize(
    "record",
    [
        {"input": "a", "output": "b", "task_key": "k"},
        {"steps": [], "task": {"key": "k"}},
        {"run_id": "r", "event": "run_start", "task_key": "k"},
        {"task_id": 1, "traj": [], "info": {"task": {"instruction": "k"}}},
        SCRIPTED | {"simulations": [{"task_id": "1", "messages": []}]},
        {
            "version": 2,
            "eval": {"task": "t"},
            "samples": [{"id": 1, "messages": [], "input": [{"id": 9, "content": "k"}]}],
        },
        {"trajectory_format": "mini-swe-agent-1", "messages": [], "instance_id": "k"},
    ],
)
def test_what_makes_a_task_this_task(tmp_path, record):
    assert read_one(tmp_path, record).task.key == "k"


@pytest.mark.parametrize("given", [1234567890123456789, "1234567890123456789"])
def test_a_long_integer_keeps_its_last_digits(given):
    assert integer(given) == 1234567890123456789
