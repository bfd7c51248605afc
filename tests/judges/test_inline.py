"""One trace graded inside somebody else's program, which has its own loop and cannot wait long."""

import asyncio
import inspect
import threading
from time import monotonic

import pytest

import judgekit as jk
from judgekit.judges import sender
from tests.judges.conftest import ROUTES
from tests.support.judge_server import Reply

ROW = {"input": "2 + 2?", "output": "4"}
RUBRIC = {"criteria": {"brief": "Is it brief?", "kind": "Is it kind?"}}


def served(server):
    return {"judge": "qwen2.5-32b", "base_url": server.url}


def test_calls_in_one_loop_run_side_by_side(direct):
    all_three = threading.Barrier(3, timeout=20)
    direct.script = lambda asked: (all_three.wait(), "yes")[1]

    async def three():
        return await asyncio.gather(*(jk.agrade_one(ROW, RUBRIC, **served(direct), concurrency=1) for _ in range(3)))

    assert [grade.outcome for grade in asyncio.run(three())] == ["pass"] * 3


def test_a_call_that_ends_leaves_the_connections_to_the_next(any_court):
    model, _ = ROUTES[any_court.route]
    options = served(any_court) if any_court.route == "direct" else {"judge": model}

    async def twice():
        return [(await jk.agrade_one(ROW, RUBRIC, **options)).outcome for _ in range(2)]

    assert asyncio.run(twice()) == ["pass", "pass"]


def test_an_async_judge_runs_on_the_callers_loop_and_is_cancelled_with_the_call():
    async def main():
        asked, cancelled = asyncio.Event(), []

        async def judge(messages):
            asked.set()
            try:
                await asyncio.sleep(60)
            finally:
                cancelled.append(asyncio.get_running_loop())

        call = asyncio.create_task(jk.agrade_one(ROW, RUBRIC, judge=judge))
        await asked.wait()
        call.cancel()
        with pytest.raises(asyncio.CancelledError):
            await call
        assert cancelled == [asyncio.get_running_loop()]

    asyncio.run(main())


def test_both_functions_give_the_same_grade_and_refuse_the_same_typo():
    assert inspect.iscoroutinefunction(jk.agrade_one)
    options = {"judge": lambda messages: "no"}
    assert asyncio.run(jk.agrade_one(ROW, RUBRIC, **options)) == jk.grade_one(ROW, RUBRIC, **options)
    with pytest.raises(TypeError, match="timeout"):
        asyncio.run(jk.agrade_one(ROW, RUBRIC, timeuot=1))


@pytest.mark.parametrize("reply", [Reply("busy", 503), Reply("busy", 429, {"Retry-After": "60"})])
def test_the_timeout_covers_retries_and_keeps_what_was_answered(direct, monkeypatch, reply):
    monkeypatch.setattr(sender, "FIRST_WAIT", 30)
    direct.script = lambda asked: reply if "kind" in asked.question else "yes"
    start = monotonic()
    grade = jk.grade_one(ROW, RUBRIC, **served(direct), timeout=1, concurrency=1)
    assert monotonic() - start < 10
    assert [verdict.status for verdict in grade.verdicts.values()] == ["pass", "error"]
    assert f"timeout of 1 s. Before that: HTTP {reply.status}" in grade.verdicts["kind"].reason


def test_a_function_that_hangs_is_not_waited_for():
    release = threading.Event()
    start = monotonic()
    grade = jk.grade_one(ROW, RUBRIC, judge=lambda messages: release.wait(30), timeout=0.1)
    release.set()
    assert monotonic() - start < 10
    assert {verdict.status for verdict in grade.verdicts.values()} == {"error"}
