"""The synthetic table comes back in the form that the real one had."""

import codecs
import datetime
from functools import partial

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest
from support import as_text, patients, quick_release, through_csv

import gantlet


def typed_patients():
    rng = np.random.default_rng(0)
    moments = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 3e7, 6000), "s")
    return patients().assign(
        day=moments.date,
        at=moments,
        insured=rng.random(6000) < 0.7,
        zip=rng.choice(["02116", "10001"], 6000),
        visits=pd.array(np.where(rng.random(6000) < 0.2, None, rng.integers(0, 4, 6000)), dtype="Int16"),
    )


def test_a_european_export_gives_the_clean_result_in_its_own_form(tmp_path):
    clean = through_csv(patients(), tmp_path)
    text = "Clinic report\r\n\r\n" + patients().to_csv(index=False, sep=";", decimal=",", lineterminator="\r\n")
    (tmp_path / "export.csv").write_bytes(text.encode("utf-8-sig"))
    quick_release(tmp_path / "export.csv", tmp_path / "eu")
    written = tmp_path / "eu/public/synthetic.csv"
    assert written.read_bytes().startswith(codecs.BOM_UTF8 + b"age;sex;smoker;region;income;weight;outcome\r\n")
    pd.testing.assert_frame_equal(as_text(written, sep=";").replace(",", ".", regex=True), clean)


@pytest.mark.parametrize(("encoding", "options"), [("utf-16", {}), ("cp1252", {"encoding": "windows-1252"})])
def test_tabs_and_the_encoding_are_kept(tmp_path, encoding, options):
    patients().replace("north", "nörth").to_csv(tmp_path / "in.tsv", index=False, sep="\t", encoding=encoding)
    quick_release(tmp_path / "in.tsv", tmp_path, **options)
    assert "nörth" in set(as_text(tmp_path / "public/synthetic.csv", sep="\t", encoding=encoding)["region"])


def test_no_header_in_means_none_out(tmp_path):
    patients().to_csv(tmp_path / "in.csv", index=False, header=False)
    quick_release(tmp_path / "in.csv", tmp_path, header=False, target="column_7")
    assert as_text(tmp_path / "public/synthetic.csv", header=None)[0].str.isdigit().all()


def test_parquet_keeps_its_types(tmp_path):
    typed_patients().astype({"weight": "float32", "age": "uint8"}).to_parquet(tmp_path / "in.parquet")
    quick_release(tmp_path / "in.parquet", tmp_path, epsilon=5)
    real, synthetic = (pl.read_parquet(tmp_path / name) for name in ("in.parquet", "public/synthetic.parquet"))
    assert [dtype.base_type() for dtype in synthetic.dtypes] == [dtype.base_type() for dtype in real.dtypes]
    assert synthetic["visits"].null_count() == pytest.approx(1200, abs=150)
    assert set(synthetic["zip"]) == {"02116", "10001"}


def test_a_frame_gets_its_types_back():
    synthetic = quick_release(typed_patients(), epsilon=5).synthetic
    assert "".join(dtype.kind for dtype in synthetic.dtypes) == "iOOOffOMMbOf"
    assert set(synthetic["zip"]) == {"02116", "10001"}


def test_a_workbook_keeps_its_types_and_its_text_stays_text(tmp_path):
    table = typed_patients().iloc[:3000].assign(**{"=1+1": ["=HYPERLINK(0)", "http://example.org"] * 1500})
    with pd.ExcelWriter(tmp_path / "in.xlsx", engine_kwargs={"options": {"strings_to_formulas": False}}) as book:
        table.to_excel(book, index=False)
    quick_release(tmp_path / "in.xlsx", tmp_path, epsilon=10)
    sheet = openpyxl.load_workbook(tmp_path / "public/synthetic.xlsx").active
    first = {heading.value: cell.value for heading, cell in zip(sheet[1], sheet[2], strict=True)}
    assert list(first) == list(table)
    assert [type(first[name]) for name in ("age", "day", "insured", "zip")] == [int, datetime.datetime, bool, str]
    assert {cell.data_type for cell in sheet["M"]} == {"s"}
    assert "=HYPERLINK(0)" in {cell.value for cell in sheet["M"]}
    gantlet.sample(tmp_path, 50, tmp_path / "more.csv")
    assert set(as_text(tmp_path / "more.csv")["'=1+1"]) == {"'=HYPERLINK(0)", "http://example.org"}


@pytest.mark.parametrize("name", ["a.csv", "a.tsv", "a.csv.gz", "a.parquet", "a.xlsx"])
def test_every_format_holds_the_same_sample(tmp_path, name):
    release = quick_release(patients(), tmp_path)
    gantlet.sample(tmp_path, 40, tmp_path / name, seed=1)
    readers = {"tsv": pd.read_table, "parquet": pd.read_parquet, "xlsx": partial(pd.read_excel, engine="openpyxl")}
    written = readers.get(name.split(".")[1], pd.read_csv)(tmp_path / name)
    pd.testing.assert_frame_equal(written, release.sample(40, seed=1))


def test_an_unknown_format_is_refused(tmp_path):
    quick_release(patients()[["sex"]], tmp_path)
    with pytest.raises(gantlet.InputError, match=r"use \.csv"):
        gantlet.sample(tmp_path, 5, tmp_path / "rows.docx")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["public"]
