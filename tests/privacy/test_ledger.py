import math

import dp_accounting
import numpy as np
import pytest
from opendp import domains, measurements, measures, metrics
from scipy import stats
from support import SeededNoise, patients

import gantlet
from gantlet.privacy import accounting
from gantlet.privacy.ledger import Ledger
from gantlet.privacy.noise import Noise

# The real noise cannot be seeded, so tests of it allow six standard errors: one failure in 500 million.
ERRORS = 6


def measured_scale_matches(ledger):
    draws = 40_000
    noisy, _ = ledger.gaussian("test", np.full(draws, 1000), 3, ledger.rho / 2)
    charge = ledger.charges[-1]
    paid_for = charge.sensitivity / math.sqrt(2 * charge.rho)
    assert np.array_equal(noisy, noisy.round())
    return abs((noisy - 1000).std() / paid_for - 1) < ERRORS / math.sqrt(2 * draws)


@pytest.mark.parametrize("epsilon", [0.01, 1, 10])
def test_real_noise_has_the_scale_that_was_paid_for(epsilon):
    assert measured_scale_matches(Ledger(epsilon, 1e-8))


def test_slightly_thin_noise_is_caught(monkeypatch):
    honest = Noise.gaussian
    monkeypatch.setattr(Noise, "gaussian", lambda self, counts, scale: honest(self, counts, 0.95 * scale))
    assert not measured_scale_matches(Ledger(1, 1e-8))


def test_selection_is_the_exponential_mechanism():
    """Permute-and-flip, which is not covered by rho = epsilon^2 / 8, would pick the lower score 18% of the time."""
    draws = 3000
    share = np.mean([Noise().select(np.array([10, 0]), 10.0) for _ in range(draws)])
    assert abs(share - 1 / (1 + math.e)) < ERRORS * math.sqrt(0.2 / draws)


def test_scales_cost_what_opendp_says():
    vectors = domains.vector_domain(domains.atom_domain(T="i64"))
    gaussian = measurements.make_gaussian(vectors, metrics.l2_distance(T="i64"), accounting.gaussian_scale(3, 0.02))
    zcdp = measures.zero_concentrated_divergence()
    best = measurements.make_noisy_max(vectors, metrics.linf_distance(T="i64"), zcdp, accounting.gumbel_scale(3, 0.02))
    assert gaussian.map(3) == pytest.approx(0.02)
    assert best.map(3) == pytest.approx(0.02)


def oracle_epsilon(rhos, delta):
    accountant = dp_accounting.rdp.RdpAccountant(orders=list(1 + np.geomspace(0.011, 1e5, 4000)))
    for rho in rhos:
        accountant.compose(dp_accounting.ZCDpEvent(rho))
    return accountant.get_epsilon(delta)


@pytest.mark.parametrize("epsilon", [0.01, 0.3, 1, 10, 50])
@pytest.mark.parametrize("delta", [1e-4, 1e-8, 1e-12])
def test_conversion_agrees_with_dp_accounting(epsilon, delta):
    rho = accounting.rho_of(epsilon, delta)
    assert oracle_epsilon([rho], delta) == pytest.approx(epsilon, rel=1e-4)
    assert accounting.epsilon_of(rho, delta) <= epsilon
    # No valid conversion can beat the exact curve of one Gaussian mechanism.
    assert dp_accounting.get_epsilon_gaussian(1 / math.sqrt(2 * rho), delta) <= epsilon


def test_a_release_spends_its_stated_budget_by_dp_accounting():
    privacy = gantlet.release(patients(), audit=False, epsilon=2, delta=1e-7).privacy
    thresholds = sum(step["delta"] for step in privacy["steps"])
    spent = oracle_epsilon([step["rho"] for step in privacy["steps"]], privacy["delta"] - thresholds)
    assert privacy["guarantee"] == "dp"
    assert thresholds > 0
    assert 1.95 < spent <= 2 * (1 + 1e-5)


@pytest.mark.parametrize("scale", [0.6, 3, 40])
@pytest.mark.parametrize("probability", [1e-2, 1e-9])
def test_tail_bound_holds_for_the_discrete_gaussian(scale, probability):
    support = np.arange(-2000, 2001)
    chances = stats.norm.pdf(support, scale=scale)
    reached = chances[support >= accounting.gaussian_tail(scale, probability)].sum() / chances.sum()
    assert 0 < reached <= probability


def test_overspending_raises_before_any_noise():
    ledger = Ledger(1, 1e-8)
    ledger.gaussian("first", np.array([1]), 1, 0.7 * ledger.rho)
    for rho in (0.4 * ledger.rho, 0, -1, math.nan):
        with pytest.raises(gantlet.BudgetError, match="second"):
            ledger.select("second", np.array([1, 2]), 1, rho)
    with pytest.raises(gantlet.BudgetError):
        ledger.threshold("third", {}, norm=1, keys=1, floor=1, rho=ledger.left, delta=ledger.delta)
    assert [charge.step for charge in ledger.charges] == ["first"]


def test_a_key_at_the_floor_never_gets_noise():
    class Lucky(SeededNoise):
        def gaussian(self, counts, scale):
            return counts + 10**9

    ledger = Ledger(1, 1e-8, Lucky())
    kept = ledger.threshold("keys", {"one": 8, "two": 9}, norm=8, keys=1, floor=8, rho=0.01, delta=1e-9)
    assert list(kept) == ["two"]


def test_any_other_noise_source_guarantees_nothing():
    assert Ledger(1, 1e-8).guarantee == "dp"
    assert Ledger(1, 1e-8, SeededNoise()).guarantee == "none"


def test_coins_are_uniform_and_fresh():
    first, second = Noise().coins(20_000), Noise().coins(20_000)
    assert stats.kstest(first, "uniform").pvalue > 1e-9
    assert not np.array_equal(first, second)


@pytest.mark.parametrize(
    ("epsilon", "delta", "cause"),
    [(0, 1e-8, "Epsilon"), (-1, 1e-8, "Epsilon"), (math.nan, 1e-8, "Epsilon"), (math.inf, 1e-8, "Epsilon")]
    + [(1, delta, "Delta") for delta in (0.5, 0, -1e-8, math.nan)],
)
def test_a_meaningless_budget_is_refused(epsilon, delta, cause):
    with pytest.raises(gantlet.InputError, match=cause):
        gantlet.release(patients(50), epsilon=epsilon, delta=delta)
