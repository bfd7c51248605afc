import pytest

from judgekit import grade
from judgekit.judges import sender
from tests.support.judge_server import PATHS, JudgeServer
from tests.support.judged import chats, questions

KEY = "k3y-0f-no-known-shape-7391"
ROUTES = {
    "direct": ("qwen2.5-32b", "/v1"),
    "openai": ("openai/gpt-4o", PATHS["openai"]),
    "anthropic": ("anthropic/claude-sonnet-4-6", PATHS["anthropic"]),
    "gemini": ("gemini/gemini-2.5-flash", PATHS["gemini"]),
}


class Court(JudgeServer):
    """A judge server, and a way to grade against it by one route."""

    key = KEY

    def __init__(self, route, out):
        super().__init__()
        self.route, self.out = route, out

    def grade(self, traces=None, rubric=None, script=None, **options):
        self.script = script or self.script
        model, path = ROUTES[self.route]
        address = {"base_url": self.root + path} if self.route == "direct" else {}
        settings = {"judge": model, "out": self.out} | address | options
        return grade(traces or chats(1), rubric or questions(), **settings)


@pytest.fixture(autouse=True)
def _keys_and_short_waits(monkeypatch, _no_ambient_judge):
    monkeypatch.setattr(sender, "FIRST_WAIT", 0.002)
    for name in ("JUDGEKIT", "OPENAI", "ANTHROPIC", "GEMINI"):
        monkeypatch.setenv(f"{name}_API_KEY", KEY)


def _court(*routes):
    @pytest.fixture(params=routes)
    def fixture(request, tmp_path, monkeypatch):
        with Court(request.param, tmp_path / "run") as server:
            for provider, path in PATHS.items():
                monkeypatch.setenv(f"{provider.upper()}_API_BASE", server.root + path)
            yield server

    return fixture


court = _court("direct", "openai")
any_court = _court(*ROUTES)
direct = _court("direct")
openai = _court("openai")
anthropic = _court("anthropic")
gemini = _court("gemini")
