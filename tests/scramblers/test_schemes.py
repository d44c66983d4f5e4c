"""Each scheme inverts exactly, and is what its definition says."""

from itertools import permutations

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import photographs

from gantlet import ELE, LE, PE, EtC, InputError, Key, RandomPE
from gantlet.scramblers import schemes
from gantlet.scramblers.blocks import to_blocks, to_nibbles, turned
from gantlet.scramblers.keys import Streams

KEY = Key(bytes(32))
CHOICES = [(scheme, own) for scheme in schemes.SCHEMES.values() for own in (False, True) if own or scheme.shares_keys]


def noise(*shape, seed=0):
    return np.random.default_rng(seed).integers(256, size=shape, dtype=np.uint8)


@pytest.mark.parametrize(("scheme", "per_image"), CHOICES)
@given(
    secret=st.binary(min_size=32, max_size=32),
    sizes=st.tuples(*[st.integers(1, 5)] * 4),
    block=st.sampled_from([2, 3, 4, 8]),
)
def test_every_scheme_inverts_exactly(scheme, per_image, secret, sizes, block):
    scrambler = scheme(Key(secret), block=block if scheme.has_blocks else None, per_image=per_image)
    count, down, across, channels = sizes
    images = noise(count, (down + 1) * block, (across + 1) * block, channels, seed=secret[0])
    nonces = noise(count, 12) if per_image else None
    scrambled = scrambler.move(images, nonces)
    assert np.array_equal(scrambler.move(scrambled, nonces, forward=False), images)
    assert images[0].size < 200 or (scrambled == images).mean() < 0.75


@pytest.mark.parametrize(("scheme", "per_image"), CHOICES)
def test_the_result_depends_on_the_key_and_not_on_the_batching(scheme, per_image, monkeypatch):
    images, nonces = noise(7, 16, 24, 3), noise(7, 12) if per_image else None
    whole = scheme(KEY, per_image=per_image)(images, nonces)
    assert (scheme(per_image=per_image)(images, nonces) == whole).mean() < 0.6
    monkeypatch.setattr(schemes, "_AT_ONCE", 100)
    assert np.array_equal(scheme(KEY, per_image=per_image)(images, nonces), whole)
    assert np.array_equal(scheme(KEY, per_image=per_image).invert(whole, nonces), images)


@pytest.mark.parametrize(("scheme", "per_image"), CHOICES)
def test_equal_pictures_come_out_equal_only_under_a_shared_key(scheme, per_image):
    scrambler, twins = scheme(KEY, per_image=per_image), noise(1, 16, 16, 3).repeat(2, 0)
    assert np.array_equal(*scrambler(twins)) != per_image
    assert np.array_equal(scrambler(twins), scrambler(twins)) != per_image


def traced(scrambler, nibbles):
    """For each block of the output and each place in it: the block and place that it came from, and its mask."""
    probes = noise(16, 16, 16, 3)
    probes[0] = 0
    plain, mixed = (to_blocks(own, scrambler.block) for own in (probes, scrambler(probes)))
    plain, mixed = (to_nibbles(plain), to_nibbles(mixed)) if nibbles else (plain, mixed)
    sources = {plain[:, *place].tobytes(): place for place in np.ndindex(plain.shape[1:])}
    found = np.array([sources[own.tobytes()] for own in (mixed ^ mixed[0]).reshape(16, -1).T])
    return *found.T.reshape(2, *plain.shape[1:]), mixed[0]


def test_pe_inverts_half_the_values_and_uses_all_six_orders():
    pixels, orders, masks = traced(PE(KEY), nibbles=False)
    assert (pixels == np.arange(256)[:, None]).all() and set(map(tuple, orders)) == set(permutations(range(3)))
    assert set(masks.flat) == {0, 255} and 0.43 < (masks > 0).mean() < 0.57


