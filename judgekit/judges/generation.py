"""Have a model write something, as against judge a trace."""

from typing import TypeVar

import msgspec

from judgekit.judges.cache import Cache
from judgekit.judges.replies import BadReply, ParsedReply, without_thinking
from judgekit.judges.request import Prompt, affecting_replies
from judgekit.judges.sender import Sender
from judgekit.utils.files import fingerprint

T = TypeVar("T")

GENERATION_TOKENS = 4096


async def generate_json(sender: Sender, text: str, kind: type[T], cache: Cache | None = None) -> T:
    """The JSON object in its reply. Raises RequestFailure, RequestSkipped or BadReply."""
    endpoint, own = sender.endpoint, {name: sender.wanted.parameters.get(name) for name in sender.wanted.insisted}
    key = fingerprint(endpoint.model, endpoint.base_url, text, *affecting_replies(own, sender.headers).items()).encode()
    cache = None if endpoint.is_unnamed else cache
    if cache and (stored := cache.get(key)):
        return msgspec.json.decode(stored.answer, type=kind)
    prompt = Prompt("", "", text, len(text.encode()), reply_tokens=max(GENERATION_TOKENS, sender.usual_reply))
    reply = without_thinking((await sender.send(prompt)).text, text)
    written = reply[reply.find("{") : reply.rfind("}") + 1]
    try:
        found = msgspec.json.decode(written, type=kind)
    except msgspec.DecodeError as error:
        raise BadReply(f"its reply is not the JSON that was asked for ({error})") from None
    if cache:
        cache.put(key, ParsedReply(written))
    return found
