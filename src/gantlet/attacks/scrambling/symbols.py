"""Find which parts of the scrambled bytes carry a picture, and what brightness each of their symbols stands for.

A reused key puts the same part of every picture in the same place, under the same substitution. The
parts that matter most are those that a few principal components explain.
"""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import eigsh
from torch import Tensor
from torch.nn.functional import normalize

from gantlet.attacks.scrambling.algebra import components, unit

_WIDTHS = {4: 1.0, 8: 1.0, 1: 0.9}  # Nibbles, bytes and single bits, and how the evidence for each counts.
_NEIGHBOURS, _LINKED, _FLAT = 16, 0.75, 0.97
_ENOUGH_FOR_MEANS = 600  # Pictures. With fewer, each symbol's own mean is too noisy to go on with.
_REUSED = 0.02  # The share explained beyond chance.
_SYMBOLS = 2**25  # Parts times pictures, past which fewer pictures are used.


@dataclass(frozen=True)
class Parts:
    """Runs of `width` bits in a scrambled picture, numbered through all its bytes.

    `books` has for each part the level that each symbol stands for.
    """

    width: int
    places: np.ndarray
    books: Tensor

    def take(self, rows: Tensor) -> "Parts":
        return Parts(self.width, self.places[rows.numpy()], self.books[rows])

    def levels(self, pixels: np.ndarray) -> Tensor:
        return self.books.gather(1, symbols_at(pixels, self.width, self.places))


def symbols_at(pixels: np.ndarray, width: int, places: np.ndarray) -> Tensor:
    """A row for each part, and a column for each picture."""
    byte, within = np.divmod(places, 8 // width)
    values = pixels.reshape(len(pixels), -1).take(byte, 1) >> (within * width).astype(np.uint8)
    return torch.from_numpy(values & np.uint8(2**width - 1)).T.contiguous().long()


def is_reused(pixels: np.ndarray, rng: np.random.Generator) -> bool:
    """Whether places mean anything from one picture to the next."""
    return _merit(pixels[:600], 4, rng.permutation(pixels[0].size)[:500]) > _REUSED or (
        len(pixels) > 600 and _merit(pixels[:1500], 8, rng.permutation(pixels[0].size)[:500]) > _REUSED
    )


def leading_parts(pixels: np.ndarray, reference: np.ndarray, share: float, rng: np.random.Generator) -> Parts:
    """A part with top bits for each value of a reference picture, and its meaning, up to one inversion of them all.

    They are sought among this `share` of the bytes.
    """
    drawn, wanted = rng.permutation(pixels[0].size), reference[0].size
    _, width = max((weight * _merit(pixels[:1500], own, drawn[:1000]), own) for own, weight in _WIDTHS.items())
    parts, counts, explained = _learned(pixels, width, drawn[: round(1.03 * share * len(drawn))])
    best = _high_nibbles(parts.books, counts, explained, reference) if width == 4 else explained.topk(wanted).indices
    parts, counts = parts.take(best), counts[best]
    signs = _signs(unit(parts.levels(pixels[:1500])))
    books = torch.where(signs[:, None] < 0, 2**width - 1 - parts.books, parts.books)
    # A part that follows no other, such as one of a plain background, is turned to have the usual levels.
    levels = torch.zeros_like(counts).scatter_add_(1, books.long(), counts)
    usual = (levels[signs != 0].sum(0) + 1).log()
    astray = (signs == 0) & (levels @ usual.flip(0) > levels @ usual)
    return Parts(width, parts.places, torch.where(astray[:, None], 2**width - 1 - books, books))


def _flatness(counts: Tensor) -> Tensor:
    """The share of each part's commonest symbol."""
    return counts.amax(1) / counts.sum(1)


def _high_nibbles(books: Tensor, counts: Tensor, explained: Tensor, reference: np.ndarray) -> Tensor:
    """The best explained nibbles, and those whose levels are distributed as the reference's high ones are.

    On a plain background low nibbles are well explained too, and high ones have nothing to explain. So as
    many flat nibbles are taken as the reference has flat values.
    """
    places = np.arange(2 * reference[0].size)
    low, high = tally(symbols_at(reference[:1000], 4, places), torch.ones(1, 1), 4).view(-1, 2, 16).unbind(1)
    levels = torch.zeros_like(counts).scatter_add_(1, books.long(), counts)

    def likelihood(known: Tensor) -> Tensor:
        logs = normalize(known[torch.randperm(len(known))[:1000]] + 0.5, 1).log()
        return (levels @ torch.cat([logs, logs.flip(1)]).T).logsumexp(1)

    order = (explained + 0.35 * ((likelihood(high) - likelihood(low)) / 4).tanh()).argsort(descending=True)
    flat = _flatness(counts[order]) > _FLAT
    due = flat & (flat.cumsum(0) <= (_flatness(high) > _FLAT).sum())
    return order[(flat.int() - 2 * due).argsort(stable=True)[: len(high)]]


def _learned(pixels: np.ndarray, width: int, drawn: np.ndarray) -> tuple[Parts, Tensor, Tensor]:
    """The parts of the `drawn` bytes, how often each has each symbol, and the share of it that is explained."""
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
    return Parts(width, places, books), counts, (values @ scores).square().sum(1)


def tally(symbols: Tensor, values: Tensor, width: int) -> Tensor:
    """For each part and symbol, the sum of the values where it occurs."""
    return torch.zeros(len(symbols), 2**width).scatter_add_(1, symbols, values.expand(symbols.shape))


def _merit(pixels: np.ndarray, width: int, drawn: np.ndarray) -> float:
    """How well the best parts of this width explain each other, beyond chance, in pictures that taught nothing."""
    seen, unseen = np.split(pixels, [2 * len(pixels) // 3])
    parts, _, explained = _learned(seen, width, drawn)
    values = unit(parts.take(explained.topk(len(drawn)).indices).levels(unseen))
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


def _signs(values: Tensor) -> Tensor:
    """1 or -1 for each part, so that it agrees with those that it follows closely. 0 outside the largest such group."""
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
    closest = np.median(np.abs(weights).reshape(-1, count)[:, 1])
    _, groups = connected_components(abs(graph) > min(_LINKED**3, 0.6 * closest))
    kept, signs = np.flatnonzero(groups == np.bincount(groups).argmax()), torch.zeros(len(values))
    if len(kept) > 2:
        graph = graph[kept][:, kept]
        scale = abs(graph).sum(1) ** -0.5
        _, vector = eigsh(graph * scale * scale[:, None], 1, which="LA", v0=np.ones(len(kept)), tol=1e-4)
        signs[kept] = torch.from_numpy(np.sign(vector[:, 0])).float()
    return signs