def test_random_pe_only_inverts():
    images = noise(4, 16, 16, 3)
    masks = RandomPE(KEY)(images, noise(4, 12)) ^ images
    assert set(masks.flat) == {0, 255} and 0.45 < (masks > 0).mean() < 0.55


@pytest.mark.parametrize("scheme", [LE, ELE])
def test_le_masks_permutes_and_masks_again(scheme):
    blocks, orders, masks = traced(scheme(KEY), nibbles=True)
    assert (blocks == blocks[:, :1]).all()
    for order, mask in zip(orders, masks, strict=True):
        assert np.array_equal(mask, 15 * ((order > 48)[order] ^ (order > 48)))
    assert len(set(map(tuple, orders))) == (1 if scheme is LE else 16)
    assert (blocks[:, 0] == np.arange(16)).all() == (scheme is LE)


def test_etc_turns_inverts_recolours_and_shuffles_whole_blocks():
    blocks, orders, masks = traced(EtC(KEY, block=2), nibbles=False)
    places = np.arange(12).reshape(2, 2, 3)
    allowed = {
        tuple(turned(places, way)[..., own].flat): (way, own) for way in range(8) for own in permutations(range(3))
    }
    ways, colours = zip(*(allowed[tuple(order)] for order in orders), strict=True)
    assert len(set(ways)) == 8 and len(set(colours)) == 6
    assert (masks == masks[:, :1]).all() and set(masks.flat) == {0, 255}
    assert (blocks == blocks[:, :1]).all() and (blocks[:, 0] != np.arange(64)).mean() > 0.9


@pytest.mark.parametrize("count", [3, 300])
def test_orders_are_uniform_and_apart_from_the_coins(count):
    orders, coins = (own[0] for own in Streams(bytes(32), noise(1, 12)).orders(3000, count))
    assert (np.sort(orders) == np.arange(count)).all()
    assert orders[:, 0].mean() == pytest.approx((count - 1) / 2, rel=0.05)
    assert abs(np.corrcoef(orders.argsort()[:, 0], coins[:, 0])[0, 1]) < 0.06


def test_tensors_and_arrays_give_the_same_pictures():
    images, le = photographs(3), LE(KEY)
    expected, tensor = le(images), torch.tensor(images).permute(0, 3, 1, 2)
    for given_as in (tensor, tensor / 255, (tensor / 255).half(), tensor.double() / 255):
        scrambled = le(given_as)
        assert scrambled.shape == tensor.shape and scrambled.is_floating_point() == given_as.is_floating_point()
        assert np.array_equal(
            (scrambled * (255 if scrambled.is_floating_point() else 1)).round().permute(0, 2, 3, 1), expected
        )
    assert torch.equal(le.invert(le(tensor / 255)), tensor / 255)
    assert np.array_equal(le(images[..., 0]), le(images[..., :1])[..., 0])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: LE()(noise(1, 30, 18, 3)), "do not divide a picture of 18 by 30. Crop to 16 by 28.*2, 3, 6"),
        (lambda: LE()(torch.randn(2, 3, 8, 8)), "must run from 0 to 1"),
        (lambda: LE()(torch.full((2, 3, 8, 8), torch.nan)), "must run from 0 to 1"),
        (lambda: LE()([noise(8, 8, 3)]), "one array or tensor"),
        (lambda: LE(block=0), "from 2 to 64"),
        (lambda: EtC(block=8)(noise(1, 8, 16, 3)), "fewer than 4 blocks"),
        (lambda: PE()(noise(8, 8, 3)), "may be one picture"),
        (lambda: PE()(torch.rand(3, 8, 8)), "may be one picture"),
        (lambda: PE(block=4), "no block size"),
        (lambda: RandomPE(per_image=False), "fresh key"),
        (lambda: RandomPE().invert(noise(2, 8, 8, 3)), "nonces"),
        (lambda: LE()(noise(2, 8, 8, 3), noise(2, 12)), "per_image"),
        (lambda: Key(b"password"), "32 bytes"),
    ],
)
def test_misuse_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()
