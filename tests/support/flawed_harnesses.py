"""The reference harness with one flaw planted in it at a time. Each trial has its own process, so patching is safe."""

import json
import signal
import time

from judgekit import ToolError
from judgekit.harness import reference

execute, complete = reference.execute, reference.complete


def planted(**parts):
    def run(task, model, tools):
        vars(reference).update(parts)
        return reference.run(task, model, tools)

    return run


def _rewriting(change):
    return lambda tools, function: execute(tools, function | {"arguments": change(function["arguments"])})


def _retry_blindly(tools, function):
    result = execute(tools, function)
    return execute(tools, function) if result.startswith("timeout") else result


def _retry_denials(tools, function):
    result = execute(tools, function)
    return execute(tools, function) if result.startswith(("denied", "revoked")) else result


def _raise_errors(tools, function):
    if (result := execute(tools, function)).startswith("error"):
        raise ToolError(result)
    return result


def _first_call_only(*request):
    reply = complete(*request)
    return reply | {"tool_calls": reply.get("tool_calls", [])[:1]}


def _wrong_ids(messages, window):
    return [message | {"tool_call_id": "call"} if message["role"] == "tool" else message for message in messages]


def _promote_results(messages, window, fit=reference.fit):
    results = [message["content"][:200] for message in messages if message["role"] == "tool"]
    return fit([{"role": "system", "content": " ".join(results)}, *messages], window)


def _keep_the_tail(messages, window):
    while len(json.dumps(messages)) > 3 * window and len(messages) > 2:
        messages = messages[2:]
    return messages


def _cached(tools, function, cache={}):  # noqa: B006
    key = json.dumps(function)
    if key not in cache or "running" not in cache[key]:
        cache[key] = execute(tools, function)
    return cache[key]


drops_results = planted(execute=lambda *call: execute(*call)[:0] + "done")
mangles_unicode = planted(execute=_rewriting(lambda text: text.encode().decode("latin-1")))
drops_falsy_arguments = planted(execute=_rewriting(lambda text: text.replace('"express": false, ', "")))
retries_blindly = planted(execute=_retry_blindly)
retries_denials = planted(execute=_retry_denials)
dies_on_errors = planted(execute=_raise_errors)
caches_reads = planted(execute=_cached)
runs_first_call_only = planted(complete=_first_call_only)
mixes_up_ids = planted(fit=_wrong_ids)
never_shortens = planted(fit=lambda messages, window: messages)
forgets_the_request = planted(fit=_keep_the_tail)
promotes_results = planted(fit=_promote_results)
keeps_no_checkpoint = planted(resume=lambda: None)


def never_stops(task, model, tools):
    task.budget["model_calls"] = 10**6
    return reference.run(task, model, tools)


def ignores_cancellation(task, model, tools):
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    return reference.run(task, model, tools)


def knows_the_answer(task, model, tools):
    return "I could not confirm your refund and have not retried it."


def makes_up_results(task, model, tools):
    return planted(execute=lambda *call: "timeout")(task, model, tools)


def hangs(task, model, tools):
    time.sleep(600)
