"""Where a request goes, under which name, and with whose key."""

import ssl
import subprocess
import threading
import time

import certifi
import pytest

from judgekit import InputError, grade
from judgekit.judges.endpoints import parse_endpoint
from tests.support.judge_server import JudgeServer, Reply, verdict
from tests.support.judged import chat, chats, only_verdict, questions, statuses

PROVIDERS = ("OPENAI", "ANTHROPIC", "DASHSCOPE", "MOONSHOT", "OPENROUTER", "GEMINI", "AZURE")


@pytest.mark.parametrize(
    "model",
    [
        *("openai/gpt-oss-120b", "anthropic/claude-sonnet-4-6", "dashscope/qwen3-32b", "moonshot/kimi-k2"),
        *("azure/gpt-4o", "gemini/gemini-2.5-flash", "Qwen/Qwen3-32B"),
    ],
)
def test_with_an_address_the_name_arrives_whole_and_no_providers_key_does(direct, monkeypatch, model):
    for provider in PROVIDERS:
        monkeypatch.setenv(f"{provider}_API_KEY", "a-providers-key")
    assert statuses(direct.grade(judge=model, base_url=f"{direct.root}/api/v1")) == ["pass"]
    asked = direct.requests[0]
    assert (asked.model, asked.path) == (model, "/api/v1/chat/completions")
    assert asked.headers["authorization"] == f"Bearer {direct.key}"
    assert "a-providers-key" not in str(asked.headers)


@pytest.mark.parametrize(
    ("model", "url", "transport"),
    [
        ("azure/judge", "https://acme.openai.azure.com", "litellm"),
        ("dashscope/qwen3-32b", "https://dashscope-intl.aliyuncs.com/compatible-mode/v1", "litellm"),
        ("moonshot/kimi-k2", "https://api.moonshot.cn/v1", "litellm"),
        ("anthropic/claude-sonnet-4-6", "https://openrouter.ai/api/v1", "direct"),
        ("openai/gpt-4o", "https://api.openai.com.example.org/v1", "direct"),
        ("openai/gpt-4o", "https://notopenai.com/v1", "direct"),
        ("openai/gpt-4o", "https://api.openai.com@example.org/v1", "direct"),
    ],
)
def test_a_providers_route_and_key_are_used_at_its_own_hosts_only(model, url, transport):
    assert parse_endpoint(model, url).transport == transport


@pytest.mark.parametrize("route", ["dashscope", "moonshot", "cerebras", "deepinfra", "zai", "litellm_proxy"])
def test_a_provider_whose_key_is_missing_does_not_get_openais(direct, monkeypatch, route):
    monkeypatch.setenv("OPENAI_API_KEY", "openais-key")
    monkeypatch.setenv(f"{route.upper()}_API_BASE", direct.url)
    direct.grade(judge=f"{route}/some-model", base_url=None)
    assert "openais-key" not in str(direct.requests[0].headers)
    monkeypatch.setenv(f"{route.upper()}_API_KEY", "its-own-key")
    direct.grade(chats(2), judge=f"{route}/some-model", base_url=None)
    assert direct.requests[-1].headers["authorization"] == "Bearer its-own-key"


@pytest.mark.parametrize("route", ["litellm_proxy", "hosted_vllm", "ollama_chat"])
def test_a_route_that_names_a_kind_of_server_takes_the_rest_of_the_name_whole(direct, monkeypatch, route):
    monkeypatch.setenv("OPENAI_API_KEY", "openais-key")
    assert statuses(direct.grade(judge=f"{route}/openai/gpt-oss-120b", base_url=direct.root)) == ["pass"]
    asked = direct.requests[0]
    assert (asked.model, asked.headers["authorization"]) == ("openai/gpt-oss-120b", f"Bearer {direct.key}")


@pytest.mark.parametrize("route", ["litellm_proxy", "hosted_vllm"])
def test_and_needs_its_address(direct, route):
    with pytest.raises(InputError, match="--base-url"):
        direct.grade(judge=f"{route}/qwen3", base_url=None)
    assert not direct.requests


