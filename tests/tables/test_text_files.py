import gzip
import hashlib
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy import nan
from pandas.testing import assert_frame_equal

import followup as fu
from followup.tables import reading

CLEAN = "id,arm,week,y\n007,placébo,1,1.25\n007,placébo,4,\n7,None,1,-1234.5\n7,None,4,3.125\n"
EXPECTED = pd.DataFrame(
    {
        "id": ["007", "007", "7", "7"],
        "arm": ["placébo", "placébo", "None", "None"],
        "week": [1, 4, 1, 4],
        "y": [1.25, nan, -1234.5, 3.125],
    }
)
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
HEADER, BODY = CLEAN.split("\n", 1)

SAME = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": GERMAN,
    "quoted decimal commas": re.sub(r"(-?\d+)\.(\d+)", r'"\1,\2"', CLEAN),
    "thousands points": GERMAN.replace("1234", "1.234"),
    "thousands spaces": GERMAN.replace("1234", "1\xa0234"),
    "thousands commas": CLEAN.replace("-1234.5", '"-1,234.5"'),
    "minus sign": CLEAN.replace("-", "\u2212"),
    "exponent": CLEAN.replace("1.25", "1.25E+00"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "title": "Trial 7\n\n" + CLEAN,
    "padded title": "Trial 7,,,\n,,,\n" + CLEAN,
    "title with commas": "Trial 7, final data, all sites\n" + CLEAN,
    "title with commas over semicolons": "Trial 7, final data, all sites\n" + GERMAN,
    "export details": "Exported,2024-01-01\nRows,4\n\n" + CLEAN,
    "spaces": CLEAN.replace("4,\n", "4,NA\n").replace(",", " "),
    "aligned columns": "Trial 7\n" + CLEAN.replace("4,\n", "4,.\n").replace(",", "   ").replace("\n", " \n  "),
    "comment as wide as the header": "# subject, group, time, outcome\n" + CLEAN,
    "sep line": "sep=;\n" + GERMAN,
    "group headings": "Subject,Subject,Visit,Visit\n" + CLEAN,
    "empty rows": CLEAN.replace("\n7,", "\n\n   \n,,,\n7,") + ",,,\n,,,\n\n",
    "empty row below the header": HEADER + "\n\n" + BODY,
    "empty last column": CLEAN.replace("\n", ",\n"),
    "empty last cell in the data alone": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "empty first column": "".join(f",{line}\n" for line in CLEAN.splitlines()),
    "short row": CLEAN.replace("4,\n", "4\n"),
    "stray spaces": CLEAN.replace(",", " , ").replace("\n", " \n"),
    "quotes": "".join('"' + line.replace(",", '", "') + '"\n' for line in CLEAN.splitlines()),
    "separate accent": CLEAN.replace("é", "e\u0301", 1),
    "padding NUL": CLEAN.replace("None", "None\0", 1),
    **{f"missing as {mark}": CLEAN.replace("4,\n", f"4,{mark}\n") for mark in ["NA", ".", " . ", "#N/A", "NULL", ".A"]},
}


