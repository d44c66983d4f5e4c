"""Private k-means within each class, with a mean and a covariance for each cluster.

Everything here reads rows through `PrivateTensors`, so it is differentially private at the rho that
it is given. Sums are taken of residuals from earlier answers, which are shorter and so need less noise.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from gantlet.privacy.private_tensors import Grouped, PrivateTensors

_MOST_CLUSTERS = 400  # Over all classes, where that leaves each class one.


@dataclass(frozen=True)
class Clusters:
    """Cluster i is of the class `owners[i]`. A row belongs to the nearest of its class's `centres`.

    Distances are taken along the main `directions`, in which the data has these `variances`.
    """

    owners: Tensor
    centres: Tensor
    directions: Tensor
    variances: Tensor
    means: Tensor
    sizes: Tensor

    def assign(self, rows: Tensor, labels: Tensor) -> Tensor:
        closeness = rows @ self.directions @ self.centres.T - self.centres.square().sum(1) / 2
        return closeness.masked_fill(self.owners != labels[:, None], -math.inf).argmax(1)


def _bound(data: PrivateTensors, rho: float, grouped: Grouped, quantile: float) -> tuple[float, float]:
    """A clipping bound, and what is left of `rho`. A rough one will do, so many rows make it nearly free."""
    spent = float(np.clip((150 * data.limit / data.rows) ** 2 / 2, 1e-3 * rho, 0.15 * rho))
    return data.norm("clipping bounds", spent, lambda *batch: grouped(*batch)[0], quantile), rho - spent


def shifts(data: PrivateTensors, step: str, rho: float, grouped: Grouped, sizes: Tensor) -> Tensor:
    """Each group's mean vector, with each coordinate shrunk toward 0 as far as noise drowns it."""
    bound, rho = _bound(data, rho, grouped, 0.7)
    sums, scale = data.sums(step, rho, grouped, len(sizes), bound)
    sizes = sizes.clamp(min=1)[:, None]
    noise = (scale / sizes) ** 2
    signal = (((sums / sizes) ** 2 - noise) * sizes**2).sum(0) / sizes.square().sum()
    signal = functional.avg_pool1d(signal[None], 15, 1, 7, count_include_pad=False)[0].clamp(min=0)
    return sums / sizes * (signal / (signal + noise))


