import csv
import gzip
import io
import json
from contextlib import suppress
from zipfile import ZipFile

import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import Workbook, load_workbook

from judgekit.errors import InputError
from judgekit.utils import tables
from judgekit.utils.tables import read_rows, write_csv, write_xlsx

CLEAN = 'id,label,note\n007,yes,"José said ""no"", twice"\nt2,no,\n'
ROWS = [{"id": "007", "label": "yes", "note": 'José said "no", twice'}, {"id": "t2", "label": "no", "note": ""}]


def read(data, wanted=("id", "label", "note"), **options):
    data = data.encode() if isinstance(data, str) else data
    return [row for _, row in read_rows("f.csv", wanted, data=data, **options)]


def separated(separator):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows(csv.reader(io.StringIO(CLEAN)))
    return text.getvalue()


SAVED_AS = {
    "semicolons": separated(";"),
    "tabs": separated("\t"),
    "sep line": "sep=;\r\n" + separated(";"),
    "bom": CLEAN.encode("utf-8-sig"),
    "old mac": CLEAN.replace("\n", "\r"),
    "gzip": gzip.compress(CLEAN.encode(), mtime=0),
    "titles": "Labels, March\nlabel\n,,\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n\n, ,\n"),
    "header typed freely": CLEAN.replace("id,label,note", " ID , Label,NOTE"),
    "header repeated": CLEAN.replace("t2", "id,label,note\nt2"),
    "spaces after commas": CLEAN.replace(",yes,", ", yes, "),
    "short and padded rows": CLEAN.replace("no,\n", "no\n").replace('twice"', 'twice",,'),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_file_reads_the_same_however_it_was_saved(form):
    assert read(SAVED_AS[form]) == ROWS


@pytest.mark.parametrize(
    ("encoding", "note"),
    [("cp1252", "José"), ("cp1251", "Иван"), ("shift_jis", "返金"), ("gbk", "是"), ("utf-16", "é")],
)
def test_an_encoding_is_named_and_never_guessed(encoding, note):
    data = f"id,note\r\n1,{note}\r\n".encode(encoding)
    with pytest.raises(InputError, match=r"f.csv:\d: the text's encoding is not UTF-8.*--encoding"):
        read(data)
    assert read(data, encoding=encoding) == [{"id": "1", "note": note}]


def test_an_unknown_encoding_is_refused():
    with pytest.raises(InputError, match="no such encoding"):
        read(CLEAN, encoding="klingon")


def test_terminal_escapes_and_huge_cells_stay_as_written():
    note = "\x1b[31m~{<:Ky~}\x00" + "北" * 200_000
    assert read(f"id,note\n1,{note}\n") == [{"id": "1", "note": note}]


def test_lines_are_where_rows_start():
    rows = read_rows("f.csv", ["id"], data=b'title\nid,note\na,"x\ny"\n\nb,z\n')
    assert [line for line, _ in rows] == [3, 6]


def test_other_columns_keep_their_names_and_none_is_lost():
    assert read("Trace ID,My Note,,My Note\n1,a,b,c\n", ["trace_id"]) == [
        {"trace_id": "1", "My Note": "a", "column 3": "b", "column 4": "c"}
    ]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("", "found no header"),
        ("a,b\n1,2\n", "found no header.*label"),
        ("id,note\n1,2\n", "no column named label"),
        ("id,label,Label\n1,yes,no\n", "two columns are named 'label'"),
        ("id,label\n1,yes\n2,well, no\n", "f.csv:3: more cells"),
        ('id,label\n1,"yes\n2,no\n', "f.csv:2: broken quoting"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-12], "cannot be unpacked"),
        (b"PK\x03\x04 and no more", "cannot be unpacked"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(500), "or .xlsx"),
    ],
)
def test_refusals_name_the_cause(data, message):
    with pytest.raises(InputError, match=message):
        read(data, required=["label"])


def test_reading_goes_on_past_a_ragged_row_if_asked():
    problems = []
    assert read("id,label\n1,well, no\n2,yes\n", on_error=problems.append) == [{"id": "2", "label": "yes"}]
    assert len(problems) == 1


