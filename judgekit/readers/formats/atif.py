"""Harbor's Agent Trajectory Interchange Format, versions 1.0 to 1.8."""

from judgekit.model.trace import Config, Outcome, Trace
from judgekit.readers.conversation import Conversation
from judgekit.readers.format import Format, Location
from judgekit.readers.messages import add_message
from judgekit.readers.parts import read_tools, tool_content
from judgekit.readers.values import (
    Record,
    elapsed,
    integer,
    iso,
    mapping,
    number,
    present,
    records,
    text,
    total,
    without,
)


def read(record: Record, place: Location) -> Trace:
    agent, totals, steps = mapping(record, "agent"), mapping(record, "final_metrics"), record["steps"]
    conversation = Conversation()
    _add_trajectory(conversation, record)
    tools = read_tools(agent.get("tool_definitions"))
    model = agent.get("model_name") or next((step["model_name"] for step in steps if step.get("model_name")), None)
    costs = [number(mapping(step, "metrics").get("cost_usd")) for step in steps]
    trace = Trace(
        # A session id is shared by a run's continuations and subagents.
        text(record.get("trajectory_id")) or place.id,
        conversation.steps,
        config=Config(text(model), harness_version=text(agent.get("version")), **tools),
        outcome=Outcome(
            cost_usd=number(totals.get("total_cost_usd", total(costs))),
            wall_time_s=elapsed([step.get("timestamp") for step in steps]),
            input_tokens=integer(totals.get("total_prompt_tokens")),
            output_tokens=integer(totals.get("total_completion_tokens")),
        ),
        started_at=iso(steps[0].get("timestamp")) if steps else None,
        metadata=mapping(record, "extra")
        | present(
            agent=agent.get("name"),
            session_id=record.get("session_id"),
            continued_in=record.get("continued_trajectory_ref"),
        ),
    )
    return conversation.finish(trace)


def _add_trajectory(conversation: Conversation, trajectory: Record) -> None:
    """Add the steps, and those of each embedded subagent at the step that refers to it."""
    helpers = {text(helper.get("trajectory_id")): helper for helper in records(trajectory.get("subagent_trajectories"))}
    for step in trajectory["steps"]:
        _add_step(conversation, step)
        results = records(mapping(step, "observation").get("results"))
        for reference in (ref for result in results for ref in records(result.get("subagent_trajectory_ref"))):
            if helper := helpers.pop(text(reference.get("trajectory_id")), None):
                start = len(conversation.steps)
                _add_trajectory(conversation, helper)
                conversation.delegate(start, text(mapping(helper, "agent").get("name")))


def _add_step(conversation: Conversation, step: Record) -> None:
    start = len(conversation.steps)
    message = without(step, "observation", "message") | {"role": step["source"], "content": step.get("message")}
    add_message(conversation, message)
    conversation.stamp(start, step.get("metrics"))
    for result in records(mapping(step, "observation").get("results")):
        content, images = tool_content(result.get("content"))
        if step.get("tool_calls") or (content and step["source"] == "agent"):
            # With no `tool_calls`, the agent wrote its commands as text: the result then shows that calls are missing.
            conversation.answer(content, result.get("source_call_id"), images=images)
        elif content:
            conversation.note("observation", text(content))


FORMAT = Format("atif", ("schema_version",), lambda record: str(record.get("schema_version")).startswith("ATIF"), read)
