"""A question for each item of a list, from grading to review and calibration."""

import csv
import itertools
import json
import random
import re
from statistics import fmean

import pytest
from sklearn.metrics import average_precision_score

import judgekit as jk
from judgekit.checks.fields import claims
from judgekit.model.items import decide, score_of
from judgekit.model.verdict import Each
from judgekit.reports.exports import export
from tests.support.judge_server import JudgeServer, Reply
from tests.support.judged import chat, only_verdict, statuses


class ByWord:
    """It goes by the item: yes to `good`, no to `bad`, and with the order otherwise."""

    name = "by-word"

    def __init__(self):
        self.asked = []

    def complete(self, messages):
        question = messages[1]["content"].rpartition("</record>")[2]
        self.asked.append(question)
        answer = (
            "yes" if "good" in question else "no" if "bad" in question else re.search(r'Options: "(\w+)', question)[1]
        )
        return json.dumps({"reason": f"It is {answer}.", "answer": answer, "confidence": 0.9})


def rubric(**more):
    return jk.Rubric(criteria=[{"id": "q0", "each": "metadata.needs", "question": "Is this met: {{ item }}?", **more}])


def needing(*lists):
    return [chat(f"t{n}", metadata={} if needs is None else {"needs": needs}) for n, needs in enumerate(lists)]


def sheet(run):
    with (run.path / "review.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def answer(run, said):
    rows = [row | {"label": row["label"] or said(row) or ""} for row in sheet(run)]
    with (run.path / "review.csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    update = jk.import_labels(run)
    assert not update.problems + update.stale
    return update


@pytest.mark.parametrize(
    ("needs", "at_least", "status", "score"),
    [
        ("good good good", "100%", "pass", 1),
        ("good bad good good", "100%", "fail", 0.75),
        ("good bad good good good", "80%", "pass", 0.8),
        ("good odd good good good", "80%", "pass", 1),
        ("good odd bad good good", 0.8, "unsure", 0.75),
        ("bad odd bad good good", "80 %", "fail", 0.5),
        ("odd odd", "0%", "unsure", None),
    ],
)
def test_the_criterion_is_decided_only_if_open_items_cannot_change_it(needs, at_least, status, score):
    items = [f"{word} {number}" for number, word in enumerate(needs.split())]
    found = only_verdict(jk.grade(needing(items), rubric(at_least=at_least), judge=(judge := ByWord())))
    assert (found.status, found.score, [item.item for item in found.items]) == (status, score, items)
    assert len(judge.asked) == 2 * len(items)
    assert all(asked.count("Is this met") == 1 for asked in judge.asked)
    assert bool(found.doubts) == (status == "unsure")


def test_pass_if_no_turns_each_item_round():
    assert statuses(jk.grade(needing(["bad a", "bad b"], ["bad", "good"]), rubric(pass_if="no"), judge=ByWord())) == [
        *("pass", "fail")
    ]


@pytest.mark.parametrize("spelt", ['["good", "bad"]', "['good', 'bad']", "- good\n- bad\n", "1. good\r\n\r\n2) bad"])
def test_a_list_in_a_cell_is_a_list(spelt):
    assert [item.item for item in only_verdict(jk.grade(needing(spelt), rubric())).items] == ["good", "bad"]


def test_no_list_is_unsure_an_empty_one_is_na_and_a_huge_one_is_not_asked():
    run = jk.grade(needing(None, [], ["good"] * 201), rubric(), judge=(judge := ByWord()))
    assert (statuses(run), judge.asked) == (["unsure", "na", "unsure"], [])


def test_an_error_on_one_item_leaves_the_criterion_open_and_a_rerun_asks_only_that(tmp_path):
    with JudgeServer(lambda asked: Reply("no", 400) if "second" in asked.question else "yes") as server:
        options = {"judge": "phi4", "base_url": server.url, "out": tmp_path}
        assert statuses(jk.grade(needing(["first", "second"]), rubric(), **options)) == ["error"]
        server.script = lambda asked: "yes"
        run = jk.grade(needing(["first", "second"]), rubric(), **options)
    assert (statuses(run), run.manifest.usage.requests) == (["pass"], 2)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ("each: tags\nquestion: Good?", "Add {{ item }}"),
        ("question: Is {{ item }} good?", "needs a list"),
        ("each: tags\nquestion: Is {item} good?", "Write {{ item }}"),
        ("each: tags\nquestion: '{{ item }}?'\nat_least: 80", "a count or a share"),
        ("each: tags\nquestion: '{{ item }}?'\nat_least: 1", "a count or a share"),
        ("question: Good?\nat_least: 80%", "Name one with `each`"),
        ("each: claim\nquestion: '{{ item }}?'", "Did you mean 'claims'"),
        ("question: Is it {{ reference }}?\nhide: reference", "`hide` keeps"),
        ("question: Good?\nhide: [refrence]", "cannot be hidden"),
    ],
)
def test_a_mistake_is_named_with_its_line(tmp_path, keys, words):
    (tmp_path / "r.yaml").write_text(f"id: a\n{keys}\n")
    with pytest.raises(jk.InputError, match=rf"r\.yaml:\d: .*{re.escape(words)}"):
        jk.Rubric.load(tmp_path / "r.yaml")


