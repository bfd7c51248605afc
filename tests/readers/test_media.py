"""What was not seen is not passed: attachments, streamed chunks, reasoning, and what a field means."""

import base64
import json
import random

import pytest

import judgekit as jk
from judgekit.readers.conversation import tokens
from tests.support.judge_server import JudgeServer
from tests.support.reading import calls, read_one, write_lines


def encoded(opening):
    return base64.b64encode(opening + random.Random(0).randbytes(600)).decode()


PNG, WAV, PDF = map(encoded, (b"\x89PNG\r\n\x1a\n", b"RIFF\0\0\0\0WAVE", b"%PDF-1.4"))
IMAGE = f"data:image/png;base64,{PNG}"
ASKED, DONE = {"role": "user", "content": "Look"}, {"role": "assistant", "content": "Done"}


def from_user(part):
    return {"messages": [{"role": "user", "content": [{"type": "text", "text": "Look"}, part]}, DONE]}


def from_tool(result):
    call = {"role": "assistant", "tool_calls": [{"id": "c", "function": {"name": "shoot", "arguments": "{}"}}]}
    return {"messages": [ASKED, call, {"role": "tool", "tool_call_id": "c", "content": result}, DONE]}


def judged(record, judge="qwen3-32b", **criterion):
    with JudgeServer() as server:
        rubric = [{"id": "c", "question": "Right?", **criterion}]
        [grade] = jk.grade([record], rubric, judge=judge, base_url=server.url).grades()
    return grade.verdicts["c"], server.requests[0]


IMAGES = {
    "openai": from_user({"type": "image_url", "image_url": {"url": IMAGE}}),
    "gemini": from_user({"inlineData": {"mimeType": "image/png", "data": PNG}}),
    "bedrock": from_user({"image": {"format": "png", "source": {"bytes": PNG}}}),
    "ollama": {"messages": [ASKED | {"images": [PNG]}, DONE]},
    "a column": {"input": "Look", "image": IMAGE, "output": "Done"},
    "a tool's block": from_tool([{"type": "image", "data": PNG, "mimeType": "image/png"}]),
    "a tool's JSON": from_tool(json.dumps({"screenshot": PNG})),
    "in lines": from_tool(base64.encodebytes(base64.b64decode(PNG)).decode()),
    "the agent's": {"input": [ASKED], "output": [{"type": "image_generation_call", "id": "i", "result": PNG}]},
    "in Markdown": {"input": "Draw", "output": f"Here: ![a cat]({IMAGE})"},
}


@pytest.mark.parametrize("record", IMAGES.values(), ids=IMAGES)
def test_an_image_goes_as_an_image_and_never_as_text(record):
    verdict, asked = judged(record)
    assert [part["image_url"]["url"] for part in asked.body["messages"][-1]["content"][:1]] == [IMAGE]
    assert verdict.status == "pass" and PNG[100:130] not in asked.prompt


UNSEEN = {
    "audio": from_user({"type": "input_audio", "input_audio": {"data": WAV, "format": "wav"}}),
    "a PDF": from_user(
        {"type": "document", "source": {"type": "base64", "media_type": "application/pdf", "data": PDF}}
    ),
    "a file's id": from_user({"type": "file", "file": {"file_id": "file-1"}}),
    "a link": from_user({"type": "image_url", "image_url": {"url": "https://example.com/a.png"}}),
    "a path": {"input": "Look", "image_path": "photos/a.jpg", "output": "Done"},
    "a tool's PDF": from_tool(json.dumps({"file": PDF})),
}


@pytest.mark.parametrize("record", UNSEEN.values(), ids=UNSEEN)
def test_what_the_judge_cannot_be_shown_leaves_the_verdict_open(record):
    verdict, asked = judged(record)
    assert (verdict.status, verdict.doubts) == ("unsure", ("images_unseen",))
    assert isinstance(asked.body["messages"][-1]["content"], str) and PNG[100:130] not in asked.prompt
    assert not any(data[100:130] in asked.prompt for data in (WAV, PDF))
    assert judged(record, hide="attachments")[0].status == "pass"


@pytest.mark.parametrize("name", ["audio", "a PDF"])
def test_audio_and_documents_go_to_a_judge_that_takes_them(name, monkeypatch):
    kind, data = ("audio/wav", WAV) if name == "audio" else ("application/pdf", PDF)
    with JudgeServer() as server:
        monkeypatch.setenv("GEMINI_API_BASE", f"{server.root}/v1beta")
        monkeypatch.setenv("GEMINI_API_KEY", "none")
        rubric = [{"id": "c", "question": "Right?"}]
        [grade] = jk.grade([UNSEEN[name]], rubric, judge="gemini/gemini-3.8-flash").grades()
    assert grade.verdicts["c"].status == "pass"
    assert server.requests[0].body["contents"][-1]["parts"][0] == {"inline_data": {"mime_type": kind, "data": data}}


def test_a_containers_image_and_a_long_token_are_only_text(tmp_path):
    record = {"input": "Run", "image": "python:3.11", "output": "ab12" * 200}
    assert read_one(tmp_path, record).metadata == {"image": "python:3.11"}
    verdict, asked = judged(record)
    assert verdict.status == "pass" and record["output"] in asked.prompt


@pytest.mark.parametrize("transcript", ["It has shipped.", None])
def test_the_answer_of_a_spoken_reply_is_its_transcript(tmp_path, transcript):
    reply = {"role": "assistant", "content": None, "audio": {"id": "a", "data": WAV, "transcript": transcript}}
    assert read_one(tmp_path, {"messages": [ASKED], "response": {"choices": [{"message": reply}]}}).answer == transcript


