"""The providers' batch APIs, as far as their guides and SDKs describe them."""

import json
import re

import pytest

from judgekit import InputError, estimate, grade
from tests.support.judge_server import Asked, JudgeServer, Reply, payload, verdict
from tests.support.judged import chats, questions, statuses
from tests.support.sdk_types import mismatches


class BatchServer(JudgeServer):
    def __init__(self):
        super().__init__()
        self.batches, self.status, self.expired = [], "in_progress", lambda asked: False
        self.errors, self.uploaders = None, []

    def results(self, number):
        for line in reversed(self.batches[number]):
            asked = Asked(line.get("url", "/messages"), {}, line.get("body") or line["params"], 0, 0)
            if self.expired(asked):
                yield "errors", {"custom_id": line["custom_id"], "response": None, "error": {"code": "batch_expired"}}
            else:
                reply = self.answer(asked)
                response = {"status_code": reply.status, "body": payload(asked, reply)}
                yield (
                    "output" if reply.status == 200 else "errors",
                    {"custom_id": line["custom_id"], "response": response},
                )

    def described(self, path, number):
        """One batch, in the words of the provider whose path this is."""
        done, name = self.status == "completed", f"batch_{number}"
        files = [f"output-{number}", f"errors-{number}"] if self.status != "failed" else [None, None]
        if "/batch/jobs" in path:
            job = {"id": name, "endpoint": "/v1/chat/completions", "status": "SUCCESS" if done else "RUNNING"}
            return job | {"created_at": 1, "output_file": files[0], "error_file": files[1]}
        if "/messages/batches" in path:
            results = f"{self.url}/messages/batches/{name}/results"
            return {"id": name, "processing_status": "ended" if done else "in_progress", "results_url": results}
        if path.startswith("/xai"):
            return {"batch_id": name, "state": {"num_requests": 8, "num_pending": 0 if done else 8}}
        batch = {"id": name, "object": "batch", "endpoint": "/v1/chat/completions", "created_at": 1}
        batch |= {"input_file_id": "file-in", "completion_window": "24h", "status": self.status, "errors": self.errors}
        return batch | {"output_file_id": files[0], "error_file_id": files[1]}

    def listed(self, path, number):
        for file, line in self.results(number):
            name, body = line["custom_id"], line["response"] and line["response"]["body"]
            if "/messages/" in path:
                result = (
                    {"type": "succeeded", "message": body} if file == "output" else {"type": "errored", "error": body}
                )
                yield {"custom_id": name, "result": result if body else {"type": "expired"}}
            elif path.startswith("/xai"):
                yield {"batch_request_id": name, "batch_result": {"response": {"chat_get_completion": body}}}
            elif file in path:
                yield line

    class handler(JudgeServer.handler):
        def do_POST(self):
            server, path = self.server, self.path.partition("?")[0]
            if not path.endswith(("/files", "/batches", "/jobs")):
                return super().do_POST()
            data = self.read()
            server.uploaders.append(str(self.headers))
            if path.endswith("/files"):
                server.batches.append([json.loads(line) for line in re.findall(rb'{"custom_id".*}', data)])
                file = {"id": "file-in", "object": "file", "bytes": 1, "created_at": 1, "filename": "judge.jsonl"}
                return self.respond(200, json.dumps(file | {"purpose": "batch", "status": "processed"}).encode())
            if "/messages/" in path:
                server.batches.append(json.loads(data)["requests"])
            assert "/jobs" not in path or json.loads(data)["model"] == "mistral-large-latest"
            return self.respond(200, json.dumps(server.described(path, len(server.batches) - 1)).encode())

        def do_GET(self):
            number = int(re.search(r"(?:batch|output|errors)[_-](\d+)", self.path)[1])
            if not re.search("/results|/content", self.path):
                return self.respond(200, json.dumps(self.server.described(self.path, number)).encode())
            lines = list(self.server.listed(self.path, number))
            text = json.dumps({"results": lines}) if self.path.startswith("/xai") else "\n".join(map(json.dumps, lines))
            return self.respond(200, text.encode())


@pytest.fixture
def server(tmp_path, monkeypatch):
    with BatchServer() as server:
        paths = {"OPENAI": "/v1", "ANTHROPIC": "", "AZURE": "", "MISTRAL": "/v1", "XAI": "/xai/v1", "LITELLM_PROXY": ""}
        for provider, path in paths.items():
            monkeypatch.setenv(f"{provider}_API_BASE", server.root + path)
            monkeypatch.setenv(f"{provider}_API_KEY", f"key-of-{provider}")
        settings = {"judge": "openai/gpt-4o", "out": tmp_path, "batch": True}
        server.grade = lambda **options: grade(chats(4), questions(), **settings | options)
        server.script = lambda asked: "no" if "t2" in asked.record else "yes"
        yield server


