"""Google's Agent Development Kit: sessions, eval sets, and the results of `adk eval`."""

from collections.abc import Iterable
from typing import Any

from judgekit.errors import InputError
from judgekit.model.trace import Trace
from judgekit.readers.dialects import adk
from judgekit.readers.fields import warn_once
from judgekit.readers.format import Format, Location
from judgekit.readers.formats.rows import read_row
from judgekit.readers.messages import read_messages
from judgekit.readers.refusals import RUN_THE_AGENT
from judgekit.readers.values import Record, in_snake_case, mapping, pick, present, records, without

_CASES = ("eval_cases", "evalCases", "eval_case_results", "evalCaseResults")
_ONE_CASE = ("eval_id", "evalId")
_TURNS = "eval_metric_result_per_invocation"


def matches(record: Record) -> bool:
    if isinstance(pick(record, *_CASES), list):
        return True
    if "events" in record:
        return any(map(adk.matches, records(record["events"])[:1]))
    case = in_snake_case(record)
    return _TURNS in case or any("user_content" in in_snake_case(turn) for turn in records(case.get("conversation")))


def split(record: Record) -> Iterable[Record]:
    cases = pick(record, *_CASES)
    if cases is None:
        return [record]
    # An empty set is reported as a case with no replies.
    return cases or [{}]


def read(record: Record, place: Location) -> Trace:
    given = in_snake_case(record)
    if "events" in given:
        row = without(given, "events", "state") | {"messages": given["events"]}
        row |= present(final_state=given.get("state"))
    else:
        row = _result(given) if _TURNS in given else _case(given, place)
    return read_row(row, place)


def _case(case: Record, place: Location) -> Record:
    turns = [in_snake_case(turn) for turn in records(case.get("conversation"))]
    messages = [message for turn in turns for message in _messages(turn)]
    steps = read_messages(messages).steps
    if not any(step.role == "assistant" or (step.tool and step.tool.result is not None) for step in steps):
        raise InputError(f"an ADK eval case with no replies. {RUN_THE_AGENT} Or grade the results of `adk eval`.")
    advice = "To grade the agent as it is now, give the results of `adk eval`."
    warn_once(f"{place.file}: an eval set holds the replies that ADK expects, and those are graded. {advice}")
    return without(case, "conversation", "eval_id") | {"id": case.get("eval_id"), "messages": messages}


def _result(result: Record) -> Record:
    turns = [in_snake_case(turn) for turn in records(result[_TURNS])]
    actual = [in_snake_case(mapping(turn, "actual_invocation")) for turn in turns]
    expected = [in_snake_case(mapping(turn, "expected_invocation")) for turn in turns]
    session = mapping(result, "session_details")
    # Only the session is sure to have the tools' results.
    messages = session.get("events") or [message for turn in actual for message in _messages(turn)]
    agents = [
        agent
        for turn in actual
        for agent in in_snake_case(mapping(turn, "app_details")).get("agent_details", {}).values()
    ]
    row = {
        "id": result.get("session_id"),
        "task_id": result.get("eval_id"),
        "trial": result.get("repetition_index"),
        "messages": messages,
        "tools": [tool for agent in agents for tool in in_snake_case(agent).get("tool_declarations") or ()] or None,
        "final_state": session.get("state") or None,
        "error": None if messages else (result.get("error_message") or "the agent gave no reply"),
        "metadata": present(
            eval_set_id=result.get("eval_set_id"),
            scores=present(status=result.get("final_eval_status"), metrics=result.get("overall_eval_metric_results")),
        ),
    }
    if expected and all(expected):
        steps = read_messages([message for turn in expected for message in _messages(turn)]).steps
        row["reference"] = steps[-1].content if steps and steps[-1].role == "assistant" else None
        if any(turn.get("intermediate_data") for turn in expected):
            row["expected_tool_calls"] = [
                {"name": step.tool.name, "args": step.tool.args} for step in steps if step.tool
            ]
    return row


def _messages(turn: Record) -> list[Any]:
    """One invocation: what the user said, all that the agents did, and the reply."""
    between = in_snake_case(mapping(turn, "intermediate_data"))
    events = [{"actions": None} | event for event in between.pop("invocation_events", None) or ()]
    for author, parts in between.pop("intermediate_responses", None) or ():
        events.append({"author": author, "content": {"parts": parts}})
    for key, kind in (("tool_uses", "function_call"), ("tool_responses", "function_response")):
        # These lists do not say which calls were made together.
        events += [{"role": "assistant", "parts": [{kind: item}]} for item in between.pop(key, None) or ()]
    final = mapping(turn, "final_response")
    if events and "author" in events[-1] and events[-1].get("content") in (None, final):
        events[-1]["content"] = final
    elif final.get("parts"):
        events.append(final | {"role": "assistant"})
    messages = [mapping(turn, "user_content") | {"role": "user"}]
    if unread := present(**between):
        messages.append({"role": "intermediate_data", **unread})
    return messages + events


FORMAT = Format("adk", (*_CASES, *_ONE_CASE, "events"), matches, read, split)
