import numpy as np
import pytest

from gantlet.privacy.private_marginals import Views, pair_counts
from gantlet.synth.generator import Generator, stratified
from gantlet.synth.mixture import Mixture

VIEWS = Views([[np.arange(4), np.array([0, 0, 1, 1])], [np.arange(3)], [np.arange(2)]])
SHARES = np.repeat([1 / 4, 1 / 3, 1 / 2], [4, 3, 2])


@pytest.fixture
def mixture():
    return Mixture(VIEWS, SHARES, 40, 0.6, np.random.default_rng(0))


def generator_of(mixture):
    return Generator(weights=mixture.weights, probabilities=mixture.probabilities, starts=VIEWS.cell_starts)


def joint(mixture):
    parts = [mixture.probabilities[VIEWS.cells(column)] for column in range(3)]
    return np.einsum("k,ak,bk,ck->abc", mixture.weights, *parts)


def test_marginals_match_brute_force(mixture):
    grouped = VIEWS.grouped(mixture.marginals())
    coarse_by_last = joint(mixture).reshape(2, 2, 3, 2).sum(axis=(1, 2))
    assert grouped[VIEWS.groups(0), VIEWS.groups(2)] == pytest.approx(joint(mixture).sum(axis=2), abs=1e-6)
    assert grouped[VIEWS.groups(1), VIEWS.groups(3)] == pytest.approx(coarse_by_last, abs=1e-6)
    assert np.diag(grouped)[VIEWS.groups(2)] == pytest.approx(joint(mixture).sum(axis=(0, 2)), abs=1e-6)


def test_pair_counts_match_brute_force():
    cells = np.random.default_rng(0).integers(0, [4, 3, 2], (9000, 3))
    expected = np.zeros((4, 2))
    np.add.at(expected, (cells[:, 0], cells[:, 2]), 1)
    assert np.array_equal(pair_counts(cells, VIEWS.cell_starts)[:4, 7:], expected)


@pytest.mark.parametrize("variance", [1e-6, 1e-14])
def test_fitting_weighs_measurements_by_their_precision(mixture, variance):
    precise, vague = np.array([[0.5, 0.1], [0.1, 0.3]]), np.array([[0.1, 0.5], [0.3, 0.1]])
    mixture.observe(1, 3, precise, variance)
    mixture.observe(1, 3, vague, 9 * variance)
    mixture.fit(400, 0.2, 0.005)
    fitted = VIEWS.grouped(mixture.marginals())[VIEWS.groups(1), VIEWS.groups(3)]
    assert fitted == pytest.approx(0.9 * precise + 0.1 * vague, abs=0.005)


def test_drawing_beats_independent_sampling(mixture):
    rows, rng = 20_000, np.random.default_rng(0)
    chances = joint(mixture).astype(float).ravel()
    plain = np.column_stack(np.unravel_index(rng.choice(24, rows, p=chances / chances.sum()), (4, 3, 2)))
    errors = [
        np.abs(pair_counts(cells, VIEWS.cell_starts) / rows - mixture.marginals()).sum()
        for cells in (generator_of(mixture).draw(rows, rng), plain)
    ]
    assert errors[0] < errors[1] / 3


def test_given_cells_condition_the_rest(mixture):
    cells = generator_of(mixture).draw(20_000, np.random.default_rng(0), {0: 2})
    expected = joint(mixture)[2].sum(axis=1) / joint(mixture)[2].sum()
    assert set(cells[:, 0]) == {2}
    assert np.bincount(cells[:, 1]) / 20_000 == pytest.approx(expected, abs=0.004)


def test_the_logistic_target_keeps_its_marginals(mixture):
    mixture.observe(0, 2, np.array([[4, 1, 0], [1, 3, 1], [0, 1, 4], [2, 1, 2]]) / 20, 1e-6)
    mixture.fit(200, 0.2, 0.01)
    rng = np.random.default_rng(0)
    cells = generator_of(mixture).with_target(1, rng).draw(30_000, rng)
    assert pair_counts(cells, VIEWS.cell_starts) / 30_000 == pytest.approx(mixture.marginals(), abs=0.004)


def test_stratified_counts_are_within_one():
    weights = np.array([0.5, 0, 0.123, 0.377])
    counts = np.bincount(stratified(weights, 1001, np.random.default_rng(0)))
    assert np.abs(counts - 1001 * weights).max() < 1
