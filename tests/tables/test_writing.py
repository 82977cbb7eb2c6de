import os

import numpy as np
import openpyxl
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import followup as fu
from followup.tables import write_whole

TABLE = pd.DataFrame({"term": ["Größe", "a, b", "007"], "n": [1, 2, 3], "estimate": [-0.125, np.nan, 1e-9]})
LABELS = ["=1+1", "@SUM(A1)", "+a", "{=1+1}", "<script>", "$x$", "[bold]", "#let", "東京", "http://example.org", "-1"]


@pytest.mark.parametrize("ending", ["csv", "TSV", "xlsx"])
def test_a_saved_table_reads_back(tmp_path, ending):
    assert_frame_equal(fu.read(fu.save_table(TABLE, tmp_path / f"out.{ending}")), TABLE, check_exact=True)


def test_labels_stay_text_in_a_workbook(tmp_path):
    fu.save_table({"=A1": LABELS}, tmp_path / "out.xlsx")
    cells = openpyxl.load_workbook(tmp_path / "out.xlsx").active["A"]
    assert [(cell.value, cell.data_type, cell.hyperlink) for cell in cells] == [
        (x, "s", None) for x in ["=A1", *LABELS]
    ]


def test_formulas_are_disarmed_in_csv(tmp_path):
    lines = fu.save_table({"=A1": pd.Categorical(LABELS)}, tmp_path / "out.csv").read_text("utf-8-sig").splitlines()
    assert lines == ["'=A1", "'=1+1", "'@SUM(A1)", "'+a", *LABELS[3:]]


def test_values_that_a_sheet_has_no_number_for(tmp_path):
    fu.save_table({"df": [np.inf], "id": [2**53 + 1]}, tmp_path / "out.xlsx")
    assert fu.read(tmp_path / "out.xlsx").to_dict("list") == {"df": [np.inf], "id": [2**53 + 1]}


def test_several_tables_and_row_labels(tmp_path):
    tables = {"a/b": TABLE[1:], "A:B": pd.DataFrame(np.eye(2), index=[1, 4], columns=[1, 4]), "x" * 40: TABLE}
    book = openpyxl.load_workbook(fu.save_table(tables, tmp_path / "out.xlsx"))
    assert book.sheetnames == ["a b", "A B 2", "x" * 31]
    assert book["a b"]["A1"].value == "term"
    assert list(book["A B 2"].values) == [("index", "1", "4"), (1, 1, 0), (4, 0, 1)]
    with pytest.raises(fu.OptionError, match="one table"):
        fu.save_table(tables, tmp_path / "out.csv")


def test_what_cannot_be_saved(tmp_path):
    with pytest.raises(fu.OptionError, match="format"):
        fu.save_table(TABLE, tmp_path / "out.doc")
    with pytest.raises(fu.LimitError, match="csv"):
        fu.save_table({"x": np.zeros(2**20)}, tmp_path / "out.xlsx")
    with pytest.raises(fu.OptionError, match="no folder"):
        write_whole(tmp_path / "absent" / "out.html", b"")
    with pytest.raises(fu.OptionError, match="folder"):
        write_whole(tmp_path, b"")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_the_input_is_safe_under_any_name(tmp_path, link):
    source = write_whole(tmp_path / "in.csv", b"data")
    link(source, tmp_path / "other.csv")
    with pytest.raises(fu.OptionError, match="overwrite the input"):
        write_whole(tmp_path / "other.csv", b"new", protect=[source])
    assert source.read_bytes() == b"data"


def test_a_table_and_what_is_made_from_it_protect_their_source(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = fu.read(fu.save_table(TABLE, "in.csv"))
    monkeypatch.chdir(tmp_path.parent)
    for derived in (table, fu.to_long(table, ["n", "estimate"]), fu.describe(table)):
        with pytest.raises(fu.OptionError, match="overwrite the input"):
            fu.save_table(derived, tmp_path / "in.csv")


def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch):
    path = write_whole(tmp_path / "out.html", b"old")
    path.chmod(0o600)
    write_whole(path, b"kept")
    assert path.stat().st_mode & 0o777 == 0o600

    def full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(fu.OptionError, match="No space"):
        write_whole(path, b"new")
    assert [(file.name, file.read_bytes()) for file in tmp_path.iterdir()] == [("out.html", b"kept")]
