"""The one-pass clipped sum against torch.func, and its sensitivity on neighbouring batches."""

from contextlib import nullcontext

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional
from torch.nn.utils.parametrizations import spectral_norm, weight_norm

from gantlet import InputError
from gantlet.data.seeding import WORDS, seeded
from gantlet.data.tensors import Tensors
from gantlet.privacy.clipping.clipper import Clipper

ROWS = 21


class Net(nn.Module):
    """Layers or parameters, and a function of them."""

    def __init__(self, function, **parts):
        super().__init__()
        self.function = function
        for name, own in parts.items():
            setattr(self, name, own)

    def forward(self, x):
        return self.function(self, x)


def chain(*layers):
    return nn.Sequential(*layers, nn.Flatten(), nn.LazyLinear(1))


def tied_output():
    net = Net(lambda m, x: m.out(m.words(x).tanh()).mean(1)[:, :1], words=nn.Embedding(9, 6), out=nn.Linear(6, 9))
    net.out.weight = net.words.weight
    return net


def tied_convolutions():
    down, up = nn.Conv2d(3, 40, 4, 2, 1), nn.ConvTranspose2d(40, 3, 4, 2, 1)
    up.weight = down.weight
    return chain(down, nn.Tanh(), up)


def positions(length, shape=lambda places: places):
    return Net(
        lambda m, x: m.out((m.words(x) + m.places(shape(torch.arange(length)))).tanh().flatten(1)),
        words=nn.Embedding(9, 6),
        places=nn.Embedding(length, 6),
        out=nn.LazyLinear(1),
    )


def transformer(batch_first):
    return Net(
        lambda m, x: m.out(m.layer(x).mean(1) if batch_first else m.layer(x.transpose(0, 1)).mean(0)),
        layer=nn.TransformerEncoderLayer(8, 2, 16, dropout=0, batch_first=batch_first),
        out=nn.Linear(8, 1),
    )