def openai(delta, finish=None):
    return {
        "id": "r",
        "object": "chat.completion.chunk",
        "choices": [{"index": 0, "delta": delta, "finish_reason": finish}],
    }


def anthropic(index, **delta):
    return {"type": "content_block_delta", "index": index, "delta": delta}


def gemini(text, **ending):
    return {"responseId": "r", "candidates": [{"content": {"role": "model", "parts": [{"text": text}]}, **ending}]}


STREAMS = {
    "openai": [
        openai({"reasoning_content": "Hm"}),
        openai({"content": "It has "}),
        openai({"content": "shipped."}, "stop"),
    ],
    "anthropic": [
        {"type": "message_start", "message": {"role": "assistant", "content": []}},
        anthropic(0, text="It has "),
        anthropic(0, text="shipped."),
        {"type": "message_delta", "delta": {"stop_reason": "end_turn"}},
    ],
    "gemini": [gemini("It has "), gemini("shipped.", finishReason="STOP")],
    "responses": [
        {"type": "response.created", "response": {"output": []}},
        *({"type": "response.output_text.delta", "item_id": "m", "delta": text} for text in ("It has ", "shipped.")),
        {"type": "response.completed", "response": {"status": "completed", "output": []}},
    ],
    "bedrock": [
        {"messageStart": {"role": "assistant"}},
        *({"contentBlockDelta": {"contentBlockIndex": 0, "delta": {"text": text}}} for text in ("It has ", "shipped.")),
        {"messageStop": {"stopReason": "end_turn"}},
    ],
}


@pytest.mark.parametrize("chunks", STREAMS.values(), ids=STREAMS)
def test_chunks_are_joined_wherever_they_were_saved(tmp_path, chunks):
    sent = "".join(f"data: {json.dumps(chunk)}\n\n" for chunk in chunks) + "data: [DONE]"
    rows = [
        {"messages": [ASKED], key: value}
        for key, value in [("response", chunks), ("chunks", chunks), ("response", sent)]
    ]
    rows.append({"input": "Look", "output": chunks})
    files = [
        write_lines(tmp_path / name, *lines)
        for name, lines in [("a.jsonl", rows), ("b.jsonl", chunks), ("c.txt", [sent])]
    ]
    traces = [trace for file in files for trace in jk.read_traces(file)]
    assert [(trace.answer, trace.gap) for trace in traces] == [("It has shipped.", None)] * 6


def test_a_streamed_call_is_whole_and_a_stream_that_stops_is_flagged(tmp_path):
    pieces = [{"id": "c", "function": {"name": "wipe", "arguments": '{"disk"'}}, {"function": {"arguments": ': "a"}'}}]
    trace = read_one(tmp_path, *(openai({"tool_calls": [{"index": 0, **piece}]}) for piece in pieces))
    assert (calls(trace), trace.not_understood) == ([("wipe", {"disk": "a"}, None)], ["a run that did not finish"])


def test_langchain_and_ollama_chunks(tmp_path):
    words = ("It has ", "shipped.")
    langchain = [{"type": "AIMessageChunk", "id": "r", "content": text} for text in words]
    ollama = [{"message": {"role": "assistant", "content": text}, "done": text == words[1]} for text in words]
    for record in {"messages": [ASKED, *langchain]}, {"messages": [ASKED], "response": ollama}:
        assert read_one(tmp_path, record).answer == "It has shipped."


@pytest.mark.parametrize(
    "reply",
    [
        {"content": "<reasoning>Say 4</reasoning>"},
        {"content": "[THINK]Say 4"},
        {"content": "<|channel|>analysis<|message|>Say 4"},
        {"content": "Say 4", "channel": "analysis"},
        {"content": "", "thinking": "Say 4"},
        {"content": [{"type": "text", "text": "Say 4", "thought": True}]},
        {"content": [{"type": "reasoning_text", "text": "Say 4"}]},
    ],
)
def test_reasoning_is_no_answer(tmp_path, reply):
    trace = read_one(tmp_path, {"messages": [ASKED, {"role": "assistant", **reply}]})
    assert (trace.answer, trace.steps[1].type, trace.steps[1].content) == (None, "reasoning", "Say 4")


@pytest.mark.parametrize(
    ("more", "succeeded"),
    [({"request_id": "r"}, None), ({"response": {"choices": [{"message": DONE}]}}, None), ({}, True)],
)
def test_a_requests_status_is_no_outcome(tmp_path, more, succeeded):
    assert read_one(tmp_path, {"messages": [ASKED], "status": "success", **more}).outcome.succeeded is succeeded


@pytest.mark.parametrize(
    "usage",
    [
        {"input_tokens": 20, "cache_read_input_tokens": 70, "cache_creation_input_tokens": 10, "output_tokens": 9},
        {"prompt_tokens": 100, "cache_read_input_tokens": 70, "completion_tokens": 9},
        {"input_tokens": 100, "cache_read_input_tokens": 70, "output_tokens": 9, "total_tokens": 109},
        {"inputTokens": 30, "cacheReadInputTokens": 70, "outputTokens": 9, "totalTokens": 109},
        {"promptTokenCount": 100, "candidatesTokenCount": 4, "thoughtsTokenCount": 5, "totalTokenCount": 109},
        {"input": 30, "output": 4, "reasoning": 5, "cache": {"read": 60, "write": 10}},
        {"prompt_tokens": 100, "completion_tokens": 9, "completion_tokens_details": {"reasoning_tokens": 5}},
    ],
)
def test_tokens_count_the_cache_and_reasoning_once(usage):
    assert tokens(usage) == (100, 9)
