"""`dp-mixture` (after Acs et al. 2018): private k-means, then a private model of each cluster.

Differentially private at the ledger's budget. A cluster's model is a Gaussian for pictures and
independent columns for tables, where the paper trains a network: sums need far less budget.
"""

import math
from dataclasses import dataclass
from typing import Annotated

import numpy as np
import torch
from torch.nn import functional

from gantlet.gans.task import Task
from gantlet.nets.mixtures import ImageMixture, Mixture, TableMixture
from gantlet.nets.spaces import ImageSpace, TableSpace
from gantlet.nets.wavelets import cosines
from gantlet.synth.clusters import Clusters, find_clusters, find_factors, find_leftovers


@dataclass(frozen=True, kw_only=True)
class Config:
    """`clusters` is the number for each class; with 0, it and `dimensions` follow the data's size and the budget.

    `warp` is how far pictures are bent.
    """

    clusters: Annotated[int, 0, 100] = 0
    dimensions: Annotated[int, 0, 200] = 0
    warp: Annotated[float, 0, 5] = 1.0


def dp_mixture(task: Task, config: Config) -> Mixture:
    return fit_mixture(task, config, task.private.ledger.left, finished=False)


@torch.no_grad()
def fit_mixture(task: Task, config: Config, rho: float, finished: bool) -> Mixture:
    """A mixture that costs `rho`. If it is to be `finished`, it has an untrained network for that."""
    task.run.progress("Clustering", 0)
    rho *= 1 - 1e-9
    detail = (task.private.rows * math.sqrt(rho) / task.private.limit) ** (1 / 3)
    dimensions = config.dimensions or int(np.clip(1.8 * detail, 2, 80))
    mixture: Mixture
    if isinstance(task.space, ImageSpace):
        mixture, clusters = _of_images(task, task.space, config, rho, int(9 * detail), dimensions, finished)
    else:
        mixture, clusters = _of_rows(task, task.space, config, rho, dimensions, finished)
    mixture.weights.copy_(functional.one_hot(clusters.owners, task.classes).T * clusters.sizes)
    return task.run.place(mixture)


def _of_images(
    task: Task, space: ImageSpace, config: Config, rho: float, leading: int, dimensions: int, finished: bool
) -> tuple[ImageMixture, Clusters]:
    waves, frequencies = (own.to(task.run.device) for own in cosines(space))
    gains = frequencies.sqrt()[:, None]  # Fine detail is faint, so it is raised toward the noise's level.
    data = task.private.map(lambda rows, labels: (rows.flatten(1) @ (waves * gains).T, labels)).stored()
    leading = int(np.clip(leading, dimensions, len(waves)))
    clusters = find_clusters(
        data, task.counts.to(waves), 0.55 * rho, leading, min(dimensions, leading), config.clusters
    )
    mixture = ImageMixture(
        space, task.classes, len(clusters.owners), clusters.directions.shape[1], config.warp, finished
    )
    mixture.means.copy_(clusters.means @ (waves / gains))
    mixture.directions.copy_(clusters.directions.T @ (waves / gains))
    mixture.factors.copy_(find_factors(data, clusters, 0.42 * rho))
    # Real detail is sparse, so a Gaussian of its full spread would look like noise.
    mixture.spectrum.copy_(0.7 * find_leftovers(data, clusters, 0.03 * rho) / gains[:, 0])
    mixture.rein_in()
    return mixture, clusters


def _of_rows(
    task: Task, space: TableSpace, config: Config, rho: float, dimensions: int, finished: bool
) -> tuple[TableMixture, Clusters]:
    counts = task.counts.to(task.run.device)
    clusters = find_clusters(task.private, counts, rho, space.size, min(dimensions, space.size), config.clusters)
    mixture = TableMixture(space, task.classes, len(clusters.owners), 16, finished)
    floor = space.normalise(space.counts[None].to(counts)) / 30
    mixture.means.copy_(space.raked(clusters.means.maximum(floor), clusters.sizes).log())
    return mixture, clusters