FAST, MAPPED, LOOPED = "one pass", "vectorised", "row by row"
CASES = {
    "mlp": (lambda: chain(nn.Linear(7, 90), nn.ReLU(inplace=True), nn.Linear(90, 80, False), nn.Tanh()), (7,), FAST),
    "wide mlp": (lambda: chain(nn.Linear(400, 400), nn.Tanh(), nn.Linear(400, 400), nn.Tanh()), (400,), FAST),
    "sequence": (lambda: chain(nn.Linear(30, 40), nn.GELU(), nn.LayerNorm(40), nn.RMSNorm(40)), (3, 30), FAST),
    "convolutions": (
        lambda: chain(nn.Conv2d(3, 8, 4, 2, 1), nn.GroupNorm(2, 8), nn.LeakyReLU(), nn.Conv2d(8, 64, 3, 2), nn.Tanh()),
        (3, 12, 10),
        FAST,
    ),
    "odd convolutions": (
        lambda: chain(
            nn.Conv2d(4, 6, (3, 1), padding="same", dilation=2, groups=2, padding_mode="reflect"),
            nn.InstanceNorm2d(6, affine=True),
            nn.Conv2d(6, 48, 3, padding="same", groups=3),
            nn.Tanh(),
            nn.Conv2d(48, 48, (2, 3), (3, 2), (0, 1), groups=2),
        ),
        (4, 7, 6),
        FAST,
    ),
    "1d and 3d": (
        lambda: chain(nn.Conv3d(2, 3, 2, padding=1), nn.Tanh(), nn.Flatten(2), nn.Conv1d(3, 4, 5, 3)),
        (2, 3, 3, 4),
        FAST,
    ),
    "transposed": (
        lambda: chain(nn.ConvTranspose2d(4, 60, 3, 2, 1, 1, groups=2), nn.Tanh(), nn.ConvTranspose2d(60, 2, 2, 1)),
        (4, 2, 3),
        FAST,
    ),
    "frozen batch norm": (lambda: chain(nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4).eval(), nn.Tanh()), (3, 5, 5), FAST),
    "a view after a convolution": (
        lambda: Net(
            lambda m, x: m.out(m.conv(x).tanh().view(len(x), -1)), conv=nn.Conv2d(3, 4, 3), out=nn.Linear(36, 1)
        ),
        (3, 5, 5),
        FAST,
    ),
    "a layer used twice": (
        lambda: Net(lambda m, x: m.a(m.a(x).tanh()).square().sum(1), a=nn.Linear(40, 40), unused=nn.Linear(2, 2)),
        (40,),
        FAST,
    ),
    "tied convolutions": (tied_convolutions, (3, 4, 4), FAST),
    "gains and offsets": (
        lambda: Net(
            lambda m, x: (m.gain * (x + m.offset)).tanh().sum((1, 2)),
            gain=nn.Parameter(torch.tensor(0.5)),
            offset=nn.Parameter(torch.randn(1, 3, 4)),
        ),
        (3, 4),
        FAST,
    ),
    "transformer": (lambda: transformer(True), (5, 8), FAST),
    "cross-attention": (
        lambda: Net(
            lambda m, x: m.a(x[:, :2], x, x.flip(1))[0].square().sum((1, 2)),
            a=nn.MultiheadAttention(8, 2, batch_first=True),
        ),
        (5, 8),
        FAST,
    ),
    "a class token and sliced positions": (
        lambda: Net(
            lambda m, x: (torch.cat([m.token.expand(len(x), -1, -1), x], 1) + m.places[:, :4]).sin().sum((1, 2)),
            token=nn.Parameter(torch.randn(1, 1, 4)),
            places=nn.Parameter(torch.randn(1, 9, 4)),
        ),
        (3, 4),
        FAST,
    ),
    "embedding": (lambda: chain(nn.Embedding(9, 6, padding_idx=2), nn.Tanh()), 5, FAST),
    "embedding tied to the output": (tied_output, 5, FAST),
    "an embedding broadcast over the batch": (lambda: positions(5), 5, FAST),
    "the same with a leading axis": (lambda: positions(5, lambda places: places[None]), 5, FAST),
    "as many positions as rows in a chunk": (lambda: positions(16), 16, FAST),
    "as many steps as rows, rows second": (lambda: transformer(False), (16, 8), MAPPED),
    "a bare product": (
        lambda: Net(lambda m, x: m.out((x @ m.w).tanh()), w=nn.Parameter(torch.randn(4, 3)), out=nn.Linear(3, 1)),
        (4,),
        MAPPED,
    ),
    "weight norm": (lambda: chain(weight_norm(nn.Linear(4, 5)), nn.Tanh()), (4,), MAPPED),
    "control flow": (
        lambda: Net(lambda m, x: (x @ m.w).sum(1) if x.isfinite().any() else x[:, 0], w=nn.Parameter(torch.ones(4, 3))),
        (4,),
        LOOPED,
    ),
}


def build(name):
    torch.manual_seed(0)
    make, shape, _ = CASES[name]
    net, x = make(), torch.randint(9, (ROWS, shape)) if isinstance(shape, int) else torch.randn(ROWS, *shape)
    net(x)
    return net, x, torch.randn(ROWS)


def squared_error(net, x, y):
    return (net(x).view(len(x)) - y) ** 2


def penalised(net, x, y):
    inputs = x.detach().requires_grad_()
    (slopes,) = torch.autograd.grad(net(inputs).sum(), inputs, create_graph=True)
    return squared_error(net, x.flip(1), y) + 10 * (slopes.flatten(1).norm(dim=1) - 1) ** 2


def penalised_by_func(net, x, y):
    slopes = torch.func.grad(lambda x: net(x).sum())(x)
    return squared_error(net, x.flip(1), y) + 10 * (slopes.flatten(1).norm(dim=1) - 1) ** 2


def oracle(net, loss, x, y):
    def one(weights, x, y):
        return loss(lambda x: torch.func.functional_call(net, weights, (x,)), x[None], y[None]).sum()

    rows = [torch.func.grad(one)(dict(net.named_parameters()), *row) for row in zip(x, y, strict=True)]
    return torch.stack([torch.cat([own.flatten() for own in row.values()]) for row in rows]).detach()


