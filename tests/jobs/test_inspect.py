import tomllib

import numpy as np
from support import patients, quick_release

import gantlet


def table():
    return patients().assign(
        patient_id=np.arange(6000),
        seen=[f"{1 + n % 28}.{1 + n % 12}.2020" for n in range(6000)],
        **{'say "hi"': [f"note {n}" for n in range(6000)]},
    )


def test_the_preview_matches_the_release():
    previewed = {preview.name: preview.type for preview in gantlet.inspect(table())}
    assert previewed == {domain.name: domain.type for domain in quick_release(table(), epsilon=5).model.domains}
    assert set(previewed.values()) == {"integer", "category", "number", "identifier", "date", "text"}


def test_the_draft_has_no_ranges_or_categories_and_can_be_used(tmp_path):
    gantlet.inspect(table(), tmp_path / "schema.toml")
    columns = tomllib.loads((tmp_path / "schema.toml").read_text())["columns"]
    assert list(columns) == list(table())
    assert {key for facts in columns.values() for key in facts} == {"type", "role", "format"}
    release = quick_release(table(), schema=tmp_path / "schema.toml")
    assert release.privacy["placeholders"] == ["patient_id", 'say "hi"']
    assert set(release.synthetic["seen"].dt.year) <= {2019, 2020, 2021}


def test_a_repeating_person_is_pointed_out():
    (preview,) = gantlet.inspect(table()[["patient_id"]] // 2)
    assert "--unit patient_id" in preview.treatment