def test_ranked_is_average_precision_and_its_bounds_hold_every_way():
    for items in itertools.product(("pass", "fail", "unsure"), repeat=4):
        ways = itertools.product(*((0, 1) if item == "unsure" else (int(item == "pass"),) for item in items))
        exact = [average_precision_score(way, [4, 3, 2, 1]) if any(way) else 0 for way in ways]
        assert score_of(items, ranked=True)[1:] == pytest.approx((min(exact), max(exact)))
    assert decide(["pass", "pass", "fail"], Each(1, ranked=True)) == "pass"


def test_the_mean_share_is_reported_and_its_interval_allows_for_open_items(tmp_path):
    run = jk.grade(needing(["good", "bad"], ["good a", "good b", "good c", "odd"]), rubric(), judge=ByWord())
    found = jk.summarize(run).criteria["q0"]
    assert (found.score.rate, found.score.least, found.score.most) == (0.75, 0.625, 0.75)
    assert found.items == {"pass": 4, "fail": 1, "unsure": 1}
    assert "4 of 6 items pass, 1 open" in export(run, "markdown").read_text()
    assert list(run.to_frame()["q0_score"]) == [0.5, 1]


def test_secrets_in_items_are_masked_and_no_content_keeps_none(tmp_path):
    traces = needing(["good: write to ann@example.com"])
    for number, options in enumerate(({"redact_personal": True}, {"no_content": True})):
        run = jk.grade(traces, rubric(), judge=(judge := ByWord()), out=tmp_path / str(number), **options)
        assert ("ann@" in judge.asked[0]) == bool(number)
        assert not [file for file in run.path.iterdir() if b"ann@" in file.read_bytes()]


def test_people_answer_item_by_item_and_can_stop_anywhere(tmp_path):
    run = jk.grade(needing(["good a", "good b", "bad c"]), rubric(at_least="60%"), judge=ByWord(), out=tmp_path)
    assert [(row["criterion"], row["item"], row["question"][:19]) for row in sheet(run)] == [
        ("q0", "1", "Is this met: good a"),
        ("q0", "2", "Is this met: good b"),
        ("q0", "3", "Is this met: bad c?"),
    ]
    assert answer(run, lambda row: row["item"] == "2" and "no").queued == 2
    found = only_verdict(run)
    assert (found.status, found.source, found.original.status) == ("fail", "judge", "pass")
    assert [item.source for item in found.items] == ["judge", "human", "judge"]
    assert answer(run, lambda row: "yes").queued == 0
    found = only_verdict(run)
    assert (found.status, found.source, found.score) == ("pass", "human", pytest.approx(2 / 3))
    assert [item.status for item in found.original.items] == ["pass", "pass", "fail"]
    assert jk.calibrate(run).criteria["q0"].items_agreed == (1, 3)


def test_a_label_stays_with_its_item_through_a_new_mark_and_a_rewording_but_not_a_new_item(tmp_path):
    def sources():
        return [item.source for item in only_verdict(run).items]

    run = jk.grade(needing(["good a", "good b"]), rubric(), out=tmp_path)
    answer(run, lambda row: "yes")
    jk.grade(needing(["good a", "good b"]), rubric(at_least="50%"), out=tmp_path)
    assert sources() == ["human", "human"]
    jk.grade(needing(["good a", "good z"]), rubric(question="Was {{ item }} done?"), out=tmp_path)
    assert sources() == ["judge", "judge"]
    jk.carry_labels(run)
    assert (sources(), statuses(run)) == (["human", "judge"], ["skipped"])
    jk.grade(needing(["good y", "good a"]), rubric(question="Was {{ item }} done?"), out=tmp_path)
    jk.carry_labels(run)
    assert sources() == ["judge", "human"]


