import csv
import gzip
import json
import re

import pytest

from judgekit import InputError, Rubric
from judgekit.grading.pairs.preference import prefer
from judgekit.review.importing import add_labels
from tests.support.judge_server import JudgeServer, Reply
from tests.support.judged import chat


def side(name, answers, model, **fields):
    return [chat(f"{name}{n}", answer, task=f"task{n}", model=model, **fields) for n, answer in enumerate(answers)]


def fair(asked):
    first, second = ("good" in run for run in asked.runs)
    return "tie" if first == second else "first" if first else "second"


@pytest.fixture
def server():
    with JudgeServer(fair) as server:
        server.prefer = lambda a, b, **options: prefer(a, b, **{"judge": "qwen3", "base_url": server.url} | options)
        yield server


def test_wins_and_ties_are_counted_blind_and_in_both_orders(server):
    a = side("alpha", ["good, says gpt-4o", "bad", "bad", "good", "spare"], "openai/gpt-4o")
    b = side("beta", ["bad", "good", "good again", "good too"], "claude-x")
    result = server.prefer(a, b[::-1])
    assert (result.a, result.b, result.tie, result.unsure, result.unmatched) == (1, 2, 1, 0, {"a": 1, "b": 0})
    assert result.win_rate.low < result.win_rate.rate == 1.5 / 4 < result.win_rate.high
    assert len(server.requests) == 8
    assert not any(re.search("alpha|beta|gpt|claude", asked.prompt) for asked in server.requests)


def test_a_flip_is_unsure_and_people_settle_it(server, tmp_path):
    server.script = lambda asked: "first"
    sides = side("a", ["one", "two"], "gpt-4o"), side("b", ["three", "four"], "gpt-4o")
    assert server.prefer(*sides, out=tmp_path).unsure == 2
    with (tmp_path / "review.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert all(word in "".join(row["transcript"] for row in rows) for word in ("Run A", "Run B", "one", "four"))
    (tmp_path / "back.csv").write_text("row,label\n" + "".join(f"{row['row']},B\n" for row in rows))
    add_labels(tmp_path, tmp_path / "back.csv")
    result = server.prefer(*sides, out=tmp_path)
    assert (result.b, result.unsure, len(server.requests)) == (2, 0, 4)


def test_the_judge_must_differ_from_both_makers(server):
    a, b = side("a", ["x"], "gpt-4o"), side("b", ["y"], "claude-x")
    with pytest.raises(InputError, match="maker"):
        server.prefer(a, b, judge=["gpt-5", "claude-y"])
    server.prefer(a, b, judge=["gpt-5", "claude-y", "gemini-z"])
    assert {asked.model for asked in server.requests} == {"gemini-z"}


def test_sides_with_no_id_in_common_pair_by_request(server):
    a = [chat("a1", "good", request="One?"), chat("a2", "good", request="Two?")]
    assert server.prefer(a, [chat("b1", "bad", request="Two?")]).a == 1
    with pytest.raises(InputError, match="share no task"):
        server.prefer(a, [chat("b1", request="Three?")])


def test_ids_made_from_a_position_in_the_file_pair_nothing(server, tmp_path):
    for name, order in [("a", "12"), ("b", "21")]:
        (tmp_path / name).mkdir()
        (tmp_path / name / "t.jsonl").write_text("".join(f'{{"input": "Q{n}", "output": "{name}"}}\n' for n in order))
    assert server.prefer(tmp_path / "a/t.jsonl", tmp_path / "b/t.jsonl").pairs == 2
    assert all(len(set(re.findall(r"Q\d", asked.prompt))) == 1 for asked in server.requests)


def test_each_criterion_is_compared_in_the_sense_that_passes(server):
    rubric = Rubric(criteria=[{"id": "rude", "question": "Is it rude?", "pass_if": "no"}])
    result = server.prefer(side("a", ["good"], "gpt-4o"), side("b", ["bad"], "gpt-4o"), rubric=rubric)
    assert (result.a, result.criteria["rude"].a) == (1, 1)
    assert sum('earns the answer "no"' in asked.prompt for asked in server.requests) == 2


def test_unanswered_pairs_widen_the_interval(server):
    sides = side("a", ["good"] * 20 + ["odd"] * 10, "gpt-4o"), side("b", ["bad"] * 30, "gpt-4o")
    server.script = lambda asked: Reply("no", 422) if "odd" in asked.prompt else fair(asked)
    result = server.prefer(*sides)
    assert (result.a, result.unanswered) == (20, 10)
    assert result.win_rate.low < 0.55


def test_the_command(server, cli, tmp_path):
    for name, word in [("a", "bad"), ("b", "good")]:
        lines = [{"id": n, "input": f"Question {n}", "output": f"{word} {n}"} for n in range(12)]
        (tmp_path / f"{name}.jsonl").write_text("\n".join(map(json.dumps, lines)))
    command = ["prefer", "a.jsonl", "b.jsonl", "--judge", "qwen3", "--base-url", server.url]
    assert json.loads(cli(*command, "--json").stdout).items() >= {"a": 0, "b": 12, "tie": 0, "unsure": 0}.items()
    assert "B is preferred" in cli(*command).stdout
    assert len(server.requests) == 24


def test_llmbar_replayed_through_a_server_gives_its_published_figures(server, shared_data):
    folder, name = shared_data / "labels/llmbar", "GPT-4/Vanilla_NoRules"
    items = [json.loads(line) for line in (folder / "items.jsonl").read_text().splitlines()]
    with gzip.open(folder / "replies.jsonl.gz", "rt") as file:
        recorded = {(r["id"], r["order"]): r["verdict"] for r in map(json.loads, file) if r["judge"] == name}

    def replay(asked):
        item, first = re.search(r"«(.*?)\|(.)»", asked.prompt).groups()
        return "first" if recorded[item, "ab" if first == "a" else "ba"] == first else "second"

    def traces(which):
        return [chat(i["id"], f"«{i['id']}|{which}» {i[f'output_{which}']}", request=i["input"]) for i in items]

    server.script = replay
    result = server.prefer(traces("a"), traces("b"))
    with (folder / "human.csv").open() as file:
        gold = {row["id"]: row["label"] for row in csv.DictReader(file)}
    votes = [(grade.id, vote) for grade in result.finished.run.grades() for vote in grade.verdicts["overall"].votes]
    assert sum(vote.answer == gold[item] for item, vote in votes) / len(votes) == pytest.approx(0.767, abs=5e-4)
    assert 1 - result.unsure / result.pairs == pytest.approx(0.920, abs=5e-4)
