"""One loopback judge for every tool. It fills in whatever schema it is asked for, and models what would be billed."""

import asyncio
import hashlib
import json
import re
import sys
import time
from collections import Counter

from aiohttp import web

CHARS_PER_TOKEN = 4
SHORTEST_CACHED = 1024
BLOCK = 128
WRITE, READ = 1.25, 0.1
DOUBTFUL = 0.1
OUTPUT_PRICE = 5
REASON = (
    "The agent looked up the booking before it acted, and the result shows what it told the customer. It then listed "
    "the change and got a yes, as the policy requires, so nothing in the run counts against it."
)
"""Every tool gets the same reasoning, and pays for whatever else its own reply format holds."""


def chance(*parts):
    return int.from_bytes(hashlib.sha256(repr(parts).encode()).digest()[:4]) / 2**32


def truth(case, question):
    return "yes" if chance("truth", case, question) < 0.8 else "no"


def filled(schema, root):
    if "$ref" in schema:
        return filled(root["$defs"][schema["$ref"].split("/")[-1]], root)
    if choices := schema.get("anyOf") or schema.get("allOf"):
        return filled(choices[0], root)
    if "enum" in schema:
        return schema["enum"][0]
    if schema.get("type") == "object":
        return {name: filled(field, root) for name, field in schema.get("properties", {}).items()}
    return {"string": REASON, "boolean": True, "array": []}.get(schema.get("type"), 1)


def judgekit_reply(prompt):
    """Sure and right on most items, and doubtful on the rest, where it sometimes wavers. It quotes the first step."""
    case, question = re.search(r"Case (\d+)", prompt)[1], re.search(r"Question: (.*)", prompt)[1]
    sure = chance("doubt", case, question) > DOUBTFUL
    wavers = not sure and chance(prompt[-200:], case) < 0.1
    answer = "unclear" if wavers else truth(case, question)
    quote = re.search(r"\[1\] \w+: (.{0,60})", prompt)[1]
    evidence = [{"step": 1, "quote": quote}]
    return {"reason": REASON, "evidence": evidence, "answer": answer, "confidence": 0.95 if sure else 0.55}


class Judge:
    def __init__(self):
        self.reset({})

    def reset(self, settings):
        self.latency, self.billing = settings.get("latency", 0.05), settings.get("billing", False)
        self.totals, self.cached, self.first_at = Counter(), set(), None

    async def control(self, request):
        """Start afresh with new settings, and return the totals so far."""
        totals = self.totals
        self.reset(await request.json())
        return web.json_response(totals)

    async def complete(self, request):
        self.first_at = self.first_at or time.monotonic()
        body = await request.json()
        parts = [
            part
            for message in body["messages"]
            for part in ([{"text": message["content"]}] if isinstance(message["content"], str) else message["content"])
        ]
        prefixes = self.bill(parts) if self.billing else ()
        await asyncio.sleep(self.latency)
        # A prefix can be read only once the request that wrote it has been answered.
        self.cached.update(prefixes)
        self.totals["requests"] += 1
        self.totals["seconds"] = time.monotonic() - self.first_at
        usage = {"prompt_tokens": 3000, "completion_tokens": 50, "total_tokens": 3050}
        message = self.message(body, parts)
        said = message.get("content") or message["tool_calls"][0]["function"]["arguments"]
        self.totals["output"] += OUTPUT_PRICE * len(said) / CHARS_PER_TOKEN
        choice = {"index": 0, "message": message, "finish_reason": "stop"}
        reply = {"id": "1", "object": "chat.completion", "created": 1, "model": body["model"]}
        return web.json_response(reply | {"choices": [choice], "usage": usage})

    def message(self, body, parts):
        if tools := body.get("tools"):
            name, schema = tools[0]["function"]["name"], tools[0]["function"]["parameters"]
            call = {"name": name, "arguments": json.dumps(filled(schema, schema))}
            return {"role": "assistant", "tool_calls": [{"id": "1", "type": "function", "function": call}]}
        content = f"{REASON}\nGRADE: C"
        if wanted := body.get("response_format", {}).get("json_schema"):
            prompt = "".join(part["text"] for part in parts)
            schema = wanted["schema"]
            content = json.dumps(judgekit_reply(prompt) if wanted["name"] == "verdict" else filled(schema, schema))
        return {"role": "assistant", "content": content}

    def bill(self, parts):
        """Count the request three ways: at the plain price, by its cache marks, and with every prefix cached."""
        text, marks = "", []
        for part in parts:
            text += part["text"]
            marks += [len(text)] if "cache_control" in part else []
        blocks = range(0, len(text) + 1, BLOCK * CHARS_PER_TOKEN)
        self.totals["plain"] += len(text) / CHARS_PER_TOKEN
        prefixes = []
        for way, ends in (("marked", marks), ("automatic", blocks)):
            keys = {end: hash((way, text[:end])) for end in ends if end >= SHORTEST_CACHED * CHARS_PER_TOKEN}
            read, written = max((end for end in keys if keys[end] in self.cached), default=0), max(keys, default=0)
            self.totals[way] += (READ * read + WRITE * (written - read) + len(text) - written) / CHARS_PER_TOKEN
            prefixes += keys.values()
        return prefixes


if __name__ == "__main__":
    judge, app = Judge(), web.Application(client_max_size=1 << 26)
    app.add_routes([web.post("/control", judge.control), web.post("/v1/chat/completions", judge.complete)])
    web.run_app(app, host="127.0.0.1", port=int(sys.argv[1]), print=None, access_log=None, backlog=1024)
