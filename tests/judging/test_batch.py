"""OpenAI's batch API, as far as its guide and SDK describe it."""

import json
import re

import pytest

from judgekit import InputError, grade
from tests.support.judge_server import Asked, JudgeServer, Reply, payload
from tests.support.judged import chats, questions, statuses


class BatchServer(JudgeServer):
    def __init__(self):
        super().__init__()
        self.batches, self.status, self.expired = [], "in_progress", lambda asked: False

    def results(self, number):
        for line in reversed(self.batches[number]):
            asked = Asked(line["url"], {}, line["body"], 0, 0)
            if self.expired(asked):
                yield "errors", {"custom_id": line["custom_id"], "response": None, "error": {"code": "batch_expired"}}
            else:
                reply = self.answer(asked)
                response = {"status_code": reply.status, "body": payload(asked, reply)}
                yield (
                    "output" if reply.status == 200 else "errors",
                    {"custom_id": line["custom_id"], "response": response},
                )

    class handler(JudgeServer.handler):
        def describe(self, number):
            batch = {"id": f"batch_{number}", "object": "batch", "endpoint": "/v1/chat/completions", "created_at": 1}
            batch |= {"input_file_id": "file-in", "completion_window": "24h", "status": self.server.status}
            files = {"output_file_id": f"output-{number}", "error_file_id": f"errors-{number}"}
            self.respond(200, json.dumps(batch | files).encode())

        def do_POST(self):
            if self.path.endswith("/files"):
                self.server.batches.append([json.loads(line) for line in re.findall(rb'{"custom_id".*}', self.read())])
                file = {"id": "file-in", "object": "file", "bytes": 1, "created_at": 1, "filename": "judge.jsonl"}
                self.respond(200, json.dumps(file | {"purpose": "batch", "status": "processed"}).encode())
            elif self.path.endswith("/batches"):
                self.read()
                self.describe(len(self.server.batches) - 1)
            else:
                super().do_POST()

        def do_GET(self):
            kind, number = re.search(r"(batch|output|errors)[_-](\d+)", self.path).groups()
            if kind == "batch":
                return self.describe(int(number))
            lines = [json.dumps(line) for file, line in self.server.results(int(number)) if file == kind]
            return self.respond(200, "\n".join(lines).encode())


@pytest.fixture
def server(tmp_path):
    with BatchServer() as server:
        settings = {"judge": "openai/gpt-4o", "base_url": server.url, "out": tmp_path, "batch": True}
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


def test_a_live_run_does_not_pay_again_for_what_is_in_a_batch(server):
    server.grade()
    assert statuses(server.grade(batch=False)) == ["skipped"] * 4
    assert not server.requests


def test_a_batch_keeps_within_the_budget(server):
    server.grade(max_cost=0.1)
    assert 0 < len(server.batches[0]) < 8


def test_parameters_that_the_model_rejects_are_left_out_beforehand(server):
    server.grade(judge="openai/o3")
    body = server.batches[0][0]["body"]
    assert body.keys() == {"model", "messages", "max_completion_tokens", "response_format"}


def test_a_provider_without_batches_is_named(server):
    with pytest.raises(InputError, match="not anthropic"):
        server.grade(judge="anthropic/claude-sonnet-4-6")
