"""The source of all privacy noise. No seed reaches it."""

import os
from collections.abc import Mapping
from typing import TypeVar

import numpy as np
from opendp import domains, measurements, measures, metrics
from opendp.mod import enable_features

Key = TypeVar("Key")

enable_features("contrib")


class Noise:
    """OpenDP's exact samplers, which draw from a cryptographic generator keyed by the operating system.

    A test may subclass this. A ledger with any other source guarantees nothing, and says so.
    """

    def gaussian(self, counts: np.ndarray, scale: float) -> np.ndarray:
        """Add discrete Gaussian noise to a vector of integers."""
        space = domains.vector_domain(domains.atom_domain(T="i64")), metrics.l2_distance(T="i64")
        return np.array(measurements.make_gaussian(*space, scale)(counts.astype(np.int64)), dtype=np.int64)

    def select(self, scores: np.ndarray, scale: float) -> int:
        """The position of the highest score after Gumbel noise: the exponential mechanism."""
        space = domains.vector_domain(domains.atom_domain(T="i64")), metrics.linf_distance(T="i64")
        mechanism = measurements.make_noisy_max(*space, measures.zero_concentrated_divergence(), scale)
        return int(mechanism(scores.astype(np.int64)))

    def survivors(self, weights: Mapping[Key, int], scale: float, threshold: int) -> dict[Key, int]:
        """The keys whose noisy weight reaches the threshold, with that weight."""
        noisy = self.gaussian(np.array(list(weights.values()), dtype=np.int64), scale)
        return {key: int(weight) for key, weight in zip(weights, noisy, strict=True) if weight >= threshold}

    def coins(self, count: int) -> np.ndarray:
        """Secret numbers, uniform from 0 up to 1."""
        return (np.frombuffer(os.urandom(8 * count), dtype=np.uint64) >> 11) / 2.0**53
