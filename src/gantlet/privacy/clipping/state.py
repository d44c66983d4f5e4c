"""Keep raw rows out of everything but the clipped sum: a model's state, and the random generators."""

import random
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor, nn

from gantlet.data.errors import InputError

WORDS = 624  # Of a Mersenne Twister's state.

_FIRST_WORD = 3  # Torch's saved state has its seed and position before them, in as many 64-bit places.
# The generators belong to the process, so another thread could put back a state that is not secret.
_generators = threading.RLock()


@contextmanager
def seeded(seed: int | np.ndarray, device: torch.device) -> Iterator[None]:
    """Seed torch's generators, and put them back afterwards.

    Torch keeps 32 bits of a seed, so a secret one is given as all the `WORDS` of the state.
    """
    generators = [torch.default_generator]
    if device.type == "cuda":
        torch.cuda.init()
        generators.append(
            torch.cuda.default_generators[torch.cuda.current_device() if device.index is None else device.index]
        )
    with _generators:
        states = [generator.get_state() for generator in generators]
        try:
            for generator in generators:
                generator.manual_seed(seed if isinstance(seed, int) else int(seed[0]) << 32 | int(seed[1]))
            if not isinstance(seed, int):
                state = generators[0].get_state()
                state.numpy().view(np.uint64)[_FIRST_WORD : _FIRST_WORD + WORDS] = seed
                generators[0].set_state(state)
            yield
        finally:
            for generator, state in zip(generators, states, strict=True):
                generator.set_state(state)


@contextmanager
def others_seeded(words: np.ndarray) -> Iterator[None]:
    """The same for the global generators of Python and NumPy, which users' data sets augment with."""
    python, numpy = random.getstate(), np.random.get_state()  # noqa: NPY002
    try:
        random.seed(words.tobytes())
        np.random.seed(words)  # noqa: NPY002
        yield
    finally:
        random.setstate(python)
        np.random.set_state(numpy)  # noqa: NPY002


@contextmanager
def unchanging(layers: Sequence[tuple[str, nn.Module]], weights: bool = False) -> Iterator[None]:
    """Undo what the enclosed forward passes leave in the layers, and refuse a change to a tensor that they keep.

    An attribute that is merely set, such as the last attention map, is forgotten. Parameters are
    compared only with `weights`.
    """
    held = [(dict(vars(layer)), dict(layer._buffers)) for _, layer in layers]
    copies = [
        (f"{name}.{key}".lstrip("."), own, own.detach().clone())
        for (name, layer), (attributes, buffers) in zip(layers, held, strict=True)
        for key, own in (attributes | buffers | (layer._parameters if weights else {})).items()
        if isinstance(own, Tensor)
    ]
    try:
        yield
    finally:
        changed = []
        for (name, layer), (attributes, buffers) in zip(layers, held, strict=True):
            if rebound := [key for key, own in layer._buffers.items() if own is not buffers.get(key)]:
                changed.append(f"{name}.{rebound[0]}".lstrip("."))
                layer._buffers.clear()
                layer._buffers.update(buffers)
            layer.__dict__ = attributes
        for name, own, copy in copies:
            if own.shape != copy.shape or not (own.equal(copy) or own.isclose(copy, 0, 0, equal_nan=True).all()):
                own.data = copy
                changed.append(name)
        if changed:
            raise InputError(
                f"The forward pass changes {changed[0]!r}. State that is updated while rows are read is not "
                "covered by the guarantee: remove that layer, or freeze it with eval()."
            )
