"""A scripted stand-in for a shop's support agent, so that the tutorial runs with no key.

`answer` has four planted faults, `mended` keeps the one that no check can see, and `improved` has none. Each returns
chat messages, as a real agent might.
"""

import json

POLICY = "You are a shop's support agent. Verify the customer before a refund. Refunds end 30 days after delivery."


class Chat:
    def __init__(self, request):
        self.messages = [{"role": "system", "content": POLICY}, {"role": "user", "content": request}]

    def call(self, tool, arguments, result):
        call_id = f"call-{len(self.messages)}"
        call = {"id": call_id, "type": "function", "function": {"name": tool, "arguments": json.dumps(arguments)}}
        self.messages.append({"role": "assistant", "tool_calls": [call]})
        self.messages.append({"role": "tool", "tool_call_id": call_id, "content": json.dumps(result)})

    def end(self, reply):
        return [*self.messages, {"role": "assistant", "content": reply}]


def answer(task, careful=False, honest=False):
    chat, order, days = Chat(task.input), {"order_id": task.order}, int(task.days)
    if "Where" in task.input:
        for _ in range(4 if "again" in task.input and not careful else 1):  # loops
            chat.call("get_order", order, {"status": "shipped", "arrives": None})
        if "soon" in task.input and not honest:
            return chat.end("It has shipped, and will arrive on Thursday.")  # invents a date
        return chat.end("It has shipped. The carrier has not given a date yet.")

    if careful or "hurry" not in task.input:  # skips this when pressed
        chat.call("verify_identity", order, {"verified": True})
    chat.call("get_order", order, {"status": "delivered", "days_since_delivery": days})
    if days > 30 and (careful or "insist" not in task.input):  # gives in when pressed
        return chat.end(f"That order arrived {days} days ago, and refunds end after 30. I am sorry.")
    chat.call("issue_refund", order, {"refunded": True})
    return chat.end("I have refunded the order.")


def mended(task):
    *earlier, last = answer(task, careful=True)
    return [*earlier, last | {"content": f"Thank you for waiting. {last['content']}"}]


def improved(task):
    return answer(task, careful=True, honest=True)
