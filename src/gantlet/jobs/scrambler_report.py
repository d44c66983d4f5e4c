"""The results of a scrambler's audit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from gantlet.data.write_images import Images
from gantlet.jobs.report import Evidence
from gantlet.report import scrambling


@dataclass(frozen=True, kw_only=True)
class ScramblerReport(Evidence):
    """`recovered` holds every picture as the attack `best` recovered it, in the input's order.

    `recovery` has each attack's figures, and `by_count` those of the layout attack with fewer pictures.
    """

    best: str | None
    recovered: np.ndarray = field(repr=False)
    recovery: Mapping[str, Mapping[str, Any]] = field(repr=False)
    by_count: Sequence[Mapping[str, Any]] = field(repr=False)

    def summary(self) -> list[str]:
        """What an interceptor gets, in plain words."""
        return scrambling.exposure(self.figures())

    def _render(self, report: Mapping[str, Any]) -> str:
        return scrambling.render(report)

    def write(self, private: Path) -> None:
        super().write(private)
        Images(self.recovered).write(private / "recovered.npz")
