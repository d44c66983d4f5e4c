"""The manual's examples run, and its table of methods is the catalogue."""

import re
import tomllib
from pathlib import Path

import numpy as np
import pytest
from support import patients, shapes

import gantlet
from gantlet.data.schema import Schema

ROOT = Path(__file__).parents[1]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)


@pytest.mark.parametrize(
    "page", ["README.md", "docs/release.md", "docs/audit.md", "docs/images.md", "docs/training.md"]
)
def test_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for seed, name in enumerate(["patients", "real", "others", "synthetic"]):
        patients(seed=seed).to_csv(f"{name}.csv", index=False)
    np.savez("scans.npz", **dict(zip(("images", "labels"), shapes(1500), strict=True)))
    names = {}
    exec("\n".join(blocks(page, "python")), names)
    assert any(isinstance(value, gantlet.Release | gantlet.Report) for value in names.values())


def test_the_example_schema_is_valid():
    (text,) = blocks("docs/schema.md", "toml")
    schema = Schema.load(tomllib.loads(text), ["age", "sex", "admitted", "discharged", "case notes"])
    assert schema["admitted"].type == "date" and len(schema.rules) == 2


def test_the_table_of_methods_is_the_catalogue():
    row = "| `{name}` | {family} | {guarantee} | {summary} | {paper} | {departures} |"
    assert "\n".join(row.format(**method) for method in gantlet.methods()) in (ROOT / "docs/methods.md").read_text()
