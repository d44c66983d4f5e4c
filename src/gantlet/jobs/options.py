"""The options that several jobs share."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gantlet.data.errors import InputError
from gantlet.data.read import ReadOptions
from gantlet.data.table import Table

PathLike = str | os.PathLike[str]
Progress = Callable[[str, float], None]


@dataclass(frozen=True, kw_only=True)
class RunOptions(ReadOptions):
    """`progress` is called with a stage's name and the share of it that is done."""

    schema: PathLike | Mapping[str, Any] | None = None
    unit: str | int | None = None
    target: str | int | None = None
    settings: Mapping[str, object] = field(default_factory=dict)
    seed: int | None = None
    device: str = "auto"
    force: bool = False
    progress: Progress = lambda stage, share: None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_device(self.device)

    def person_column(self, table: Table) -> str | None:
        return None if self.unit in (None, "row") else table.find(self.unit, "--unit")


def check_device(device: str) -> None:
    if device not in ("auto", "cpu"):
        raise InputError(f"Table methods run on the CPU, so the device must be auto or cpu, not {device!r}.")


def generator(seed: int | None) -> np.random.Generator:
    """Randomness for everything except privacy noise."""
    if seed is not None and seed < 0:
        raise InputError(f"The seed must not be negative, but is {seed}.")
    return np.random.default_rng(seed)
