"""The two networks that learn from scrambled pictures: the classifier, and SIA-GAN."""

import numpy as np
import pytest
import torch
from support import photographs, shapes
from torch.utils.data import DataLoader, TensorDataset

import gantlet
from gantlet import LE, SIAGAN, InputError, Key

KEY = Key(bytes(32))


def test_a_classifier_learns_scrambled_pictures_and_refuses_others(tmp_path):
    def scrambled(seed, key=KEY):
        return gantlet.scramble(shapes(600, seed, channels=3), key=key, shared_key=True, settings={"block": 2})

    test = scrambled(1)
    options = {"method": "adaptation-net", "settings": {"steps": 120, "width": 8, "batch": 64}, "seed": 0}
    trained = gantlet.train(scrambled(0), tmp_path, holdout=test, **options)
    predictions = gantlet.predict(tmp_path / "public", test)["prediction"]
    assert (predictions == test["labels"]).mean() > 0.9 and predictions.equals(trained.predict(test)["prediction"])
    assert (
        trained.guarantee == "empirical" and trained.model.net.design["block"] == 2 and "holdout" in trained.notes[-1]
    )
    for data, message in [
        (scrambled(1, Key()), "but these have 'ele"),
        (shapes(5, channels=3), "but these have 'no seal"),
        (photographs(3), "Resize pictures before"),
    ]:
        with pytest.raises(InputError, match=message):
            gantlet.predict(tmp_path / "public", data)
    with pytest.raises(InputError, match="no privacy guarantee"):
        gantlet.train(test, epsilon=1, **options)


def loader(count, seed):
    images = torch.tensor(photographs(count, seed, (8, 8, 3))).permute(0, 3, 1, 2) / 255
    return DataLoader(TensorDataset(images, (images.mean((1, 2, 3)) * 4).long()), 50)


def test_sia_gan_recovers_structure_from_le():
    le, test = LE(KEY, block=2), loader(200, 1)
    attack = SIAGAN(num_classes=4, seed=0, settings={"width": 8, "critic_width": 8, "rate": 1e-3})
    figures = attack.fit(loader(1000, 0), le, epochs=8, real=loader(1000, 2)).evaluate(test, le)
    scrambled, recovered, control = (figures[name] for name in ("scrambled", "recovered", "control"))
    assert set(recovered) == {"psnr", "ssim", "wavelet_distance", "found", "gallery"}
    assert recovered["psnr"] > max(control["psnr"], scrambled["psnr"]) + 2
    assert recovered["ssim"] > max(control["ssim"], scrambled["ssim"]) + 0.15
    assert attack.config.block == 2 and attack(le(images := next(iter(test))[0])).shape == images.shape


def test_the_papers_size_has_its_widths():
    config = SIAGAN(10, size="paper", adaptation=False).config
    assert (config.width, config.critic_width, config.batch, config.rate, config.adaptation) == (
        64,
        128,
        64,
        1e-4,
        False,
    )


def test_sia_gan_runs_in_an_audit():
    images, settings = photographs(40), {"rounds": 2, "width": 2, "critic_width": 2}
    report = gantlet.audit_scrambler(
        (LE(KEY)(images), np.arange(40) % 2), photographs(40, 1), method="sia-gan", settings=settings
    )
    assert report.best == "sia-gan" and report.recovered.shape == images.shape


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: SIAGAN().evaluate(loader(4, 0), LE()), "Call fit first"),
        (lambda: SIAGAN(1).fit(loader(40, 0), LE()), "num_classes is 1"),
        (lambda: SIAGAN().fit(loader(4, 0).dataset, LE()), "DataLoader"),
        (lambda: SIAGAN().fit(loader(4, 0), LE(), real=photographs(4)), "real pictures are shaped"),
        (lambda: SIAGAN(size="huge"), "'cpu' or 'paper'"),
    ],
)
def test_misuse_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()
