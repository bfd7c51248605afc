"""`judgekit view` over real HTTP."""

import shutil
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import judgekit as jk
from judgekit.model.label import Label
from tests.support.folders import contents, holding, run_command
from tests.support.judge_server import JudgeServer
from tests.support.judged import chat, chats, questions
from tests.support.reviewing import human_verdicts, queued
from tests.support.stored_runs import stored_labels
from tests.support.viewing import answers_of, to_label, viewing


def rows(viewer, name="ann", label="no"):
    return [
        {"row": ask["row"], "trace_id": item["id"], "criterion": ask["criterion"], "label": label, "annotator": name}
        | {"sample": ask.get("sample", "")}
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
    assert stored_labels(run) == []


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
        ({"step": 0}, 400),
        ({"step": 999}, 400),
        ({"time": "2999-01-01T00:00:00Z"}, 400),
        ({"note": "x" * 150_000}, 413),
    ],
)
def test_a_bad_answer_is_refused(served, change, status):
    viewer, run = served
    assert viewer.request(f"{viewer.url}api/answer?run=run", rows(viewer)[0] | change)[0] == status
    assert stored_labels(run) == []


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
        go_on.set()
        grading.result()
    assert [len(answers_of(run, name)) for name in ("ann", "bo", "cy")] == [20] * 3
    assert set(human_verdicts(run).values()) == {"fail"}
    assert (run.path / "grades.jsonl").read_text().count('"human":"fail"') == 20


def test_a_command_waits_for_the_viewer_to_apply_answers(tmp_path):
    run = to_label(tmp_path / "run")
    with ThreadPoolExecutor() as pool:
        with jk.Run(run.path).in_background():
            importing = pool.submit(jk.import_labels, run.path)
            with pytest.raises(TimeoutError):
                importing.result(1)
        assert importing.result().problems == []


def test_answers_left_by_a_killed_viewer_count_at_once_and_reach_the_files_with_the_next_command(here):
    run = to_label("run")
    row = queued(run)[0]
    run.save_answer(Label(row.trace_id, row.criterion, "no", "ann", row=row.row))
    assert (list(human_verdicts(run).values()), jk.summarize(run).outcomes["fail"]) == (["fail"], 1)
    assert run_command("report run") == 0
    assert '"human":"fail"' in Path("run/grades.jsonl").read_text()


def test_a_saved_answer_is_in_the_figures_of_the_very_next_request(here):
    to_label("run", traces=60)
    with viewing("run") as viewer:
        version = viewer.api("status")["version"]
        for row in rows(viewer, label="yes")[:24]:
            viewer.api("answer", row)
        assert viewer.api("status")["version"] != version
        assert viewer.api("traces", outcome="fail")["total"] == 12
        assert '"corrected":{"rate"' in viewer.request(viewer.page())[1]


def test_an_answer_that_arrives_late_does_not_replace_a_newer_one(here):
    run = to_label("run")
    with viewing("run") as viewer:
        row = rows(viewer)[0]
        viewer.api("answer", row | {"label": "yes", "time": "2026-03-01T10:05:00.000Z"})
        viewer.api("answer", row | {"label": "no", "time": "2026-03-01T10:00:00.000Z"})
        assert [answer["label"] for answer in viewer.api("work", name="ann")["answers"]] == ["yes"]
    assert list(human_verdicts(run).values()) == ["pass"]


def test_a_settlement_lapses_when_its_author_corrects_herself_and_is_listed_until_then(here):
    run = to_label("run")
    with viewing("run") as viewer:
        row = rows(viewer)[0]
        settlement = row | {"annotator": "gold", "settled_by": "ann"}
        for given in (row, settlement, row | {"note": "Rude.", "changed": ["note"]}):
            viewer.api("answer", given)
        assert [answer["label"] for answer in viewer.api("work", settling=1)["answers"]] == ["no"]
        viewer.api("answer", row | {"label": "yes"})
        assert list(human_verdicts(run).values()) == ["pass"]

        viewer.api("answer", settlement | {"settled_by": "bo"})
        assert list(human_verdicts(run).values()) == ["fail"]
        assert [item["id"] for item in viewer.api("work", settling=1)["disputes"]] == [row["trace_id"]]


def test_a_run_of_the_last_release_takes_an_answer(tmp_path):
    run = jk.Run(shutil.copytree(Path(__file__).parents[1] / "runs" / "v2", tmp_path / "run"))
    before = len(stored_labels(run))
    with viewing(run.path) as viewer:
        assert viewer.api("answer", rows(viewer, "dee")[-1])["applies"]
    assert len(stored_labels(run)) == before + 1


def test_notes_and_tags_are_masked_as_the_run_is(here):
    run = jk.grade(chats(2), questions(), out="run", redact_personal=True)
    with viewing("run") as viewer:
        viewer.api("answer", rows(viewer)[0] | {"note": "Ask zed@example.com", "tags": "zed@example.com, ORD-17"})
        assert holding("zed@example.com", run.path) == []
    jk.grade(chats(2), questions(), out="run", redact=[r"ORD-\d+"])
    assert (len(human_verdicts(run)), holding("ORD-17", run.path)) == (1, [])
