"""Damaged input gives problems or well-typed traces, never another exception."""

import copy
import gzip
import json
import random
from contextlib import suppress
from pathlib import Path

import msgspec
import pytest

from judgekit.errors import InputError
from judgekit.model.trace import Trace
from judgekit.model.transcript import transcript
from judgekit.readers import parse_batch, read_batches
from judgekit.readers.formats import FORMATS, detect
from tests.readers.samples import SAMPLES

RECORDINGS = Path(__file__).parent / "recordings"
JUNK = [
    None,
    True,
    0,
    -1,
    1e308,
    10**30,
    float("nan"),
    "",
    "x",
    "{",
    "[1]",
    "\ud800",
    [],
    [1],
    [[]],
    [{}],
    {},
    {"a": 1},
]
WHEN = "2026-03-14T10:00:00Z"
CALL = {"id": "c", "function": {"name": "f", "arguments": "{}"}}
MESSAGES = [
    {"role": "user", "content": [{"type": "text", "text": "Go"}, {"type": "image_url", "image_url": {"url": "u"}}]},
    {"role": "assistant", "content": "<think>hm</think>On it", "tool_calls": [CALL], "usage": {"prompt_tokens": 1}},
    {"role": "tool", "tool_call_id": "c", "content": "ok", "timestamp": WHEN},
]
RUN = {"id": "r", "task_id": 1, "trial": 0, "model": "m", "reward": 1, "tools": [CALL], "timestamp": WHEN}
STEP = {"source": "agent", "tool_calls": [CALL], "observation": {"results": [{"content": "ok"}]}, "metrics": {}}
SPAN = {"id": "s", "name": "f", "start_time": WHEN, "end_time": WHEN, "trace_id": "t", "error": "e", "tags": ["a"]}
OBSERVATION = SPAN | {"type": "GENERATION", "input": MESSAGES, "output": MESSAGES[1], "usage": {"input": 1}}
SAMPLE = {"id": 1, "messages": MESSAGES, "scores": {"s": {"value": "C"}}, "output": {"choices": []}, "events": [{}]}
SEEDS = {
    "native": [RUN | {"steps": [{"type": "tool_call", "tool": {"name": "f"}, "step": 1}], "effects": [{"kind": "k"}]}],
    "chat": [RUN | {"messages": MESSAGES, "system": "s", "response": {"choices": [{"message": MESSAGES[1]}]}}],
    "flat": [RUN | {"input": "a", "output": "b", "tool_calls": [CALL], "expected_tool_calls": [CALL], "tags": "a"}],
    "messages": MESSAGES,
    "tau-bench": [RUN | {"traj": MESSAGES, "info": {"task": {"actions": [CALL], "user_id": "u"}}}],
    "tau2": [{"tasks": [{"id": 1, "evaluation_criteria": {"actions": [CALL]}}], "simulations": [RUN | SAMPLE]}],
    "agentdojo": [{"suite_name": "s", "user_task_id": "u", "attack_type": "a", "utility": True, "messages": MESSAGES}],
    "inspect": [{"version": 2, "eval": {"task": "t", "model": "m"}, "samples": [SAMPLE]}],
    "atif": [{"schema_version": "ATIF-v1.8", "agent": {"name": "a", "version": "1"}, "steps": [STEP]}],
    "swe-agent": [{"trajectory": [{"action": "ls", "observation": "a"}], "history": MESSAGES, "info": {}}],
    "mini-swe-agent": [{"trajectory_format": "mini-swe-agent-1.1", "messages": MESSAGES, "info": {"submission": "s"}}],
    "claude-code": [{"type": m["role"], "sessionId": "s", "uuid": "u", "message": m} for m in MESSAGES[:2]],
    "events": [RUN | {"run_id": "r", "event": name, "tool_name": "f", "call_id": "c"} for name in ("call", "result")],
    "langfuse": [{"trace": RUN | {"input": "a", "tags": ["a"]}, "observations": [OBSERVATION]}],
    "langfuse-observations": [OBSERVATION],
    "langsmith": [SPAN | {"run_type": kind, "id": kind, "inputs": {"messages": MESSAGES}} for kind in ("llm", "tool")],
    "openai-agents": [SPAN | {"object": "trace.span", "span_data": {"type": "generation", "input": MESSAGES}}],
    "lm-eval": [{"doc_id": 0, "target": "0", "arguments": [["a", "b"], ["a", "c"]], "resps": [[[-1, 0]], [[-2, 0]]]}],
    "otel": [
        json.loads(line)
        for line in gzip.decompress((RECORDINGS / "openai.with-logs.jsonl.gz").read_bytes()).splitlines()
    ],
}
SEEDS |= {detect(sample[0]).name: sample for sample in SAMPLES.values() if detect(sample[0]).name not in SEEDS}


def slots(value):
    for key in value if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from slots(value[key])


def assert_sound(path, **options):
    with suppress(InputError):
        for _, found in (item for batch in read_batches(path, **options) for item in parse_batch(batch)):
            if isinstance(found, Trace):
                transcript(msgspec.json.decode(msgspec.json.encode(found), type=Trace))
            else:
                assert found.startswith(f"{path}:")


@pytest.mark.parametrize("format", FORMATS)
def test_values_of_the_wrong_kind(tmp_path, format):
    assert detect(SEEDS[format][0]).name == format
    chance = random.Random(format)
    for _ in range(200):
        records = json.loads(json.dumps(SEEDS[format]))
        for container, key in chance.sample(list(slots(records)), chance.randint(1, 3)):
            container[key] = copy.deepcopy(chance.choice(JUNK))
        (tmp_path / "t.json").write_text(json.dumps(records))
        assert_sound(tmp_path / "t.json", format=chance.choice([None, format, chance.choice(list(FORMATS))]))


@pytest.mark.parametrize("path", sorted(RECORDINGS.glob("frameworks/*.json*")), ids=lambda path: path.stem)
def test_values_of_the_wrong_kind_in_what_frameworks_save(tmp_path, path):
    chance, saved = random.Random(path.name), gzip.decompress(path.read_bytes())
    for _ in range(40):
        records = [json.loads(text) for text in (saved.splitlines() if ".jsonl" in path.name else [saved])]
        for container, key in chance.sample(list(slots(records)), 3):
            container[key] = copy.deepcopy(chance.choice(JUNK))
        (tmp_path / "t.json").write_text(json.dumps(records if ".jsonl" in path.name else records[0]))
        assert_sound(tmp_path / "t.json")


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("t.jsonl", b"\n".join([json.dumps(SEEDS["chat"][0]).encode()] * 3)),
        ("t.json", json.dumps(SEEDS["native"] * 3, indent=1).encode()),
        ("t.csv", b'id,input,output,cost,timestamp\n1,"a,b",c,0.5,3 Mar 2026\n2,d,e,1,2026-03-14\n'),
        ("t.jsonl.gz", (RECORDINGS / "openinference.otlp.jsonl.gz").read_bytes()),
        ("t.eval", (RECORDINGS / "inspect.eval").read_bytes()),
    ],
    ids=["lines", "array", "table", "gzip", "archive"],
)
def test_damaged_bytes(tmp_path, name, data):
    chance = random.Random(name)
    for _ in range(200):
        at = chance.randrange(len(data))
        rest = data[at + chance.choice([0, 1, 1, 20, len(data)]) :]
        (tmp_path / name).write_bytes(data[:at] + chance.randbytes(chance.randint(0, 1)) + rest)
        assert_sound(tmp_path / name)