def test_submit_leave_and_collect(server):
    for _ in range(2):
        run = server.grade()
        assert (statuses(run), len(server.batches)) == (["skipped"] * 4, 1)
        assert "batch" in run.manifest.stopped
    server.status = "completed"
    run = server.grade()
    assert (statuses(run), run.manifest.stopped) == (["pass", "pass", "fail", "pass"], None)
    usage = run.manifest.usage
    assert usage.cost_usd == pytest.approx((usage.input_tokens * 2.5e-6 + usage.output_tokens * 1e-5) / 2)
    assert (len(server.batches), usage.requests, server.requests) == (1, 8, [])


@pytest.mark.parametrize(
    ("judge", "owner", "share"),
    [
        ("anthropic/claude-sonnet-4-6", "ANTHROPIC", 0.5),
        ("azure/gpt-4o", "AZURE", 0.5),
        ("mistral/mistral-large-latest", "MISTRAL", 0.5),
        ("xai/grok-4.3", "XAI", 0.8),
        ("litellm_proxy/claude-sonnet-4-6", "LITELLM_PROXY", 0.5),
        ("openai/gpt-oss-120b@", None, 0.5),
    ],
)
def test_every_documented_route_works_with_its_own_key_and_discount(server, judge, owner, share):
    options = {"judge": judge.replace("@", f"@{server.url}"), "price": (1, 1), "allow_same_vendor": True}
    assert statuses(server.grade(**options)) == ["skipped"] * 4
    assert set(re.findall(r"key-of-(\w+)", " ".join(server.uploaders))) == ({owner} if owner else set())
    assert ("cache_control" in json.dumps(server.batches)) == (owner == "ANTHROPIC")
    assert owner or server.batches[0][0]["body"]["model"] == "openai/gpt-oss-120b"
    server.status = "completed"
    run = server.grade(**options)
    usage = run.manifest.usage
    assert (statuses(run), len(server.batches), server.requests) == (["pass", "pass", "fail", "pass"], 1, [])
    assert usage.cost_usd == pytest.approx(share * (usage.input_tokens + usage.output_tokens) / 1e6)
    live, batched = (estimate(chats(1), questions(), **options, batch=batch).cost_usd for batch in (False, True))
    assert batched == pytest.approx(share * live)


@pytest.mark.parametrize("given", [{}, {"reasoning_effort": "low"}])
@pytest.mark.parametrize("model", ["claude-haiku-4-5", "claude-sonnet-4-6", "claude-sonnet-5", "claude-opus-5-6"])
def test_a_batch_for_anthropic_is_what_its_sdk_declares(server, model, given):
    from anthropic.types.messages.batch_create_params import Request

    server.grade(judge=f"anthropic/{model}", judge_params=given)
    line = server.batches[0][0]
    assert mismatches(line, Request) == []
    assert "confidence" in json.dumps(line["params"]["output_config"]["format"])
    assert mismatches(line | {"params": line["params"] | {"temperature": 0}}, Request) == [
        "body.params.temperature is unknown"
    ]


@pytest.mark.parametrize("model", ["gpt-5.4", "gpt-5.6"])
def test_a_batch_for_openai_is_what_its_sdk_declares(server, model):
    from openai.types.chat.completion_create_params import CompletionCreateParamsNonStreaming

    server.grade(judge=f"openai/{model}")
    assert mismatches(server.batches[0][0]["body"], CompletionCreateParamsNonStreaming) == []


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"judge": "anthropic/claude-sonnet-4-6", "judge_params": {"top_k": 3}}, "take no top_k"),
        ({"judge": "openai/gpt-5.4-pro"}, "Leave out --batch"),
    ],
)
def test_a_batch_that_could_only_fail_is_not_submitted(server, options, words):
    with pytest.raises(InputError, match=words):
        server.grade(**options)
    assert not server.batches


def test_what_timed_out_in_anthropics_batch_goes_again_and_a_broken_reply_is_no_verdict(server):
    timed_out = Reply(status=504, body={"type": "error", "error": {"type": "timeout_error", "message": "Timed out."}})
    replies = {
        "t0": timed_out,
        "t1": Reply(verdict("yes"), finish="schema_enforcement_failed"),
        "t2": Reply(verdict("yes"), finish="model_context_window_exceeded"),
    }
    server.script = lambda asked: next((reply for name, reply in replies.items() if name in asked.record), "yes")
    server.grade(judge="anthropic/claude-sonnet-4-6")
    server.status = "completed"
    assert statuses(server.grade(judge="anthropic/claude-sonnet-4-6")) == ["skipped", "error", "error", "pass"]
    assert len(server.batches[1]) == 2


def fail(server, code, message):
    server.status, server.errors = "failed", {"object": "list", "data": [{"code": code, "message": message}]}


