"""What a release learns about columns with no help, judged by the rows that it writes."""

import numpy as np
import pandas as pd
import pytest
from support import contents, patients, quick_release, through_csv

import gantlet

ROWS = 6000


@pytest.fixture
def rng():
    return np.random.default_rng(3)


def test_one_huge_income_does_not_move_the_range():
    table = patients()
    outlier = table.copy()
    outlier.loc[0, "income"] = 1e9
    tops = [quick_release(frame).model.domains[4].highs[-1] / 100 for frame in (table, outlier)]
    assert table["income"].quantile(0.95) < tops[0] < 1.5 * table["income"].max()
    assert tops[1] == pytest.approx(tops[0], rel=0.05)


@pytest.mark.parametrize("epsilon", [1, 1000])
def test_what_one_person_has_is_in_no_byte_of_public(tmp_path, rng, epsilon):
    table = patients().assign(
        diagnosis=rng.choice(["flu", "asthma"], ROWS),
        name=rng.choice(["Ann Lee", "Bob Ray"], ROWS),
        contact=[f"user{number}@example.org" for number in range(ROWS)],
    )
    table.loc[17, ["diagnosis", "name"]] = "kuru-variant", "Zebulon Quist"
    release = quick_release(table, tmp_path, epsilon=epsilon)
    published = b"".join(contents(tmp_path / "public").values())
    assert b"asthma" in published
    assert not any(secret in published for secret in (b"kuru", b"Zebulon", b"Ann Lee", b"@example"))
    assert release.privacy["placeholders"] == ["name", "contact"]
    assert "'name', 'contact'" in release.notes[0]


def test_a_rare_class_has_a_noisy_frequency():
    table = patients(50_000).assign(label=np.where(np.arange(50_000) % 1000, "usual", "rare"))[["sex", "label"]]
    counts = [(quick_release(table, seed=seed, epsilon=5).synthetic["label"] == "rare").sum() for seed in range(4)]
    assert len(set(counts)) > 1
    assert all(30 < count < 70 for count in counts)


@pytest.mark.parametrize("odd", ["inf", "-inf", "1e999", "unknown", "#DIV/0!", "2020-01-01"])
@pytest.mark.parametrize("epsilon", [1, 50])
def test_one_odd_cell_leaves_a_column_numeric(tmp_path, odd, epsilon):
    table = patients()[["age", "weight"]].astype(object)
    table.loc[5, ["age", "weight"]] = odd
    synthetic = through_csv(table, tmp_path, epsilon=epsilon)
    assert synthetic["age"].str.fullmatch(r"\d+").all()
    assert abs(synthetic["weight"].astype(float).mean() - 75) < 1.5


def test_missing_cells_are_modelled_and_words_stay_words(tmp_path, rng):
    table = patients().assign(test=rng.choice(["None", "NA", "high", ""], ROWS))
    table["weight"] = table["weight"].where(table["sex"] == "F")
    table["income"] = table["income"].astype(object).where(rng.random(ROWS) < 0.8, "?")
    synthetic = through_csv(table, tmp_path)
    assert set(synthetic["test"]) == {"None", "NA", "high", ""}
    assert abs((synthetic["income"] == "?").mean() - 0.2) < 0.03
    assert ((synthetic["weight"] == "") == (synthetic["sex"] == "M")).mean() > 0.95


def moments(rng, start="2019-01-01", days=730):
    return pd.Series(pd.Timestamp(start) + pd.to_timedelta(rng.integers(0, days * 86400, ROWS), "s"))


@pytest.mark.parametrize(
    ("make", "pattern"),
    [
        (lambda rng: [f"{n:05d}" for n in rng.integers(1000, 20000, ROWS)], r"\d{5}"),
        (lambda rng: rng.choice(["02116", "02139", "10001"], ROWS), r"02116|02139|10001"),
        (lambda rng: rng.integers(-5000, 5000, ROWS), r"0|-?[1-9]\d*"),
        (lambda rng: [f"{x:.2f}" for x in rng.uniform(0, 500, ROWS)], r"\d+\.\d\d"),
        (lambda rng: rng.integers(100, 90000, ROWS).astype(float), r"\d+\.0"),
        (lambda rng: [f"${x:,.2f}" for x in rng.uniform(0, 90000, ROWS)], r"\$\d{1,3}(,\d{3})*\.\d\d"),
        (lambda rng: [f"{x:.1f}%" for x in rng.uniform(0, 100, ROWS)], r"\d+\.\d%"),
        (lambda rng: [f"{x:.1f} kg".replace(".", ",") for x in rng.normal(70, 9, ROWS)], r"\d+,\d kg"),
        (lambda rng: moments(rng).dt.strftime("%Y-%m-%d"), r"20\d\d-\d\d-\d\d"),
        (lambda rng: moments(rng).dt.strftime("%d %b %Y"), r"\d\d [A-Z][a-z]{2} 20\d\d"),
        (lambda rng: moments(rng).dt.strftime("%H:%M"), r"([01]\d|2[0-3]):[0-5]\d"),
        (
            lambda rng: [f"{t.month}/{t.day}/{t.year} 0:00:00" for t in moments(rng)],
            r"[1-9]\d?/[1-9]\d?/20\d\d 0:00:00",
        ),
    ],
)
def test_the_output_keeps_the_spelling(tmp_path, rng, make, pattern):
    synthetic = through_csv(pd.DataFrame({"value": make(rng), "sex": patients()["sex"]}), tmp_path)
    assert synthetic["value"].str.fullmatch(pattern).all()
    assert synthetic["value"].nunique() > 2


