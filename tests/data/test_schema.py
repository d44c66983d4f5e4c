import datetime

import pytest

from gantlet import InputError
from gantlet.data.rules import Rule
from gantlet.data.schema import Declared, Schema

NAMES = ["age", "start", "petal length (cm)", "a<b"]


def test_a_partial_schema_file(tmp_path):
    (tmp_path / "schema.toml").write_text(
        """
        rules = ["petal length (cm) <= Age", "`a<b` > -1.5"]
        [columns.AGE]
        categories = [1, 2.0, "x ", true]
        [columns.start]
        range = [1970-01-02, "1970-01-03"]
        """
    )
    schema = Schema.load(tmp_path / "schema.toml", NAMES)
    assert schema["age"] == Declared(type="category", categories=("1", "2", "x", "True"))
    assert schema["start"] == Declared(type="date", range=(86400, 172800))
    assert schema["a<b"] == Declared()
    assert schema.rules == (Rule("petal length (cm)", "<=", "age"), Rule("a<b", ">", -1.5))


@pytest.mark.parametrize(
    ("facts", "cause"),
    [
        ({"type": "float"}, "type should be one of"),
        ({"rnage": [0, 1]}, "'rnage' is not known"),
        ({"range": [5, 1]}, "the lower first"),
        ({"range": [0, float("inf")]}, "two numbers"),
        ({"range": 5}, "lowest, highest"),
        ({"categories": []}, "a list of 1 to"),
        ({"categories": ["a"], "range": [0, 1]}, "do not fit one type"),
        ({"type": "integer", "range": [datetime.date(2020, 1, 1)] * 2}, "do not fit one type"),
        ({"format": "DD/MM/YYYY"}, "a date format"),
        ({"decimals": 1.5}, "from 0 to"),
        ("integer", "a table of facts"),
    ],
)
def test_a_wrong_fact_names_its_column(facts, cause):
    with pytest.raises(InputError, match=f"column 'age'.*{cause}"):
        Schema.load({"columns": {"age": facts}}, NAMES)


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        ({"columns": {"height": {}}}, "no column 'height'"),
        ({"rules": ["age <= end"]}, "no column 'end'"),
        ({"rules": ["age is adult"]}, "should compare"),
        ({"rules": "age > 1"}, "as a list"),
        ({"age": {}}, "'age' is not known"),
        ({"version": 2}, "version 2"),
    ],
)
def test_a_wrong_document(document, cause):
    with pytest.raises(InputError, match=cause):
        Schema.load(document, NAMES)


def test_broken_toml_names_the_line(tmp_path):
    (tmp_path / "schema.toml").write_text("rules = []\n[columns\n")
    with pytest.raises(InputError, match=r"schema\.toml.*line 2"):
        Schema.load(tmp_path / "schema.toml", NAMES)