@pytest.fixture
def read(tmp_path):
    def read(content, name="data.csv", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return fu.read(tmp_path / name, **options)

    return read


@pytest.mark.parametrize("form", SAME)
def test_files_as_people_save_them(read, form):
    assert_frame_equal(read(SAME[form]), EXPECTED)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
@pytest.mark.parametrize("label", ["Größe", "€5", "µg/L", "São Paulo", "“x”", "≥65", "\u22121 dose", "東京"])
def test_encodings(read, encoding, label):
    content = f"arm,y\nctl,1.5\n{label},2.5\n".encode(encoding, "replace")
    assert read(content)["arm"][1] == label.encode(encoding, "replace").decode(encoding)


def test_a_stated_encoding(read):
    content = "arm,y\nЛёд,1.5\n".encode("cp1251")
    assert read(content, encoding="cp1251")["arm"][0] == "Лёд"
    with pytest.raises(fu.DataError, match="encoding="):
        read(content, encoding="utf-8")


def test_gzip_and_the_record_of_the_source(read, tmp_path):
    content = gzip.compress(GERMAN.encode())
    table = read(content, "DATA.CSV.GZ", decimal=",", missing="ND")
    assert_frame_equal(table, EXPECTED)
    source = table.attrs["source"]
    assert source["path"] == str(tmp_path / "DATA.CSV.GZ")
    assert source["sha256"] == hashlib.sha256(content).hexdigest()
    assert source["options"] == {"decimal": ",", "missing": ["ND"]}


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["9007199254740993", "9007199254740992"], [9007199254740993, 9007199254740992]),
        (["9007199254740993", "NA"], ["9007199254740993", nan]),
        (["123456789012345678901234", "5"], ["123456789012345678901234", "5"]),
        (["1E5", "10E4"], ["1E5", "10E4"]),
        (["None", "10"], ["None", "10"]),
        (["null", "NULL", "drug"], ["null", "NULL", "drug"]),
        (["1.5", "<5", "ND"], ["1.5", "<5", "ND"]),
        (["1,5", "2,5", "<5"], ["1.5", "2.5", "<5"]),
        (["1_000", "5"], ["1_000", "5"]),
        (["+1", "-1"], [1, -1]),
        (["0", "1", ""], [0, 1, nan]),
        (["1,234,567", "1,234"], [1234567, 1234]),
        (["1,234", "0,125"], [1.234, 0.125]),
        (["1.234", "2.345"], [1.234, 2.345]),
        (["1.5", "inf"], [1.5, np.inf]),
        (["", ""], [nan, nan]),
    ],
)
def test_the_type_of_a_column(read, cells, expected):
    table = read("row;x\n" + "".join(f"{row};{cell}\n" for row, cell in enumerate(cells)))
    pd.testing.assert_series_equal(table["x"], pd.Series(expected, name="x"), check_exact=True)


def test_late_cells_count_as_much_as_early_ones(read):
    rows = "".join(f"{row},{row}.5,{row}\n" for row in range(1, 1000))
    table = read(f"id,y,z\n{rows}007,ND,0.5\n")
    assert table.iloc[6].tolist() == ["7", "7.5", 7]
    assert table.iloc[-1].tolist() == ["007", "ND", 0.5]
    with pytest.raises(fu.DataError, match="Line 1001 has 4 cells"):
        read(f"id,y,z\n{rows}1000,2,5,3\n")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('id,y\n1,987\n\n2,"1,234"\n', r"'y', '1,234' \(line 4\) could mean 1.234 or 1234.*decimal="),
        ('id,y\n1,10.5\n2,"1,234"\n', r"'1,234' \(line 3\)"),
        ('id,x,y\n"a\nb",1.5,3\nc,2.5,"1,234"\n', r"'1,234' \(line 4\)"),
        ("id;y\n1;987\n2;1.234\n", r"'1.234' \(line 3\)"),
        ("x;y\n1,5;2.345\n2,5;1.234\n", r"'2.345' \(line 2\)"),
        ("id;y\n1;1.5\n2;2,5\n", r"point in '1.5' \(line 2\) and a decimal comma in '2,5' \(line 3\)"),
        ("id,arm,y\n1,a,1,5\n2,b,2,5\n", "Line 2 has 4 cells"),
        ('id,y\n1,2\n2,"3\n3,4\n', "quote"),
        ("1,2.5\n2,3.5\n", "Row 1 holds numbers"),
        (CLEAN + "Total,,10,5\n", r"line 6.*'Total'.*rows=4"),
        (CLEAN + "Mean,,2.5,5\nSD,,1.5,2\n", r"line 6.*'Mean'.*rows=4.*rows=6"),
        ("id,y\n1.1,2\n1.2,3\n1.10,4\n", r"'1.1' \(line 2\) and '1.10' \(line 4\) would be one number"),
        (CLEAN + "#7,None,8,2.5\n", r"'#7' \(line 6\) could be data or a comment"),
        ('id,note,y\n1,ill,2\n2,",3\n3,",4\n', "'note', a quote in line 3"),
        ('id,y,note\n1,2,"big\n2,3,x\n3,4,"big\n', "line 2 makes one cell of the next 2"),
        ("id age y\n1 61  2\n2     3\n", "Line 3 has 2 cells between spaces"),
        ('"id"\t"y"\t"note"\n"1"\t7\t2.5\t\n"2"\t8\t3.5\t\n', "could be a row name or data"),
        ("", "empty"),
        ("\n \n", "empty"),
        (HEADER, "no rows"),
        (HEADER + "\n,,,\n", "no rows"),
    ],
)
def test_doubtful_files_are_refused_by_cell(read, content, message):
    with pytest.raises(fu.DataError, match=message):
        read(content)