@pytest.mark.parametrize("layout", ["%Y%m%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%Y-%m-%d %H:%M:%S"])
def test_dates_are_valid_and_of_the_same_period(tmp_path, rng, layout):
    synthetic = through_csv(pd.DataFrame({"day": moments(rng).dt.strftime(layout)}), tmp_path)
    days = pd.to_datetime(synthetic["day"], format=layout)
    assert days.between("2018-12-01", "2021-02-01").all()
    assert abs((days.median() - pd.Timestamp("2020-01-01")).days) < 30
    assert days.nunique() > 500


def test_timestamps_with_mixed_offsets(tmp_path, rng):
    stamps = moments(rng, days=60).dt.strftime("%Y-%m-%dT%H:%M:%S") + rng.choice(["+01:00", "-05:00", "+05:30"], ROWS)
    synthetic = through_csv(pd.DataFrame({"at": stamps}), tmp_path)
    assert synthetic["at"].str.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d[-+]\d\d:\d\d").all()
    assert pd.to_datetime(synthetic["at"], utc=True).between("2018-12-25", "2019-03-09").all()


def test_dates_that_could_be_either_way_round_ask_for_a_format(rng):
    parts = zip(*rng.integers([1, 1, 1990], [13, 13, 2020], (ROWS, 3)).T, strict=True)
    table = pd.DataFrame({"day": [f"{a:02d}/{b:02d}/{year}" for a, b, year in parts]})
    with pytest.raises(gantlet.InputError, match=r"'day'.*day first or month first"):
        quick_release(table)
    days = quick_release(table, schema={"columns": {"day": {"format": "%d/%m/%Y"}}}).synthetic["day"]
    assert days.dt.year.between(1988, 2022).all()


@pytest.mark.parametrize("seed", range(3))
def test_mostly_zeros_and_a_few_large_amounts(rng, seed):
    amounts = np.where(rng.random(ROWS) < 0.9, 0, rng.lognormal(9, 1, ROWS).round(2))
    synthetic = quick_release(patients().assign(claim=amounts), seed=seed).synthetic
    assert synthetic["claim"].min() == 0
    assert abs((synthetic["claim"] == 0).mean() - 0.9) < 0.03
    assert 3000 < synthetic["claim"][synthetic["claim"] > 0].median() < 20_000
    assert not synthetic.isna().any().any()


@pytest.mark.parametrize(
    "make",
    [
        lambda rng: rng.normal(0, 1, ROWS),
        lambda rng: rng.normal(-1e6, 50, ROWS),
        lambda rng: rng.normal(47.6, 0.01, ROWS).round(5),
        lambda rng: rng.lognormal(0, 3, ROWS),
        lambda rng: rng.uniform(0, 1e-12, ROWS),
        lambda rng: rng.normal(1e15, 1e13, ROWS).round(),
        lambda rng: np.where(rng.random(ROWS) < 0.5, rng.normal(10, 1, ROWS), rng.normal(5000, 10, ROWS)),
    ],
)
def test_numbers_are_found_at_any_scale(rng, make):
    real = make(rng)
    synthetic = quick_release(pd.DataFrame({"x": real, "sex": patients()["sex"]})).synthetic["x"]
    levels = np.linspace(0.05, 0.95, 19)
    reached = np.searchsorted(np.sort(synthetic), np.quantile(real, levels)) / len(synthetic)
    assert np.abs(reached - levels).max() < 0.06


def test_rare_categories_are_pooled_and_common_ones_kept(rng):
    towns = np.where(rng.random(ROWS) < 0.7, rng.choice(["Oslo", "Rome"], ROWS), rng.integers(0, 300, ROWS))
    release = quick_release(pd.DataFrame({"town": [town if town.isalpha() else f"t{town}" for town in towns]}))
    shares = release.synthetic["town"].value_counts(normalize=True)
    assert shares.to_dict() == pytest.approx({"Oslo": 0.35, "Rome": 0.35, "(other)": 0.3}, abs=0.03)


