"""Between (epsilon, delta) and zero-concentrated differential privacy (zCDP), whose rho adds up.

The conversion is that of Canonne, Kamath and Steinke (2020). It is valid at every Renyi order, so
the best point of a fixed grid is a sound bound.
"""

import math
from statistics import NormalDist

import numpy as np

from gantlet.data.errors import InputError

MAX_EPSILON = 1_000
MAX_DELTA = 1e-3
MIN_DELTA = 1e-100

_ORDERS = 1 + np.geomspace(1e-3, 1e8, 5_000)


def check_budget(epsilon: float, delta: float) -> None:
    if not 0 < epsilon <= MAX_EPSILON:
        raise InputError(f"Epsilon must be above 0 and at most {MAX_EPSILON:,}, not {epsilon}. 1 is usual.")
    if not MIN_DELTA <= delta <= MAX_DELTA:
        raise InputError(
            f"Delta must be from {MIN_DELTA} to {MAX_DELTA}, not {delta}. It is the chance that the "
            "guarantee fails, so keep it far below one over the number of people."
        )


def _offsets(delta: float) -> np.ndarray:
    return np.log1p(-1 / _ORDERS) - (math.log(delta) + np.log(_ORDERS)) / (_ORDERS - 1)


def epsilon_of(rho: float, delta: float) -> float:
    return max(0.0, float(np.min(_ORDERS * rho + _offsets(delta))))


def rho_of(epsilon: float, delta: float) -> float:
    """The largest rho that gives (epsilon, delta)-DP, less a margin for rounding."""
    rho = float(np.max((epsilon - _offsets(delta)) / _ORDERS)) * (1 - 1e-9)
    if rho <= 0:
        raise InputError(f"Epsilon {epsilon} is too small to learn anything with delta {delta}.")
    return rho


def gaussian_scale(sensitivity: float, rho: float) -> float:
    """The scale of discrete Gaussian noise that makes integers of this L2 sensitivity rho-zCDP."""
    return sensitivity / math.sqrt(2 * rho)


def gumbel_scale(sensitivity: float, rho: float) -> float:
    """The scale of the exponential mechanism: epsilon is 2 sensitivity / scale, and rho is epsilon^2 / 8."""
    return 2 * sensitivity / math.sqrt(8 * rho)


def gaussian_tail(scale: float, probability: float) -> int:
    """A value that discrete Gaussian noise reaches with at most this probability.

    Its tail from m is at most the continuous tail from m - 1 (Canonne, Kamath and Steinke).
    """
    return math.ceil(-NormalDist().inv_cdf(probability) * scale) + 1
