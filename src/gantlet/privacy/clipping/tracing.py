"""Follow a batch through a loss, to see whether its rows may safely go through together.

Comparing values shows only what the rows at hand set off. This shows what other rows could: a
branch on the batch, a statistic of it, a draw that its rows share, or a value that goes by a row's
place. Any of those sends each row through alone, where it cannot meet another.
"""

import random
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

ROWS = 37  # A prime, so that no other axis is likely to be a multiple of it.

Finding = Literal["apart", "entangled", "outside torch"]

_ESCAPES = {"__bool__", "__int__", "__float__", "__index__", "__array__", "__contains__", "__dlpack__"}
_ESCAPES |= {"item", "tolist", "numpy", "equal", "allclose", "is_nonzero", "unique", "unique_consecutive"}


def _tensors(value: Any) -> Iterator[Tensor]:
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, tuple | list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _tensors(item)


def _by_row(tensor: Tensor) -> bool:
    return any(size and size % ROWS == 0 for size in tensor.shape)


def _goes_by_place(tensor: Tensor) -> bool:
    axes = [axis for axis, size in enumerate(tensor.shape) if size == ROWS]
    return not tensor.requires_grad and any(not (tensor == tensor.narrow(axis, 0, 1)).all() for axis in axes)


class _Tracer(TorchFunctionMode):
    def __init__(self, batch: Sequence[Tensor]) -> None:
        super().__init__()
        self.entangled = False
        self._private = {id(own): own for own in batch}  # Holding them keeps their identities apart.
        self._device = batch[0].device

    def _randomness(self) -> Tensor:
        on_gpu = [torch.cuda.get_rng_state(self._device)] if self._device.type == "cuda" else []
        return torch.cat([torch.get_rng_state(), *on_gpu])

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        before, name = self._randomness(), getattr(func, "__name__", "")
        result = func(*args, **(kwargs or {}))
        drew, inputs = not before.equal(self._randomness()), list(_tensors([args, kwargs]))
        private = [own for own in inputs if id(own) in self._private]
        if not (private or drew):
            return result
        outputs = list(_tensors(args[0] if name == "__setitem__" else result))
        # A gradient penalty sums its scores only to differentiate them, which keeps the rows apart.
        pooled = bool(outputs) and func is not torch.autograd.grad and not all(map(_by_row, private))
        # `scores[arange(rows), labels]` only picks each row's own entry.
        placed = (
            bool(outputs)
            and name != "__getitem__"
            and any(_goes_by_place(own) for own in inputs if id(own) not in self._private)
        )
        self.entangled |= name in _ESCAPES or pooled or placed or (drew and not all(map(_by_row, outputs)))
        self._private |= {id(own): own for own in outputs}
        return result


def trace(loss: Callable[..., Tensor], batch: Sequence[Tensor]) -> Finding:
    """`batch` has `ROWS` rows. Draws from the generators of Python and NumPy are `outside torch`."""

    def states() -> tuple[Any, ...]:
        return random.getstate(), [np.asarray(own).tolist() for own in np.random.get_state()]  # noqa: NPY002

    before = states()
    with _Tracer(batch) as tracer:
        loss(*batch)
    return "outside torch" if states() != before else "entangled" if tracer.entangled else "apart"
