import pytest
import torch
from support import SeededNoise, shapes
from torch import nn
from torch.nn.functional import binary_cross_entropy_with_logits

from gantlet import InputError, catalog
from gantlet.data.tensors import Tensors
from gantlet.engine import checkpoint
from gantlet.engine.checkpoint import Checkpoint
from gantlet.engine.game import Game, Player
from gantlet.engine.run import Run, choose_device
from gantlet.engine.train import train
from gantlet.gans.task import Task
from gantlet.nets.spaces import ImageSpace
from gantlet.privacy.ledger import Ledger
from gantlet.privacy.private_tensors import PrivateTensors
from gantlet.privacy.sgd import PrivateGradient


def private(tensors, epsilon=50):
    return PrivateTensors(tensors, Ledger(epsilon, 1e-6, SeededNoise(), sampling=True), len(tensors))


def logistic(scores, truth):
    return binary_cross_entropy_with_logits(scores[:, 0], truth, reduction="none")


@pytest.mark.parametrize("protect", [lambda rows: rows, private], ids=["plain", "private"])
def test_a_privatizer_of_three_players_hides_one_thing_and_keeps_another(protect):
    torch.manual_seed(0)
    kept, secret = torch.rand(2, 4000).round()
    rows = torch.stack([kept + secret, kept - secret], 1) + 0.1 * torch.randn(4000, 2)
    encoder, user, adversary = nn.Linear(2, 1), nn.Linear(1, 1), nn.Linear(1, 1)
    losses = {
        adversary: lambda x, kept, secret: logistic(adversary(encoder(x)), secret),
        user: lambda x, kept, secret: logistic(user(encoder(x)), kept),
        encoder: lambda x, kept, secret: logistic(user(encoder(x)), kept) - logistic(adversary(encoder(x)), secret),
    }
    players = [
        Player(name=str(at), module=net, optimizer=torch.optim.Adam(net.parameters(), 0.03), loss=loss)
        for at, (net, loss) in enumerate(losses.items())
    ]
    data = protect(Tensors.of(rows, kept, secret))
    train(Game(name="Hiding", players=players, rounds=300, batch=128), data)
    links = torch.corrcoef(torch.stack([encoder(rows)[:, 0].detach(), kept, secret]))[0].abs()
    assert links[1] > 0.9 and links[2] < 0.2
    if isinstance(data, PrivateTensors):
        assert [step["share"] for step in data.ledger.steps()] == pytest.approx([1 / 3] * 3)


def play_privately(name):
    images, labels = map(torch.from_numpy, shapes(300))
    space, method = ImageSpace(12, 10, 1), catalog.find(name, catalog.GENERATOR, catalog.IMAGE_GENERATOR)
    data = private(Tensors.of(space.decode(images), labels))
    task = Task(space=space, data=data, counts=labels.bincount().float(), run=Run())
    catalog.recipe(method)(task, catalog.configure(method, {"rounds": 6, "width": 4}))
    return data.ledger


@pytest.mark.parametrize("name", ["wgan-gp", "mwgan", "lsgan", "acgan", "progan", "msggan", "vae"])
def test_a_plain_recipe_on_private_data_gets_dp_sgd_in_one_pass(name, monkeypatch):
    ways, honest = set(), PrivateGradient.backward
    monkeypatch.setattr(PrivateGradient, "backward", lambda self: ways.add(self.way) or honest(self))
    (step,) = play_privately(name).steps()
    assert step["mechanism"] == "sampled-gaussian" and step["share"] == pytest.approx(1) and ways == {"one pass"}


@pytest.mark.parametrize(
    ("name", "cause"), [("began", "BEGAN's balance"), ("sagan", "changes .*_u"), ("vae-gan", "mixes")]
)
def test_recipes_with_state_or_losses_across_rows_refuse_private_data(name, cause):
    with pytest.raises(InputError, match=cause):
        play_privately(name)


def test_a_resumed_game_ends_exactly_as_an_unbroken_one(tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoint, "SECONDS", 0)

    def play(file, stop=2):
        def progress(stage, share):
            if share >= stop:
                raise KeyboardInterrupt

        torch.manual_seed(0)
        run = Run(progress=progress, checkpoint=Checkpoint(tmp_path / file, "same", False))
        net = run.place(nn.Sequential(nn.Conv2d(3, 4, 2), nn.BatchNorm2d(4), nn.Dropout(), nn.Flatten()))
        optimizer = torch.optim.Adam(net.parameters(), 0.1, fused=True)
        player = Player(
            name="net", module=net, optimizer=optimizer, loss=lambda x: net(x).sin().sum(1), schedule=lambda t: 1 - t
        )
        train(Game(name="Game", players=[player], rounds=10, batch=8), Tensors.of(torch.randn(40, 3, 3, 3)), run)
        return net.state_dict()

    with pytest.raises(KeyboardInterrupt):
        play("broken", stop=0.5)
    torch.testing.assert_close(play("broken"), play("whole"), rtol=0, atol=0)


def test_an_unknown_device_is_named():
    with pytest.raises(InputError, match=r"'cuda:99'.*cpu"):
        choose_device("cuda:99")
