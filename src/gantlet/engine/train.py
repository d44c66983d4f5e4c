"""Play a game: batches, precision, privacy, checkpoints and progress."""

import math
from collections.abc import Sequence
from functools import partial

import torch

from gantlet.data.allocator import keep_freed_memory
from gantlet.data.errors import InputError
from gantlet.data.tensors import Tensors
from gantlet.engine.checkpoint import State, part
from gantlet.engine.game import Game, Player
from gantlet.engine.run import Run
from gantlet.privacy.private_tensors import PrivateTensors
from gantlet.privacy.sgd import Plan, PrivateGradient

Data = Tensors | PrivateTensors


class _ExactGradient:
    def __init__(self, player: Player, data: Tensors | None, batch: int, run: Run) -> None:
        self._player, self._data, self._batch, self._run = player, data, batch, run
        self._parameters = [own for own in player.module.parameters() if own.requires_grad]

    def backward(self) -> None:
        player, losses = self._player, []
        with self._run.precision():
            if player.loss and self._data is not None:
                rows = self._data.take(torch.randint(len(self._data), (self._batch,)))
                losses.append(player.loss(*(own.to(self._run.device) for own in rows)).float().mean())
            if player.free:
                with torch.no_grad():
                    rows = player.free.draw(self._batch)
                losses.append(player.free.loss(*rows).float().mean())
        player.optimizer.zero_grad()
        torch.stack(losses).sum().backward(inputs=self._parameters)
        if player.watch:
            player.watch.update(*(own.detach() for own in losses))


Gradient = _ExactGradient | PrivateGradient


def train(game: Game, data: Data | None = None, run: Run | None = None) -> None:
    """Train the players' modules in place. On private data, the players that read it get DP-SGD."""
    run = run or Run()
    keep_freed_memory()
    gradients = _gradients(game, data, run)
    rates = [[group["lr"] for group in player.optimizer.param_groups] for player in game.players]
    saved = run.checkpoint.start_game() if run.checkpoint else {}
    first = _restore(game, gradients, saved, run.device) if saved else 0
    with torch.enable_grad():
        for played in range(first, game.rounds):
            for player, gradient, own_rates in zip(game.players, gradients, rates, strict=True):
                for group, rate in zip(player.optimizer.param_groups, own_rates, strict=True):
                    group["lr"] = rate * player.schedule(played / game.rounds)
                for _ in range(player.steps):
                    gradient.backward()
                    player.optimizer.step()
                    player.after()
            game.after_round((played + 1) / game.rounds)
            if run.checkpoint:
                run.checkpoint.offer(
                    partial(_state, game, gradients, played + 1, run.device), played + 1 == game.rounds
                )
            run.progress(game.name, (played + 1) / game.rounds)


def cosine(done: float) -> float:
    """A schedule that warms up, then falls to 0."""
    return min(1.0, 0.05 + done / 0.08) * (1 + math.cos(math.pi * done)) / 2


def _gradients(game: Game, data: Data | None, run: Run) -> list[Gradient]:
    readers = [player for player in game.players if player.loss]
    if readers and data is None:
        raise ValueError(f"The player {readers[0].name!r} reads data, but none was given.")
    if not isinstance(data, PrivateTensors):
        return [_ExactGradient(player, data, player.batch or game.batch, run) for player in game.players]
    if watches := [player.watch.name for player in readers if player.watch]:
        raise InputError(f"{watches[0]} is updated from exact losses on raw rows, so it cannot train on private data.")
    rho_a_step = data.ledger.left * (1 - 1e-12) / max(sum(player.steps for player in readers), 1)

    def gradient(player: Player) -> Gradient:
        if not player.loss:
            return _ExactGradient(player, None, player.batch or game.batch, run)
        plan = Plan(
            name=f"training the {player.name}",
            steps=game.rounds * player.steps,
            batch=player.batch or game.batch,
            rho=rho_a_step * player.steps,
            clipping=player.clipping,
            bfloat16=run.bfloat16,
        )
        return PrivateGradient(player.module, player.loss, data, plan, player.free)

    return [gradient(player) for player in game.players]


def _state(game: Game, gradients: Sequence[Gradient], played: int, device: torch.device) -> State:
    state = {"played": torch.tensor(played), "random/cpu": torch.get_rng_state()}
    if device.type == "cuda":
        state["random/cuda"] = torch.cuda.get_rng_state(device)
    for at, module in enumerate([*(player.module for player in game.players), *game.state]):
        state |= {f"module/{at}/{key}": own for key, own in module.state_dict().items()}
    for at, (player, gradient) in enumerate(zip(game.players, gradients, strict=True)):
        for place, moments in player.optimizer.state_dict()["state"].items():
            state |= {f"optimizer/{at}/{place}/{key}": own for key, own in moments.items() if own is not None}
        if isinstance(gradient, PrivateGradient):
            state[f"bounds/{at}"] = gradient.bounds
    return state


def _restore(game: Game, gradients: Sequence[Gradient], state: State, device: torch.device) -> int:
    """Returns the number of rounds that were played."""
    torch.set_rng_state(state["random/cpu"])
    if device.type == "cuda" and "random/cuda" in state:
        torch.cuda.set_rng_state(state["random/cuda"], device)
    for at, module in enumerate([*(player.module for player in game.players), *game.state]):
        module.load_state_dict(part(state, f"module/{at}/"))
    for at, (player, gradient) in enumerate(zip(game.players, gradients, strict=True)):
        for place, parameter in enumerate(own for group in player.optimizer.param_groups for own in group["params"]):
            # Fused optimisers walk a parameter and its moments through memory together, so they must lie alike.
            player.optimizer.state[parameter] = {
                key: torch.empty_like(parameter).copy_(own) if own.ndim else own.to(parameter.device, copy=True)
                for key, own in part(state, f"optimizer/{at}/{place}/").items()
            }
        if isinstance(gradient, PrivateGradient):
            gradient.bounds.copy_(state[f"bounds/{at}"])
    return int(state["played"])
