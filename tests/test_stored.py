"""Files that an earlier release wrote must open whole. Never regenerate them: add a folder for each new version."""

import shutil
from pathlib import Path

import pytest
from support import as_text, patients, quick_release

import gantlet
from gantlet.data.schema import Declared, Schema

STORED = Path(__file__).parent / "stored" / "1"


def test_a_model_of_version_1(tmp_path):
    gantlet.sample(STORED / "public", 4000, tmp_path / "rows.csv", seed=0)
    rows = as_text(tmp_path / "rows.csv", sep=";")
    weights, ages = rows["weight"].str.replace(",", ".").astype(float), rows["age"].astype(int)
    assert list(rows) == ["age", "sex", "weight", "outcome", "seen", "record"]
    assert rows["weight"].str.fullmatch(r"\d+,\d").all() and rows["seen"].str.fullmatch(r"\d\d/\d\d/20\d\d").all()
    assert rows["record"].is_unique
    assert weights.min() > 50 and weights.mean() == pytest.approx(75.5, abs=1.5)
    assert ages[rows["outcome"] == "ill"].mean() > ages[rows["outcome"] == "well"].mean() + 15
    assert gantlet.load(STORED).privacy["epsilon"] == 3


def test_a_schema_of_version_1():
    schema = Schema.load(STORED / "schema.toml", ["age", "sex", "weight", "seen", "record"])
    assert schema["age"] == Declared(type="integer", range=(18, 89), decimals=0, missing=False)
    assert (schema["sex"].categories, schema["seen"].format) == (("F", "M"), "%d/%m/%Y")
    assert (schema["record"].role, str(*schema.rules)) == ("identifier", "weight > 50.0")


def test_a_ledger_of_version_1(tmp_path):
    ledger = shutil.copy(STORED / "ledger.json", tmp_path)
    assert 3.1 < quick_release(patients(), ledger=ledger).ledger_total["epsilon"] < 3.2
    with pytest.raises(gantlet.BudgetError, match="limit of 5"):
        quick_release(patients(), ledger=ledger, epsilon=5)
