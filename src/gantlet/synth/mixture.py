"""The generator: a mixture of product distributions, fitted to noisy marginals by gradient descent."""

import numpy as np

from gantlet.privacy.private_marginals import Views

_FLOOR = 1e-9  # Keeps products of probabilities clear of denormal numbers, which are slow.


class _Adam:
    """Multiplicative steps: Adam on the logarithms of probabilities."""

    def __init__(self, like: np.ndarray) -> None:
        self._mean, self._square, self._steps = np.zeros_like(like), np.zeros_like(like), 0

    def factors(self, gradient: np.ndarray, rate: float) -> np.ndarray:
        self._steps += 1
        self._mean += 0.1 * (gradient - self._mean)
        self._square += 0.02 * (gradient * gradient - self._square)
        rate *= (1 - 0.98**self._steps) ** 0.5 / (1 - 0.9**self._steps)
        return np.exp(-rate * self._mean / (np.sqrt(self._square) + 1e-8))


class Mixture:
    """`probabilities[cell, k]` is the chance of a cell within its column in component k.

    With P for those and w for the components' `weights`, all two-way marginals are the one
    product P diag(w) P^T, and the gradient is one more. The loss is the measurements' negative
    log-likelihood plus a prior against links that they do not call for.
    """

    def __init__(
        self, views: Views, shares: np.ndarray, components: int, shrinkage: float, rng: np.random.Generator
    ) -> None:
        self._views, self._shrinkage = views, shrinkage
        sizes = np.diff(views.cell_starts)
        self._column = np.repeat(np.arange(len(sizes)), sizes)
        self._in_column = (self._column == np.arange(len(sizes))[:, None]).astype(np.float32)
        self._across = (self._column != self._column[:, None]).astype(np.float32)
        self._freedom = np.maximum(np.outer(sizes - 1, sizes - 1), 1).astype(np.float32)
        self.probabilities = (shares[:, None] * rng.lognormal(size=(len(shares), components))).astype(np.float32)
        self.weights = np.full(components, 1 / components, dtype=np.float32)
        self._normalise()
        self._optimisers = _Adam(self.probabilities), _Adam(self.weights)
        # Entry `_entries[i]` of the measurements includes the pair of cells at flat position `_pairs[i]`.
        self._pairs, self._entries = np.zeros(0, dtype=np.intp), np.zeros(0, dtype=np.intp)
        self._targets, self._precisions = np.zeros(0), np.zeros(0)

    def marginals(self) -> np.ndarray:
        """The share of rows in each pair of cells; the diagonal holds the one-way marginals."""
        pairs = (self.probabilities * self.weights) @ self.probabilities.T
        pairs *= self._across
        np.fill_diagonal(pairs, self.probabilities @ self.weights)
        return pairs

    def observe(self, first: int, second: int, shares: np.ndarray, variances: np.ndarray | float) -> None:
        """Add a noisy marginal of two views, or of one if they are the same."""
        views, width = self._views, len(self._column)
        rows, columns = (np.arange(width)[views.cells(views.columns[view])] for view in (first, second))
        if first == second:
            pairs, entries = rows * (width + 1), views.groupings[first]
        else:
            pairs = (rows[:, None] * width + columns).ravel()
            entries = (views.groupings[first][:, None] * shares.shape[1] + views.groupings[second]).ravel()
        self._pairs = np.concatenate([self._pairs, pairs])
        self._entries = np.concatenate([self._entries, entries + len(self._targets)])
        self._targets = np.append(self._targets, shares)
        self._precisions = np.append(self._precisions, np.ones(shares.shape) / variances)

    def fit(self, steps: int, first_rate: float, last_rate: float) -> None:
        for step, rate in enumerate(np.geomspace(first_rate, last_rate, steps).tolist()):
            pairs = self.marginals()
            if step % 3 == 0:  # The prior costs a matrix inverse, and moves slowly.
                prior = self._prior_gradient(pairs)
            gradient = self._likelihood_gradient(pairs)
            one_way = np.diag(gradient)[:, None]
            slopes = ((gradient + gradient.T) * self._across + prior) @ self.probabilities
            by_component = ((slopes / 2 + one_way) * self.probabilities).sum(axis=0)
            slopes += one_way
            slopes -= (self._in_column @ (slopes * self.probabilities))[self._column]
            slopes *= self.probabilities
            self.probabilities *= self._optimisers[0].factors(slopes, rate)
            self.weights *= self._optimisers[1].factors(by_component - by_component @ self.weights, rate / 5)
            self._normalise()

    def _normalise(self) -> None:
        self.probabilities /= (self._in_column @ self.probabilities)[self._column]
        np.maximum(self.probabilities, _FLOOR, out=self.probabilities)
        self.weights = np.maximum(self.weights / self.weights.sum(), 0.1 / len(self.weights))
        self.weights /= self.weights.sum()

    def _likelihood_gradient(self, pairs: np.ndarray) -> np.ndarray:
        fitted = np.bincount(self._entries, pairs.ravel()[self._pairs], len(self._targets))
        pulls = (self._precisions * (fitted - self._targets)).astype(np.float32)
        gradient = np.zeros(pairs.size, dtype=np.float32)
        np.add.at(gradient, self._pairs, pulls[self._entries])
        return gradient.reshape(pairs.shape)

    def _prior_gradient(self, pairs: np.ndarray) -> np.ndarray:
        """Shrink the direct links, which are the blocks of the inverse correlation matrix.

        An unmeasured pair is then linked only through measured ones, as in a graphical model. The
        pull weakens with a block's size, so it removes noise and leaves strong links alone.
        """
        scales = 1 / np.sqrt(np.diag(pairs) + 1e-5)
        scaling = scales * scales[:, None]
        correlations = pairs * scaling
        np.fill_diagonal(correlations, 2)  # A ridge of 1: one column may determine another.
        inverse = np.linalg.inv(correlations)
        links = inverse * self._across
        sizes = np.sqrt(self._in_column @ (links * links) @ self._in_column.T / self._freedom)
        pulls = (self._shrinkage / (sizes + 0.003) ** 2)[self._column][:, self._column]
        return -(inverse @ (pulls * links) @ inverse) * scaling * self._across
