"""Seed the process's random generators for a while."""

import random
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch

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
