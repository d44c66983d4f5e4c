import json

import numpy as np
import pandas as pd
import pytest
from support import patients, quick_release, through_csv

import gantlet


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    return quick_release(patients().assign(record_id=np.arange(6000)), folder, target="outcome", epsilon=3), folder


def test_a_saved_model_samples_as_the_fitted_one(saved):
    release, folder = saved
    pd.testing.assert_frame_equal(gantlet.sample(folder / "public", 300, seed=4), release.sample(300, seed=4))
    assert gantlet.load(folder).privacy == release.privacy


def test_where_gives_only_matching_rows_and_their_links(saved):
    release, _ = saved
    young, old = (release.sample(2000, where={"age": age, "Smoker": "NO"}) for age in (20, 85))
    assert set(young["age"]) == {20} and set(old["smoker"]) == {"no"}
    assert (young["outcome"] == "ill").mean() < 0.15 < 0.7 < (old["outcome"] == "ill").mean()
    ill = release.sample(2000, where={"outcome": "ill", "weight": 70.5})
    assert set(ill["outcome"]) == {"ill"} and set(ill["weight"]) == {70.5}
    assert ill["age"].mean() > 62


@pytest.mark.parametrize(
    ("where", "cause"),
    [
        ({"region": "Narnia"}, "'east', 'north', 'south', 'west'"),
        ({"weight": 900}, r"values from \d+\.\d to \d+\.\d"),
        ({"age": 40.5}, "no '40.5' in 'age'"),
        ({"height": 1}, "The columns are 'age'"),
        ({"record_id": 7}, "placeholders"),
    ],
)
def test_where_with_an_unknown_value_lists_the_choices(saved, where, cause):
    with pytest.raises(gantlet.InputError, match=cause):
        saved[0].sample(10, where=where)


@pytest.mark.parametrize("rows", [0, -1, 10**9])
def test_an_impossible_number_of_rows_is_refused(saved, rows):
    with pytest.raises(gantlet.InputError, match="from 1 to"):
        saved[0].sample(rows)


def test_one_row(saved):
    assert len(saved[0].sample(1)) == 1


def test_a_later_or_damaged_model_is_refused(tmp_path):
    quick_release(patients()[["sex"]], tmp_path)
    path = tmp_path / "public/model.json"
    description = json.loads(path.read_text())
    path.write_text(json.dumps(description | {"version": 2}))
    with pytest.raises(gantlet.InputError, match="version 2"):
        gantlet.load(tmp_path)
    path.write_text(json.dumps(description))
    (tmp_path / "public/model.safetensors").write_bytes(b"junk")
    with pytest.raises(gantlet.InputError, match="Cannot open the model"):
        gantlet.load(tmp_path)


def test_rules_hold_in_the_rows_as_written(tmp_path):
    rng = np.random.default_rng(0)
    start = pd.Series(pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 700, 8000), "D"))
    low = rng.uniform(0, 3, 8000)
    real = pd.DataFrame(
        {
            "start": start.dt.strftime("%d/%m/%Y"),
            "end": (start + pd.to_timedelta(rng.integers(0, 20, 8000), "D")).dt.strftime("%Y-%m-%d"),
            "low dose": low.round(2),
            "high": (low + 0.1).round(1),
        }
    )
    rules = ["start <= end", "`low dose` < high", "start >= 2020-02-01"]

    def broken(rows):
        first = pd.to_datetime(rows["start"], format="%d/%m/%Y")
        doses = rows["low dose"].astype(float) >= rows["high"].astype(float)
        return (first > pd.to_datetime(rows["end"])) | doses | (first < "2020-02-01")

    assert broken(through_csv(real, tmp_path)).mean() > 0.2
    synthetic = through_csv(real, tmp_path, schema={"rules": rules}, rows=5000)
    gantlet.sample(tmp_path / "out", 700, tmp_path / "more.csv")
    assert len(synthetic) == 5000
    assert not broken(synthetic).any()
    assert not broken(pd.read_csv(tmp_path / "more.csv")).any()


def test_a_rule_that_two_categories_differ():
    rng = np.random.default_rng(0)
    real = pd.DataFrame(rng.choice(["Oslo", "Rome", "Bern"], (4000, 2)), columns=["origin", "goal"])
    synthetic = quick_release(real, schema={"rules": ["origin != goal"]}).synthetic
    assert (synthetic["origin"] != synthetic["goal"]).all()


@pytest.mark.parametrize(("rule", "cause"), [("age > 500", "Hardly any row"), ("sex < age", "needs numbers or dates")])
def test_a_rule_that_cannot_hold_is_refused(rule, cause):
    with pytest.raises(gantlet.InputError, match=cause):
        quick_release(patients(), schema={"rules": [rule]})
