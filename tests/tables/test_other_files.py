import sys
from datetime import date
from decimal import Decimal
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest
from numpy import nan
from pandas.testing import assert_frame_equal

import followup as fu

FILES = Path(__file__).parent / "files"
TRIAL = pd.DataFrame({"id": ["007", "7", "8"], "arm": ["None", nan, "drug"], "week": [1, 4, 8], "y": [1.25, nan, -3]})
ROWS = [list(TRIAL), *([None if pd.isna(cell) else cell for cell in row] for row in TRIAL.to_numpy())]

WRITERS = {
    "xlsx": lambda frame, path: frame.to_excel(path, index=False),
    "parquet": pd.DataFrame.to_parquet,
    "xpt": pyreadstat.write_xport,
    "dta": pyreadstat.write_dta,
    "sav": pyreadstat.write_sav,
    "zsav": lambda frame, path: pyreadstat.write_sav(frame, path, compress=True),
}


def workbook(folder, merge=(), **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    for cells in merge:
        sheet.merge_cells(cells)
    book.save(folder / "book.xlsx")
    return folder / "book.xlsx"


@pytest.mark.parametrize("ending", WRITERS)
def test_every_format_gives_the_same_table(tmp_path, ending):
    WRITERS[ending](TRIAL, str(tmp_path / f"trial.{ending}"))
    assert_frame_equal(fu.read(tmp_path / f"trial.{ending}"), TRIAL)
    assert fu.read(tmp_path / f"trial.{ending}", missing=[-3, "drug"]).isna().sum().tolist() == [0, 2, 0, 2]


def test_a_sheet_as_people_lay_it_out(tmp_path):
    rows = [
        ["Trial 7"],
        [],
        [" id ", "arm", "week", "y"],
        ROWS[1],
        [],
        ["7", "NA", "4", "."],
        ["8", " drug", 8, "-3,0"],
    ]
    path = workbook(tmp_path, data=[[None, *row] for row in rows], merge=["B1:E1"])
    assert_frame_equal(fu.read(path), TRIAL)


def test_merged_ids_dates_and_logicals(tmp_path):
    rows = [["id", "day", "done"], [1, date(2024, 2, 29), True], [None, None, False], [2, date(2024, 3, 1), True]]
    table = fu.read(workbook(tmp_path, data=rows, merge=["A2:A3"]))
    assert table["id"].tolist() == [1, 1, 2]
    assert table["day"].tolist() == [pd.Timestamp("2024-02-29"), pd.NaT, pd.Timestamp("2024-03-01")]
    assert table["done"].tolist() == ["TRUE", "FALSE", "TRUE"]


@pytest.mark.parametrize("ending", ["xls", "ods"])
def test_other_kinds_of_workbook(ending):
    assert_frame_equal(fu.read(FILES / f"trial.{ending}"), TRIAL)


def test_merged_ids_in_other_kinds_of_workbook():
    assert fu.read(FILES / "merged.xls")["id"].tolist() == [1, 2, 2]
    with pytest.raises(fu.DataError, match=r"merged.*\.xlsx"):
        fu.read(FILES / "merged.ods")


def test_an_error_cell_is_not_a_missing_value(tmp_path):
    table = fu.read(workbook(tmp_path, data=[["id", "y"], [1, 2.5], [2, "#DIV/0!"], [3, "#N/A"]]))
    assert table["y"].tolist() == ["2.5", "#DIV/0!", nan]


def test_a_doubtful_cell_in_a_sheet_is_named(tmp_path):
    with pytest.raises(fu.DataError, match=r"'1,234' \(row 4 of sheet 'data'\)"):
        fu.read(workbook(tmp_path, data=[[], ["id", "y"], [1, 2.5], [2, "1,234"]]))


def test_the_choice_of_sheet(tmp_path):
    assert_frame_equal(fu.read(workbook(tmp_path, cover=[["Trial", "seven"]], data=ROWS, empty=[])), TRIAL)
    path = workbook(tmp_path, interim=ROWS[:3], final=ROWS)
    assert_frame_equal(fu.read(path, sheet="final"), TRIAL)
    with pytest.raises(fu.OptionError, match="interim, final"):
        fu.read(path)
    with pytest.raises(fu.OptionError, match="Did you mean 'final'"):
        fu.read(path, sheet="Final")
    with pytest.raises(fu.OptionError, match="Choose from"):
        fu.read(path, sheet=1)


def test_parquet_types(tmp_path):
    columns = {
        "id": pa.array([2**53 + 1, None]),
        "count": pa.array([1, None], pa.int32()),
        "dose": pa.array([Decimal("1.5"), None]),
        "done": pa.array([True, None]),
        "arm": pa.DictionaryArray.from_arrays([1, 0], ["placebo", "active"], ordered=True),
    }
    pq.write_table(pa.table(columns), tmp_path / "a.parquet")
    table = fu.read(tmp_path / "a.parquet")
    assert table["id"][0] == "9007199254740993"
    np.testing.assert_array_equal(table[["count", "dose", "done"]], [[1, 1.5, 1], [nan, nan, nan]])
    assert table["arm"].dtype == pd.CategoricalDtype(["placebo", "active"], ordered=True)
    TRIAL.set_index("id").to_parquet(tmp_path / "b.parquet")
    assert_frame_equal(fu.read(tmp_path / "b.parquet"), TRIAL)


def test_a_polars_enum_has_an_order_and_a_categorical_has_none(tmp_path):
    labels = pl.Series(["b", None, "a"])
    frame = pl.DataFrame({"met": labels.cast(pl.Categorical), "stated": labels.cast(pl.Enum(["b", "a"]))})
    frame.write_parquet(tmp_path / "a.parquet")
    table = fu.read(tmp_path / "a.parquet")
    pd.testing.assert_series_equal(table["met"], pd.Series(["b", nan, "a"], name="met"))
    assert list(table["stated"].cat.categories) == ["b", "a"]


def test_parquet_without_its_extra(tmp_path, monkeypatch):
    TRIAL.to_parquet(tmp_path / "a.parquet")
    monkeypatch.setitem(sys.modules, "pyarrow.parquet", None)
    with pytest.raises(fu.MissingExtraError, match="parquet"):
        fu.read(tmp_path / "a.parquet")


@pytest.mark.parametrize("ending", ["dta", "sav"])
def test_value_labels_and_variable_labels(tmp_path, ending):
    path = tmp_path / f"a.{ending}"
    frame = pd.DataFrame({"arm": [2, 1, 3, nan], "pain": [0, 3, 4, 5], "twin": [1, 2, 1, 2]})
    labels = {"arm": {1: "placebo", 2: "active"}, "pain": {0: "none", 10: "worst"}, "twin": {1: "a", 2: "a"}}
    WRITERS[ending](frame, str(path), variable_value_labels=labels, column_labels={"pain": "Pain (0-10)"})
    table = fu.read(path)
    assert list(table["arm"].cat.categories) == ["placebo", "active", "3"]
    assert table["arm"].cat.codes.tolist() == [1, 0, 2, -1]
    assert table["pain"].tolist() == [0, 3, 4, 5]
    assert table["twin"].tolist() == ["a (1)", "a (2)"] * 2
    assert table.attrs["labels"] == {"pain": "Pain (0-10)"}
    assert_frame_equal(fu.read(path, value_labels=False), frame)


def test_codes_that_spss_declares_missing(tmp_path):
    pyreadstat.write_sav(
        pd.DataFrame({"y": [1.5, 99, -8], "grade": [2, 9, 1], "site": ["a", "x", "b"]}),
        str(tmp_path / "a.sav"),
        missing_ranges={"y": [99, {"lo": -9, "hi": -7}], "grade": [9], "site": ["x"]},
        variable_value_labels={"y": {99: "refused"}, "grade": {1: "low", 2: "high", 9: "unknown"}, "site": {"a": "A"}},
        variable_measure={"grade": "ordinal"},
    )
    table = fu.read(tmp_path / "a.sav")
    np.testing.assert_array_equal(table["y"], [1.5, nan, nan])
    assert table["grade"].dtype == pd.CategoricalDtype(["low", "high"], ordered=True)
    assert table["grade"].cat.codes.tolist() == [1, -1, 0]
    assert table["site"].tolist() == ["A", nan, "b"]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("ending", ["dta", "sav"])
def test_a_labelled_code_that_is_not_declared_missing(tmp_path, ending):
    path = tmp_path / f"a.{ending}"
    frame = pd.DataFrame({"y": [1.5, -99, 3, 4], "scale": [6, 7, 8, 9]})
    WRITERS[ending](frame, str(path), variable_value_labels={"y": {-99: "missed"}, "scale": {1: "best", 9: "worst"}})
    with pytest.warns(fu.FollowupWarning, match="'y' has the code -99, labelled 'missed'"):
        fu.read(path)
    np.testing.assert_array_equal(fu.read(path, missing=-99)["y"], [1.5, nan, 3, 4])


def test_a_sas_data_set():
    table = fu.read(FILES / "trial.sas7bdat")
    assert_frame_equal(table, TRIAL)
    assert table.attrs["labels"] == {"y": "Change in score"}


def test_a_stata_file_from_another_writer(tmp_path):
    arm = pd.Categorical(["active", None, "placebo"], categories=["placebo", "active"])
    frame = pd.DataFrame({"arm": arm, "count": pd.array([1, None, 3], dtype="Int32")})
    frame.to_stata(tmp_path / "a.dta", write_index=False)
    assert_frame_equal(fu.read(tmp_path / "a.dta"), frame.astype({"count": float}))


@pytest.mark.parametrize("version", [5, 8])
def test_a_transport_file_with_two_data_sets(tmp_path, version):
    parts = []
    for name, frame in {"ADSL": pd.DataFrame({"age": [61, 47]}), "ADQS": TRIAL}.items():
        pyreadstat.write_xport(frame, str(tmp_path / "a.xpt"), table_name=name, file_format_version=version)
        parts.append((tmp_path / "a.xpt").read_bytes())
    (tmp_path / "a.xpt").write_bytes(parts[0] + parts[1][240:])  # the first three records head the library
    assert fu.read(tmp_path / "a.xpt", object="ADSL")["age"].tolist() == [61, 47]
    assert_frame_equal(fu.read(tmp_path / "a.xpt", object="ADQS"), TRIAL)
    with pytest.raises(fu.OptionError, match="ADSL, ADQS"):
        fu.read(tmp_path / "a.xpt")


@pytest.mark.filterwarnings("error")
def test_the_column_types_of_r():
    table = fu.read(FILES / "workspace.rda", object="trial")
    expected = {
        "id": ["007", "7", nan],
        "arm": pd.Categorical(["placebo", None, "active"], categories=["placebo", "unused", "active"]),
        "visit": pd.Categorical(["late", "early", "late"], categories=["early", "late"], ordered=True),
        "gap": pd.Categorical(["b", None, "a"]),
        "row": [1, 2, 3],
        "count": [4, nan, 6],
        "done": [1, nan, 0],
        "day": np.array(["2024-02-29", "NaT", "1969-12-31"], dtype="datetime64[us]"),
        "place": ["Málaga", "東京", nan],
        "y": [1.5, nan, -2],
        "z": [-1.0, 0, 1],
        "sex": pd.Categorical(["female", None, "male"], categories=["male", "female"]),
        "long": ["9007199254740993", nan, "5"],
    }
    assert_frame_equal(table, pd.DataFrame(expected))
    assert table.attrs["labels"] == {"y": "Change in score"}


def test_the_choice_of_r_object():
    with pytest.raises(fu.OptionError, match=r"trial, twice, nested\. "):
        fu.read(FILES / "workspace.rda")
    with pytest.raises(fu.DataError, match="'parts' is a list"):
        fu.read(FILES / "workspace.rda", object="nested")
    assert fu.read(FILES / "workspace.rda", object="twice").to_numpy().tolist() == [[1, 3], [2, 4]]
    assert fu.read(FILES / "list.rds", object="second")["x"].tolist() == [5, 6]


def test_the_outside_data_sets(dataset):
    panss, fev = dataset("Schizo_PANSS.rda"), dataset("fev_data.rda")
    assert len(panss) == 2151
    assert len(panss.dropna(subset=["Week1", "Week4", "Week8"])) == 1343
    assert list(fev["ARMCD"].cat.categories) == ["PBO", "TRT"]
    assert len(dataset("glaucoma.rds")) == 139
    assert dataset("simulated.csv.gz").shape == (30_000, 8)
