import numpy as np
import pytest
from scipy.spatial.distance import cdist
from support import patients

from gantlet import catalog
from gantlet.attacks.space import Lookup, Samples, Space, nearest
from gantlet.data.frames import from_frame
from gantlet.data.schema import Schema
from gantlet.metrics.aligned import align


@pytest.mark.parametrize("count", [1, 5, 9000])
def test_the_nearest_point_is_exact(count):
    rng = np.random.default_rng(0)
    queries, points = (rng.normal(size=(rows, 6)).astype(np.float32) for rows in (700, count))
    found, distances = nearest(queries, points, 4)
    assert distances[:, 0] == pytest.approx(cdist(queries, points).min(axis=1), abs=1e-4)
    assert distances == pytest.approx(np.take_along_axis(cdist(queries, points), found, axis=1), abs=1e-4)


@pytest.mark.parametrize("name", ["copy-check", "hitting-rate", "hamming-test", "gan-leaks", "domias"])
def test_rows_in_reverse_order_get_scores_in_reverse_order(name):
    fields, (targets, synthetic, reference) = align([from_frame(patients(300, seed)) for seed in range(3)], Schema())
    rng = np.random.default_rng(0)
    space = Space(reference, [len(field.words) for field in fields], rng)
    samples = Samples(space, synthetic, np.zeros((300, 0), dtype=int), reference, rng)
    attack = catalog.recipe(catalog.find(name, catalog.TABLE_ATTACK, catalog.SAMPLE_ATTACK))
    forward, backward = (attack.play(Lookup(samples, targets.take(slice(None, None, step)))) for step in (1, -1))
    assert len(set(forward)) > 1
    assert forward == pytest.approx(backward[::-1])
