"""Differentially private training of your own model, in your own loop."""

import math
from typing import Any

from torch import nn

from gantlet.data.errors import InputError
from gantlet.data.tensors import as_tensors
from gantlet.engine.run import has_bfloat16
from gantlet.privacy.clipping.checks import Loss
from gantlet.privacy.clipping.clipper import trained
from gantlet.privacy.ledger import Ledger
from gantlet.privacy.noise import Noise
from gantlet.privacy.private_tensors import PrivateTensors
from gantlet.privacy.sgd import Clipping, Plan, PrivateGradient


class DPSGD:
    """Gives `model` the noisy gradients of DP-SGD (Abadi et al. 2016), for any optimiser to step on.

    `loss` takes a batch's tensors, calls the model, and returns one value a row. `data` is a tuple of
    tensors or arrays, a map-style data set, or a plain loader over one. The weights are (epsilon,
    delta)-private for adding or removing a row after up to `steps` calls of `backward`, as long as
    nothing else lets the data affect them.

    With `clip_quantile`, the bound starts at `clip` and privately follows that quantile of the rows'
    norms. `bfloat16` runs the model's products in that format where the device has it. `noise` is
    for tests: with it, nothing is guaranteed.
    """

    def __init__(
        self,
        model: nn.Module,
        loss: Loss,
        data: Any,
        *,
        epsilon: float = 1.0,
        delta: float = 1e-8,
        epochs: float = 10,
        batch_size: int = 1024,
        clip: float = 1.0,
        clip_quantile: float | None = None,
        bfloat16: bool = False,
        noise: Noise | None = None,
    ) -> None:
        if not (0 < epochs < math.inf and batch_size >= 1):
            raise InputError(f"The epochs and the batch size must be positive, not {epochs} and {batch_size}.")
        clipping = Clipping(bound=clip, quantile=clip_quantile)
        self._ledger = ledger = Ledger(epsilon, delta, noise, sampling=True)
        private = PrivateTensors.sized(as_tensors(data), ledger, 0.005 * ledger.rho)
        self.steps = math.ceil(epochs * max(private.rows / batch_size, 1))
        plan = Plan(
            name="training the model",
            steps=self.steps,
            batch=batch_size,
            rho=ledger.left,
            clipping=clipping,
            bfloat16=bfloat16 and has_bfloat16(trained(model)[0].device),
        )
        self._gradient = PrivateGradient(model, loss, private, plan)

    def backward(self) -> None:
        """Replace each trained parameter's `grad`. Raises `BudgetError` after `steps` calls."""
        self._gradient.backward()

    @property
    def way(self) -> str:
        """How the rows' gradients are found: `one pass`, or the slower `vectorised` or `row by row`."""
        return self._gradient.way

    @property
    def privacy(self) -> dict[str, Any]:
        """The guarantee and what each step spent, as in `privacy.json`."""
        return self._ledger.statement() | {"unit": "row"}