def test_a_failed_batch_says_why_and_waits_to_be_told_to_go_again(server):
    server.grade()
    fail(server, "model_not_found", "The model is not supported by the Batch API.")
    for _ in range(2):
        run = server.grade()
        assert (statuses(run), len(server.batches)) == (["error"] * 4, 1)
        assert all(words in run.manifest.stopped for words in ("not supported by the Batch API", "--retry-batch"))
    server.status = "completed"
    server.grade(retry_batch=True)
    assert (statuses(server.grade()), len(server.batches)) == (["pass", "pass", "fail", "pass"], 2)


def test_what_a_batch_failed_on_can_be_asked_at_once(server):
    server.grade()
    fail(server, "invalid_request", "No.")
    assert (statuses(server.grade(batch=False)), len(server.requests)) == (["pass", "pass", "fail", "pass"], 8)


def test_a_batch_over_the_queues_limit_goes_again_in_parts(server):
    server.grade()
    fail(server, "token_limit_exceeded", "Enqueued token limit reached for gpt-4o. Limit: 2,500 enqueued tokens.")
    server.grade()
    server.status = "in_progress"
    for _ in range(2):
        server.grade(retry_batch=True)
    assert len(server.batches) == 2
    server.status = "completed"
    while (run := server.grade(retry_batch=True)).manifest.stopped:
        assert len(server.batches) < 9
    assert statuses(run) == ["pass", "pass", "fail", "pass"]
    assert sum(map(len, server.batches[1:])) == 8
    assert all(len(json.dumps([line["body"]["messages"] for line in b])) / 4 < 2500 for b in server.batches[1:])


def test_only_what_expired_is_submitted_again(server):
    server.grade()
    server.status, server.expired = "expired", lambda asked: "t1" in asked.record
    assert statuses(server.grade()) == ["pass", "skipped", "fail", "pass"]
    assert len(server.batches[1]) == 2
    server.status, server.expired = "completed", lambda asked: False
    assert statuses(server.grade()) == ["pass", "pass", "fail", "pass"]


def test_failed_and_unreadable_lines_are_errors(server):
    server.grade()
    server.status = "completed"
    server.script = lambda asked: (
        Reply("no", 400) if "t0" in asked.record else Reply("?") if "t1" in asked.record else "yes"
    )
    assert statuses(server.grade()) == ["error", "error", "pass", "pass"]
    server.grade()
    assert [len(batch) for batch in server.batches] == [8, 2]


def test_a_live_run_does_not_pay_again_for_what_is_in_a_batch(server):
    server.grade()
    assert statuses(server.grade(batch=False)) == ["skipped"] * 4
    assert not server.requests


def test_a_batch_keeps_within_the_budget(server):
    server.grade(max_cost=0.1)
    assert 0 < len(server.batches[0]) < 8


@pytest.mark.parametrize("judge", ["openai/o3", "azure/our-deployment", "litellm_proxy/o3"])
def test_parameters_that_the_model_may_reject_are_left_out_beforehand(server, judge):
    server.grade(judge=judge)
    body = server.batches[0][0]["body"]
    assert body.keys() - {"prompt_cache_key"} == {"model", "messages", "max_completion_tokens", "response_format"}


@pytest.mark.parametrize("judge", ["gemini/gemini-2.5-flash", "hosted_vllm/qwen3"])
def test_a_provider_without_batches_is_named(server, judge, monkeypatch):
    monkeypatch.setenv("HOSTED_VLLM_API_BASE", server.url)
    with pytest.raises(InputError, match=f"not {judge}"):
        server.grade(judge=judge)


def test_a_second_failure_is_shown_before_the_batch_goes_again(server):
    server.status = "failed"
    stops = [server.grade(retry_batch=True).manifest.stopped for _ in range(4)]
    assert (["Not sent again" in stop for stop in stops], len(server.batches)) == ([False, True, False, True], 2)


@pytest.mark.parametrize(("verb", "status", "words"), [("do_POST", 504, "may exist"), ("do_GET", 404, "does not know")])
def test_a_batch_that_may_exist_is_not_paid_for_twice(server, monkeypatch, verb, status, words):
    usual = getattr(server.handler, verb)

    def lost(self):
        if self.path.endswith("/files"):
            return usual(self)
        self.close_connection = True
        return self.respond(status, b"{}")

    monkeypatch.setattr(server.handler, verb, lost)
    said = []
    for _ in range(3):
        try:
            said.append(server.grade().manifest.stopped)
        except InputError as error:
            said.append(str(error))
    assert (words in said[-1], len(server.batches)) == (True, 1)


def test_a_batch_keeps_the_makers_sampling_and_what_thinking_allows(server):
    server.grade(judge=f"qwen3@{server.url}")
    server.grade(judge="anthropic/claude-sonnet-4-6", judge_params={"reasoning_effort": "low"})
    assert server.batches[0][0]["body"]["temperature"] == 0.6
    assert server.batches[1][0]["params"].keys() & {"thinking", "temperature"} == {"thinking"}