def clipped_sum(clipper, x, y, picks, bounds):
    totals = [torch.zeros_like(own) for own in clipper.parameters]
    norms = clipper.add(totals, Tensors.of(x, y), torch.as_tensor(picks), torch.tensor(bounds))
    return torch.cat([own.flatten() for own in totals]), norms


def check_against_oracle(net, x, y, loss, oracle_loss, way):
    exact = oracle(net, oracle_loss, x, y)
    bound = float(exact.norm(dim=1).median())
    clipper = Clipper(net, lambda x, y: loss(net, x, y), most_rows=16)
    total, norms = clipped_sum(clipper, x, y, range(ROWS), [bound])
    assert clipper.way == way
    torch.testing.assert_close(norms[0], exact.norm(dim=1), rtol=1e-3, atol=1e-5)
    expected = (bound * (1 - 2**-10) / exact.norm(dim=1)).clamp(max=1) @ exact
    assert (total - expected).norm() < 1e-3 * expected.norm()


@pytest.mark.filterwarnings("ignore:There is a performance drop")
@pytest.mark.parametrize("name", CASES)
def test_the_clipped_sum_matches_the_oracle(name):
    check_against_oracle(*build(name), squared_error, squared_error, CASES[name][2])


PENALISED = ["mlp", "sequence", "convolutions", "odd convolutions", "transposed", "tied convolutions"]


@pytest.mark.parametrize("name", [*PENALISED, "cross-attention", "gains and offsets", "a bare product"])
def test_with_a_gradient_penalty(name):
    way = LOOPED if name == "a bare product" else FAST
    check_against_oracle(*build(name), penalised, penalised_by_func, way)


def test_a_recurrent_layer():
    torch.manual_seed(0)
    net = Net(lambda m, x: m.lstm(x)[0][:, -1].sum(1), lstm=nn.LSTM(4, 5, batch_first=True))
    x, y = torch.randn(ROWS, 6, 4), torch.randn(ROWS)
    total, _ = clipped_sum(Clipper(net, lambda x, y: squared_error(net, x, y), most_rows=16), x, y, range(ROWS), [1e9])
    plain = torch.autograd.grad(squared_error(net, x, y).sum(), list(net.parameters()))
    torch.testing.assert_close(total, torch.cat([own.flatten() for own in plain]))


def test_each_group_has_its_own_bound():
    net, x, y = build("mlp")
    groups = [0, 1, 0, 0, 1]
    clipper = Clipper(net, lambda x, y: squared_error(net, x, y), most_rows=16, groups=groups)
    total, _ = clipped_sum(clipper, x, y, [3], [0.01, 0.002])
    member = torch.tensor(groups).repeat_interleave(torch.tensor([own.numel() for own in net.parameters()]))
    assert [float(total[member == group].norm()) for group in (0, 1)] == pytest.approx([0.01, 0.002], rel=2e-3)


def cancelling(net, x, y):
    """Two terms whose huge gradients nearly cancel, which is where Gram matrices lose their digits."""
    first = net(x)
    return (first + 1e4 * (first - first.detach()) - 1e4 * ((second := net(x * 1.0001)) - second.detach())).view(len(x))