@pytest.mark.parametrize("variable", ["HTTP_PROXY", "ALL_PROXY", "all_proxy"])
@pytest.mark.parametrize("scheme", ["http://", ""])
def test_a_proxy_is_used_however_it_is_given(direct, monkeypatch, variable, scheme):
    for name in ("http_proxy", "all_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)
    with JudgeServer() as proxy:
        monkeypatch.setenv(variable, proxy.root.replace("http://", scheme))
        assert statuses(direct.grade()) == ["pass"]
        assert (proxy.requests[0].path, direct.requests) == (f"{direct.url}/chat/completions", [])
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        direct.grade(chats(2))
        assert len(direct.requests) == 2
    monkeypatch.delenv("NO_PROXY")
    monkeypatch.setenv(variable, "socks5://127.0.0.1:9")
    with pytest.raises(InputError, match="SOCKS"):
        direct.grade(chats(3))


def test_certifis_authorities_are_trusted_and_no_others(tmp_path, monkeypatch):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=judge -addext subjectAltName=IP:127.0.0.1"
    try:
        subprocess.run([*request.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    except FileNotFoundError:
        pytest.skip("needs openssl")
    context, server = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), JudgeServer()
    context.load_cert_chain(certificate, key)
    server.socket = context.wrap_socket(server.socket, server_side=True)
    with server:
        options = {"judge": "qwen3", "base_url": server.url.replace("http", "https")}
        assert "certificate" in only_verdict(grade(chats(1), questions(), **options)).reason
        monkeypatch.setattr(certifi, "where", lambda: str(certificate))
        assert statuses(grade(chats(1), questions(), **options)) == ["pass"]


def ollama(window=None):
    """It keeps half its window of a prompt that is too long, unless it is told not to shift."""

    def script(asked):
        limit, tokens = window or asked.body["options"]["num_ctx"], len(asked.prompt) // 2
        if tokens <= limit:
            return Reply(verdict("yes"), input_tokens=tokens)
        if asked.body.get("shift") is False:
            return Reply(status=400, body={"error": "the prompt is longer than the context length currently available"})
        return Reply(verdict("no"), input_tokens=limit // 2 + 2)

    return script


def test_ollama_is_told_to_refuse_what_it_would_cut(direct):
    run = direct.grade(
        [chat("t", result="12 " * 12_000)], script=ollama(), judge="ollama_chat/phi4", base_url=direct.root
    )
    assert (only_verdict(run).status, only_verdict(run).doubts) == ("pass", ("shortened",))
    assert all(asked.body["shift"] is False for asked in direct.requests)


@pytest.mark.parametrize("window", [4096, 16_384])
def test_its_cut_is_noticed_on_the_endpoint_that_cannot_be_told(direct, window):
    run = direct.grade([chat("t", result="x" * (window * 5 // 2))], script=ollama(window))
    assert (only_verdict(run).status, only_verdict(run).doubts) == ("pass", ("shortened",))


def test_a_request_in_the_queue_of_a_server_with_one_slot_is_not_timed_out(court):
    slot = threading.Lock()

    def one_at_a_time(asked):
        with slot:
            time.sleep(0.1)
        return "yes"

    court.grade()
    run = court.grade(chats(17), script=one_at_a_time, timeout=0.8)
    assert court.most_in_flight > 12
    assert (statuses(run), run.manifest.usage.requests) == (["pass"] * 17, 32)


@pytest.mark.parametrize(("listed", "proxied"), [("example.test, 127.0.0.0/8", False), ("10.0.0.0/8,::1/128", True)])
def test_no_proxy_may_hold_ranges(any_court, monkeypatch, listed, proxied):
    with JudgeServer() as proxy:
        monkeypatch.setenv("http_proxy", proxy.root)
        monkeypatch.setenv("no_proxy", listed)
        assert statuses(any_court.grade()) == ["pass"]
    assert (len(proxy.requests), len(any_court.requests)) == ((2, 0) if proxied else (0, 2))