def test_options_settle_the_doubt(read):
    content = 'id,y\n1,987\n2,"1,234"\n'
    assert read(content, decimal=".")["y"].tolist() == [987, 1234]
    assert read(content, decimal=",")["y"].tolist() == [987, 1.234]
    assert read(content, text="y")["y"].tolist() == ["987", "1,234"]
    assert read("region,y\nNA,1\nEU,2\n", text=["region"])["region"].tolist() == ["NA", "EU"]
    assert_frame_equal(read(CLEAN + "Total,,10,5\n", rows=4), EXPECTED)
    assert_frame_equal(read("a,b,c,d\n" + CLEAN, header=2), EXPECTED)
    assert read('"a b" y\n1   2.5\n', delimiter=" ").to_dict("list") == {"a b": [1], "y": [2.5]}
    table = read("x,y,z\n-99,-99.0,ND\n1,2.5,3\n", missing=["ND", "-99"])
    np.testing.assert_array_equal(table, [[nan, nan, nan], [1, 2.5, 3]])


def test_options_settle_ids_comments_and_quotes(read):
    content = "id,y\n1.1,2\n1.10,4\n"
    assert read(content, text="id")["id"].tolist() == ["1.1", "1.10"]
    assert read(content, decimal=".")["id"].tolist() == [1.1, 1.1]
    assert read("id,y\n1,1.5\n2,1.50\n3,2\n")["y"].tolist() == [1.5, 1.5, 2]
    assert read(CLEAN + "#7,None,8,2.5\n", text="id")["id"][4] == "#7"
    assert read('id,note,y\n1,"a, b\nc, d",2\n', text="note")["note"][0] == "a, b\nc, d"


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("delimiter", "decimal"), [" .", " ,", "\t.", ",.", ";,"])
def test_the_short_header_of_r(read, delimiter, decimal):
    content = '"id"|"visit"|"y"\n"1"|7|"Week 2"|1.5\n"3"|7|"Week 4"|NA\n'
    expected = pd.DataFrame({"column1": [1, 3], "id": [7, 7], "visit": ["Week 2", "Week 4"], "y": [1.5, nan]})
    assert_frame_equal(read(content.replace("|", delimiter).replace(".", decimal)), expected)


def test_row_names_without_quotes(read):
    with pytest.warns(fu.FollowupWarning, match="row names"):
        assert read("id\ty\n1\t7\t1.5\n2\t7\t2.5\n")["y"].tolist() == [1.5, 2.5]
    with pytest.raises(fu.DataError, match="Line 2 has 3 cells"):
        read("id\ty\n7\t1\t1.5\n7\t2\t2.5\n")


def test_comments_among_the_rows_are_no_subjects(read):
    content = f"{HEADER}\n# first site\n" + BODY.replace("\n7,", "\n# second site, from May\n7,", 1)
    with pytest.warns(fu.FollowupWarning, match="2 comment.*line 2"):
        assert_frame_equal(read(content), EXPECTED)


def test_a_row_of_missing_values_is_kept_and_an_empty_row_is_not(read):
    np.testing.assert_array_equal(read("x,y\n1.5,2.5\nNA,NA\n,\n"), [[1.5, 2.5], [nan, nan]])


def test_footnotes_are_left_out_with_a_warning_but_a_bare_id_is_kept(read):
    with pytest.warns(fu.FollowupWarning, match="2 row.*line 7"):
        assert_frame_equal(read(CLEAN + "\nSource: the trial database\n*provisional\n"), EXPECTED)
    assert len(read("id,Week1,Week4\nSubject 1,2,3\nSubject 2,,\n")) == 2
    assert len(read("id,y\n#1,2\n#2,\n")) == 2
    assert len(read("arm,y\nplacebo,2\ndrug at 5 mg,3\ndrug at 5 mg,\n")) == 3


@pytest.mark.parametrize("width", [3, 40, 300])
def test_many_short_rows(read, width):
    full = ",".join(["1"] * width) + "\n"
    table = read(",".join(f"c{place}" for place in range(width)) + "\n" + full + ("2,3\n" * 50 + full * 3) * 40)
    assert table.iloc[:, -1].count() == 121


