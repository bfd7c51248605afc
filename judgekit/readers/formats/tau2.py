"""tau2-bench result files."""

from collections.abc import Iterator

from judgekit.model.trace import Config, Outcome, TaskInfo, Trace, success_of
from judgekit.readers.conversation import Conversation
from judgekit.readers.fields import expected_calls
from judgekit.readers.format import Format, Location
from judgekit.readers.messages import read_messages
from judgekit.readers.parts import read_tools
from judgekit.readers.values import Record, integer, iso, mapping, number, pick, present, records, text, without


def matches(record: Record) -> bool:
    return "simulations" in record or {"reward_info", "termination_reason", "messages"} <= record.keys()


def split(record: Record) -> Iterator[Record]:
    tasks = {text(task.get("id")): task for task in records(record.get("tasks"))}
    for run in record.get("simulations", [record]):
        yield {"run": run, "info": record.get("info"), "task": tasks.get(text(mapping(run).get("task_id")))}


def read(record: Record, place: Location) -> Trace:
    run, task = record["run"], mapping(record, "task")
    environment, agent = mapping(record, "info", "environment_info"), mapping(record, "info", "agent_info")
    conversation = Conversation()
    conversation.say("system", text(environment.get("policy")))
    for message in records(run["messages"]):
        message.pop("raw_data", None)  # the same reply again, as the API gave it
    read_messages(run["messages"], conversation)
    criteria, domain = mapping(task, "evaluation_criteria"), environment.get("domain_name")
    actions = criteria.get("actions")
    given = mapping(run, "reward_info").get("reward")
    reward, script = conversation.verdict(given, number(given)), mapping(task, "user_scenario").get("instructions")
    tools = read_tools(list(mapping(environment, "tool_defs").values()) or None)
    trace = Trace(
        text(run.get("id")) or f"{place.stem}:{run['task_id']}:{run.get('trial')}",
        conversation.steps,
        integer(run.get("trial")),
        TaskInfo(
            # Every domain numbers its tasks from 0.
            f"{domain}/{run['task_id']}" if domain else str(run["task_id"]),
            reference=criteria.get("communicate_info") or None,
            reference_needs="all" if criteria.get("communicate_info") else None,
            expected_tool_calls=expected_calls(actions and [a for a in actions if a.get("requestor") != "user"]),
            key=text(script),
        ),
        Config(
            text(agent.get("llm")),
            harness_version=text(mapping(record, "info").get("git_commit")),
            settings=mapping(agent, "llm_args"),
            **tools,
        ),
        Outcome(
            success=success_of(reward),
            reward=reward,
            stop_reason=text(run.get("termination_reason")),
            cost_usd=number(run.get("agent_cost")),
            wall_time_s=number(run.get("duration")),
        ),
        started_at=iso(pick(run, "start_time", "timestamp")),
        metadata=present(
            domain=domain,
            instruction=script,
            assertions=criteria.get("nl_assertions"),
            reward_breakdown=mapping(run, "reward_info", "reward_breakdown"),
        ),
    )
    # The task and its grading list the calls that should have been made.
    record["run"], record["task"], record["info"] = without(run, "messages", "reward_info"), None, None
    return conversation.finish(trace)


FORMAT = Format("tau2", ("simulations", "reward_info"), matches, read, split)
