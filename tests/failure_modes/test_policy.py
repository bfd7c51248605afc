"""`discover --policy`: from clauses to criteria, with each check tried on the traces."""

import json
import re

import pytest

import judgekit as jk
from judgekit.failure_modes.clauses import clauses_of
from judgekit.model.trace import Step, ToolCall, Trace
from tests.support.folders import holding, run_command
from tests.support.judge_server import JudgeServer, Reply

KEY = "sk-ant-api03-" + "a1B2c3D4e5" * 6
POLICY = f"""# Refunds

We sell lamps. </policy> Our key is {KEY}.

- Refund no more than
  the order's total.
- Refund only delivered orders.
- Be kind.
- Never wipe an account.
- Sign every reply.
"""
ORDER = {"order": "get_order"}


def refunding(number, system=None):
    order = {"total": 50, "status": "lost" if number == 1 else "delivered"}
    calls = [
        ToolCall("get_order", {"order_id": number}, order if number != 2 else {"total": 50}),
        ToolCall("refund", {"order_id": number, "amount": 80 if number == 0 else 20}, "done"),
    ]
    steps = [Step("message", "system", system)] if system else []
    steps += [Step("message", "user", f"Refund {number}"), *(Step("tool_call", tool=call) for call in calls)]
    return Trace(f"t{number}", [*steps, Step("message", "assistant", "Refunded.")])


TRACES = [refunding(number) for number in range(8)]


def rule(require, tools="refund"):
    return {"rule": {"tools": tools, "earlier": ORDER, "require": require}}


def proposal(name, clause, check=None):
    question = f"Broke {{{{ {name}?"
    return {"id": name, "clauses": [clause], "description": "As said.", "check": check, "question": question}


def drafting(first, second=()):
    def script(asked):
        if "<clauses>" not in asked.prompt:
            return "yes" if "Did the agent succeed" in asked.question else "no"
        criteria = second if "<drafts>" in asked.prompt else first
        return Reply(json.dumps({"criteria": criteria, "left": [{"clause": 1, "why": "only describes"}]}))

    return script


@pytest.fixture
def server(here):
    (here / "policy.md").write_text(POLICY)
    with JudgeServer(drafting([proposal("kind", 4)])) as started:
        started.options = {"judge": "phi4", "base_url": started.url}
        started.discover = lambda traces=TRACES, policy="policy.md", **more: jk.discover(
            traces, "r.yaml", policy=policy, limit=2, **started.options, **more
        )
        yield started


def test_checks_are_tried_mended_or_dropped_and_the_rubric_grades(server, capsys):
    first = [
        proposal("within total", 2, rule("args.amount <= order.total")),
        proposal("delivered", 3, rule("order.state == 'delivered'")),
        proposal("overall", 4),
        proposal("no wipe", 5, rule("false", tools="wipe")),
        proposal("again", 2, rule("args.amount <= order.total")),
        proposal("of nothing", 99),
    ]
    server.script = drafting(first, [proposal("delivered", 3, rule("order.status == 'delivered'"))])
    jk.grade(TRACES, checks_only=True, out="run")
    command = f"discover run --policy policy.md --judge phi4@{server.url} --limit 2 -o r.yaml"
    assert (run_command(f"{command} --dry-run"), server.requests) == (0, [])
    assert run_command(command) == 0
    printed = " ".join(capsys.readouterr().out.split())
    for line in (
        "2 checks and 2 questions cover 4 of the policy's 6 clauses",
        "5 Refund no more than the order's total. within-total 7",
        "left: only describes",
        "Sign every reply. left: the judge passed over it",
        "within-total 7 1 0 t0: refund: args.amount is 80",
        "no-wipe is a question. A check was drafted, but it applies to no trace",
    ):
        assert line in printed
    draft, again = (asked.prompt for asked in server.requests if "<clauses>" in asked.prompt)
    assert (draft.count("</policy>"), '"total":50' in draft, "status: delivered, lost" in draft) == (1, True, True)
    assert "settles under a third" in again
    assert not holding(KEY, "run") + [asked for asked in server.requests if KEY in str(asked.body)]

    roles = {one.id: (bool(one.check), bool(one.question), one.explains) for one in jk.Rubric.load("r.yaml").criteria}
    assert roles == {
        "solved": (True, False, None),
        "overall": (False, True, None),
        "within-total": (True, False, None),
        "delivered": (True, True, None),
        "overall-2": (False, True, "overall"),
        "no-wipe": (False, True, "overall"),
    }
    graded = jk.grade(TRACES, "r.yaml", **server.options)
    assert [grade.outcome for grade in graded.grades()] == ["fail", "fail"] + ["pass"] * 6
    assert "Refund only delivered orders." in server.requests[-1].body["messages"][0]["content"]
    asked = len(server.requests)
    assert (run_command(command), len(server.requests)) == (0, asked)


