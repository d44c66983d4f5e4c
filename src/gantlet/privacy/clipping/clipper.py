"""The sum of a batch's gradients, with each row's clipped over all parameters and all terms of its loss."""

import math
import warnings
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from gantlet.data.allocator import keep_freed_memory
from gantlet.data.errors import InputError
from gantlet.data.seeding import seeded
from gantlet.data.tensors import Tensors
from gantlet.privacy.clipping import checks, tracing
from gantlet.privacy.clipping.checks import Loss, one_a_row
from gantlet.privacy.clipping.layers import Unsupported
from gantlet.privacy.clipping.row_gradients import Explicit, Factored
from gantlet.privacy.clipping.rules import Recording
from gantlet.privacy.clipping.state import unchanging
from gantlet.privacy.clipping.tape import Tape

Gradients = dict[int, Explicit | Factored]

_MARGIN = 1 - 2.0**-10  # Rows are clipped this far inside the bound, which leaves room for rounding in the sum.
_CHUNK_BYTES = {"cpu": 12 << 20, "cuda": 1 << 30}  # Activations held at a time. A processor keeps them in cache.


class Clipper:
    """`loss` takes a batch's tensors and gives one value a row. `groups` numbers each trained parameter's bound.

    Rows go through in chunks of one fixed size. Kernels round differently for different sizes, and
    a row's gradient must not depend on how many others were sampled.
    """

    def __init__(
        self,
        module: nn.Module,
        loss: Loss,
        *,
        most_rows: int,
        groups: Sequence[int] | None = None,
        bfloat16: bool = False,
    ) -> None:
        keep_freed_memory()
        self.parameters = trained(module)
        self._module, self._loss, self._most_rows, self._bfloat16 = module, loss, most_rows, bfloat16
        self._groups = list(groups or [0] * len(self.parameters))
        self._device = self.parameters[0].device
        self._layers: dict[Hashable, Any] = {}
        self._way: Callable[[Sequence[Tensor]], Gradients] = self._one_pass
        self._chunk, self._modes, self._named = 0, list[bool](), list(module.named_modules())
        self._frozen = [own for own in module.parameters() if not own.requires_grad]

    @property
    def way(self) -> str:
        """How the rows' gradients are found: `one pass`, `vectorised` (torch.func) or `row by row`."""
        return self._way.__name__.strip("_").replace("_", " ")

    def add(self, totals: Sequence[Tensor], rows: Tensors, picks: Tensor, bounds: Tensor) -> Tensor:
        """Add the picked rows' clipped gradients to `totals`. Returns their norms, as groups by rows.

        A row whose gradient is not finite adds nothing.
        """
        if any(own.requires_grad for own in self._frozen) or not all(own.requires_grad for own in self.parameters):
            raise InputError("Parameters cannot be frozen or thawed once private training has begun.")
        self.prepare(rows)
        self._layers.clear()
        norms = [bounds.new_empty(len(bounds), 0)]
        for start in range(0, len(picks), self._chunk or 1):
            count = min(self._chunk, len(picks) - start)
            with _full_precision(self._device):
                gradients = self._gradients(self._batch(rows, picks[start : start + count], self._chunk))
                own = self._norms(gradients, len(bounds), self._chunk)
                finite = None if math.isfinite(own.sum()) else own.isfinite().all(0)
                scales = (bounds[:, None] * _MARGIN / own).clamp_(max=1)
                scales[:, count:] = 0
                by_group = (scales if finite is None else scales.masked_fill_(~finite, 0)).unbind()
                for place, gradient in gradients.items():
                    gradient.add_to(totals[place], by_group[self._groups[place]], finite)
            norms.append(own[:, :count])
        return torch.cat(norms, 1)

    def _norms(self, gradients: Gradients, groups: int, rows: int) -> Tensor:
        squares = [[torch.zeros(rows, device=self._device)] for _ in range(groups)]
        with torch.no_grad():
            for place, gradient in gradients.items():
                squares[self._groups[place]].append(gradient.squared_norms())
        return torch.stack([torch.stack(own).sum(0) for own in squares]).sqrt_().float()

    def _batch(self, rows: Tensors, picks: Tensor, size: int) -> list[Tensor]:
        padded = torch.from_numpy(np.resize(picks.numpy(), size))
        return [own.to(self._device) for own in rows.take(padded)]

    def _losses(self, batch: Sequence[Tensor]) -> Tensor:
        with (
            torch.autocast(self._device.type, torch.bfloat16, cache_enabled=False) if self._bfloat16 else nullcontext()
        ):
            return self._loss(*batch)

    def _gradients(self, batch: Sequence[Tensor]) -> Gradients:
        try:
            with torch.enable_grad(), unchanging(self._named):
                return self._way(batch)
        except Unsupported as error:
            raise InputError("The model uses its parameters in another way than when it was checked.") from error

    def _taped(self, batch: Sequence[Tensor], loss: Loss, alone: int | None = None) -> tuple[Tensor, Gradients]:
        tape = Tape(self.parameters, len(batch[0]), self._layers, alone)
        with Recording(tape):
            losses = one_a_row(loss(*batch), tape.rows)
        return losses.detach(), tape.close(losses)

    def _one_pass(self, batch: Sequence[Tensor]) -> Gradients:
        return self._taped(batch, lambda *own: self._losses(own))[1]

    def _vectorised(self, batch: Sequence[Tensor]) -> Gradients:
        holder = _Holder(self._module, self._loss)
        weights = {name: own.detach() for name, own in holder.named_parameters() if own.requires_grad}

        def loss(weights: dict[str, Tensor], *row: Tensor) -> Tensor:
            return torch.func.functional_call(holder, weights, tuple(own[None] for own in row)).sum()

        with warnings.catch_warnings(action="ignore", category=UserWarning):  # Notes on slow kernels.
            found = torch.func.vmap(torch.func.grad(loss), (None, *[0] * len(batch)), randomness="different")(
                weights, *batch
            )
        return {at: Explicit.like(self.parameters[at], [own]) for at, own in enumerate(found.values())}

    def _row_by_row(self, batch: Sequence[Tensor]) -> Gradients:
        found = []
        for row in zip(*(own.split(1) for own in batch), strict=True):
            with unchanging(self._named):
                found.append(torch.autograd.grad(self._loss(*row).sum(), self.parameters, materialize_grads=True))
        stacks = (torch.stack([own.to_dense() for own in parts]) for parts in zip(*found, strict=True))
        return {at: Explicit.like(self.parameters[at], [own]) for at, own in enumerate(stacks)}

    def prepare(self, rows: Tensors) -> None:
        """Check the model on a few rows, once in each mode, and choose the fastest way that is right for it."""
        if (modes := [layer.training for _, layer in self._named]) == self._modes:
            return
        checks.check_layers(self._module)
        if not len(rows):
            return
        picks = torch.linspace(0, len(rows) - 1, 7, dtype=torch.float64).long()
        with unchanging(self._named, weights=True), seeded(0, self._device), torch.enable_grad():
            size = self._fitting(_saved_bytes(self._loss, self._batch(rows, picks, 16), self._batch(rows, picks, 32)))
            checks.check_rows_apart(self._module, self._loss, self._batch(rows, picks, 8))
            finding = tracing.trace(self._loss, [self._batch(rows, picks, own) for own in tracing.SIZES])
            # A sequence that is as long as the chunk can pass for its rows, so another size gets a try.
            sizes = [size, size + 16] if finding == "apart" else []
            self._chunk = next((own for own in sizes if self._one_pass_holds(self._batch(rows, picks, own))), 0)
            self._way = self._one_pass if self._chunk else self._slow_way(self._batch(rows, picks, 2), finding)
            self._chunk = self._chunk or min(size, self._fitting(sum(own.nbytes for own in self.parameters) // 8))
        self._modes = modes

    def _slow_way(self, batch: Sequence[Tensor], finding: tracing.Finding) -> Callable[[Sequence[Tensor]], Gradients]:
        if finding != "outside torch":
            with suppress(RuntimeError):  # Recurrent layers, autograd.grad and branches cannot be vectorised.
                self._vectorised(batch)
                return self._vectorised
        try:
            self._row_by_row(batch)
        except (RuntimeError, ValueError, IndexError) as error:
            raise InputError(f"The loss needs each row to go through alone, but fails on one row: {error}") from error
        return self._row_by_row

    def _fitting(self, bytes_a_row: int) -> int:
        """A chunk's rows: few enough to fit, and such that a usual batch needs little padding."""
        chunks = math.ceil(self._most_rows * bytes_a_row / _CHUNK_BYTES.get(self._device.type, 1 << 28)) or 1
        return 16 * math.ceil(self._most_rows / chunks / 16)

    def _one_pass_holds(self, batch: Sequence[Tensor]) -> bool:
        """Whether the tape gives the same losses, and at every layer the first axis holds rows that stay apart."""

        def run(alone: int | None) -> tuple[Tensor, Tensor]:
            with seeded(0, self._device):
                found, gradients = self._taped([own.clone() for own in batch], self._loss, alone)
            return found, self._norms(gradients, max(self._groups) + 1, len(found))

        try:
            with checks.evaluating(self._module):  # Dropout follows the memory's layout, which the tape changes.
                with seeded(0, self._device):
                    plain = self._loss(*(own.clone() for own in batch)).detach().flatten()
                faithful = checks.same(plain, run(None)[0])
            taped, norms = run(None)
            alone = {kept: run(kept) for kept in (0, len(taped) - 1)}
        except (Unsupported, RuntimeError, ValueError, TypeError, IndexError):
            return False
        return faithful and all(
            checks.same(taped[kept], own[kept]) and checks.same(norms[:, kept], own_norms[:, kept])
            for kept, (own, own_norms) in alone.items()
        )


class _Holder(nn.Module):
    """Lets `torch.func` swap a module's weights while a loss that refers to the module runs."""

    def __init__(self, module: nn.Module, loss: Loss) -> None:
        super().__init__()
        self.module, self._loss = module, [loss]

    def forward(self, *batch: Tensor) -> Tensor:
        return self._loss[0](*batch)


def trained(module: nn.Module) -> list[nn.Parameter]:
    parameters = [parameter for parameter in module.parameters() if parameter.requires_grad]
    if not parameters:
        raise InputError("The model has no parameters to train.")
    if any(nn.parameter.is_lazy(own) or own.dtype not in (torch.float32, torch.float64) for own in parameters):
        raise InputError("Private training needs initialised float32 or float64 parameters.")
    return parameters


def _saved_bytes(loss: Loss, small: Sequence[Tensor], large: Sequence[Tensor]) -> int:
    """What autograd keeps for each further row."""
    totals = []
    for batch in (small, large):
        sizes: list[int] = []
        with torch.autograd.graph.saved_tensors_hooks(
            lambda own, sizes=sizes: sizes.append(own.nbytes) or own.detach(),  # type: ignore[misc]
            lambda own: own,
        ):
            one_a_row(loss(*batch), len(batch[0]))
        totals.append(sum(sizes))
    return max(totals[1] - totals[0], 0) // (len(large[0]) - len(small[0]))


@contextmanager
def _full_precision(device: torch.device) -> Iterator[None]:
    """Keep float32 products from running in a shorter format, whatever the caller has set."""
    with ExitStack() as stack:
        if torch.is_autocast_enabled(device.type):
            stack.enter_context(torch.autocast(device.type, enabled=False))
        stack.enter_context(torch.no_grad())
        if (precision := torch.get_float32_matmul_precision()) != "highest":
            stack.callback(torch.set_float32_matmul_precision, precision)
            torch.set_float32_matmul_precision("highest")
        if device.type == "cuda":
            stack.enter_context(torch.backends.cudnn.flags(enabled=True, allow_tf32=False))
        yield
