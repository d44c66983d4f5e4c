import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import roc_auc_score

from gantlet.metrics.rates import auc, compare, rate

flags = st.lists(st.booleans(), min_size=1, max_size=80).map(np.array)


@given(flags, flags)
def test_intervals_and_p_values_agree_with_scipy(members, controls):
    result = compare(members, controls, 0.01, 0)
    table = [[own.sum(), (~own).sum()] for own in (members, controls)]
    interval = stats.binomtest(int(members.sum()), len(members)).proportion_ci()
    assert result.p_value == pytest.approx(stats.fisher_exact(table, alternative="greater").pvalue)
    assert (result.members.low, result.members.high) == pytest.approx(tuple(interval), abs=1e-8)


def test_the_epsilon_bound_is_just_under_that_of_randomised_response():
    rng, truthful = np.random.default_rng(0), np.e / (1 + np.e)
    result = compare(rng.random(50_000) < truthful, rng.random(50_000) > truthful, 0.01, 1e-8)
    assert 0.95 < result.epsilon_lower_bound < 1


def test_nobody_to_test():
    nobody = np.zeros(0, dtype=bool)
    assert (rate(nobody).low, rate(nobody).high) == (0, 1)
    assert not compare(nobody, nobody, 0.01, 0).significant


def test_auc_agrees_with_scikit_learn_on_ties():
    scores, labels = np.random.default_rng(0).integers(0, 5, 200), np.arange(200) < 70
    assert auc(scores[labels], scores[~labels]) == pytest.approx(roc_auc_score(labels, scores))
