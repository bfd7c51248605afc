"""DeepEval's test runs, results, cache and test cases. Its metrics' verdicts are kept as metadata."""

from collections.abc import Iterable

from judgekit.model.trace import Trace
from judgekit.readers.format import Format, Location
from judgekit.readers.formats.rows import read_row
from judgekit.readers.payloads import tool_output
from judgekit.readers.values import Record, in_snake_case, mapping, parsed, present, records, without

_CASES = ("testCases", "conversationalTestCases")
_CACHE = "test_cases_lookup_map"
_OF_A_CASE = ("actualOutput", "metricsData", "metrics_data", "metricsMetadata")
# `evaluationCost` and `runDuration` are the metrics', and not the agent's.
_OF_THE_METRICS = ("success", "metrics_data", "metrics_metadata", "evaluation_cost", "run_duration")


def _cases(record: Record) -> list[Record]:
    run = mapping(record, "testRunData") or record
    cached = [mapping(parsed(case)) for case in mapping(record, _CACHE)]
    return [case for key in (*_CASES, "test_results") for case in records(run.get(key))] or cached


def _is_case(record: Record) -> bool:
    return not record.keys().isdisjoint(_OF_A_CASE)


def matches(record: Record) -> bool:
    return _is_case(record) or _CACHE in record or any(map(_is_case, _cases(record)))


def split(record: Record) -> Iterable[Record]:
    return _cases(record) or [record]


def read(record: Record, place: Location) -> Trace:
    case = without(in_snake_case(record))
    row = without(case, *_OF_THE_METRICS, "turns", "token_cost", "completion_time") | present(
        cost_usd=case.get("token_cost"),
        wall_time_s=case.get("completion_time"),
        scores={key: case[key] for key in _OF_THE_METRICS if key in case},
    )
    if isinstance(calls := row.get("tools_called"), list):
        row["tools_called"] = [_unwrapped(call) if isinstance(call, dict) else call for call in calls]
    if turns := records(case.get("turns") or case.get("test_cases")):
        row = without(row, "test_cases") | {"messages": [message for turn in turns for message in _messages(turn)]}
        found = [source for turn in turns for source in in_snake_case(turn).get("retrieval_context") or ()]
        row = present(retrieval_context=found) | row
    return read_row(row, place)


def _unwrapped(call: Record) -> Record:
    """DeepEval's LangChain hook records the message that holds a result."""
    result, error, _ = tool_output(call.get("output"))
    return call | {"output": result} | present(error=error)


def _messages(turn: Record) -> list[Record]:
    turn = without(in_snake_case(turn), *_OF_THE_METRICS)
    if "role" in turn:
        return [turn]
    # Before version 3, each turn was a test case.
    reply = without(turn, "input", "actual_output") | {"role": "assistant", "content": turn.get("actual_output")}
    return [{"role": "user", "content": turn.get("input")}, reply]


_MARKS = (*_CASES, *_OF_A_CASE, _CACHE, "testRunData", "test_results")
FORMAT = Format("deepeval", _MARKS, matches, read, split)
