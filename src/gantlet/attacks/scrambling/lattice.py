"""Place pixels by their likeness to each other alone. This suits photographs of any subject.

Pixels are most like those that they touch, so the graph of likenesses is nearly the grid, and its two
slowest modes are the grid's coordinates.
"""

import math
from collections.abc import Iterator

import numpy as np
import torch
from scipy.sparse import csr_array, eye_array
from scipy.sparse.csgraph import laplacian
from scipy.sparse.linalg import eigsh, spsolve
from torch import Tensor

from gantlet.attacks.scrambling.algebra import matched

_NEIGHBOURS = 8


def placements(distances: Tensor, height: int, width: int) -> Iterator[Tensor]:
    """Some guesses at the pixel of each cell."""
    cells, lattice = torch.cartesian_prod(torch.arange(height), torch.arange(width)).float(), _lattice(distances)
    sides, links = torch.tensor([height, width]), lattice.tocoo()
    points = _spread(lattice, cells, sides)
    lengths = np.linalg.norm(points[links.row] - points[links.col], axis=1)
    short = csr_array((links.data / (1 + (lengths / 4) ** 4), (links.row, links.col)), lattice.shape)
    starts = [points, _spread(short, cells, sides)]
    if 1 < sides.max() / sides.min() < 1.5:  # Either side may have the slowest mode.
        starts.append((starts[1] * (sides.flip(0) / sides).numpy())[:, ::-1])
    for start in starts:
        yield matched(-torch.cdist(cells, torch.from_numpy(_straightened(lattice, start)).float()).square())


def _linked(likeness: Tensor, most: int) -> csr_array:
    nearest = likeness.fill_diagonal_(-math.inf).topk(min(most, len(likeness) - 1)).indices.numpy()
    starts = np.arange(0, nearest.size + 1, nearest.shape[1])
    return csr_array((np.ones(nearest.size), nearest.ravel(), starts), likeness.shape)


def _lattice(distances: Tensor) -> csr_array:
    """Links between pixels that probably touch: those that stay most alike when all the others are known."""
    precision = torch.cholesky_inverse(torch.linalg.cholesky(1 - distances + 0.02 * torch.eye(len(distances))))
    scale = precision.diag().rsqrt()
    sure = _linked(-precision * scale * scale[:, None], 4)
    spacing = distances.topk(_NEIGHBOURS, largest=False).values.mean(1).clamp(min=1e-4).sqrt()
    likely = _linked(-distances / spacing / spacing[:, None], _NEIGHBOURS)
    likely = (likely + likely.T) / 2
    # One link between far places folds the whole sheet. Its ends have no neighbours in common.
    support = (likely @ likely / 2).minimum(1).power(2)
    return (sure * sure.T + 0.02 * likely) * support + 1e-4 * likely


def _spread(lattice: csr_array, cells: Tensor, sides: Tensor) -> np.ndarray:
    """A point for each pixel, from the lattice's two slowest modes."""
    count, target = len(cells), torch.cos(math.pi * (cells + 0.5) / sides) * 2**0.5
    modes = min(2 + int(sides.max() / sides.min() + 0.3), 10)  # A long side has several before the short one's.
    vectors = eigsh(laplacian(lattice).tocsc(), modes, sigma=-1e-4, v0=np.arange(count) + 1.0, tol=1e-6)[1]
    slow, step = torch.from_numpy(vectors[:, 1:]).float() * count**0.5, 1 + count // 1500

    def misfit(points: Tensor) -> float:
        gaps = torch.cdist(points[::step], target[::step]).square()
        return float(gaps.amin(0).mean() + gaps.amin(1).mean())

    turns = [torch.tensor([[a.cos(), -a.sin()], [a.sin(), a.cos()]]) for a in torch.arange(24) * math.pi / 24]
    pair = min((slow[:, [0, other]] @ turn for other in range(1, modes - 1) for turn in turns), key=misfit)
    for _ in range(3):
        left, _, right = torch.linalg.svd(pair.T @ target[torch.cdist(pair, target).argmin(1)])
        pair = pair @ left @ right
    return (pair.argsort(0).argsort(0) * sides / count - 0.5).double().numpy()


def _straightened(lattice: csr_array, points: np.ndarray) -> np.ndarray:
    """Move the points so that each link is one step along the axis that it most nearly follows."""
    links = lattice.tocoo()
    for _ in range(6):
        spans = points[links.row] - points[links.col]
        steps = np.sign(spans) * (np.abs(spans) >= np.abs(spans[:, ::-1]))
        weights = (links.data / (1 + 2 * np.square(spans - steps).sum(1))) ** 2
        pulls = np.stack([np.bincount(links.row, weights * own, len(points)) for own in steps.T], 1)
        springs = laplacian(csr_array((weights, (links.row, links.col)), lattice.shape))
        points = spsolve((springs + 1e-5 * eye_array(len(points))).tocsc(), pulls + 1e-5 * points)
    return points
