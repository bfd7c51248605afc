"""Inspect evaluation logs, as `.json` or as the zip archive `.eval`."""

import sys
from collections.abc import Iterator
from typing import IO, Any

import msgspec

from judgekit.errors import InputError
from judgekit.model.trace import Config, Outcome, TaskInfo, Trace, success_of
from judgekit.readers.conversation import split_thinking
from judgekit.readers.format import Format, Location
from judgekit.readers.messages import read_messages
from judgekit.readers.parts import flatten, read_tools
from judgekit.readers.payloads import reply_messages
from judgekit.readers.sources import FREE_EXPANSION, MAX_EXPANSION
from judgekit.readers.splitting import MAX_RECORD
from judgekit.readers.values import Record, decode, integer, iso, mapping, number, present, records, text, without

_ATTACHMENT = "attachment://"
_SCORES = {"c": 1.0, "p": 0.5, "i": 0.0, "n": 0.0, "yes": 1.0, "true": 1.0, "no": 0.0, "false": 0.0}


def archived_samples(file: IO[bytes]) -> Iterator[bytes]:
    """Each sample of an `.eval` archive, together with the log's header."""
    if sys.version_info >= (3, 14):
        import zipfile

        from compression.zstd import ZstdError
    else:
        from backports.zstd import ZstdError, zipfile
    try:
        archive = zipfile.ZipFile(file)
        # A sample that was retried is in the archive twice, and the later one counts.
        members = {member.filename: member for member in archive.infolist()}
        sizes = [member.file_size for member in members.values()]
        if max(sizes) > MAX_RECORD or sum(sizes) > FREE_EXPANSION + MAX_EXPANSION * file.seek(0, 2):
            raise InputError("the archive unpacks to more than the limits allow. See docs/formats.md.")
        # A log that is still being written has no header yet.
        spec = mapping(decode(archive.read(members.get("header.json") or "_journal/start.json")), "eval")
        # The whole header lists every sample, so repeating it for each would take quadratic time.
        header = msgspec.json.encode({"eval": {key: spec.get(key) for key in ("task", "model", "created")}})
        for name, member in members.items():
            if name.startswith("samples/") and not member.is_dir():
                yield b'{"inspect_log":%b,"sample":%b}' % (header, archive.read(member))
    except (zipfile.BadZipFile, ZstdError, KeyError, ValueError, RuntimeError) as error:
        raise InputError(f"not a readable Inspect log ({error}). Copy it again, or unzip other archives.") from error


def matches(record: Record) -> bool:
    return "inspect_log" in record or ("task" in mapping(record, "eval") and "version" in record)


def split(record: Record) -> list[Record]:
    if "inspect_log" in record:
        return [record]
    if not record.get("samples"):
        raise InputError("this Inspect log has no samples. Run the evaluation without --no-log-samples.")
    return [{"inspect_log": record, "sample": sample} for sample in record["samples"]]


def read(record: Record, place: Location) -> Trace:
    spec, sample = mapping(record, "inspect_log", "eval"), record["sample"]
    attachments, events = mapping(sample, "attachments"), records(sample.get("events"))
    conversation = read_messages(_resolved(sample.pop("messages"), attachments))
    calls = [event for event in events if event.get("event") == "model" and event.get("model") == spec.get("model")]
    turns = [step for step in conversation.steps if step.type == "tool_call" or step.role == "assistant"]
    offered = {text(tool.get("name")): tool for call in calls for tool in records(call.get("tools"))}
    tools = read_tools(_resolved(list(offered.values()), attachments) or None)
    last_sent, last_received = _usage(mapping(sample, "output", "usage"))
    if turns and last_sent:
        turns[-1].llm_input_tokens, turns[-1].llm_output_tokens = last_sent, last_received
    scores = {name: mapping(score).get("value") for name, score in mapping(sample, "scores").items()}
    headline = next(iter(scores.values()), None)
    reward = _SCORES.get(str(headline).lower(), number(headline))
    if isinstance(headline, str):
        conversation.verdict(headline, reward)
    used = mapping(sample, "model_usage", str(spec.get("model")))
    sent, received = _usage(used)
    limit = mapping(sample, "limit").get("type")
    trace = Trace(
        f"{place.stem}:{sample['id']}:{sample.get('epoch', 1)}",
        conversation.steps,
        integer(sample.get("epoch")),
        TaskInfo(
            f"{spec.get('task')}/{sample['id']}",
            reference=sample.get("target") or None,
            reference_needs="any" if isinstance(sample.get("target"), list) else None,
            key=_asked(_resolved(sample.get("input"), attachments)),
        ),
        Config(text(spec.get("model")), **tools),
        Outcome(
            success=success_of(reward),
            reward=reward,
            output=_answer(sample, attachments),
            stop_reason=f"{limit}_limit" if limit else None,
            error=text(mapping(sample, "error").get("message") or sample.get("error") or None),
            cost_usd=number(used.get("total_cost")),
            wall_time_s=number(sample.get("total_time")),
            input_tokens=sent,
            output_tokens=received,
        ),
        started_at=iso(sample.get("started_at") or (events[0].get("timestamp") if events else spec.get("created"))),
        metadata=mapping(sample, "metadata") | present(scores=scores),
    )
    # The log holds the other samples. Events repeat the messages, and only those of tools can add a call to them.
    ran = [_resolved(without(event, "events"), attachments) for event in events if event.get("event") == "tool"]
    record["inspect_log"], record["sample"] = None, [without(sample, "events", "attachments", "input", "store"), ran]
    return conversation.finish(trace)


def _asked(given: Any) -> str | None:
    """A sample's input. Messages get new ids in every run, so only their text counts."""
    return "\n".join(flatten(message.get("content"))[0] for message in records(given)) or text(given or None)


def _answer(sample: Record, attachments: Record) -> str | None:
    """What was scored. An agent that answers through `submit` never says it in a message."""
    output = _resolved(mapping(sample, "output"), attachments)
    said = [step.content for step in read_messages(reply_messages(output)).steps if step.role == "assistant"]
    return split_thinking(text(output.get("completion")) or "\n".join(filter(None, said)))[1] or None


def _usage(usage: Record) -> tuple[int | None, int | None]:
    """Whether `input_tokens` includes cached ones depends on Inspect's version; the total always does."""
    whole, received = integer(usage.get("total_tokens")), integer(usage.get("output_tokens"))
    sent = whole - (received or 0) if whole else whole
    return sent, received


def _resolved(value: Any, attachments: Record) -> Any:
    if isinstance(value, str) and value.startswith(_ATTACHMENT):
        return attachments.get(value.removeprefix(_ATTACHMENT), value)
    if isinstance(value, dict):
        return {key: _resolved(item, attachments) for key, item in value.items()}
    return [_resolved(item, attachments) for item in value] if isinstance(value, list) else value


FORMAT = Format("inspect", ("inspect_log", "eval"), matches, read, split)