def test_size_is_limited_after_unpacking(monkeypatch):
    monkeypatch.setattr(tables, "MAX_BYTES", 1000)
    with pytest.raises(InputError, match="Split it"):
        read(gzip.compress(b"id\n" + b"1\n" * 1000, mtime=0))


def test_every_sheet_with_the_header_is_read(tmp_path):
    book = Workbook()
    book.active.append(["Please fill in each", "label"])
    for name, row in [("ann", [7.0, True]), ("bo", ["t2", "no"])]:
        sheet = book.create_sheet(name)
        for cells in (["March"], [], ["ID", "Label"], row):
            sheet.append(cells)
    book.save(tmp_path / "f.xlsx")
    assert list(read_rows(tmp_path / "f.xlsx", ["id", "label"])) == [
        (4, {"id": "7", "label": "True"}),
        (4, {"id": "t2", "label": "no"}),
    ]


def test_a_sheet_that_understates_its_extent_is_read_whole(tmp_path):
    write_xlsx(tmp_path / "f.xlsx", {"id": 5, "": 5}, [["t1", "aside"], ["t2", ""]])
    altered = io.BytesIO()
    with ZipFile(tmp_path / "f.xlsx") as source, ZipFile(altered, "w") as target:
        for name in source.namelist():
            target.writestr(name, source.read(name).replace(b'ref="A1:B3"', b'ref="A1:A1"'))
    assert read(altered.getvalue()) == [{"id": "t1", "column 2": "aside"}, {"id": "t2", "column 2": ""}]


@given(st.binary(max_size=6), st.integers(0, len(CLEAN)), st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]))
def test_damage_gives_rows_or_a_message(noise, at, encoding):
    data = CLEAN.encode(encoding)
    with suppress(InputError):
        assert all(isinstance(cell, str) for row in read(data[:at] + noise + data[at:]) for cell in row.values())


def test_parquet_cells_are_text_and_nested_ones_json(tmp_path):
    arrow, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    messages = [{"role": "user", "content": "北京"}]
    parquet.write_table(arrow.table({"id": [1], "messages": [messages], "cost": [float("nan")]}), tmp_path / "f")
    [(line, row)] = read_rows(tmp_path / "f", ["id"])
    assert (line, row["id"], json.loads(row["messages"]), row["cost"]) == (1, "1", messages, "")


@pytest.mark.parametrize("text", ["=1+1", "\t=1+1", "\r=1", "\n=1", " =1", "+1", "-1", "@A1", "＝1+1", "＠A1"])
def test_a_formula_stays_text(tmp_path, text):
    write_csv(tmp_path / "f.csv", ["id", text], [[text, -0.5]])
    assert (tmp_path / "f.csv").read_bytes().decode() == f'\ufeff"id","\'{text}"\r\n"\'{text}","-0.5"\r\n'


@given(st.lists(st.text("ab北😀 ,;\t\"'=-\r\n", max_size=8), min_size=1, max_size=4))
def test_any_cell_returns_intact(tmp_path_factory, notes):
    path = tmp_path_factory.getbasetemp() / "round-trip.csv"
    write_csv(path, ["id", "note"], enumerate(notes))
    assert [row["note"] for _, row in read_rows(path, ["id", "note"])] == notes


def test_a_workbook_holds_text_only(tmp_path):
    write_xlsx(tmp_path / "f.xlsx", {"id": 5, "note": 9, "log": 9}, [["007", "=1+1", "\x1b[0m"]])
    cells = load_workbook(tmp_path / "f.xlsx").active[2]
    assert [(cell.value, cell.data_type) for cell in cells] == [("007", "s"), ("=1+1", "s"), ("\ufffd[0m", "s")]


@pytest.mark.parametrize(("megabytes", "problem"), [(3, "more than 1,048,576 empty rows"), (90, "over 100 times")])
def test_a_small_gzip_of_blank_rows_is_refused(tmp_path, megabytes, problem):
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(b"id,label\n") + gzip.compress(b",\n" * (1 << 19)) * megabytes)
    with pytest.raises(InputError, match=problem):
        list(read_rows(tmp_path / "t.csv.gz", ["id", "label"]))