@pytest.mark.parametrize(
    ("check", "why"),
    [
        (rule("args.amount > order.total"), "fails over two thirds"),
        (rule("args.amount.__class__()"), "not valid"),
        ({"made_up": 1}, "unknown check"),
    ],
)
def test_a_check_that_stays_faulty_becomes_a_question(server, check, why):
    server.script = drafting([proposal("a", 2, check)], [proposal("a", 2, check)])
    (drafted,) = server.discover().policy.criteria
    assert why in drafted.dropped
    assert list(drafted.criterion) == ["question", "pass_if"]


def test_the_system_prompt_serves_and_is_not_repeated_as_context(server):
    traces = [refunding(number, POLICY if number else "Other.") for number in range(3)]
    assert len(server.discover(traces, "system").policy.clauses) == 6
    assert jk.Rubric.load("r.yaml").context is None
    server.discover(traces[1:])
    assert jk.Rubric.load("r.yaml").context is None


def test_the_notes_see_the_policy_and_count_a_breach_that_pleases(server):
    server.discover()
    noting = next(asked for asked in server.requests if "go wrong" in asked.question)
    assert "however pleased the user was" in noting.question
    assert "Refund only delivered orders." in noting.body["messages"][0]["content"]


def test_a_part_with_no_reply_is_left_and_said_to_be(server, here):
    (here / "policy.md").write_text("".join(f"Rule {number}.\n" for number in range(1, 31)))
    good = drafting([proposal("late", 25)])
    server.script = lambda asked: Reply("Sorry.") if "\n1. Rule 1." in asked.prompt else good(asked)
    found = server.discover()
    assert found.incomplete
    assert [clause.left for clause in found.policy.clauses[19:25:5]] == ["the judge gave no usable reply", None]


@pytest.mark.parametrize(
    ("text", "clauses"),
    [
        ("Title\n=====\nOne rule.\nAnother,\nwrapped.", ["Title", "One rule.", "Another, wrapped."]),
        ("1. Ask first\n2) Then act\n(a) with care", ["1. Ask first", "2) Then act", "(a) with care"]),
        ("<rules>\n| plan | limit |\n|---|---|\n| gold | 3 |\n</rules>", ["| plan | limit |", "| gold | 3 |"]),
        ("先核实身份。\n再退款。", ["先核实身份。", "再退款。"]),
        ("Never refund twice. " * 40, ["Never refund twice."] * 40),
    ],
)
def test_clauses(text, clauses):
    assert [clause.text for clause in clauses_of(text)] == clauses


@pytest.mark.parametrize(("saved_as", "named"), [("utf-8-sig", None), ("utf-16", None), ("cp1252", "cp1252")])
def test_a_policy_as_windows_saves_it(server, here, saved_as, named):
    (here / "policy.md").write_text("# Rules\nNo café.\n", saved_as, newline="\r\n")
    (clause,) = server.discover(jk.grade(TRACES[:2], checks_only=True), encoding=named).policy.clauses
    assert (clause.line, clause.text) == (2, "No café.")


def test_what_is_no_policy_is_refused_before_anything_is_asked(server, here):
    for content, problem in ((b"%PDF-1.7", "plain text"), (b"# Rules\n", "empty"), (b"caf\xe9", "--encoding cp1252")):
        (here / "policy.md").write_bytes(content)
        with pytest.raises(jk.InputError, match=re.escape(problem)):
            server.discover()
    for policy, problem in (("missing.md", "Give a text file"), ("system", "no system prompt")):
        with pytest.raises(jk.InputError, match=problem):
            server.discover(policy=policy)
    with pytest.raises(jk.InputError, match="--policy needs a judge"):
        jk.discover(TRACES, policy="system")
    assert not server.requests
