"""A scriptable judge on loopback that speaks the OpenAI, Anthropic, Gemini and Ollama wire formats.

    with JudgeServer(lambda asked: "yes" if "refund" in asked.record else "no") as server:
        grade(traces, rubric, judge="claude-test", base_url=server.url)

The script returns an answer word, a dict of reply fields, or a Reply. It may sleep: each request has a thread.
"""

import json
import re
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PATHS = {"openai": "/v1", "anthropic": "", "gemini": "/v1beta"}
_STOP_REASONS = {"stop": "end_turn", "length": "max_tokens"}


@dataclass
class Reply:
    text: str | None = ""
    status: int = 200
    headers: dict = field(default_factory=dict)
    finish: str = "stop"
    refusal: str | None = None
    logprobs: list | None = None
    input_tokens: int | None = None
    cached_tokens: int = 0
    output_tokens: int = 40
    hang_up: bool = False
    body: object = None
    """The whole response, in place of the usual one."""
    written_tokens: int = 0
    model: str | None = None


def verdict(answer, **fields):
    reply = {"step": 0, "quote": "", "reason": "Scripted.", "answer": answer, "confidence": 0.9} | fields
    return json.dumps(reply, ensure_ascii=False)


@dataclass
class Asked:
    path: str
    headers: dict
    body: dict
    at: float
    number: int
    answered_at: float | None = None

    @property
    def wire(self):
        if self.path.endswith("/api/chat"):
            return "ollama"
        return "gemini" if "contents" in self.body else "anthropic" if self.path.endswith("/messages") else "openai"

    @property
    def model(self):
        return self.body.get("model")

    @property
    def prompt(self):
        """The user's turn."""
        content = self.body["contents"][-1]["parts"] if self.wire == "gemini" else self.body["messages"][-1]["content"]
        return content if isinstance(content, str) else "".join(part.get("text", "") for part in content)

    @property
    def record(self):
        return self.prompt.rpartition("</record>")[0]

    @property
    def question(self):
        return self.prompt.rpartition("</record>")[2]

    @property
    def first_option(self):
        return re.search(r'Options: "(\w+)"', self.question)[1]

    @property
    def runs(self):
        """The two runs of a pair, as shown."""
        return self.prompt.partition("</second_run>")[0].split("</first_run>")


class JudgeServer(ThreadingHTTPServer):
    request_queue_size = 512

    def __init__(self, script=lambda asked: "yes"):
        super().__init__(("127.0.0.1", 0), self.handler)
        self.script, self.requests = script, []
        self.in_flight = self.most_in_flight = 0
        self.lock, self.closing = threading.Lock(), threading.Event()
        self.root = f"http://127.0.0.1:{self.server_port}"
        self.url = f"{self.root}/v1"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """Clients hang up on purpose here."""

    def answer(self, asked):
        reply = self.script(asked)
        if isinstance(reply, str):
            return Reply(verdict(reply))
        return Reply(verdict(**reply)) if isinstance(reply, dict) else reply

    class handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def log_message(self, *_):
            pass

        def read(self):
            return self.rfile.read(int(self.headers["Content-Length"]))

        def do_POST(self):
            server, body = self.server, json.loads(self.read())
            if self.path.endswith("/api/show"):
                return self.respond(200, b"{}")
            with server.lock:
                headers = {name.lower(): value for name, value in self.headers.items()}
                asked = Asked(self.path, headers, body, time.monotonic(), len(server.requests))
                server.requests.append(asked)
                server.in_flight += 1
                server.most_in_flight = max(server.most_in_flight, server.in_flight)
            try:
                reply = server.answer(asked)
            finally:
                with server.lock:
                    server.in_flight -= 1
            asked.answered_at = time.monotonic()
            if reply.hang_up:
                self.close_connection = True
            else:
                self.respond(reply.status, json.dumps(payload(asked, reply)).encode(), reply.headers)
            return None

        def respond(self, status, data, headers=None):
            self.send_response(status)
            for name, value in (
                {"Content-Type": "application/json", "Content-Length": len(data)} | (headers or {})
            ).items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(data)


def payload(asked, reply):
    if reply.body is not None:
        return reply.body
    if reply.status != 200:
        return {"type": "error", "error": {"message": reply.text, "type": "error", "code": reply.status}}
    tokens = reply.input_tokens or len(json.dumps(asked.body, ensure_ascii=False)) // 4
    if asked.wire == "ollama":
        said = {"model": asked.model, "message": {"role": "assistant", "content": reply.text}, "done": True}
        return said | {"done_reason": reply.finish, "prompt_eval_count": tokens, "eval_count": reply.output_tokens}
    if asked.wire == "anthropic":
        usage = {"input_tokens": tokens - reply.cached_tokens - reply.written_tokens}
        usage |= {"cache_read_input_tokens": reply.cached_tokens, "cache_creation_input_tokens": reply.written_tokens}
        return {
            "id": "msg_1",
            "type": "message",
            "role": "assistant",
            "model": asked.model,
            "content": [{"type": "text", "text": reply.text or ""}],
            "stop_reason": "refusal" if reply.refusal else _STOP_REASONS.get(reply.finish, reply.finish),
            "usage": usage | {"output_tokens": reply.output_tokens},
        }
    if asked.wire == "gemini":
        finish = "SAFETY" if reply.refusal else "MAX_TOKENS" if reply.finish == "length" else "STOP"
        counts = {"promptTokenCount": tokens, "candidatesTokenCount": reply.output_tokens}
        counts |= {"cachedContentTokenCount": reply.cached_tokens, "totalTokenCount": tokens + reply.output_tokens}
        content = {"role": "model", "parts": [{"text": reply.text or ""}]}
        return {"candidates": [{"content": content, "finishReason": finish}], "usageMetadata": counts}
    message = {"role": "assistant", "content": reply.text, "refusal": reply.refusal}
    logprobs = reply.logprobs and {"content": reply.logprobs}
    return {
        "id": "chatcmpl-1",
        "object": "chat.completion",
        "created": 1,
        "model": reply.model or asked.model,
        "choices": [{"index": 0, "message": message, "finish_reason": reply.finish, "logprobs": logprobs}],
        "usage": {
            "prompt_tokens": tokens,
            "completion_tokens": reply.output_tokens,
            "total_tokens": tokens + reply.output_tokens,
            "prompt_tokens_details": {"cached_tokens": reply.cached_tokens, "cache_write_tokens": reply.written_tokens},
        },
    }
