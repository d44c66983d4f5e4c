"""Tell a cipher's values from its packaging: padding, and copies such as grey that is saved as RGB."""

import numpy as np


def distinct_places(pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The flat places that vary and copy no earlier one. Also for each place which of those it equals, or -1.

    If few are left, the pictures are too alike to tell, and all places count.
    """
    rows = pixels.reshape(len(pixels), -1)
    digests = np.zeros(rows.shape[1], np.uint64)
    for row in rows:
        digests = digests * np.uint64(0x9E3779B97F4A7C15) + row
    varying, sources = np.flatnonzero((rows != rows[0]).any(0)), np.full(rows.shape[1], -1)
    _, first, sources[varying] = np.unique(digests[varying], return_index=True, return_inverse=True)
    if len(first) < rows.shape[1] / 8:
        return np.arange(rows.shape[1]), np.arange(rows.shape[1])
    return varying[first], sources
