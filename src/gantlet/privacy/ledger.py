"""One release's budget, and the only way to noise: each mechanism is charged before it runs."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from gantlet.contracts import Guarantee
from gantlet.data.errors import BudgetError
from gantlet.privacy import accounting
from gantlet.privacy.noise import Key, Noise


@dataclass(frozen=True, kw_only=True)
class Charge:
    """One run of a mechanism. Sensitivity is in the L2 norm for Gaussian noise, and L-infinity for selection."""

    step: str
    mechanism: str
    sensitivity: float
    scale: float
    rho: float
    delta: float = 0.0
    threshold: int | None = None


class Ledger:
    """A zCDP filter: steps may choose their cost from earlier answers, but not pass the total.

    The guarantee is therefore always the budget, however much of it was spent. Half of delta
    converts rho to epsilon. The other half pays for thresholds on values that are not public.
    """

    def __init__(self, epsilon: float, delta: float, noise: Noise | None = None) -> None:
        accounting.check_budget(epsilon, delta)
        self.epsilon, self.delta = float(epsilon), float(delta)
        self.threshold_delta = delta / 2
        self.rho = accounting.rho_of(epsilon, delta - self.threshold_delta)
        self.charges: list[Charge] = []
        self._noise = noise or Noise()

    @property
    def guarantee(self) -> Guarantee:
        return "dp" if type(self._noise) is Noise else "none"

    @property
    def left(self) -> float:
        """The rho that can still be spent, less a margin for rounding."""
        return max(0.0, self.rho * (1 - 1e-12) - math.fsum(charge.rho for charge in self.charges))

    def gaussian(self, step: str, counts: np.ndarray, sensitivity: float, rho: float) -> tuple[np.ndarray, float]:
        """Noisy integer counts, and the noise's scale."""
        scale = accounting.gaussian_scale(sensitivity, self._affordable(step, rho))
        self.charges.append(Charge(step=step, mechanism="gaussian", sensitivity=sensitivity, scale=scale, rho=rho))
        return self._noise.gaussian(counts.ravel(), scale).reshape(counts.shape).astype(float), scale

    def select(self, step: str, scores: np.ndarray, sensitivity: float, rho: float) -> int:
        """The position of a high integer score."""
        scale = accounting.gumbel_scale(sensitivity, self._affordable(step, rho))
        charge = Charge(step=step, mechanism="exponential", sensitivity=sensitivity, scale=scale, rho=rho)
        self.charges.append(charge)
        return self._noise.select(scores, scale)

    def threshold(
        self,
        step: str,
        weights: Mapping[Key, int],
        *,
        norm: int,
        keys: int,
        floor: int,
        rho: float,
        delta: float,
    ) -> dict[Key, int]:
        """The keys with a high noisy weight, where the set of keys is itself secret.

        One person adds weight of L2 norm at most `norm` to at most `keys` keys. Keys no heavier
        than `floor` are never looked at. A key that one person lifts over the floor weighs at most
        `floor + norm`, and the threshold is such that any of them passes with probability `delta`.
        """
        scale = accounting.gaussian_scale(norm, self._affordable(step, rho, delta))
        threshold = floor + norm + accounting.gaussian_tail(scale, delta / keys)
        self.charges.append(
            Charge(
                step=step,
                mechanism="gaussian-threshold",
                sensitivity=norm,
                scale=scale,
                rho=rho,
                delta=delta,
                threshold=threshold,
            )
        )
        return self._noise.survivors({k: w for k, w in weights.items() if w > floor}, scale, threshold)

    def coins(self, count: int) -> np.ndarray:
        """Secret random numbers for choosing rows. They read no data, so they cost nothing."""
        return self._noise.coins(count)

    def _affordable(self, step: str, rho: float, delta: float = 0.0) -> float:
        rhos = math.fsum([rho, *(charge.rho for charge in self.charges)])
        deltas = math.fsum([delta, *(charge.delta for charge in self.charges)])
        if not (rho > 0 and rhos <= self.rho and delta >= 0 and deltas <= self.threshold_delta):
            raise BudgetError(f"The step {step!r} would overspend epsilon {self.epsilon:g}, delta {self.delta:g}.")
        return rho

    def steps(self) -> list[dict[str, Any]]:
        """What each step spent, over all its charges."""
        steps: dict[str, list[Charge]] = {}
        for charge in self.charges:
            steps.setdefault(charge.step, []).append(charge)
        return [
            {
                "step": step,
                "mechanism": charges[0].mechanism,
                "runs": len(charges),
                "rho": (rho := math.fsum(charge.rho for charge in charges)),
                "delta": math.fsum(charge.delta for charge in charges),
                "share": rho / self.rho,
            }
            for step, charges in steps.items()
        ]
