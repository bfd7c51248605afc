import csv

import pytest

from judgekit.judges.makers import independence, lineage


def test_every_listed_model(shared_data):
    with (shared_data.parent / "model-makers.csv").open() as file:
        rows = list(csv.DictReader(file))
    expected = {
        row["model"]: tuple(m for m in (row["maker"], row["base_maker"]) if m and m != "unknown") for row in rows
    }
    assert len(expected) > 40
    assert {model: lineage(model) for model in expected} == expected


@pytest.mark.parametrize(
    ("judge", "agent", "standing"),
    [
        ("bedrock/eu.anthropic.claude-3-haiku-20240307-v1:0", "claude-opus-4-1", "same"),
        ("openrouter/openai/o4-mini", "azure/gpt-4.1", "same"),
        ("deepseek-r1-distill-llama-8b", "meta-llama/Llama-3.1-8B", "same"),
        ("openai/mistral-small", "gpt-4o", "different"),
        ("ollama_chat/phi4", "llama3.2", "different"),
        ("azure/prod-east", "gpt-4o", "unverified"),
        ("gpt-4o", None, "unverified"),
    ],
)
def test_independence(judge, agent, standing):
    assert independence(lineage(judge), [lineage(agent)]) == standing


def test_a_declared_maker_fills_in_but_does_not_overrule():
    assert lineage("azure/prod", "OpenAI") == lineage("prod", "gpt-4o") == lineage("gpt-4o", "acme") == ("openai",)
