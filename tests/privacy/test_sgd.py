"""DP-SGD's sample, noise and accounting."""

import dp_accounting
import numpy as np
import pytest
import torch
from scipy import stats
from support import SeededNoise
from torch import nn

from gantlet import BudgetError
from gantlet.data.tensors import Tensors
from gantlet.privacy import accounting
from gantlet.privacy.ledger import Ledger
from gantlet.privacy.noise import Noise
from gantlet.privacy.private_tensors import PrivateTensors
from gantlet.privacy.sgd import Clipping, Free, Plan, PrivateGradient


class NoNoise(SeededNoise):
    def add_normal(self, values, scale):
        pass


def gradient_of(net, loss, tensors, *, noise=None, free=None, people=None, limit=1, **plan):
    ledger = Ledger(1, 1e-6, noise, sampling=True)
    data = PrivateTensors(Tensors.of(*tensors), ledger, len(tensors[0]), people, limit)
    return PrivateGradient(net, loss, data, Plan(name="test", rho=ledger.left, **plan), free)


def flat_gradient(net):
    return torch.cat([own.grad.flatten() for own in net.parameters()])


@pytest.mark.parametrize("epsilon", [0.01, 0.3, 1, 10, 50])
@pytest.mark.parametrize(("rate", "steps"), [(0.01, 3000), (0.3, 40), (1, 7)])
def test_a_run_with_counts_and_sampled_steps_meets_its_epsilon(epsilon, rate, steps):
    ledger = Ledger(epsilon, 1e-6, sampling=True)
    _, scale = ledger.gaussian("count", np.array([5]), 1, 0.3 * ledger.rho)
    series = ledger.series("steps", steps, ledger.left, rate)
    step = dp_accounting.PoissonSampledDpEvent(rate, dp_accounting.GaussianDpEvent(series.scale))
    oracle = dp_accounting.rdp.RdpAccountant([ledger.order])
    oracle.compose(dp_accounting.GaussianDpEvent(scale)).compose(step, steps)
    assert 0.999 * epsilon < oracle.get_epsilon(ledger.delta - ledger.threshold_delta) <= epsilon * (1 + 1e-6)


def test_runs_that_sample_add_up_soundly():
    oracle, runs = dp_accounting.rdp.RdpAccountant(range(2, 200)), []
    for epsilon in (1, 1, 3):
        ledger = Ledger(epsilon, 1e-6, sampling=True)
        noise = dp_accounting.GaussianDpEvent(ledger.series("steps", 500, ledger.left, 0.005).scale)
        oracle.compose(dp_accounting.PoissonSampledDpEvent(0.005, noise), 500)
        runs.append((ledger.order, ledger.rho))
    assert oracle.get_epsilon(3e-6) <= accounting.epsilon_of(0, 3e-6, runs) < 5


def test_only_a_ledger_for_sampling_pays_for_samples():
    with pytest.raises(ValueError, match="sampling=True"):
        Ledger(1, 1e-6).series("steps", 10, 1e-3, 0.1)


def test_the_secret_noise_is_gaussian_and_fresh_whatever_the_seed():
    draws = [torch.zeros(300_000), torch.zeros(300_000)]
    for own in draws:
        torch.manual_seed(0)
        Noise().add_normal(own, 3.0)
    assert stats.kstest(draws[0].numpy() / 3, "norm").pvalue > 1e-9
    assert (
        abs(np.corrcoef(*draws)[0, 1]) < 0.015
        and abs(np.corrcoef(draws[0][:131_072], draws[0][131_072:262_144])[0, 1]) < 0.02
    )


@pytest.mark.parametrize("rate", [0.02, 0.6])
def test_samples_take_each_unit_independently_at_the_rate(rate):
    series = Ledger(1, 1e-6, SeededNoise(), sampling=True).series("steps", 10, 1e-3, rate)
    taken = np.array([np.bincount(series.sample(40), minlength=40) for _ in range(6000)])
    assert taken.max() == 1 and np.abs(taken.mean(0) - rate).max() < 4 * np.sqrt(rate * (1 - rate) / 6000)
    assert taken.sum(1).var() == pytest.approx(40 * rate * (1 - rate), rel=0.1)


def test_with_no_noise_and_no_clipping_it_is_the_plain_gradient():
    net = nn.Sequential(nn.Conv2d(2, 4, 3), nn.Tanh(), nn.Flatten(), nn.Linear(16, 1)).to(
        memory_format=torch.channels_last
    )
    x, fakes = torch.randn(50, 2, 4, 4), torch.randn(50, 2, 4, 4)
    free = Free(lambda rows: [fakes[:rows]], lambda x: net(x)[:, 0].exp())
    options = {"steps": 1, "batch": 50, "clipping": Clipping(bound=1e8)}
    gradient_of(net, lambda x: net(x)[:, 0] ** 2, [x], noise=NoNoise(), free=free, **options).backward()
    private = flat_gradient(net)
    net.zero_grad()
    (net(x).square().mean() + net(fakes).exp().mean()).backward()
    torch.testing.assert_close(private, flat_gradient(net))


def test_an_empty_batch_is_a_step_of_noise_alone():
    net = nn.Linear(5000, 1)
    gradient = gradient_of(
        net, lambda x: net(x)[:, 0], [torch.ones(20, 5000)], steps=30, batch=0.2, noise=SeededNoise()
    )
    sizes, sample = [], gradient._sample
    gradient._sample = lambda: sizes.append(len(own := sample())) or own
    for _ in range(30):
        gradient.backward()
        assert float(flat_gradient(net).std()) == pytest.approx(gradient.series.scale / 0.2, rel=0.05)
    assert gradient.series.rate == 0.01 and sizes.count(0) > 15
    with pytest.raises(BudgetError, match="30 paid"):
        gradient.backward()


def test_rare_labels_are_sampled_at_the_same_rate_and_people_whole():
    net, people = nn.Linear(1, 1), np.arange(1000) % 400
    options = {"steps": 1, "batch": 200, "noise": SeededNoise(), "people": people, "limit": 3}
    gradient = gradient_of(net, lambda x: net(x)[:, 0], [torch.eye(1000, 1)], **options)
    taken = np.array([np.bincount(gradient._sample(), minlength=1000) for _ in range(2000)])
    assert taken[:, 0].mean() == pytest.approx(0.2, abs=0.03) and taken.mean() == pytest.approx(0.2, abs=0.005)
    assert np.array_equal(taken[:, :600], taken[:, 400:])


def test_the_threshold_follows_the_quantile_of_the_norms():
    net, norms = nn.Linear(1, 1, bias=False), torch.linspace(0, 100, 20_000)[:, None]
    options = {"steps": 150, "batch": 2000, "clipping": Clipping(quantile=0.3), "noise": SeededNoise()}
    gradient = gradient_of(net, lambda x: net(x)[:, 0], [norms], **options)
    for _ in range(150):
        gradient.backward()
    assert float(gradient.bounds) == pytest.approx(30, rel=0.2)


def test_draws_in_the_tails_are_gaussian_too(monkeypatch):
    monkeypatch.setattr("gantlet.privacy.noise._TAIL", 0.5)
    Noise().add_normal(draws := torch.zeros(100_000), 1.0)
    assert stats.kstest(draws.numpy(), "norm").pvalue > 1e-9
