"""What an attack on scrambled pictures is given, and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from gantlet.contracts import Attack
from gantlet.engine.run import Run
from gantlet.scramblers.schemes import Scrambler

Recovery = Callable[[np.ndarray], np.ndarray]  # To recovered pictures, descriptions or evidence, by the goal.


@dataclass(frozen=True, kw_only=True)
class Interception:
    """`reference` holds other pictures of the same shape. Only an attack that needs pairs gets `originals`.

    Labels number the scrambled pictures' classes, and are -1 where they are not known.
    """

    scrambled: np.ndarray
    labels: np.ndarray
    reference: np.ndarray
    reference_labels: np.ndarray
    originals: np.ndarray | None
    config: Any
    rng: np.random.Generator
    run: Run


@dataclass(frozen=True, kw_only=True)
class ScramblingAttack(Attack):
    """`play` turns an interception into a recovery. It must break `prey`, or its silence counts for nothing.

    One that `learns` does better the more pictures it has.
    """

    play: Callable[[Interception], Recovery]
    prey: type[Scrambler]
    prey_has_own_keys: bool
    prey_blocks: int = 8  # Along the shorter side.
    learns: bool = False