def test_headers(read):
    assert list(read("By,lab\n\narm,y\nplacebo,\nactive,2\n")) == ["arm", "y"]
    assert list(read("Id,1,4,8\n1,2.5,3,4\n")) == ["Id", "1", "4", "8"]
    assert list(read('"",x,y\n"a",2,3\n')) == ["column1", "x", "y"]
    assert list(read("Exported by,lab\nRows,2\n\niop,y\n12,1.5\n14,2.5\n")) == ["iop", "y"]
    assert list(read("y\n1.5\n2.5\n")) == ["y"]
    assert list(read("Trial 7, final data\n\narm,y\nplacebo,1\nactive,2\n")) == ["arm", "y"]
    assert read("Trial 7\n\nid,y\na,\nb,\nc,\nd,1\n").shape == (4, 2)
    with pytest.raises(fu.DataError, match="Columns 1, 2 are all named 'y'"):
        fu.describe(read("y,y\n1,2\n"))


@settings(max_examples=150)
@given(st.data(), st.sampled_from([",.", ";.", ";,", "\t.", "\t,", ",,"]), st.integers(1, 30))
def test_any_table_comes_back_exactly(tmp_path_factory, data, marks, rows):
    labels = st.sampled_from(["a", "b, c", "d; e", 'say "f"', "5'", "g\nh", "i|j"])
    numbers = st.floats(allow_nan=False, allow_infinity=False).filter(lambda x: len(repr(x).partition(".")[2]) != 3)
    kinds = data.draw(
        st.lists(st.sampled_from([labels, numbers, st.integers(-(10**6), 10**6)]), min_size=1, max_size=5)
    )
    table = {f"c{j}": data.draw(st.lists(kind, min_size=rows, max_size=rows)) for j, kind in enumerate(kinds)}
    table = pd.DataFrame({"id": range(rows), **table})
    path = tmp_path_factory.getbasetemp() / "any.csv"
    table.to_csv(path, sep=marks[0], decimal=marks[1], index=False)
    assert_frame_equal(fu.read(path), table, check_exact=True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sheet": "a"}, "sheet does not apply to CSV"),
        ({"decimal": ";"}, "decimal"),
        ({"delimiter": ",,"}, "delimiter"),
        ({"encoding": "nope"}, "nope"),
        ({"header": 0}, "header"),
        ({"header": 99}, "header=99"),
        ({"text": "Id"}, "Did you mean 'id'"),
    ],
)
def test_bad_options(read, options, message):
    with pytest.raises(fu.FollowupError, match=message):
        read(CLEAN, **options)


def test_bad_paths(read, tmp_path):
    with pytest.raises(fu.DataError, match="format"):
        read(CLEAN, "data.docx")
    read(CLEAN, "trial.csv")
    with pytest.raises(fu.DataError, match=r"Did you mean 'trial\.csv'"):
        fu.read(tmp_path / "trail.csv")
    with pytest.raises(fu.DataError, match="folder"):
        fu.read(tmp_path)


@pytest.mark.parametrize("ending", ["xlsx", "parquet", "sas7bdat", "xpt", "dta", "sav", "rda", "rds", "csv.gz"])
def test_damaged_files(read, ending):
    with pytest.raises(fu.DataError, match="cannot be read"):
        read(gzip.compress(CLEAN.encode())[:-9] if ending == "csv.gz" else CLEAN * 30, f"data.{ending}")


def test_the_size_limit_holds_after_unpacking(read, monkeypatch):
    monkeypatch.setattr(reading, "MOST_BYTES", 1000)
    with pytest.raises(fu.LimitError, match="1,000 bytes"):
        read(gzip.compress((CLEAN * 100).encode()), "data.csv.gz")


def test_a_table_that_was_read_can_be_edited(tmp_path):
    (tmp_path / "t.csv").write_text("id,x\n1,1.5\n2,2.5\n")
    table = fu.read(tmp_path / "t.csv")
    table.loc[table["id"] == 2, "x"] = 9.0
    assert table["x"].tolist() == [1.5, 9.0]


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf16_needs_no_byte_order_mark(tmp_path, encoding):
    (tmp_path / "t.csv").write_bytes("id,arm\n1,≥65\n2,active\n".encode(encoding))
    assert fu.read(tmp_path / "t.csv")["arm"].tolist() == ["≥65", "active"]
