"""Draw rows of cells from a fitted mixture, with almost no sampling error."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from gantlet.data.threads import single_threaded

_BLOCK = 2**24  # One-hot entries held at a time.
_CHUNKS = 128


@dataclass(frozen=True, kw_only=True)
class Generator:
    """A mixture's `weights` and `probabilities`; column j has the cells from `starts[j]` to `starts[j + 1]`.

    If there is a `target` column, it is drawn last, from a logistic model of the other cells.
    """

    weights: np.ndarray
    probabilities: np.ndarray
    starts: np.ndarray
    target: int | None = None
    coefficients: np.ndarray | None = None

    def _of(self, column: int) -> np.ndarray:
        return self.probabilities[self.starts[column] : self.starts[column + 1]]

    @single_threaded()
    def draw(self, rows: int, rng: np.random.Generator, given: Mapping[int, int] | None = None) -> np.ndarray:
        """Each row's cell in each column. `given` fixes some columns' cells, and the rest follow them."""
        blocks = -(-rows * int(self.starts[-1]) // _BLOCK)
        sizes = np.diff(np.linspace(0, rows, blocks + 1).astype(int))
        return np.concatenate([self._draw_block(size, rng, given or {})[0] for size in sizes])

    def _draw_block(
        self, rows: int, rng: np.random.Generator, given: Mapping[int, int]
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The cells; the same as one-hot rows after a constant, with the target last; each row's component."""
        odds = np.log(self.weights) + sum(np.log(self._of(column)[cell]) for column, cell in given.items())
        components = stratified(np.exp(odds - odds.max()), rows, rng)
        cells = np.zeros((rows, len(self.starts) - 1), dtype=np.int16)
        one_hot = np.zeros((rows, self.starts[-1] + 1), dtype=np.float32)
        one_hot[:, 0], done = 1, 1
        for column in sorted(range(cells.shape[1]), key=lambda column: column == self.target):
            if column in given:
                cells[:, column] = given[column]
            elif column == self.target and self.coefficients is not None:
                cells[:, column] = _balanced(_softmax(one_hot[:, :done] @ self.coefficients), one_hot[:, :done], rng)
            elif len(self._of(column)) > 1:
                cells[:, column] = _balanced(self._of(column).T[components], one_hot[:, :done], rng)
            one_hot[np.arange(rows), done + cells[:, column]] = 1
            done += len(self._of(column))
        return cells, one_hot, components

    @single_threaded()
    def with_target(self, target: int, rng: np.random.Generator) -> Self:
        """Give the target the distribution of greatest entropy that keeps its two-way marginals.

        A mixture meets those marginals through arbitrary higher-order links, which a classifier
        would learn. The logistic model has none.
        """
        rows = min(30_000, _BLOCK // int(self.starts[-1]))
        _, one_hot, components = replace(self, target=target)._draw_block(rows, rng, {})
        features = np.ascontiguousarray(one_hot[:, : -len(self._of(target))])
        wanted = self._of(target).T[components]
        ridge = 1e-4
        # Boehning's bound on the curvature makes a full step safe; Nesterov's momentum makes it quick.
        curvature = features.T @ features / (2 * rows) + ridge * np.eye(features.shape[1], dtype=np.float32)
        inverse = np.linalg.inv(curvature)
        previous = ahead = np.zeros((features.shape[1], wanted.shape[1]), dtype=np.float32)
        for step in range(40 + 4 * min(wanted.shape[1], 15)):
            current = ahead - inverse @ (features.T @ (_softmax(features @ ahead) - wanted) / rows + ridge * ahead)
            previous, ahead = current, current + step / (step + 3) * (current - previous)
        return replace(self, target=target, coefficients=previous)


def stratified(weights: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Positions in random order, each as often as its weight says, to within one."""
    ends = np.cumsum(weights, dtype=float)
    points = (np.arange(count) + rng.random()) * (ends[-1] / max(count, 1))
    return rng.permutation(np.searchsorted(ends[:-1], points, side="right"))


def _softmax(logits: np.ndarray) -> np.ndarray:
    odds = np.exp(np.maximum(logits - logits.max(axis=1, keepdims=True), -40))
    return odds / odds.sum(axis=1, keepdims=True)


def _balanced(chances: np.ndarray, context: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draw a cell for each row, leaning each chunk against the luck of the chunks before it.

    `surplus` is how far each count of a context cell with a drawn cell has run from its expectation.
    """
    rows, chunk = len(chances), max(32, len(chances) // _CHUNKS)
    variance = context.T @ (chances * (1 - chances)) / rows
    # Every context cell of a row pushes it, so each pushes only its share.
    gain = 1 / (variance * chunk * context[0].sum() + 4)
    surplus = np.zeros_like(variance)
    points, drawn = rng.random(rows, dtype=np.float32), np.empty(rows, dtype=np.int16)
    for at in range(0, rows, chunk):
        own = slice(at, at + chunk)
        ends = np.cumsum(chances[own] * np.exp(np.clip(context[own] @ (surplus * -gain), -3, 3)), axis=1)
        drawn[own] = (ends[:, :-1] <= (points[own] * ends[:, -1])[:, None]).sum(axis=1)
        luck = -chances[own]
        luck[np.arange(len(luck)), drawn[own]] += 1
        surplus += context[own].T @ luck
    return drawn
