"""Who made a model, seen through routes such as Bedrock and OpenRouter."""

import re
from functools import lru_cache

from judgekit.model.grade import Independence

# Those who build on others' models come first, so that the first match is the maker and the rest are bases.
_FAMILIES = {
    "nvidia": r"nvidia|nemotron",
    "nous": r"nousresearch|hermes",
    "deepseek": r"deepseek",
    "perplexity": r"sonar|pplx",
    "allenai": r"olmo|tulu",
    "openai": r"(?:chat)?gpt(?!-?(?:j|neo))|o[1-9](?![a-z0-9])|codex|davinci",
    "anthropic": r"claude|sonnet|opus|haiku",
    "google": r"gemini|(?:code|med)?gemma|palm|flan",
    "alibaba": r"qwen|qwq|qvq",
    "meta": r"(?:code)?llama(?![._-]?(?:cpp|server))",
    "mistral": r"mistral|mixtral|(?:magi|dev|code|mini)stral|pixtral",
    "xai": r"grok",
    "amazon": r"nova|titan",
    "microsoft": r"phi",
    "cohere": r"command|aya",
    "ai21": r"jamba",
    "moonshot": r"kimi|moonshot",
    "zai": r"(?:chat)?glm",
    "minimax": r"minimax",
    "ibm": r"granite",
    "bytedance": r"doubao",
    "baidu": r"ernie",
    "tencent": r"hunyuan",
    "tii": r"falcon",
    "typesafe": r"jev",
    "huggingface": r"smollm",
}
_RULES = {maker: re.compile(rf"(?<![a-z0-9])(?:{family})(?![a-z])") for maker, family in _FAMILIES.items()}
_USUAL_BASE = {"nous": "meta"}


@lru_cache(maxsize=1024)
def lineage(model: str | None, declared: str | None = None) -> tuple[str, ...]:
    """The model's maker, then the makers of what it was built on. Empty if neither name tells."""
    # The last part of a path names the model; what follows a fine-tune's base is the customer's own text.
    name = re.sub(r"^ft:([^:]+).*", r"\1", (model or "").lower().rsplit("/", 1)[-1])
    makers = [maker for maker, rule in _RULES.items() if rule.search(name)]
    if len(makers) == 1 and makers[0] in _USUAL_BASE:
        makers.append(_USUAL_BASE[makers[0]])
    if makers or not declared:
        return tuple(makers)
    return lineage(declared) or (declared.strip().lower(),)


def independence(judge: tuple[str, ...], agents: list[tuple[str, ...]]) -> Independence:
    """A shared base model counts as the same maker."""
    if any(maker in judge for agent in agents for maker in agent):
        return "same"
    return "different" if judge and all(agents) else "unverified"
