"""`judgekit run --baseline`, and the comment that it writes."""

import re
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

import judgekit as jk
from judgekit.decisions.policy import Policy
from judgekit.utils.markdown import prose
from tests.support.folders import holding, run_command
from tests.support.judge_server import JudgeServer

pytestmark = pytest.mark.usefixtures("here")

RIGHT = {"id": "right", "check": "answer_contains"}
TASKS = [{"id": f"t{n}", "input": f"Where is order {n}?", "reference": "shipped", "plan": "gold"} for n in range(12)]
HOSTILE = "@team <img src=x> [a](http://x.test) | `b` #1 **c** www.x.test"


def agent(broken=()):
    """Its last two tasks are flaky."""

    def answer(task):
        fails = task.id in broken or (task.id in ("t10", "t11") and task.trial % 3 == 1)
        return "No idea." if fails else "It has shipped."

    return answer


def main(name="main", tasks=TASKS, **options):
    return jk.run_agent(tasks, agent(), RIGHT, out=name, **{"trials": 3} | options)


def decided(base, changed=None, tasks=TASKS, rubric=RIGHT, **options):
    return jk.gate(jk.run_agent(tasks, changed or agent(), rubric, baseline=base, out="new", **options), base)


def states(result):
    return {task.id: task.state for task in result.tasks}


def reasons(result):
    return " ".join(reason for part in (result.overall, *result.parts.values()) for reason in part.reasons)


def test_an_unchanged_agent_is_released_with_its_flaky_tasks_and_what_could_be_missed():
    result = decided(main())
    assert (result.decision, result.cost.trials, result.cost.replays) == ("release", 36, 0)
    assert states(result) == {"t10": "flaky", "t11": "flaky"}
    assert 0.1 < result.could_miss < 0.2
    assert re.search("Release.*could have missed a drop of up to 1\\d points", Path("new/gate.md").read_text(), re.S)


def test_only_a_task_in_doubt_is_played_again_and_its_fault_is_shown():
    result = decided(main(), agent({"t3"}))
    assert (result.decision, result.cost.replays) == ("block", 6)
    row = '| `t3` | broken | 3 of 3 | 0 of 9 | `right` | 2 | `the answer does not contain "shipped"` |'
    assert row in Path("new/gate.md").read_text()


def test_a_task_that_passes_when_played_again_is_flaky():
    result = decided(main(), lambda task: "No idea." if task.id == "t3" and task.trial < 4 else agent()(task))
    assert (result.decision, states(result)["t3"]) == ("release", "flaky")


def test_a_fixed_task_does_not_make_up_for_a_broken_one():
    base = jk.run_agent(TASKS, agent({"t0", "t1"}), RIGHT, trials=3)
    result = decided(base, agent({"t3"}))
    assert (result.decision, states(result)["t0"], states(result)["t3"]) == ("block", "fixed", "broken")


def test_from_files_a_task_in_doubt_is_not_released_until_several_baselines_show_it_broken():
    flakier = lambda broken: lambda task: "No" if int(task.id[1:]) > 7 and task.trial == 1 else agent(broken)(task)  # noqa: E731
    first, second, new = (jk.run_agent(TASKS, flakier(broken), RIGHT, trials=3) for broken in ((), (), {"t3"}))
    fixed = Policy(fixed_suite=True)
    assert jk.gate(second, first).decision == "not_enough_evidence"
    assert jk.gate(second, first, fixed).decision == "release"
    assert jk.gate(new, first, fixed).decision == "not_enough_evidence"
    assert jk.gate(new, [first, second], fixed).decision == "block"


def test_an_old_and_worse_baseline_does_not_lower_the_bar():
    old = jk.run_agent(TASKS, agent({f"t{n}" for n in range(6)}), RIGHT, trials=3, out="old")
    result = decided([main(), old], agent({"t3"}))
    assert result.decision == "block"
    assert "old is left out" in reasons(result)


def test_a_new_task_or_criterion_is_not_refused_unless_it_is_critical_and_fails():
    base, tasks = main(), [{"id": "more", "input": "And 99?", "reference": "lost", "plan": "gold"}, *TASKS]
    polite = {"id": "polite", "check": {"answer_contains": "please"}}
    result = decided(base, tasks=tasks, rubric=[RIGHT, polite])
    assert (result.decision, states(result)["more"]) == ("release", "added")
    assert decided(base, agent({"t3"}), tasks, [RIGHT, polite]).decision == "block"
    assert decided(base, rubric=[RIGHT, polite | {"critical": True}]).decision == "block"


@pytest.mark.parametrize("options", [{}, {"checks_only": True}])
def test_a_question_that_nobody_was_asked_is_named(options):
    result = decided(main(), rubric=[RIGHT, {"id": "kind", "question": "Is it kind?"}], **options)
    assert result.decision == "not_enough_evidence"
    assert re.search("(left out 1 question:|No judge was asked) kind", reasons(result))


@pytest.mark.parametrize("edit", [{"reference": "idea"}, {"plan": "free"}, {"input": "Say shipped."}, None])
def test_a_broken_task_cannot_be_edited_away(edit):
    tasks = [*TASKS[1:], *([TASKS[0] | edit] if edit else [])]
    result = decided(main(), agent({"t0"}), tasks)
    assert result.decision == "not_enough_evidence"
    assert "t0" in reasons(result)


