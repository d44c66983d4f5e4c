"""Every generator, on pictures and on a table: it learns the data, copies none of it, and says what it guarantees."""

import json

import numpy as np
import pandas as pd
import pytest
from support import SeededNoise, nearest_class, quick_release, shapes

import gantlet
from gantlet import catalog

ON_IMAGES = catalog.of_family(catalog.GENERATOR, catalog.IMAGE_GENERATOR)
ON_TABLES = catalog.of_family(catalog.GENERATOR)

BRIEF = {"rounds": 400, "width": 12, "batch": 48, "rate": 3e-3}
PRIVATE = {"rounds": 150, "width": 8, "batch": 96, "critic_steps": 2, "rate": 5e-3}
SETTINGS = {
    "wavelet-mixture": {"rounds": 40},
    "dp-mixture": {},
    "progan": BRIEF | {"rounds": 800},
    "stylegan": BRIEF | {"rounds": 900, "width": 16, "rate": 2e-3},
    "dp-mwgan": PRIVATE | {"rounds": 30, "rate": 1e-3},
    "gs-wgan": {"rounds": 200, "width": 6, "shards": 60, "rate": 5e-3},
    "pate-gan": {"rounds": 400, "width": 6, "shards": 60, "rate": 3e-3},
}


def options(method):
    private = method.guarantee == "dp"
    settings = SETTINGS.get(method.name, PRIVATE if private else BRIEF)
    return {"method": method.name, "settings": settings} | ({"epsilon": 200} if private else {})


def check_statement(method, release):
    privacy = release.privacy
    if method.guarantee == "dp":
        assert privacy["guarantee"] == "none" and privacy["epsilon"] == 200  # The test's noise is not secret.
        assert sum(step["share"] for step in privacy["steps"]) == pytest.approx(1, abs=1e-6)
    else:
        assert (privacy["guarantee"], privacy["epsilon"], privacy["steps"]) == ("empirical", None, [])


@pytest.mark.parametrize("method", ON_IMAGES, ids=lambda method: method.name)
def test_on_pictures(method, tmp_path):
    images, labels = shapes()
    release = quick_release((images, labels), tmp_path, rows=600, **options(method))
    check_statement(method, release)
    made = release.synthetic
    assert made.images.shape == (600, 12, 10, 1) and made.images.dtype == np.uint8
    found, distances = nearest_class(made.images)
    assert np.median(distances) < 0.5, "they are unlike the data"
    assert np.bincount(found, minlength=3).min() > 30, "a class is missing"
    assert nearest_class(made.images, (images, labels))[1].min() > 0, "one is a copy"
    assert len(np.unique(made.images, axis=0)) > 590
    if method.name == "infogan":
        assert pd.crosstab(made.labels, found).max(axis=1).sum() > 0.8 * 600, "they ignore their code"
    elif method.preset.get("conditional", "mixture" in method.name):
        assert (found == made.labels).mean() > 0.85, "they ignore their label"
    else:
        assert made.labels is None

    stored = gantlet.load(tmp_path)
    assert np.array_equal(stored.sample(40, seed=1).images, release.sample(40, seed=1).images)
    assert not np.array_equal(stored.sample(40).images, stored.sample(40).images)
    assert json.loads((tmp_path / "public/privacy.json").read_text()) == release.privacy


def linked(rows=4000):
    rng = np.random.default_rng(0)
    kind = rng.choice(3, rows, p=[0.5, 0.3, 0.2])
    return pd.DataFrame(
        {
            "kind": np.array(["cat", "dog", "hen"])[kind],
            "sound": np.array(["mew", "woof", "cluck"])[kind],
            "legs": np.where(kind == 2, "two", "four"),
            "tame": rng.choice(["yes", "no"], rows, p=[0.8, 0.2]),
        }
    )


@pytest.mark.parametrize("method", ON_TABLES, ids=lambda method: method.name)
def test_on_a_table(method, tmp_path):
    real = linked()
    chosen = options(method)
    if method.name == "began":  # An autoencoder finds little to say about four columns, unless it has the class.
        chosen["settings"] = BRIEF | {"conditional": True}
    release = quick_release(real, tmp_path, target="kind", **chosen)
    check_statement(method, release)
    made = release.synthetic
    assert list(made) == list(real) and not made.equals(real)
    shares = [own.value_counts(normalize=True) for own in (real, made.astype(str))]
    assert shares[0].sub(shares[1], fill_value=0).abs().sum() / 2 < 0.45  # Independent columns are 0.68 away.
    assert set(gantlet.sample(tmp_path, 20, where={"kind": "dog"})["kind"]) == {"dog"}


@pytest.mark.parametrize("method", catalog.of_family(catalog.IMAGE_GENERATOR), ids=lambda method: method.name)
def test_image_generators_refuse_tables(method):
    with pytest.raises(gantlet.InputError, match="image generator"):
        gantlet.release(linked(), method=method.name, noise=SeededNoise())


@pytest.mark.parametrize("method", ON_IMAGES, ids=lambda method: method.name)
def test_odd_sizes_in_colour(method):
    images = np.random.default_rng(0).integers(256, size=(200, 17, 35, 3), dtype=np.uint8)
    chosen = options(method)
    chosen["settings"] = chosen["settings"] | ({} if method.name == "dp-mixture" else {"rounds": 3})
    made = quick_release((images, np.arange(200) % 2), rows=5, **chosen).synthetic
    assert made.images.shape == (5, 17, 35, 3) and made.images.std() > 0
