"""Was this person in the data? Each attack gives every target a score, higher for a likely member."""

import numpy as np
from scipy.special import logsumexp

from gantlet.attacks.space import CLOSE, Lookup
from gantlet.contracts import Attack


def _copy_check(lookup: Lookup) -> np.ndarray:
    """The distance to the nearest synthetic row, which is 0 for a copy."""
    return -lookup.in_synthetic[1][:, 0]


def _hitting_rate(lookup: Lookup) -> np.ndarray:
    """A hit is a synthetic row with the same words and every number close (Lu et al. 2019).

    The score is the tightest tolerance at which a near row hits, so the harness can set it.
    """
    samples, tolerances = lookup.samples, []
    for neighbours in lookup.in_synthetic[0].T:
        gaps = samples.space.gaps(lookup.targets, samples.synthetic.take(neighbours), samples.fields)
        tolerances.append(gaps.max(axis=1))
    return -np.min(tolerances, axis=0)


def _hamming_test(lookup: Lookup) -> np.ndarray:
    """The fewest cells in which a synthetic row differs. Unlike a distance, it forgives one wild cell."""
    samples = lookup.samples
    # Bytes compare many at a time. The modulus makes one in 251 pairs of different cells look equal.
    targets, rows = (
        np.ascontiguousarray(own.T % 251, dtype=np.uint8)
        for own in (samples.space.coarse(lookup.targets, samples.fields), samples.coarse)
    )
    fewest = np.full(targets.shape[1], len(targets))
    for start in range(0, rows.shape[1], 8192):
        block = rows[:, start : start + 8192]
        for first in range(0, len(fewest), 32):
            own = targets[:, first : first + 32]
            differences = np.zeros((own.shape[1], block.shape[1]), np.uint8 if len(own) < 256 else np.uint16)
            for cells, others in zip(own, block, strict=True):
                differences += (cells[:, None] != others).view(np.uint8)
            fewest[first : first + 32] = np.minimum(fewest[first : first + 32], differences.min(axis=1))
    return -fewest


def _gan_leaks(lookup: Lookup) -> np.ndarray:
    """The distance to the nearest synthetic row, calibrated by that to the reference (Chen et al. 2020)."""
    slack = CLOSE / 10
    return np.log((lookup.in_reference[:, 0] + slack) / (lookup.in_synthetic[1][:, 0] + slack))


def _domias(lookup: Lookup) -> np.ndarray:
    """The ratio of the synthetic density to the reference density (van Breugel et al. 2023).

    Both are kernel estimates from the nearest rows, with a bandwidth that follows the local spacing.
    """
    bandwidths = lookup.in_reference[:, :2].mean(axis=1, keepdims=True) / 2 + CLOSE / 10

    def log_density(distances: np.ndarray) -> np.ndarray:
        return logsumexp(-0.5 * (distances / bandwidths) ** 2, axis=1)

    return log_density(lookup.in_synthetic[1]) - log_density(lookup.in_reference)


COPY_CHECK = Attack(name="copy-check", goal="membership", play=_copy_check)
HITTING_RATE = Attack(name="hitting-rate", goal="membership", play=_hitting_rate)
HAMMING_TEST = Attack(name="hamming-test", goal="membership", play=_hamming_test)
GAN_LEAKS = Attack(name="gan-leaks", goal="membership", play=_gan_leaks)
DOMIAS = Attack(name="domias", goal="membership", play=_domias)
