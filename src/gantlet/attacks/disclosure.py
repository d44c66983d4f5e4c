"""What can be learned about a person? Guess a secret, isolate them, or join two halves of their record."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from gantlet.attacks.space import Samples, nearest
from gantlet.contracts import Attack
from gantlet.metrics.aligned import Rows

_DESCRIPTIONS = 24


@dataclass(frozen=True)
class Part:
    """Some of the fields of some people's rows."""

    rows: Rows
    fields: list[int]


def fingerprints(cells: np.ndarray) -> np.ndarray:
    """A number for each row of integers, equal for equal rows and almost surely different otherwise."""
    factors = np.random.default_rng(0).integers(2**62, size=cells.shape[1]) * 2 + 1
    return np.einsum("ij,j->i", cells, factors)


def _attribute_inference(samples: Samples, known: Part, secret: int) -> tuple[Rows, np.ndarray]:
    """Read the secret off the synthetic row that best matches what is known. Returns guesses and confidences."""
    found, distances = nearest(samples.space.embed(known.rows, known.fields), samples.points(known.fields))
    return samples.synthetic.take(found[:, 0]).only([secret]), -distances[:, 0]


def _singling_out(samples: Samples) -> Iterator[tuple[list[int], np.ndarray]]:
    """Descriptions that fit exactly one synthetic row, as columns and the fingerprints of their values.

    Columns count the space's fields, made coarse, and then the labels.
    """
    fields = samples.space.fields
    cells = np.hstack([samples.coarse, samples.labels])
    sizes = np.ceil(np.linspace(0.3, 1, _DESCRIPTIONS) * fields).astype(int)
    subsets = {tuple(sorted(samples.rng.permutation(fields)[:size].tolist())) for size in sizes if size}
    for columns in sorted(subsets | {(column,) for column in range(cells.shape[1])}):
        values, counts = np.unique(fingerprints(cells[:, columns]), return_counts=True)
        yield list(columns), values[counts == 1]


def _record_linkage(samples: Samples, left: Part, right: Part) -> tuple[np.ndarray, np.ndarray]:
    """For each left half, the right half that a synthetic row joins it to most closely, and the confidence."""
    bridges, near = nearest(samples.space.embed(left.rows, left.fields), samples.points(left.fields), 3)
    crossed = samples.space.embed(samples.synthetic.take(bridges.ravel()).only(right.fields), right.fields)
    halves, far = nearest(crossed, samples.space.embed(right.rows, right.fields))
    lengths = near + far.reshape(near.shape)
    shortest = np.arange(len(lengths)), lengths.argmin(axis=1)
    return halves.reshape(near.shape)[shortest], -lengths[shortest]


ATTRIBUTE_INFERENCE = Attack(name="attribute-inference", goal="attribute", play=_attribute_inference, fewest_columns=2)
SINGLING_OUT = Attack(name="singling-out", goal="isolation", play=_singling_out, fewest_columns=0)
RECORD_LINKAGE = Attack(name="record-linkage", goal="linkage", play=_record_linkage, fewest_columns=2)
