import pytest

from judgekit.errors import InputError
from judgekit.labels.files import read_labels
from judgekit.model.label import Label, by_item, parse_answer, reference


@pytest.fixture
def read(tmp_path):
    def read(text, *args, **options):
        (tmp_path / "labels.csv").write_text(text, encoding="utf-8")
        labels = read_labels(tmp_path / "labels.csv", *args, **options)
        return [(label.id, label.criterion, label.annotator, label.answer) for label in labels]

    return read


@pytest.mark.parametrize(
    ("answer", "spellings"),
    [
        ("yes", ["Y", " Yes. ", "是", "TRUE", "WAHR", "1", "\u200byes", "ｙｅｓ", "✔️", "Sí"]),
        ("no", ["n", "NO", "否", "FALSE", "FAUX", "0", "não"]),
        ("pass", ["Pass", "通过"]),
        ("na", ["N/A", "n.a.", "not applicable"]),
        ("unsure", ["?", "？", "Not sure"]),
        (None, ["yesterday", "yes, but", "y/n", "2", "0.5", "x", "-", "no?"]),
    ],
)
def test_only_a_whole_cell_is_an_answer(answer, spellings):
    assert {parse_answer(text) for text in spellings} == {answer}


def test_yes_and_no_go_through_pass_if_and_verdicts_do_not():
    statuses = [Label("t", "c", answer).result("no") for answer in ("yes", "no", "pass", "fail", "a", "b", "tie")]
    assert statuses == ["fail", "pass", "pass", "fail", "a", "b", "tie"]


@pytest.mark.parametrize(
    ("answers", "expected"),
    [
        ({"gold": "no", "a": "yes", "b": "yes"}, "fail"),
        ({"a": "yes", "b": "pass", "c": "no"}, "pass"),
        ({"a": "yes", "b": "no"}, "unsure"),
        ({"a": "yes", "b": "yes", "c": "no", "d": "na"}, "unsure"),
        ({"a": "no", "b": "unsure"}, "fail"),
        ({"a": "unsure"}, "unsure"),
    ],
)
def test_the_reference_is_gold_else_a_strict_majority(answers, expected):
    assert reference([Label("t", "c", answer, who) for who, answer in answers.items()]) == expected


def test_long_and_wide_files_agree(read):
    long = read("Label,ID,Criterion,Reviewer\nY,t1,polite,Gold\nno,t1,no-lies,GOLD\n,t2,polite,bo\n1,t2,no-lies,bo\n")
    wide = read("trace_id,input,polite,no-lies,annotator\nt1,Hello,Y,no,gold\nt2,Hi,,1,bo\n")
    assert (
        long
        == wide
        == [("t1", "polite", "gold", "yes"), ("t1", "no-lies", "gold", "no"), ("t2", "no-lies", "bo", "yes")]
    )


def test_known_criteria_pick_the_columns_of_a_wide_file(read):
    assert read("id,trial,No Lies\nt1,0,yes\n", ["no-lies", "polite"]) == [("t1", "no-lies", "", "yes")]


def test_a_criterion_may_be_left_out_only_if_there_is_one(read):
    assert read("id,label\nt1,yes\n", ["polite"]) == [("t1", "polite", "", "yes")]
    with pytest.raises(InputError, match=r"labels.csv:2: this label names no criterion"):
        read("id,label\nt1,yes\n", ["polite", "honest"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,criterion,label\nt1,c,yes\nt2,c,yep\n", r"labels.csv:3: 'yep' is not a label"),
        ("id,c\nt1,yes\nt2,no\nt3,yep\n", r"labels.csv:4: 'yep' is not a label"),
        ("criterion,label\nc,yes\n", "names no trace id"),
        ("id,score\nt1,4\n", "found no labels"),
    ],
)
def test_nothing_is_skipped_in_silence(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_public_labels_give_the_published_rate(shared_data):
    items = by_item(read_labels(shared_data / "labels/nq301/human.csv"))
    statuses = [reference(labels) for labels in items.values()]
    assert (len(statuses), statuses.count("pass") / len(statuses)) == (1489, pytest.approx(0.547, abs=5e-4))