@pytest.mark.parametrize("bfloat16", [False, True])
@pytest.mark.parametrize("loss", [squared_error, penalised, cancelling])
@pytest.mark.parametrize("name", ["wide mlp", "convolutions", "tied convolutions", "cross-attention"])
def test_no_neighbouring_batch_moves_the_sum_by_more_than_the_bound(name, loss, bfloat16):
    net, x, y = build(name)
    x = torch.cat([x, x[:1].expand(80, *x.shape[1:]), x[:8] * 1e3, x[:2] * 1e19, x[:2] * 1e-20, x[:2] * torch.nan])
    y = torch.cat([y, y[:1].expand(80), y[:14] * 50])
    clipper = Clipper(net, lambda x, y: loss(net, x, y), most_rows=32, bfloat16=bfloat16)
    clipper.prepare(Tensors.of(x[:ROWS], y[:ROWS]))
    moves = []
    for extra in [0, 5, 9, *range(len(x) - 14, len(x))]:
        batch = torch.randperm(len(x))[: int(torch.randint(100, ()))].tolist()
        place = int(torch.randint(len(batch) + 1, ()))
        sums = [
            clipped_sum(clipper, x, y, torch.tensor(own).long(), [0.01])[0]
            for own in (batch, [*batch[:place], extra, *batch[place:]])
        ]
        moves.append(float((sums[0] - sums[1]).norm()) / 0.01)
    assert clipper.way == FAST and all(move <= 1 for move in moves)
    assert max(moves) > (0.95 if loss is not cancelling else 0.01)


class Centre(nn.Module):
    def forward(self, x):
        return x - x.mean(0)


def hidden_mixing():
    net = nn.Sequential(nn.Linear(4, 4), Centre(), nn.Linear(4, 1))
    nn.init.zeros_(net[2].weight)
    return net


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: nn.Sequential(nn.BatchNorm1d(4), nn.Linear(4, 1)), r"'0' \(BatchNorm1d\) mixes.*GroupNorm"),
        (lambda: nn.Sequential(nn.Linear(4, 4), Centre(), nn.Linear(4, 1)), r"'1' \(Centre\) mixes"),
        (hidden_mixing, r"'1' \(Centre\) mixes"),
        (lambda: Net(lambda m, x: m.a(x).cumsum(0), a=nn.Linear(4, 1)), "mixes the rows"),
        (lambda: Net(lambda m, x: m.a(functional.batch_norm(x, None, None, training=True)), a=nn.Linear(4, 1)), "mix"),
        (lambda: nn.Sequential(spectral_norm(nn.Linear(4, 90)), nn.Linear(90, 1)).apply(_disturb), "changes '0.param"),
        (lambda: nn.ModuleList([nn.InstanceNorm1d(4, affine=True, track_running_stats=True)]), "stores statistics"),
        (lambda: nn.Embedding(4, 4, max_norm=1), "max_norm"),
    ],
)
def test_models_that_mix_rows_or_keep_state_are_refused_by_name(make, message):
    net = make()
    before = {key: own.clone() for key, own in net.state_dict().items()}
    with pytest.raises(InputError, match=message):
        clipper = Clipper(net, lambda x, y: squared_error(net, x, y), most_rows=16)
        clipped_sum(clipper, torch.randn(ROWS, 4), torch.randn(ROWS), [0], [1.0])
    assert all(own.equal(before[key]) for key, own in net.state_dict().items())


def _disturb(layer):
    for weight in layer.parameters(recurse=False):
        nn.init.normal_(weight)


@pytest.mark.parametrize(
    ("loss", "message"),
    [
        (lambda scores, y: (scores[:, 0] - y.mean()) ** 2, "The loss mixes"),
        (lambda scores, y: scores + scores.sum() - scores.sum().detach(), "The loss mixes"),
        (lambda scores, y: functional.mse_loss(scores[:, 0], y), 'reduction="none"'),
    ],
)
def test_losses_that_mix_rows_are_refused(loss, message):
    net = nn.Linear(4, 1)
    with pytest.raises(InputError, match=message):
        clipped_sum(
            Clipper(net, lambda x, y: loss(net(x), y), most_rows=16), torch.randn(9, 4), torch.randn(9), [0], [1.0]
        )


POSITIONS = torch.randn(1000, 4)


