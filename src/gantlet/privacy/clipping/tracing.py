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

SIZES = (37, 41)  # Primes, so that no other axis is likely to be a multiple of both.

Finding = Literal["apart", "entangled", "outside torch"]

_ESCAPES = {"__bool__", "__int__", "__float__", "__index__", "__array__", "__contains__", "__dlpack__"}
_ESCAPES |= {"item", "tolist", "numpy", "equal", "allclose", "is_nonzero", "unique", "unique_consecutive"}
_ALONG_AN_AXIS = {"roll", "flip", "sort", "argsort", "cumsum", "cumprod", "cummax", "cummin", "logcumsumexp"}
_ALONG_AN_AXIS |= {"softmax", "log_softmax", "gather", "index_select", "take_along_dim"}


def _tensors(value: Any) -> Iterator[Tensor]:
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, tuple | list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _tensors(item)


class _Tracer(TorchFunctionMode):
    def __init__(self, batch: Sequence[Tensor]) -> None:
        super().__init__()
        self.entangled = False
        self._private = {id(own): own for own in batch}  # Holding them keeps their identities apart.
        self._device, self._rows = batch[0].device, len(batch[0])

    def _by_row(self, tensor: Tensor) -> bool:
        return any(size and size % self._rows == 0 for size in tensor.shape)

    def _goes_by_place(self, tensor: Tensor) -> bool:
        axes = [axis for axis, size in enumerate(tensor.shape) if size == self._rows]
        return not tensor.requires_grad and any(not (tensor == tensor.narrow(axis, 0, 1)).all() for axis in axes)

    def _reorders(self, name: str, args: Sequence[Any], kwargs: dict[str, Any]) -> bool:
        """Whether an operation keeps the rows' number, but moves values from one to another."""
        if not (args and id(args[0]) in self._private and args[0].ndim):
            return False
        shape, rest = (
            args[0].shape,
            [own if isinstance(own, tuple | list) else [own] for own in (*args[1:], *kwargs.values())],
        )
        if name == "__getitem__":
            index = rest[0][0]
            return shape[0] == self._rows and isinstance(index, Tensor) and index.tolist() != list(range(self._rows))
        axes = [axis for own in rest for axis in own if type(axis) is int and -len(shape) <= axis < len(shape)]
        return name in _ALONG_AN_AXIS and any(shape[axis] == self._rows for axis in axes or [-1])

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
        pooled = bool(outputs) and func is not torch.autograd.grad and not all(map(self._by_row, private))
        # `scores[arange(rows), labels]` only picks each row's own entry.
        placed = (
            bool(outputs)
            and name != "__getitem__"
            and any(self._goes_by_place(own) for own in inputs if id(own) not in self._private)
        )
        self.entangled |= name in _ESCAPES or pooled or placed or (drew and not all(map(self._by_row, outputs)))
        self.entangled |= self._reorders(name, args, kwargs or {})
        self._private |= {id(own): own for own in outputs}
        return result


def trace(loss: Callable[..., Tensor], batches: Sequence[Sequence[Tensor]]) -> Finding:
    """`batches` have the `SIZES`. Draws from the generators of Python and NumPy are `outside torch`."""

    def states() -> tuple[Any, ...]:
        return random.getstate(), [np.asarray(own).tolist() for own in np.random.get_state()]  # noqa: NPY002

    before, entangled = states(), False
    for batch in batches:
        with _Tracer(batch) as tracer:
            loss(*batch)
        entangled |= tracer.entangled
    return "outside torch" if states() != before else "entangled" if entangled else "apart"
