"""`judgekit view` over real HTTP."""

import shutil
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from judgekit.runs.answers import save_answer, saved_answers

import judgekit as jk
from judgekit.model.label import Label
from tests.support.folders import contents, holding, run_command
from tests.support.judge_server import JudgeServer
from tests.support.judged import chat, chats, questions
from tests.support.reviewing import human_verdicts, queued
from tests.support.viewing import answers_of, eventually, to_label, viewing


def rows(viewer, name="ann", label="no"):
    return [
        {"row": ask["row"], "trace_id": item["id"], "criterion": ask["criterion"], "label": label, "annotator": name}
        for item in viewer.api("work")["work"]["items"]
        for ask in item["questions"]
    ]


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    run, outside = to_label(folder / "runs" / "run"), to_label(folder / "outside")
    (folder / "runs" / "link").symlink_to(outside.path)
    with viewing(folder / "runs") as viewer:
        yield viewer, run


@pytest.mark.parametrize(
    "headers",
    [{"Host": "judgekit.invalid"}, {"Host": "127.0.0.1.invalid"}, {"Origin": "http://127.0.0.1:1"}, {"Origin": "null"}],
)
def test_another_host_or_origin_is_refused(served, headers):
    viewer, run = served
    assert viewer.request(viewer.page(), **headers)[0] == 403
    assert viewer.request(f"{viewer.url}api/answer?run=run", rows(viewer)[0], **headers)[0] == 403
    assert saved_answers(run.path) == {}


def test_it_needs_the_token_and_works_through_a_tunnel(served):
    viewer, _ = served
    root, token = viewer.url.rstrip("/").rsplit("/", 1)
    for path in ("/", "/api/work?run=run", f"/{token[:-1]}/runs", f"/{token}x/runs", "/%C3%A9/runs"):
        status, text = viewer.request(root + path)
        assert (status, token in text) == (403, False)
    assert viewer.request(viewer.page(), Host="localhost:8000", Origin="http://localhost:8000")[0] == 200


@pytest.mark.parametrize(
    "path",
    [
        "run?run=../outside",
        "run?run=link",
        "api/trace?run=/&id=t0",
        "api/gate?run=run&base=../outside",
        "run/labels.json",
        "../outside/run.json",
    ],
)
def test_nothing_outside_the_runs_is_served(served, path):
    viewer, _ = served
    assert viewer.request(viewer.url + path)[0] == 404


@pytest.mark.parametrize("query", ["", "?base=run"])
def test_the_gate_needs_a_run_to_decide_on(served, query):
    viewer, _ = served
    assert viewer.request(f"{viewer.url}api/gate{query}")[0] == 404


@pytest.mark.parametrize(
    ("change", "status"),
    [
        ({"annotator": " "}, 400),
        ({"annotator": "gold"}, 400),
        ({"label": "a"}, 400),
        ({"row": "x"}, 400),
        ({"step": -1}, 400),
        ({"note": "x" * 150_000}, 413),
    ],
)
def test_a_bad_answer_is_refused(served, change, status):
    viewer, run = served
    assert viewer.request(f"{viewer.url}api/answer?run=run", rows(viewer)[0] | change)[0] == status
    assert saved_answers(run.path) == {}


def test_reading_changes_nothing_even_in_a_run_of_the_first_release(tmp_path):
    run = shutil.copytree(Path(__file__).parents[1] / "runs" / "v1", tmp_path / "run")
    before = contents(run)
    with viewing(run) as viewer:
        assert '"traces":16' in viewer.request(viewer.url)[1]
        assert len(viewer.api("traces", outcome="fail")["items"]) == 6
        assert rows(viewer)
    assert contents(run) == before


def test_it_says_what_is_wrong_before_it_starts(tmp_path, cli):
    assert "holds no graded run" in cli("view", ".", "--no-browser").stderr
    to_label(tmp_path / "run")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "Give another --port" in cli("view", "run", "--no-browser", "--port", taken.getsockname()[1]).stderr


