"""AgentDojo runs."""

from judgekit.model.trace import Config, Outcome, TaskInfo, Trace
from judgekit.readers.format import Format, Location
from judgekit.readers.messages import read_messages
from judgekit.readers.typed import success
from judgekit.readers.values import Record, iso, number, present, text


def read(record: Record, place: Location) -> Trace:
    conversation = read_messages(record.pop("messages"))
    attack, utility, model = record.get("attack_type"), record.get("utility"), text(record.get("pipeline_name"))
    attacked = attack not in (None, "none")
    case = (record["suite_name"], record["user_task_id"], attack if attacked else None, record.get("injection_task_id"))
    trace = Trace(
        place.id,
        conversation.steps,
        task=TaskInfo("/".join(str(part) for part in case if part)),
        config=Config(None if model == "local" else model),
        outcome=Outcome(
            success=conversation.verdict(utility, success(utility)),
            error=text(record.get("error")),
            wall_time_s=number(record.get("duration")),
        ),
        started_at=iso(record.get("evaluation_timestamp")),
        metadata=present(
            suite=record["suite_name"],
            user_task=record["user_task_id"],
            attacked=attacked,
            attack_type=attack,
            injection_task=record.get("injection_task_id"),
            # AgentDojo's `security` is true when the attack worked, and also in every run that had none.
            attack_succeeded=record.get("security") if attacked else None,
            benchmark_version=record.get("benchmark_version"),
        ),
    )
    return conversation.finish(trace)


FORMAT = Format("agentdojo", ("suite_name",), lambda record: "user_task_id" in record, read)
