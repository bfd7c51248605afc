"""Decision models answer a yes/no question with a probability, and no text. Here they are fitted to a judge's part."""

from typing import Any

import msgspec

from judgekit.judges.request import Prompt
from judgekit.judges.wire import Body, Completion
from judgekit.utils.text import as_text

_REPLY_FORMAT = "\nReply with only a JSON object"


def decision_body(prompt: Prompt) -> Body:
    """What a chat model is shown, less the form of its reply."""
    instructions = prompt.instructions.rsplit(_REPLY_FORMAT, 1)[0].strip()
    return {"input": f"{instructions}\n\n{prompt.record}", "question": prompt.question}


def decided(response: Any) -> Completion:
    """litellm's answer to one predicate, as a judge's reply."""
    probability = next((getattr(answer, "probability", None) for answer in response.answers), None)
    if probability is not None and 0 <= probability <= 1:
        answer = "unclear" if probability == 0.5 else "yes" if probability > 0.5 else "no"
        reason = f"A decision model puts yes at {probability:.0%}, and gives no reason."
        reply = {"reason": reason, "answer": answer, "confidence": max(probability, 1 - probability)}
        message = {"content": as_text(reply)}
    else:
        probability, message = None, {"refusal": "no probability"}
    usage = {"prompt_tokens": response.usage.input_tokens, "completion_tokens": response.usage.output_tokens}
    completion = msgspec.convert({"choices": [{"message": message}], "usage": usage}, Completion)
    completion.model, completion.decided = response.model, probability
    return completion
