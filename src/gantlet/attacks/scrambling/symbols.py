"""Find which parts of the scrambled bytes carry a picture, and what brightness each of their symbols stands for.

A reused key puts the same part of every picture in the same place, under the same substitution. The
parts that matter most are those that a few principal components explain.
"""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.sparse import csr_array
from scipy.sparse.linalg import eigsh
from torch import Tensor

from gantlet.attacks.scrambling.algebra import components, unit

_WIDTHS = {4: 1.0, 8: 0.94, 1: 0.9}  # Nibbles, bytes and single bits, and how the evidence for each counts.
_NEIGHBOURS = 16
_ENOUGH_FOR_MEANS = 600  # Pictures. With fewer, each symbol's own mean is too noisy to go on with.
_REUSED = 0.02  # The share explained beyond chance, below which places mean nothing from one picture to the next.
_SYMBOLS = 2**25  # Parts times pictures, past which fewer pictures are used.


@dataclass(frozen=True)
class Parts:
    """Runs of `width` bits in a scrambled picture, numbered through all its bytes.

    `books` has for each part the level that each symbol stands for.
    """

    width: int
    places: np.ndarray
    books: Tensor

    def levels(self, pixels: np.ndarray) -> Tensor:
        return self.books.gather(1, symbols_at(pixels, self.width, self.places))


def symbols_at(pixels: np.ndarray, width: int, places: np.ndarray) -> Tensor:
    """A row for each part, and a column for each picture."""
    byte, within = np.divmod(places, 8 // width)
    values = pixels.reshape(len(pixels), -1).take(byte, 1) >> (within * width).astype(np.uint8)
    return torch.from_numpy(values & np.uint8(2**width - 1)).T.contiguous().long()


def leading_parts(pixels: np.ndarray, wanted: int, rng: np.random.Generator) -> Parts | None:
    """`wanted` of the parts that hold a value's top bits, with their meanings up to one inversion of them all."""
    drawn = rng.permutation(pixels[0].size)
    merit, width = max((weight * _merit(pixels[:1500], own, drawn[:1000]), own) for own, weight in _WIDTHS.items())
    if merit < _REUSED:
        return None
    parts = _learned(pixels, width, drawn[: round(1.03 * wanted)], wanted)
    inverted = _inverted(unit(parts.levels(pixels[:1500])))
    return Parts(width, parts.places, torch.where(inverted[:, None], 2**width - 1 - parts.books, parts.books))


def _learned(pixels: np.ndarray, width: int, drawn: np.ndarray, wanted: int) -> Parts:
    """The best explained parts of the `drawn` bytes."""
    places = (drawn[:, None] * (8 // width) + np.arange(8 // width)).ravel()
    symbols = symbols_at(pixels[: _SYMBOLS // len(places)], width, places)
    counts = tally(symbols, torch.ones(1, 1), width)
    raw = values = unit(symbols.float())
    # Alternating conditional expectations (Breiman and Friedman 1985). One component at first keeps them monotone.
    for rank in (1, 1, 1, 4, 12, 36):
        _, _, scores = components(values, min(rank, len(pixels) // 8))
        own, plain = values @ scores, raw @ scores
        loadings = own.where(own.norm(dim=1, keepdim=True) > plain.norm(dim=1, keepdim=True), plain)
        sums = tally(symbols, loadings @ scores.T, width)
        books = code_books(sums, counts)
        values = unit((books if len(pixels) < _ENOUGH_FOR_MEANS else sums / counts.clamp(min=1)).gather(1, symbols))
    best = (values @ scores).norm(dim=1).argsort(descending=True)[:wanted]
    return Parts(width, places[best.numpy()], books[best])


def tally(symbols: Tensor, values: Tensor, width: int) -> Tensor:
    """For each part and symbol, the sum of the values where it occurs."""
    return torch.zeros(len(symbols), 2**width).scatter_add_(1, symbols, values.expand(symbols.shape))


def _merit(pixels: np.ndarray, width: int, drawn: np.ndarray) -> float:
    """How well the best parts of this width explain each other, beyond chance, in pictures that taught nothing."""
    seen, unseen = np.split(pixels, [2 * len(pixels) // 3])
    values = unit(_learned(seen, width, drawn, len(drawn)).levels(unseen))
    shuffled = values.gather(1, torch.rand(values.shape).argsort(1))
    real, chance = (components(own, min(10, len(unseen) // 8))[1].square().sum() for own in (values, shuffled))
    return float(real - chance) / len(values)


def code_books(sums: Tensor, counts: Tensor) -> Tensor:
    """The level of each symbol, from the sum of a centred prediction where it occurs.

    All parts use one kind of substitution: inversions, masks, offsets, or any at all. A freer kind fits
    noise too, so it must fit clearly better.
    """
    size, pictures = sums.shape[1], counts[0].sum()
    plain = torch.arange(size)

    def fit(books: Tensor, product: str) -> Tensor:
        total, squares, cross = (
            torch.einsum(product, *pair) for pair in ((counts, books), (counts, books**2), (sums, books))
        )
        return cross / (squares - total**2 / pictures).clamp(min=1e-3).sqrt()

    ranks = (sums / counts.clamp(min=1)).argsort(1).argsort(1).float()
    masks, offsets = plain ^ plain[:, None], (plain + plain[:, None]) % size
    choices = [(0.65 * float(fit(ranks, "ps,ps->p").sum()), ranks)]
    for weight, family in (
        (1.0, masks[[0, -1]]),
        (0.98 - 8 / float(pictures), masks),
        (0.8, torch.cat([offsets, size - 1 - offsets])),
    ):
        best, picks = fit(family.float(), "ps,ks->pk").max(1)
        choices.append((weight * float(best.sum()), family[picks].float()))
    return max(choices, key=lambda choice: choice[0])[1]


def _inverted(values: Tensor) -> Tensor:
    """The parts to invert, so that each agrees in sign with those that it follows most closely."""
    count, rows = min(_NEIGHBOURS + 1, len(values)), []
    for stretch in values.split(2048):
        correlations = stretch @ values.T
        nearest = correlations.abs().topk(count).indices
        rows.append((nearest, correlations.gather(1, nearest) ** 3))
    nearest, weights = (torch.cat(own).numpy().ravel() for own in zip(*rows, strict=True))
    graph = csr_array(
        (weights.astype(float) + 1e-9, nearest, np.arange(0, len(nearest) + 1, count)), (len(values),) * 2
    )
    graph = graph + graph.T
    scale = (abs(graph).sum(1) + 1) ** -0.5
    _, vector = eigsh(graph * scale * scale[:, None], 1, which="LA", v0=np.ones(len(values)), tol=1e-4)
    return torch.from_numpy(vector[:, 0] < 0)
