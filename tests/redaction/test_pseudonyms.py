import csv
import json

import pytest

import judgekit as jk
from judgekit.redaction.pseudonyms import pseudonym
from judgekit.redaction.redaction import Redactor
from tests.support.judge_server import JudgeServer
from tests.support.made_traces import say, trace, user

IDS = [f"ann{n}@example.com" for n in range(30)]
RUBRIC = jk.Rubric(criteria=[{"id": "kind", "question": "Is it kind?"}])


@pytest.fixture
def judge():
    with JudgeServer(lambda asked: "yes") as server:
        yield {"judge": f"qwen3@{server.url}"}


def traces(ids=IDS):
    return [trace(user(f"q{n}"), say("ok"), run_id=name, config={"model": "gpt-4o"}) for n, name in enumerate(ids)]


def holding(run, text):
    return [path.name for path in run.path.rglob("*") if path.is_file() and text.encode() in path.read_bytes()]


def labelled(run):
    return {grade.id for grade in run.grades() if grade.verdicts["kind"].source == "human"}


def test_a_pseudonym_is_the_same_everywhere():
    assert pseudonym("ann@example.com") == pseudonym(pseudonym("ann@example.com")) == "anon_b1741b801f6d0926"


@pytest.mark.parametrize(
    ("ids", "options", "hidden"),
    [
        (IDS, {"redact_personal": True}, "@example.com"),
        (["EMP-1", "EMP-2"], {"redact": [r"^EMP-\d+$"]}, "EMP-1"),
        ([f"job?token=zq8mlx4w{n}" for n in range(2)], {}, "zq8mlx4w"),
    ],
)
def test_ids_are_in_no_file_and_stay_distinct(tmp_path, judge, ids, options, hidden):
    run = jk.grade(traces([*ids, "plain", ids[0]]), RUBRIC, out=tmp_path / "run", **judge, **options)
    assert not holding(run, hidden)
    assert [(g.id, g.task_id) for g in run.grades()] == [(name, name) for name in (*map(pseudonym, ids), "plain")]


def test_labels_join_by_either_name_and_the_sample_stays(tmp_path, judge):
    labels = [jk.Label(name, "kind", "no") for name in (*IDS[:3], *map(pseudonym, IDS[3:6]))]
    plain = jk.grade(traces(), RUBRIC, sample=0.3, **judge)
    run = jk.grade(traces(), RUBRIC, sample=0.3, labels=labels, redact_personal=True, **judge)
    assert labelled(run) == set(map(pseudonym, IDS[:6]))
    assert all(grade.verdicts["kind"].original.status == "pass" for grade in list(run.grades())[:6])
    assert [grade.sampled for grade in run.grades()] == [grade.sampled for grade in plain.grades()]
    assert not holding(run, "@example.com")


def test_labels_survive_a_stricter_regrade_and_the_way_back(tmp_path, judge):
    out = tmp_path / "run"
    jk.grade(traces(), RUBRIC, out=out, labels=[jk.Label(IDS[-1], "kind", "no")], **judge)
    jk.export_review(out, audit=1.0)
    with (out / "review.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    rows[0]["label"] = "no"
    with (out / "review.csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    jk.import_labels(out)
    jk.export_review(out, audit=0.5)
    answered = {IDS[-1], rows[0]["trace_id"]}

    run = jk.grade(traces(), RUBRIC, out=out, redact_personal=True, **judge)
    assert not holding(run, "@example.com")
    assert labelled(run) == set(map(pseudonym, answered))
    assert len(json.loads((out / "labels.json").read_text())["history"]) == 2
    assert labelled(jk.grade(traces(), RUBRIC, out=out, redact_personal=False, **judge)) == answered


def test_runs_and_pairs_still_match(tmp_path, judge):
    runs = [jk.grade(traces(), RUBRIC, redact_personal=True, **judge) for _ in range(2)]
    assert not jk.compare(*runs).only_in_new
    preference = jk.prefer(traces(), traces(), out=tmp_path / "pairs", redact_personal=True, **judge)
    assert preference.pairs == len(IDS)
    assert not holding(preference.finished.run, "@example.com")


def test_a_trace_id_that_is_made_from_a_hidden_task_id_is_hidden_too():
    # Within the trace's id the number runs on, so it is not found there by itself.
    masks = Redactor(patterns=(r"^EMP-\d+$",)).masks(b'"EMP-1"')
    assert masks.apply("EMP-1t0") == "EMP-1t0"
    assert masks.ids("EMP-1t0", "EMP-1") == (pseudonym("EMP-1t0"), pseudonym("EMP-1"))
    assert masks.ids("run-7", "EMP-1") == ("run-7", pseudonym("EMP-1"))


def test_a_trace_id_is_hidden_even_if_its_task_id_is_not():
    masks = Redactor(personal=True).masks(b'"ann@example.com"')
    assert masks.ids("ann@example.com", "refund") == (pseudonym("ann@example.com"), "refund")


@pytest.mark.parametrize(
    ("trace_id", "task_id", "hidden"),
    [("EMP-1#0", "EMP-1", (True, True)), ("EMP-1", "refund", (True, False)), ("run-7", "EMP-1", (False, True))],
)
def test_a_traces_id_is_hidden_for_its_own_sake_or_for_its_tasks(trace_id, task_id, hidden):
    masks = Redactor(patterns=(r"^EMP-\d$",)).masks(json.dumps([trace_id, task_id]).encode())
    expected = [pseudonym(name) if hide else name for name, hide in zip((trace_id, task_id), hidden, strict=True)]
    assert list(masks.ids(trace_id, task_id)) == expected


def test_also_where_the_tasks_id_is_only_a_part_of_a_longer_number():
    masks = Redactor(personal=True).masks(b'["13800138000"]')
    assert masks.ids("138001380001", "13800138000") == (pseudonym("138001380001"), pseudonym("13800138000"))
