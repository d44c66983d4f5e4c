import numpy as np
import pytest
import torch
from support import SeededNoise, shapes
from torch import nn
from torch.nn.functional import cross_entropy
from torch.utils.data import DataLoader, Subset, TensorDataset, WeightedRandomSampler

import gantlet

IMAGES, LABELS = map(torch.from_numpy, shapes())
X = IMAGES.permute(0, 3, 1, 2) / 255
DATA = TensorDataset(X, LABELS)


def setting(data=(X, LABELS), middle=nn.ReLU, **options):
    torch.manual_seed(0)
    model = nn.Sequential(nn.Conv2d(1, 4, 3), middle(), nn.Dropout(0.1), nn.Flatten(), nn.Linear(320, 3))
    return model, gantlet.DPSGD(model, lambda x, y: cross_entropy(model(x), y, reduction="none"), data, **options)


@pytest.mark.parametrize(
    "data", [(X.numpy(), LABELS.numpy()), Subset(DATA, range(3000)), DataLoader(DATA, 5, shuffle=True)]
)
@pytest.mark.parametrize("bfloat16", [False, True])
def test_it_trains_a_model_in_the_users_loop(data, bfloat16):
    model, private = setting(data, epochs=3, batch_size=300, noise=SeededNoise(), bfloat16=bfloat16)
    optimizer = torch.optim.SGD(model.parameters(), 0.5)
    for _ in range(private.steps):
        private.backward()
        optimizer.step()
    assert (model.eval()(X).argmax(1) == LABELS).float().mean() > 0.95 and private.way == "one pass"
    with pytest.raises(gantlet.BudgetError):
        private.backward()


def test_two_runs_differ_under_one_seed_and_leave_the_callers_generator_alone():
    gradients = []
    for _ in range(2):
        model, private = setting()
        state = torch.get_rng_state()
        private.backward()
        gradients.append(model[0].weight.grad)
        assert state.equal(torch.get_rng_state())
    assert not gradients[0].equal(gradients[1])
    assert [private.privacy[key] for key in ("guarantee", "epsilon", "delta", "unit")] == ["dp", 1, 1e-8, "row"]


@pytest.mark.parametrize("epsilon", [0.01, 50])
def test_extreme_budgets_work(epsilon):
    model, private = setting(epsilon=epsilon)
    private.backward()
    assert model[0].weight.grad.isfinite().all() and private.privacy["epsilon"] == epsilon


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"data": DataLoader(DATA, sampler=WeightedRandomSampler([1] * 3000, 3000))}, "WeightedRandomSampler"),
        ({"data": DataLoader(DATA, 4, collate_fn=list)}, "collate_fn"),
        ({"data": iter(DATA)}, "by position"),
        ({"data": (X, LABELS[1:])}, "same number of rows"),
        ({"middle": lambda: nn.BatchNorm2d(4)}, r"'1' \(BatchNorm2d\).*GroupNorm"),
        ({"delta": 0.5}, "Delta"),
        ({"delta": 1e-30}, "Delta"),
        ({"epsilon": 0}, "Epsilon"),
        ({"epsilon": -1}, "Epsilon"),
        ({"epsilon": float("nan")}, "Epsilon"),
        ({"clip": float("inf")}, "bound"),
        ({"epochs": 0}, "epochs"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(gantlet.InputError, match=message):
        setting(**options)


def test_a_data_set_that_augments_with_numpy_draws_secretly():
    draws = []

    class Augmented(TensorDataset):
        def __getitem__(self, at):
            draws.append(np.random.rand())  # noqa: NPY002
            return X[at] + draws[-1], LABELS[at]

    _, private = setting(Augmented(X[:300]), clip=1, clip_quantile=0.5)
    lasts = []
    for _ in range(2):
        np.random.seed(0)  # noqa: NPY002
        private.backward()
        lasts.append((draws[-1], np.random.rand()))  # noqa: NPY002
    assert lasts[0][0] != lasts[1][0] and lasts[0][1] == lasts[1][1]


def test_a_model_that_starts_to_draw_from_numpy_in_training_mode_draws_secretly_at_once():
    draws = []

    class Jitter(nn.Module):
        def forward(self, x):
            if not self.training:
                return x
            draws.append(np.random.rand())  # noqa: NPY002
            return x + draws[-1]

    model, private = setting((X[:40], LABELS[:40]), middle=lambda: Jitter().eval(), noise=SeededNoise())
    model.train()
    np.random.seed(0)  # noqa: NPY002
    private.backward()
    assert private.way == "row by row" and draws[-1] not in np.random.RandomState(0).rand(5000)