def test_serial_numbers_under_any_name_get_fresh_ones():
    synthetic = quick_release(patients().assign(whatever=np.arange(ROWS) + 1000)).synthetic
    assert synthetic["whatever"].is_unique
    assert synthetic["whatever"].min() > 10**9


@pytest.mark.parametrize("seed", range(3))
def test_thirty_rows_are_too_few(seed):
    with pytest.raises(gantlet.InputError, match=r"too few .* epsilon 1.*--epsilon.*--schema"):
        quick_release(patients(30), seed=seed)


def test_a_schema_saves_budget_and_binds_the_output():
    columns = {
        "age": {"type": "integer", "range": [30, 60]},
        "income": {"range": [0, 200_000], "decimals": 0},
        "weight": {"range": [30, 130], "decimals": 1},
        "region": {"categories": ["north", "south", "east", "west", "abroad"]},
        "sex": {"categories": ["F", "M"]},
        "smoker": {"role": "drop"},
        "outcome": {"categories": ["ill", "well"]},
    }
    declared, learned = quick_release(patients(), schema={"columns": columns}), quick_release(patients(), drop="smoker")
    links = [sum(s["share"] for s in r.privacy["steps"] if "links" in s["step"]) for r in (declared, learned)]
    synthetic = declared.synthetic
    assert links[0] > links[1] + 0.05
    assert (synthetic["age"].min(), synthetic["age"].max()) == (30, 60)
    assert synthetic["income"].dtype.kind == "i"
    assert "smoker" not in synthetic
    assert "abroad" in declared.model.domains[2].labels
    assert "everything that the schema states" in declared.privacy["treated_as_public"]


@pytest.mark.parametrize(
    ("make", "pattern"),
    [
        (lambda days: days.dt.strftime("%Y%m"), r"20(1[89]|2[0-5])(0[1-9]|1[0-2])"),
        (lambda days: days.dt.strftime("%Y-%m-01"), r"20\d\d-\d\d-01"),
        (lambda days: (days + pd.offsets.MonthEnd(0)).dt.strftime("%Y-%m-%d"), r"20\d\d-(02-2[89]|\d\d-3[01])"),
        (lambda days: days.dt.round("15min").dt.strftime("%Y-%m-%d %H:%M"), r".*:(00|15|30|45)"),
    ],
)
def test_dates_stay_on_their_grid(tmp_path, rng, make, pattern):
    synthetic = through_csv(patients().assign(period=make(moments(rng, days=2190))), tmp_path)
    assert synthetic["period"].str.fullmatch(pattern).all()
    assert synthetic["period"].nunique() > 60


@pytest.mark.parametrize("seed", range(3))
def test_dates_keep_their_order_and_their_period_with_no_schema(rng, seed):
    start = moments(rng, "2023-01-01", 365).dt.floor("D")
    stays = pd.to_timedelta(rng.integers(0, 9, ROWS), "D")
    table = patients().assign(start=start, end=start + stays, other=start.sample(frac=1, random_state=0).to_numpy())
    release = quick_release(table, seed=seed)
    assert release.privacy["rules"] == ["start <= end"]
    assert (release.synthetic["start"] <= release.synthetic["end"]).all()
    assert (release.synthetic["start"].dt.year == 2023).mean() > 0.96


def test_mixed_currencies_are_refused(rng):
    amounts = [
        f"{sign}{x:.2f}" for sign, x in zip(rng.choice(["$", "€"], ROWS), rng.uniform(1, 900, ROWS), strict=True)
    ]
    with pytest.raises(gantlet.InputError, match=r"'paid' mixes '\$', '€'"):
        quick_release(patients().assign(paid=amounts))


def test_contents_decide_where_a_name_only_hints(rng):
    answers, staff = rng.choice(["Yes", "No"], ROWS), rng.choice(["a@example.org", "b@example.org"], ROWS)
    table = patients().assign(**{"Contact by email": answers, "Changed address": answers, "Reports to": staff})
    assert quick_release(table).privacy["placeholders"] == ["Reports to"]


@pytest.mark.parametrize("seed", range(4))
def test_a_long_thin_tail_beside_two_spikes_is_found(rng, seed):
    sizes = np.where(rng.random(12_000) < 0.91, rng.choice([-1, 0], 12_000), rng.lognormal(7, 2.5, 12_000).round() + 1)
    synthetic = quick_release(patients(12_000).assign(size=sizes), seed=seed).synthetic
    assert (synthetic["size"] > 5).mean() == pytest.approx(0.09, abs=0.025)


def test_no_postcode_is_invented(rng):
    codes = np.where(
        rng.random(ROWS) < 0.85, rng.choice([98101, 98115], ROWS), rng.choice(98000 + 7 * np.arange(90), ROWS)
    )
    synthetic = quick_release(patients().assign(zip_code=codes)).synthetic
    assert set(synthetic["zip_code"]) == {"98101", "98115", "(other)"}
