import json

from tests.support.reviewing import answer, graded, load, save


def test_export_fill_in_and_import(cli, tmp_path):
    graded(tmp_path / "run")
    exported = cli("review", "export", "run", "-o", "ann.csv", "--budget", 2)
    assert "ann.csv has 2 traces to read, in 4 rows: 2 of the random sample.\n1 more remain" in exported.stdout
    rows = load(tmp_path / "ann.csv")
    save(tmp_path / "ann.csv", [rows[0] | {"label": "fail"}, rows[1] | {"label": "hm"}], delimiter=";")
    imported = cli("review", "import", "run", "ann.csv")
    assert imported.returncode == 3
    assert "1 label: 1 new, 0 corrected, 0 already known. Outcomes changed: 1 from review to fail." in imported.stdout
    assert "'hm' is not a label" in imported.stderr
    assert (tmp_path / "run" / "report.html").exists()


def test_a_file_from_another_run_is_bad_input(cli, tmp_path):
    graded(tmp_path / "run")
    graded(tmp_path / "other", ["x"])
    cli("review", "export", "other", "-o", "ann.csv")
    save(tmp_path / "ann.csv", answer(load(tmp_path / "ann.csv"), {"x/polite": "yes"}))
    imported = cli("review", "import", "run", "ann.csv", "--json")
    assert imported.returncode == 2
    [problem] = json.loads(imported.stdout)["problems"]
    assert "this run has no trace 'x'" in problem
