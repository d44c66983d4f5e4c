import numpy as np
import pytest
import torch
from safetensors.torch import save_file
from support import photographs
from torch import nn

from gantlet import InputError
from gantlet.metrics import likeness
from gantlet.metrics.perceptual import LPIPS, wavelet_distance

IMAGES = photographs(60)


def test_psnr_and_ssim_by_their_definitions():
    first, second = IMAGES[:1, :11, :11, :1] // 2, IMAGES[1:2, :11, :11, :1]
    assert likeness.psnr(first, first + 5) == pytest.approx(20 * np.log10(255 / 5))
    assert likeness.psnr(first, first) == likeness.PERFECT
    bell = np.exp(-(np.arange(-5, 6) ** 2) / 4.5)
    weights, x, y = np.outer(bell, bell).ravel(), first.ravel() / 255, second.ravel() / 255
    (a, b), spread = np.average([x, y], 1, weights), np.cov(x, y, aweights=weights, bias=True)
    expected = (2 * a * b + 1e-4) * (2 * spread[0, 1] + 9e-4) / ((a * a + b * b + 1e-4) * (spread.trace() + 9e-4))
    assert likeness.ssim(first, second) == pytest.approx(expected)


@pytest.mark.parametrize("change", [lambda own: own[:, :, ::-1], np.invert, lambda own: own.swapaxes(1, 2) // 2])
def test_a_changed_picture_finds_its_original_and_others_do_not(change):
    true, control = likeness.found(likeness.resemblance(change(IMAGES), IMAGES), IMAGES)
    assert true.all() and not control.any()
    assert likeness.found(likeness.resemblance(photographs(60, seed=1), IMAGES), IMAGES)[0].sum() < 5


def test_a_tie_finds_nothing_unless_the_originals_are_equal():
    assert not likeness.found(np.zeros((60, 60)), IMAGES)[0].any()
    twins = IMAGES[[0, 0, 1]]
    assert likeness.found(likeness.resemblance(twins, twins), twins)[0].all()


def test_coherence_tells_pictures_from_noise():
    noise = np.random.default_rng(0).permutation(IMAGES.ravel()).reshape(IMAGES.shape)
    assert likeness.coherence(IMAGES).mean() > 0.4 and abs(likeness.coherence(noise).mean()) < 0.02


def test_the_wavelet_distance_grows_with_the_damage():
    torch.manual_seed(0)
    pictures = torch.tensor(IMAGES).permute(0, 3, 1, 2) / 127.5 - 1
    none, slight, heavy = (
        wavelet_distance(pictures, pictures + own * torch.randn(pictures.shape)) for own in (0, 0.05, 0.5)
    )
    assert (none == 0).all() and (slight > 0).all() and (heavy > slight).all()


def test_lpips_is_the_weighted_distance_of_unit_features(tmp_path):
    torch.manual_seed(0)
    pool, relu = nn.MaxPool2d(3, 2), nn.ReLU()
    last = [own for _ in range(3) for own in (nn.Conv2d(6, 6, 3, padding=1), relu)]
    net = nn.Sequential(nn.Conv2d(3, 6, 11, 4, 2), relu, pool, nn.Conv2d(6, 6, 5, padding=2), relu, pool, *last)
    linear = {f"lin{at}.model.1.weight": torch.rand(1, 6, 1, 1) for at in range(5)}
    save_file(net.state_dict(prefix="features."), tmp_path / "net")
    save_file(linear, tmp_path / "linear")
    pair = torch.rand(2, 4, 3, 40, 40) * 2 - 1
    scaled = (pair - torch.tensor([-0.030, -0.088, -0.188])[:, None, None]) / torch.tensor([0.458, 0.448, 0.450])[
        :, None, None
    ]
    expected = sum(
        torch.conv2d(torch.sub(*(nn.functional.normalize(net[:end](own)) for own in scaled)) ** 2, weight).mean(
            (1, 2, 3)
        )
        for end, weight in zip((2, 5, 8, 10, 12), linear.values(), strict=True)
    )
    torch.testing.assert_close(LPIPS([tmp_path / "net", tmp_path / "linear"])(*pair), expected)
    for files, message in [("net", "another measure"), ("linear", "AlexNet or VGG16"), ("absent", "Cannot read")]:
        with pytest.raises(InputError, match=message):
            LPIPS(tmp_path / files)
