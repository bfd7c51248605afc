"""A model on loopback that speaks OpenAI's two APIs and Gemini's. It makes two calls, one a reply, and then answers."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

QUESTION, ANSWER = "Where is order A17?", "Order A17 has shipped."
LOOKUPS = [("get_order", {"order_id": order}) for order in ("A71", "A17")]


def get_order(order_id: str) -> str:
    """Find an order."""
    if order_id != "A17":
        raise ValueError("no such order")
    return "shipped"


def chat(request, calls):
    done = sum(message["role"] == "tool" for message in request["messages"])
    message, finish = {"role": "assistant", "content": ANSWER}, "stop"
    if request.get("tools") and done < len(calls):
        function = {"name": calls[done][0], "arguments": json.dumps(calls[done][1])}
        call = {"index": 0, "id": f"c{done}", "type": "function", "function": function}
        message, finish = {"role": "assistant", "content": None, "tool_calls": [call]}, "tool_calls"
    choice = {"index": 0, "delta" if request.get("stream") else "message": message, "finish_reason": finish}
    usage = {"prompt_tokens": 10, "completion_tokens": 2, "total_tokens": 12}
    reply = {"id": f"r{done}", "object": "chat.completion", "created": 1, "model": request["model"], "usage": usage}
    reply["choices"] = [choice]
    return [reply] if request.get("stream") else reply


def responses(request, calls):
    done = sum(item.get("type") == "function_call_output" for item in request["input"])
    item = {"type": "message", "id": "m", "role": "assistant", "content": [{"type": "output_text", "text": ANSWER}]}
    if done < len(calls):
        name, args = calls[done]
        item = {"type": "function_call", "call_id": f"c{done}", "name": name, "arguments": json.dumps(args)}
    usage = {"input_tokens": 10, "output_tokens": 2, "total_tokens": 12}
    return [
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": f"r{done}", "usage": usage}},
    ]


def gemini(request, calls):
    done = sum("functionResponse" in part for content in request["contents"] for part in content["parts"])
    part = {"functionCall": {"name": calls[done][0], "args": calls[done][1]}} if done < len(calls) else {"text": ANSWER}
    usage = {"promptTokenCount": 10, "candidatesTokenCount": 2, "totalTokenCount": 12}
    return [
        {
            "candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}],
            "usageMetadata": usage,
        }
    ]


def serve(calls=LOOKUPS):
    """Start the model, and return its address."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            reply = (chat if "messages" in request else gemini if "contents" in request else responses)(request, calls)
            streamed = isinstance(reply, list)
            body = "".join(f"data: {json.dumps(event)}\n\n" for event in reply) if streamed else json.dumps(reply)
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream" if streamed else "application/json")
            self.end_headers()
            self.wfile.write(body.encode())

        def log_message(self, *_):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}"