@pytest.mark.parametrize(
    ("prepare", "way"),
    [
        (lambda x: x / 255 if x.max() > 100 else x, LOOPED),
        (lambda x: torch.where(x > 100, x.nanmean(0), x), MAPPED),
        (lambda x: x.flip(0) if torch.rand(()) < 1e-3 else x, LOOPED),
        (lambda x: x + 3 * torch.randn(4), MAPPED),
        (lambda x: x + torch.randn(1, 74).expand(len(x), 74)[:, :4], MAPPED),
        (lambda x: torch.where(x > 100, x.roll(1, 0), x), MAPPED),
        (lambda x: torch.where(x > 100, x[torch.rand(len(x)).argsort()], x), MAPPED),
        (lambda x: x + np.random.rand(), LOOPED),  # noqa: NPY002
        (lambda x: x + POSITIONS[: len(x)], MAPPED),
        (lambda x: functional.dropout(x) + torch.randn_like(x) + torch.zeros(len(x), 1), FAST),
        (lambda x: x + x[torch.arange(len(x)), (x[:, 0] > 0).long()][:, None], FAST),
    ],
)
def test_code_through_which_other_rows_could_meet_takes_each_row_alone(prepare, way):
    net = nn.Linear(4, 1)
    clipper = Clipper(net, lambda x, y: squared_error(net, prepare(x), y), most_rows=16)
    clipper.prepare(Tensors.of(torch.randn(ROWS, 4), torch.randn(ROWS)))
    assert clipper.way == way


def test_dropout_does_not_slow_a_model_down():
    layer = nn.TransformerEncoderLayer(4, 2, 8, batch_first=True)
    net = nn.Sequential(nn.Conv2d(3, 4, 3), nn.Dropout(), nn.Flatten(2), layer, nn.Flatten(), nn.Linear(16, 1))
    clipper = Clipper(net, lambda x, y: squared_error(net, x, y), most_rows=16)
    clipper.prepare(Tensors.of(torch.randn(ROWS, 3, 4, 4), torch.randn(ROWS)))
    assert clipper.way == FAST and net[1].training


class Peak(nn.Module):
    def __init__(self, keep):
        super().__init__()
        self.keep = keep
        self.register_buffer("peak", torch.zeros(()), persistent=False)
        self.register_buffer("unset", None)

    def forward(self, x):
        if x.max() > 100:
            self.keep(self, x.max())
        return x


@pytest.mark.parametrize(
    ("keep", "refused"),
    [
        (lambda layer, value: layer.peak.data.copy_(value), True),
        (lambda layer, value: setattr(layer, "unset", value), True),
        (lambda layer, value: setattr(layer, "last", float(value)), False),
    ],
)
def test_what_one_odd_row_leaves_in_a_layer_is_undone(keep, refused):
    net, x = nn.Sequential(Peak(keep), nn.Linear(4, 1)), torch.randn(ROWS, 4)
    x[1] = 201
    clipper = Clipper(net, lambda x, y: squared_error(net, x, y), most_rows=16)
    with pytest.raises(InputError, match=r"changes '0\.") if refused else nullcontext():
        clipped_sum(clipper, x, torch.randn(ROWS), [0, 1], [1.0])
    assert (net[0].peak, net[0].unset, hasattr(net[0], "last")) == (0, None, False)


def test_a_model_that_changes_mode_or_thaws_is_checked_again():
    net, x, y = build("frozen batch norm")
    net[0].requires_grad_(False)
    clipper = Clipper(net, lambda x, y: squared_error(net, x, y), most_rows=16)
    clipped_sum(clipper, x, y, [0], [1.0])
    net.train()
    with pytest.raises(InputError, match="BatchNorm"):
        clipped_sum(clipper, x, y, [0], [1.0])
    net.eval().requires_grad_(True)
    with pytest.raises(InputError, match="thawed"):
        clipped_sum(clipper, x, y, [0], [1.0])


def test_a_secret_seed_fills_the_generators_whole_state():
    words = np.random.default_rng(0).integers(2**32, size=WORDS, dtype=np.uint32)
    twister = np.random.MT19937()
    twister.state = {"bit_generator": "MT19937", "state": {"key": words, "pos": WORDS}}
    with seeded(words, torch.device("cpu")):
        assert (torch.rand(2000) * 2**24).tolist() == (twister.random_raw(2000) % 2**24).tolist()
