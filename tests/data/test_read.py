import datetime
import gzip

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gantlet import InputError
from gantlet.data import read
from gantlet.data.read import ReadOptions, read_table

ROWS = [["Ann Lee", "34", "Köln"], ["Bob Ray", "45", "Rome, IT"], ["Cy Dee", "", "None"], ["Di Fox", "51", "Oslo"]]
CLEAN = 'name,age,city\nAnn Lee,34,Köln\nBob Ray,45,"Rome, IT"\nCy Dee,,None\nDi Fox,51,Oslo\n'
SEMICOLONS = CLEAN.replace(",", ";").replace('"Rome; IT"', "Rome, IT")


@pytest.fixture
def load(tmp_path):
    def load(content, name="table.csv", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(tmp_path / name, ReadOptions(**options))

    return load


def rows(table):
    return [list(row) for row in zip(*(column.cells() for column in table.columns.values()), strict=True)]


VARIANTS = {
    "clean": CLEAN,
    "semicolons": SEMICOLONS,
    "tabs": SEMICOLONS.replace(";", "\t"),
    "bars": SEMICOLONS.replace(";", "|"),
    "windows line ends": CLEAN.replace("\n", "\r\n"),
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "separate accents": CLEAN.replace("ö", "o\u0308"),
    "spaces": CLEAN.replace(",", ", ").replace(",  ", ", ").replace("Ann Lee", " Ann\u00a0Lee "),
    "empty rows": CLEAN.replace("\nBob", "\n\n  \n,,\nBob") + ",,\n\n",
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "title": "Patients\n\n" + CLEAN,
    "padded title": "Patients,,\n,,\n" + CLEAN,
    "title with a comma": "Patients, March 2024\n" + SEMICOLONS,
    "export details": "Exported by:,Eve\nDate:,2024-01-01\n\n" + CLEAN,
    "separator line": "sep=;\n" + SEMICOLONS,
    "totals": CLEAN + "Total,130,\n",
    "two files joined": CLEAN.replace("Cy Dee", "name,age,city\nCy Dee"),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_file_as_people_save_it_reads_as_the_clean_one(load, variant):
    table = load(VARIANTS[variant])
    assert table.names == ["name", "age", "city"]
    assert rows(table) == ROWS


def test_gzip_and_capitals_in_the_name(load):
    assert rows(load(gzip.compress(CLEAN.encode()), "TABLE.CSV.GZ")) == ROWS


def test_another_encoding_is_named_and_then_read(load):
    with pytest.raises(InputError, match=r"line 2 is not utf-8.*--encoding windows-1252"):
        load(CLEAN.encode("cp1252"))
    assert rows(load(CLEAN.encode("cp1252"), encoding="latin1")) == ROWS


@pytest.mark.parametrize(
    ("text", "cells"),
    [
        ("dose;sex\n1,5;F\n2,5;M\n", [["1,5", "F"], ["2,5", "M"]]),
        ("dose\n1,5\n2,5\n3\n", [["1,5"], ["2,5"], ["3"]]),
        ("age,codes\n1,a|b\n2,c|d\n3\n", [["1", "a|b"], ["2", "c|d"], ["3", ""]]),
        ('age,note\n1,5" pipe\n2,"two\nlines"\n', [["1", '5" pipe'], ["2", "two\nlines"]]),
        ("age,note\n1,\n2,\n3,x\n", [["1", ""], ["2", ""], ["3", "x"]]),
        ("name,age,sex\nSum,40,F\nLee,3,M\n", [["Sum", "40", "F"], ["Lee", "3", "M"]]),
        ("name,age,email\nSum,40,s@example.org\n", [["Sum", "40", "s@example.org"]]),
        ("age,note\n1," + "x" * 200_000, [["1", "x" * 200_000]]),
    ],
    ids=range(8),
)
def test_awkward_cells(load, text, cells):
    assert rows(load(text)) == cells


def people(first):
    return (
        first
        + "\n"
        + "".join(f"Pat {'X' + 'o' * (n % 97)},{20 + n % 50},{'flu' if n % 2 else 'cold'}\n" for n in range(150))
    )


@pytest.mark.parametrize(
    "first",
    ["Al Smith,34,HIV", "al,,HIV", "al,NA,HIV", "al,90+,HIV", "al,unknown,HIV", "al,old,flu", "Al Smith,old,HIV", ",,"],
)
def test_a_person_is_never_taken_for_the_header(load, first):
    with pytest.raises(InputError, match="--no-header") as refusal:
        load(people(first))
    assert "HIV" not in str(refusal.value)
    assert len(load(people(first), header=False)) == 150 + (first != ",,")


@pytest.mark.parametrize("header", [",diagnosis", "Name:,Diagnosis:"])
def test_an_odd_header_is_not_passed_over(load, header):
    assert rows(load(f"{header}\nAl Smith,HIV\n" + "Bo,flu\n" * 80))[0] == ["Al Smith", "HIV"]


@pytest.mark.parametrize("header", [",,dx,job", "name,,,", "Person,,Work,\nfirst,last,dx,job"])
def test_a_header_with_gaps_is_a_question(load, header):
    with pytest.raises(InputError, match="--skip-rows"):
        load(f"{header}\nAl,Smith,HIV,judge\n" + "Bo,Ray,flu,cook\n" * 80)


@pytest.mark.parametrize(
    "text",
    [
        "diagnoses\nHIV;type 1 diabetes\n" + "flu;gout\n" * 80,
        "diagnosis,stay\nHIV,syphilis,pending\n" + "flu,gout,3\n" * 80,
    ],
    ids=["one column", "a name short"],
)
def test_a_narrow_header_is_not_taken_for_a_title(load, text):
    with pytest.raises(InputError, match="may not hold the column names"):
        load(text)


def test_the_user_can_say_where_the_header_is(load):
    assert load("1,2020\n5,6\n", header=True).names == ["1", "2020"]
    assert load("Person,,Work\n" + CLEAN, skip_rows=1).names == ["name", "age", "city"]
    assert load("a:b\n1:2\n", separator=":").names == ["a", "b"]


@pytest.mark.parametrize("header", ["0,1,2", "1,2,3", "2019,2020,2021", "1st,floor,size", "x1,x2,x3"])
def test_numbered_columns_are_names(load, header):
    assert load(f"{header}\n7,8,9\n10,11,12\n").names == header.split(",")


@pytest.mark.parametrize(
    ("content", "name", "cause"),
    [
        ("", "a.csv", "it is empty"),
        ("a,b\n", "a.csv", "no rows of data"),
        ("a,b,c\n1,2,3\n1,2,3,4\n", "a.csv", "row 3 has 4 cells"),
        ('a,b\n1,2\n3,"open\n4,5\n', "a.csv", "line 3"),
        ("a,b,a\n1,2,3\n", "a.csv", "more than one column is named 'a'"),
        ("Clinic, 2024\na;b\n1,5;2\n2,5;3\n3,5;4\n", "a.csv", "--separator"),
        ("a,b\n1,2\n", "a.csv.gz", "gzip"),
        (gzip.compress(CLEAN.encode())[:-12], "a.csv.gz", "ended"),
        ("a,b\n1,2\n", "a.parquet", "(?i)parquet"),
        ("a,b\n1,2\n", "a.xlsx", "not a readable workbook"),
        (",".join(f"c{n}" for n in range(15_000)) + "\n" + "1," * 14_999 + "1\n", "a.csv", "limit is 1,000"),
    ],
    ids=range(11),
)
def test_bad_input_names_the_file_and_the_cause(load, content, name, cause):
    with pytest.raises(InputError, match=cause) as refusal:
        load(content, name)
    assert name in str(refusal.value)


def test_a_missing_file_and_a_folder(tmp_path):
    for path, cause in ((tmp_path / "absent.csv", "No such file"), (tmp_path, "directory")):
        with pytest.raises(InputError, match=cause):
            read_table(path)


def test_a_file_that_unpacks_past_the_limit(load, monkeypatch):
    monkeypatch.setattr(read, "MAX_BYTES", 2**24)
    with pytest.raises(InputError, match="when unpacked"):
        load(gzip.compress(b"1,2\n" * 10**7, 1), "bomb.csv.gz")


@given(st.text(alphabet='ab1.,;\t|" \n\r\x00é', max_size=60), st.sampled_from([None, True, False]))
def test_any_text_is_read_or_refused(tmp_path_factory, text, header):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_bytes(text.encode())
    try:
        table = read_table(path, ReadOptions(header=header))
    except InputError as error:
        assert "any.csv" in str(error)
    else:
        assert all(any(row) for row in rows(table))


def test_a_workbook_is_read_cell_by_cell(tmp_path):
    book = openpyxl.Workbook()
    for row in (["Patients"], [], ["zip", "dose", "day", "ill"], ["02116", 2.0, datetime.date(2020, 3, 1), True]):
        book.active.append(row)
    book.active.append([10001, "n/a", datetime.datetime(2020, 3, 2, 9, 30), None])
    book.create_sheet("empty")
    book.save(tmp_path / "a.xlsx")
    expected = [["02116", "2", "2020-03-01", "True"], ["10001", "n/a", "2020-03-02 09:30:00", ""]]
    assert rows(read_table(tmp_path / "a.xlsx")) == expected
    book["empty"].append(["notes"])
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(InputError, match="--sheet: 'Sheet', 'empty'"):
        read_table(tmp_path / "a.xlsx")
    assert rows(read_table(tmp_path / "a.xlsx", ReadOptions(sheet="Sheet"))) == expected


@pytest.mark.parametrize(
    "cells",
    [[40, 7], [1e-5, 0.5, 40.0], [True, False], [pd.Timestamp("2020-01-01 00:00:00.5")], [pd.Timedelta(seconds=90)]],
)
@pytest.mark.parametrize("odd", ["?", None, "\ud800", np.arange(2)], ids=["word", "blank", "surrogate", "array"])
def test_one_odd_cell_in_a_frame_does_not_respell_the_others(cells, odd):
    plain, mixed = (pd.DataFrame({"x": pd.Series(column)}) for column in (cells, [*cells, odd]))
    assert rows(read_table(mixed))[:-1] == rows(read_table(plain))


def test_a_date_past_any_calendar_is_missing():
    frame = pl.DataFrame(
        {"day": pl.Series([0, 2**31 - 1]).cast(pl.Date), "at": pl.Series([0, 2**63 - 1]).cast(pl.Datetime)}
    )
    assert rows(read_table(frame)) == [["1970-01-01", "1970-01-01 00:00:00"], ["", ""]]


def test_a_nested_column_is_refused():
    with pytest.raises(InputError, match=r"'tags'.*flatten"):
        read_table(pl.DataFrame({"tags": [[1], [2]]}))