def test_a_file_of_ones_own_labels_items_or_wholes(tmp_path):
    lines = ["id,criterion,item,label", "t0,q0,1,yes", "t0,q0,2,no", "t1,q0,,fail", "t1,q0,3,yes", "t0,q0,B,yes"]
    (tmp_path / "labels.csv").write_text("\n".join(lines))
    run = jk.grade(needing(["good a", "good b"], ["good c"]), rubric(), judge=ByWord(), out=tmp_path / "run")
    problem, other = jk.import_labels(run, tmp_path / "labels.csv").problems
    assert "labels.csv:5" in problem
    assert "no item 3" in problem
    assert "`item` is a number from 1 to 2" in other
    assert [(g.verdicts["q0"].status, g.verdicts["q0"].source) for g in run.grades()] == [("fail", "human")] * 2


def test_the_gate_does_not_set_a_lower_mark_against_a_higher(tmp_path):
    strict, lax = (
        jk.grade(needing(*[["good", "bad"]] * 30), rubric(at_least=mark), judge=ByWord(), out=tmp_path / mark[:2])
        for mark in ("90%", "50%")
    )
    with pytest.raises(jk.InputError, match="measure nothing alike"):
        jk.gate(lax, baseline=strict)


def test_the_queue_corrects_the_share_and_the_pass_rate_of_a_lenient_judge(tmp_path):
    chance = random.Random(0)
    truths = [[chance.random() < 0.7 for _ in range(chance.randint(2, 6))] for _ in range(300)]
    word = lambda met: "good" if chance.random() < (0.97 if met else 0.35) else "bad"  # noqa: E731
    lists = [[f"{word(met)} {n} is {met}" for n, met in enumerate(own)] for own in truths]
    run = jk.grade(needing(*lists), rubric(at_least="75%"), judge=ByWord(), out=tmp_path)
    answer(run, lambda row: row["part"].startswith("sample") and ("yes" if "True" in row["question"] else "no"))
    found, share = jk.summarize(run).criteria["q0"], fmean(map(fmean, truths))
    assert found.score.rate > share + 0.04
    assert found.corrected_score.low < share < found.corrected_score.high < found.corrected_score.low + 0.15
    assert found.corrected.low < fmean(fmean(own) >= 0.75 for own in truths) < found.corrected.high


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Sure! Dr. Lee joined in 2019 [1]. She leads R&D.", ["Dr. Lee joined in 2019 [1].", "She leads R&D."]),
        (
            "It costs $3.50, e.g. in the U.S. Army. [a-1] It ships.",
            ["It costs $3.50, e.g. in the U.S. Army. [a-1]", "It ships."],
        ),
        ("## Limits\nThere are two:\n- 60 a minute\n2. 600 an hour\nAnything else?", ["60 a minute", "600 an hour"]),
        ("保修 2 年。滤芯不保修[2]。", ["保修 2 年。", "滤芯不保修[2]。"]),
        ("Run:\n```sh\nmake\nmake install\n```\nHope that helps!", ["make make install"]),
        (42, ["42"]),
        ("Feel free to return it within 90 days. Feel free to ask.", ["Feel free to return it within 90 days."]),
        ("Refunds take 90 days, would you like one?", ["Refunds take 90 days, would you like one?"]),
        ("| Plan | Price |\n|---|--:|\n| Pro | $9 |", ["| Pro | $9 |"]),
    ],
)
def test_claims(text, expected):
    assert claims(text) == expected


def test_sentences_end_in_any_script():
    assert claims("दिल्ली बड़ी है। आगरा छोटा है।") == ["दिल्ली बड़ी है।", "आगरा छोटा है।"]
    assert claims("هل تعلم؟ القاهرة كبيرة.") == ["القاهرة كبيرة."]
    assert claims("Это т. е. город. Он большой.") == ["Это т. е. город.", "Он большой."]


def test_the_rag_rubric_gives_the_measures_that_ragas_names(tmp_path):
    row = {
        "user_input": "Who and when?",
        "response": "Ada wrote it (good). It was 1900 (bad). It was in London (good).",
        "reference": "Ada wrote it (good). It was SECRET (bad).",
        "retrieved_contexts": ["tea (bad)", "Ada (good)", "cats (bad)", "London (good)"],
    }
    (tmp_path / "ragas.jsonl").write_text(json.dumps(row))
    with JudgeServer(lambda asked: "no" if "(bad)" in asked.question else "yes") as server:
        run = jk.grade(tmp_path / "ragas.jsonl", "rag", judge="phi4", base_url=server.url, judge_all=True)
    found = jk.summarize(run).criteria
    scores = [found[name].score.rate for name in ("faithfulness", "context-precision", "context-recall")]
    assert scores == pytest.approx([2 / 3, (1 / 2 + 2 / 4) / 2, 1 / 2], abs=1e-4)
    about_claims = [asked.prompt for asked in server.requests if re.search("Statement:|factual claim", asked.question)]
    assert len(about_claims) == 4
    assert not any("SECRET" in prompt for prompt in about_claims)