def find_clusters(
    data: PrivateTensors, counts: Tensor, rho: float, leading: int, dimensions: int, each: int
) -> Clusters:
    """Cluster vectors, of which the first `leading` coordinates decide the `dimensions` main directions.

    A class gets `each` clusters, or if that is 0 as many as its size and the budget can support.
    """
    centre = shifts(data, "overall mean", 0.02 * rho, lambda rows, labels: (rows, 0 * labels), counts.sum()[None])
    class_means = centre + shifts(data, "class means", 0.11 * rho, lambda rows, labels: (rows - centre, labels), counts)

    def centred(rows: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        return (rows - centre)[:, :leading], 0 * labels

    bound, left = _bound(data, 0.37 * rho, centred, 0.3)
    variances, axes = torch.linalg.eigh(data.products("main directions", left, centred, 1, bound)[0][0].double())
    axes = axes.flip(1)[:, :dimensions].float()
    axes *= axes.gather(0, axes.abs().argmax(0, keepdim=True)).sign()  # A resumed run must find the same signs.
    directions = functional.pad(axes, (0, 0, 0, centre.shape[1] - len(axes)))

    supported = (counts * math.sqrt(rho) / data.limit / 60) ** 0.6
    numbers = (supported * 0 + each if each else supported.round()).clamp(
        1, max(_MOST_CLUSTERS // len(counts), each, 1)
    )
    owners = torch.arange(len(counts), device=counts.device).repeat_interleave(numbers.long())
    means = class_means[owners]
    jitter = 1e-3 * bound * torch.randn(len(owners), directions.shape[1]).to(directions)
    spread = (variances.flip(0)[:dimensions].float() / data.rows).clamp(min=1e-4 * bound**2 / leading)
    clusters = Clusters(owners, means @ directions + jitter, directions, spread, means, (counts / numbers)[owners])

    passes = int(np.clip(1 + math.sqrt(float(numbers.max())) * 1.3, 3, 7)) if len(owners) > len(counts) else 0
    for _ in range(passes):
        clusters = _moved(data, clusters, 0.2 * rho / passes)
    if passes:
        sizes, _ = data.count("cluster sizes", 0.01 * rho, clusters.assign, len(owners))
        means = means + (clusters.centres - means @ directions) @ directions.T
        clusters = replace(clusters, sizes=sizes.clamp(min=1), means=means)
    change = shifts(data, "cluster means", (0.29 if passes else 0.5) * rho, _residuals(clusters), clusters.sizes)
    return replace(clusters, means=clusters.means + change)


def _residuals(clusters: Clusters, view: Callable[[Tensor], Tensor] = lambda rows: rows) -> Grouped:
    def grouped(rows: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        members = clusters.assign(rows, labels)
        return view(rows - clusters.means[members]), members

    return grouped


def _moved(data: PrivateTensors, clusters: Clusters, rho: float) -> Clusters:
    """One pass of Lloyd's algorithm."""

    def offsets(rows: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        members = clusters.assign(rows, labels)
        return rows @ clusters.directions - clusters.centres[members], members

    sizes, scale = data.count("k-means sizes", 0.1 * rho, clusters.assign, len(clusters.owners))
    change = shifts(data, "k-means", 0.9 * rho, offsets, sizes.clamp(min=3 * scale))
    return replace(clusters, centres=clusters.centres + change)


def find_factors(data: PrivateTensors, clusters: Clusters, rho: float) -> Tensor:
    """For each cluster, a square root of its covariance along the main directions.

    A cluster departs from its class's covariance, and a class from the overall one, only as far as
    stands out of the noise.
    """
    scales = clusters.variances**0.25  # Half-way to white: the noise is even, but large directions matter more.
    grouped = _residuals(clusters, lambda rows: rows @ clusters.directions / scales)
    bound, rho = _bound(data, rho, grouped, 0.35)
    sums, scale = data.products("covariances", rho, grouped, len(clusters.owners), bound)
    same = (clusters.owners[:, None] == clusters.owners).float()
    sizes, class_sizes = clusters.sizes[:, None, None], (same @ clusters.sizes)[:, None, None]
    covariances = sums.sum(0) / sizes.sum()
    class_noise = scale * same.sum(1).sqrt()[:, None] / class_sizes[:, 0]
    covariances = covariances + _denoised(torch.tensordot(same, sums, 1) / class_sizes - covariances, class_noise)
    covariances += _denoised(sums / sizes - covariances, scale / sizes[:, 0]) * (same.sum(1) > 1)[:, None, None]
    values, vectors = torch.linalg.eigh(covariances * 1.25)  # Clipping most rows shrinks them by about this much.
    return scales[:, None] * (vectors * values.clamp(min=0).sqrt()[:, None]) @ vectors.mT


def find_leftovers(data: PrivateTensors, clusters: Clusters, rho: float) -> Tensor:
    """Each coordinate's spread around the clusters' means, apart from the main directions. Neighbours are alike."""
    residuals = _residuals(clusters, lambda rows: (rows - rows @ clusters.directions @ clusters.directions.T).abs())

    def pooled(rows: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        return residuals(rows, labels)[0], 0 * labels

    bound, rho = _bound(data, rho, pooled, 0.8)
    means = data.sums("fine detail", rho, pooled, 1, bound)[0] / data.rows
    return functional.avg_pool1d(means, 9, 1, 4, count_include_pad=False)[0].clamp(min=0) * math.sqrt(math.pi / 2)


def _denoised(matrices: Tensor, scales: Tensor) -> Tensor:
    """Shrink eigenvalues by the edge of those that symmetric noise alone would have."""
    values, vectors = torch.linalg.eigh(matrices)
    values = values.sign() * (values**2 - 3.2 * matrices.shape[-1] * scales**2).clamp(min=0).sqrt()
    return (vectors * values[:, None]) @ vectors.mT