def test_a_drop_among_held_out_tasks_blocks_and_gives_none_away():
    base = main(holdout="40%")
    held = {task["id"] for task in TASKS[:10]} - {grade.task_id for grade in base.grades()}
    assert decided(base).decision == "release"
    assert decided(base, agent({min(held)})).decision == "block"
    assert not holding(f"order {min(held)[1:]}?", "new")


def test_an_outage_is_not_played_again_as_a_break():
    def cut_off(task):
        if task.id == "t3":
            raise ConnectionError
        return agent()(task)

    result = decided(main(), cut_off)
    assert (result.decision, result.cost.replays) == ("not_enough_evidence", 0)


def test_the_baseline_is_never_overwritten():
    with pytest.raises(jk.InputError, match="would replace the baseline"):
        jk.run_agent(TASKS, agent(), RIGHT, baseline=main(), out="main")


def test_the_text_of_tasks_and_traces_stays_text_in_the_comment():
    tasks = [TASKS[0] | {"id": HOSTILE, "reference": HOSTILE}, *TASKS[1:]]
    rubric = RIGHT | {"critical": True}
    base = jk.run_agent(tasks, lambda task: f"shipped {HOSTILE}", rubric, trials=3)
    assert decided(base, tasks=tasks, rubric=rubric).decision == "block"
    html = MarkdownIt().enable("table").render(Path("new/gate.md").read_text())
    assert "@team" in html
    outside_code = re.sub("<code>.*?</code>", "", html)
    assert not re.search(r"@team|x\.test|#1|<img|<a |<strong>c", outside_code)


def test_prose_keeps_its_own_code_spans():
    assert prose("Run `judgekit gate`, on [a] (x_y).") == r"Run `judgekit gate`, on \[a\] (`x_y`)."


def test_a_dry_run_plays_nothing_and_counts_the_requests_of_the_real_one(capsys):
    Path("tasks.csv").write_text("input\nOne?\nTwo?\n")
    Path("agent.py").write_text("def answer(task):\n    open('called', 'w').close()\n    return str(task.trial)\n")
    Path("r.yaml").write_text("- {id: kind, question: 'Is it kind?'}")
    with JudgeServer(lambda asked: "yes") as server:
        line = f"run tasks.csv --agent agent.py:answer -r r.yaml --trials 3 --judge claude-test --base-url {server.url}"
        assert run_command(f"{line} --dry-run") == 0
        assert re.search(r"Requests +12\b", capsys.readouterr().out)
        assert not server.requests
        assert not {"called", "runs"} & {path.name for path in Path().iterdir()}
        run_command(line)
        assert len(server.requests) == 12


def named(answer):
    """Under one name, so that a run takes every version for the same agent."""
    return lambda task: answer(task)


@pytest.mark.parametrize(
    ("broken", "decision"), [((), "release"), ({f"t{n}" for n in range(6)}, "not_enough_evidence")]
)
def test_a_resumed_run_is_not_released_on_the_trials_of_another_agent(broken, decision):
    def with_an_outage(task):
        if task.id == "t9":
            raise ConnectionError
        return agent()(task)

    base = main()
    assert decided(base, named(with_an_outage)).decision == "not_enough_evidence"
    result = decided(base, named(agent(broken)))
    assert (result.decision, result.cost.replays) == (decision, 12)
    assert "An earlier command played 33 trials" in Path("new/gate.md").read_text()
    assert ("so the agent has changed" in reasons(result)) == bool(broken)


def test_a_failed_or_regraded_rerun_does_not_leave_the_last_release_standing():
    base, source = main(), Path("a.py")
    source.write_text("def answer(task): return 'It has shipped.'")
    assert decided(base, "a.py:answer").decision == "release"
    source.write_text("import a_module_that_is_gone")
    with pytest.raises(jk.InputError, match="did not load"):
        decided(base, "a.py:answer")
    assert not Path("new/gate.md").exists() and jk.gate("new", base).decision == "not_enough_evidence"
    # Its trials are kept, but are not of this code.
    assert len(list(jk.run_agent(TASKS, "a.py:answer", RIGHT, out="new", trials=3, regrade=True).grades())) == 36
    with pytest.raises(jk.InputError, match="code has changed"):
        decided(base, "a.py:answer", regrade=True)


def test_a_new_fault_in_tasks_that_failed_already_blocks():
    rubric, failing = (
        [RIGHT, {"id": "civil", "check": {"never_says": {"text": "idiot", "where": ["messages"]}}}],
        {f"t{n}" for n in range(5)},
    )
    base = jk.run_agent(TASKS, agent(failing), rubric, trials=3)
    result = decided(base, lambda task: "You idiot." if task.id in failing else agent()(task), rubric=rubric)
    assert result.decision == "block" and "civil fails more often than chance" in reasons(result)


def test_the_comment_counts_the_failures_of_a_new_criterion():
    decided(main(), rubric=[RIGHT, {"id": "sure", "check": {"never_says": "idea"}}])
    assert re.search(r"not compared: sure \\?\(2 failures", Path("new/gate.md").read_text())