def test_every_trace_is_reached_by_pages_filters_and_search(tmp_path):
    traces = [chat(f"t{n}", f'Ünï said "no {n}".' if n % 7 else "Yes.", task=f"task{n // 4}") for n in range(2500)]
    jk.grade(traces, jk.Rubric(criteria=[{"id": "agrees", "check": {"answer_contains": "Yes"}}]), out=tmp_path / "run")
    with viewing(tmp_path) as viewer:

        def found(**filters):
            ids, cursor = [], 0
            while cursor is not None:
                page = viewer.api("traces", cursor=cursor, **filters)
                ids, cursor = ids + [item["id"] for item in page["items"]], page["cursor"]
            return ids

        assert viewer.api("trace", id="t2499")["id"] == "t2499"
        assert found() == [trace.run_id for trace in traces]
        assert found(criterion="agrees", status="pass") == [f"t{n}" for n in range(0, 2500, 7)]
        assert found(task="task1", outcome="fail") == ["t4", "t5", "t6"]
        assert found(text='üNÏ SAID "no 2498"') == ["t2498"]
        assert found(text="run_id") == []


def test_reviewers_work_at_once_beside_a_running_grade(tmp_path):
    asked, go_on = threading.Event(), threading.Event()

    def slow(_):
        asked.set()
        go_on.wait(60)
        return "yes"

    run = jk.grade(chats(10), questions(2), out=tmp_path / "run")
    with viewing(run.path) as viewer, JudgeServer(slow) as server, ThreadPoolExecutor(5) as pool:
        grading = pool.submit(jk.grade, chats(10), questions(2), judge="qwen3", base_url=server.url, out=run.path)
        assert asked.wait(60)
        given = [row for name in ("ann", "bo", "cy") for row in rows(viewer, name)]
        assert all(reply["applies"] for reply in pool.map(lambda row: viewer.api("answer", row), given))
        eventually(lambda: "Another judgekit command" in viewer.api("status")["problem"])
        go_on.set()
        grading.result()
    assert [len(answers_of(run, name)) for name in ("ann", "bo", "cy")] == [20] * 3
    assert (set(human_verdicts(run).values()), saved_answers(run.path)) == ({"fail"}, {})


def test_a_command_waits_for_the_viewer_to_apply_answers(tmp_path):
    run = to_label(tmp_path / "run")
    with ThreadPoolExecutor() as pool:
        with jk.Run(run.path).in_background():
            importing = pool.submit(jk.import_labels, run.path)
            with pytest.raises(TimeoutError):
                importing.result(1)
        assert importing.result().problems == []


def saved(run, answer, **more):
    row = queued(run)[0]
    return Label(row.trace_id, row.criterion, answer, "ann", row=row.row, **more)


def test_answers_left_by_a_killed_viewer_are_never_ignored(here):
    run = to_label("run")
    save_answer(run.path, saved(run, "no"))
    assert "1 saved answer still to be applied" in " ".join(jk.gate(run).overall.reasons)
    assert run_command("report run") == 0
    assert list(human_verdicts(run).values()) == ["fail"]


def test_answers_that_are_read_twice_after_a_crash_undo_nothing(here):
    run = to_label("run")
    first = saved(run, "no")
    save_answer(run.path, first)
    shutil.copytree("run/answers", "left")
    save_answer(run.path, saved(run, "yes"))
    jk.import_labels(run)
    shutil.copytree("left", "run/answers", dirs_exist_ok=True)
    jk.import_labels(run)
    assert list(human_verdicts(run).values()) == ["pass"]


def test_notes_and_tags_are_masked_as_the_run_is(here):
    run = jk.grade(chats(2), questions(), out="run", redact_personal=True)
    with viewing("run") as viewer:
        viewer.api("answer", rows(viewer)[0] | {"note": "Ask zed@example.com", "tags": "zed@example.com, ORD-17"})
        assert holding("zed@example.com", run.path) == []
    jk.grade(chats(2), questions(), out="run", redact=[r"ORD-\d+"])
    assert (len(human_verdicts(run)), holding("ORD-17", run.path)) == (1, [])
