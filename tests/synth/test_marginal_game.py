import itertools

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import roc_auc_score
from support import patients, quick_release, real_table


def link(frame, first, second):
    """How far a pair is from independence."""
    joint = pd.crosstab(frame[first], frame[second], normalize=True).to_numpy()
    return np.abs(joint - np.outer(joint.sum(axis=1), joint.sum(axis=0))).sum() / 2


def two_way_error(real, synthetic):
    def cells(frame):
        return {
            name: np.digitize(frame[name], real[name].quantile([0.2, 0.4, 0.6, 0.8]))
            if real[name].dtype.kind in "if"
            else frame[name]
            for name in real
        }

    tables = pd.DataFrame(cells(real)), pd.DataFrame(cells(synthetic))
    errors = []
    for pair in map(list, itertools.combinations(real, 2)):
        shares = [table.value_counts(pair, normalize=True) for table in tables]
        errors.append(shares[0].sub(shares[1], fill_value=0).abs().sum() / 2)
    return np.mean(errors)


def test_error_falls_with_epsilon_and_no_row_is_copied():
    real = patients()
    made = [quick_release(real, epsilon=epsilon).synthetic for epsilon in (0.3, 1, 10)]
    errors = [two_way_error(real, synthetic) for synthetic in made]
    shuffled = real.apply(np.random.default_rng(0).permutation)
    assert errors[0] > errors[1] > errors[2]
    assert errors[2] < two_way_error(real, shuffled) / 2
    assert made[2].merge(real).empty


@pytest.mark.parametrize("seed", range(5))
def test_one_linked_pair_among_eight_survives_and_no_other_appears(seed):
    rng = np.random.default_rng(seed)
    real = pd.DataFrame({name: rng.choice(list("pqrs"), 8000) for name in "abcdefghij"})
    real["g"] = real["c"].where(rng.random(8000) < 0.6, real["g"])
    synthetic = quick_release(real, seed=seed).synthetic
    links = {pair: link(synthetic, *pair) for pair in itertools.combinations(real, 2)}
    assert links.pop(("c", "g")) == pytest.approx(link(real, "c", "g"), abs=0.05)
    assert max(links.values()) < 0.05


@pytest.mark.parametrize(("values", "groups", "rows"), [(6, 6, 6000), (12, 3, 10_000), (30, 30, 40_000)])
def test_a_column_that_determines_another(values, groups, rows):
    codes = np.random.default_rng(0).integers(0, values, rows)
    real = patients(rows).assign(code=codes, label=[f"group {code * 7 % groups}" for code in codes])
    synthetic = quick_release(real).synthetic
    assert (synthetic["label"] == [f"group {code * 7 % groups}" for code in synthetic["code"]]).mean() > 0.95


def test_a_chain_of_links_implies_the_link_between_its_ends():
    rng = np.random.default_rng(0)
    steps = np.cumsum(rng.random((20_000, 8)) < [0.5, *[0.05] * 7], axis=1) % 2
    real = pd.DataFrame(steps).add_prefix("x")
    synthetic = quick_release(real, settings={"rounds": 16}).synthetic
    assert np.abs(synthetic.corr() - real.corr()).max().max() < 0.06


def auc(synthetic, test, target, positive):
    def features(frame):
        return pd.get_dummies(frame.drop(columns=target)).reindex(columns=columns, fill_value=0)

    columns = pd.get_dummies(test.drop(columns=target)).columns
    model = HistGradientBoostingClassifier(random_state=0).fit(features(synthetic), synthetic[target] == positive)
    return roc_auc_score(test[target] == positive, model.predict_proba(features(test))[:, 1])


def test_a_model_of_the_target_carries_over_to_real_people():
    real, test = patients(), patients(seed=1)
    synthetic = quick_release(real, target="outcome").synthetic
    assert auc(synthetic, test, "outcome", "ill") > auc(real, test, "outcome", "ill") - 0.02


@pytest.mark.parametrize(("epsilon", "rows"), [(0.01, 300_000), (50, 500)])
def test_extreme_epsilons(epsilon, rows):
    release = quick_release(patients(rows)[["sex", "smoker", "outcome"]], epsilon=epsilon)
    assert release.privacy["epsilon"] == epsilon
    assert sum(step["share"] for step in release.privacy["steps"]) == pytest.approx(1)
    assert link(release.synthetic, "smoker", "outcome") > 0.05


def test_three_hundred_columns():
    rng = np.random.default_rng(0)
    real = pd.DataFrame((rng.random((12_000, 300)) < 0.1).astype(int)).add_prefix("flag_")
    real["flag_1"] = real["flag_0"]
    synthetic = quick_release(real, epsilon=4, settings={"final_steps": 60}).synthetic
    assert list(synthetic) == list(real)
    assert np.abs(synthetic.mean() - real.mean()).mean() < 0.01
    assert (synthetic["flag_0"] == synthetic["flag_1"]).mean() > 0.97


def test_census_records():
    real = real_table("adult").apply(lambda cells: cells.astype(int) if cells.str.isdigit().all() else cells)
    train, test = real.iloc[:39_000], real.iloc[39_000:]
    synthetic = quick_release(train, target="income", delta=1e-6).synthetic
    assert two_way_error(train, synthetic) < 0.02
    assert auc(synthetic, test, "income", ">50K") > 0.9
