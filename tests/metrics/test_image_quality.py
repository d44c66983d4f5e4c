import numpy as np
import pytest

from gantlet.metrics.image_quality import earth_movers_distance, frechet_distance, inception_score, quality

REAL, OTHER = np.random.default_rng(0).normal(size=(2, 1500, 4))


def test_the_inception_style_score_counts_clear_classes():
    assert inception_score(np.eye(5)) == pytest.approx(5)
    assert [inception_score(np.full((9, 5), 0.2)), inception_score(np.eye(5)[[0, 0]])] == pytest.approx([1, 1])


def test_distances_have_their_textbook_values():
    assert frechet_distance(REAL, 3 * OTHER + 1) == pytest.approx(4 * (1 + 2**2), rel=0.06)
    assert earth_movers_distance(REAL[:200], REAL[199::-1] + np.array([3, 4, 0, 0])) == pytest.approx(5)


def test_precision_and_coverage_tell_collapse_from_noise():
    fair, collapsed, noisy = (quality(REAL, own) for own in (OTHER, 0.05 * OTHER, 6 * OTHER))
    assert min(fair["precision"], fair["coverage"], collapsed["precision"]) > 0.9
    assert collapsed["coverage"] < 0.05 and noisy["precision"] < 0.1
