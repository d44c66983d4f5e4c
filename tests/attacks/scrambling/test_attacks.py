"""What each attack recovers. A recovery that was noise, or its input, would score 10 dB or less."""

import numpy as np
import pytest
import torch
from support import photographs, real_images

from gantlet import ELE, LE, PE, EtC, InputError, Key, RandomPE
from gantlet.attacks.scrambling import jigsaw, layout
from gantlet.attacks.scrambling.block_size import block_size
from gantlet.attacks.scrambling.interception import Interception
from gantlet.attacks.scrambling.known_plaintext import KNOWN_PLAINTEXT
from gantlet.attacks.scrambling.orientation import Compass, Orientation
from gantlet.attacks.scrambling.single_picture import BLOCK_BRIGHTNESS, HISTOGRAM_MATCH, LEADING_BIT
from gantlet.engine.run import Run
from gantlet.metrics.likeness import facing, found, psnr, resemblance
from gantlet.scramblers.blocks import from_nibbles, to_nibbles

KEY, IMAGES, REFERENCE = Key(bytes(32)), photographs(1200), photographs(500, seed=1)


def recovery(attack, scrambled, reference=REFERENCE, originals=None):
    torch.manual_seed(0)
    seen = Interception(
        scrambled=scrambled,
        labels=None,
        reference=reference,
        reference_labels=None,
        originals=originals,
        config=None,
        rng=np.random.default_rng(0),
        run=Run(),
    )
    return attack.play(seen)


def quality(recovered, originals):
    return psnr(facing(recovered, originals), originals).mean()


def recognised(recovered, originals):
    return found(resemblance(recovered, originals), originals)[0].mean()


def with_own_keys(scheme, images, **options):
    nonces = np.random.default_rng(0).integers(256, size=(len(images), 12), dtype=np.uint8)
    return scheme(KEY, per_image=True, **options)(images, nonces)


def cipher(name, images):
    rng, flat = np.random.default_rng(0), images.reshape(len(images), -1)
    size = flat.shape[1]
    mask, nibbles = rng.integers(256, size=size, dtype=np.uint8), to_nibbles(flat)[:, rng.permutation(2 * size)]
    tables = rng.permuted(np.tile(np.arange(16, dtype=np.uint8), (2 * size, 1)), axis=1)
    return {
        "masks": from_nibbles(nibbles) ^ mask,
        "offsets": flat[:, rng.permutation(size)] + mask,
        "chained": (flat ^ mask).cumsum(1, np.uint8),
        "tables": from_nibbles(tables[np.arange(2 * size), nibbles]),
        "bits": np.packbits(np.unpackbits(flat, 1)[:, rng.permutation(8 * size)], 1) ^ mask,
    }[name].reshape(images.shape)


@pytest.mark.parametrize("scheme", [PE, LE, ELE, EtC])
def test_the_layout_attack_breaks_a_reused_key_for_pictures_that_it_never_saw(scheme):
    scrambled = scheme(KEY)(IMAGES)
    assert quality(recovery(layout.LAYOUT_ATTACK, scrambled[100:])(scrambled[:100]), IMAGES[:100]) > 37


@pytest.mark.parametrize(
    ("name", "least"), [("masks", 33), ("offsets", 25), ("chained", 33), ("tables", 25), ("bits", 16)]
)
def test_the_layout_attack_breaks_other_ciphers(name, least):
    scrambled = cipher(name, IMAGES)
    assert quality(recovery(layout.LAYOUT_ATTACK, scrambled)(scrambled), IMAGES) > least


@pytest.mark.parametrize("shape", [(12, 28, 1), (20, 16, 3)])
def test_the_layout_attack_takes_other_shapes(shape):
    images, reference = photographs(600, shape=shape), photographs(300, 1, shape)
    scrambled = ELE(KEY)(images)
    assert quality(recovery(layout.LAYOUT_ATTACK, scrambled, reference)(scrambled), images) > 30


def test_the_layout_attack_passes_over_an_opaque_alpha_channel():
    images, reference = (np.pad(own[:500], [(0, 0)] * 3 + [(0, 1)], constant_values=255) for own in (IMAGES, REFERENCE))
    scrambled = ELE(KEY)(images)
    assert quality(recovery(layout.LAYOUT_ATTACK, scrambled, reference)(scrambled), images) > 30


def test_the_layout_attack_follows_the_reference_for_a_subject_on_a_plain_background():
    down, across = np.mgrid[-1:1:16j, -1:1:16j]
    oval = ((1 - down**2 - 1.6 * across**2) * (2 + across)).clip(0, 1)[..., None]  # On a black background.
    images, reference = ((photographs(800, seed, (16, 16, 1)) * oval).astype(np.uint8) for seed in (0, 1))
    scrambled = PE(KEY)(images)
    assert quality(recovery(layout.LAYOUT_ATTACK, scrambled, reference)(scrambled), images) > 17


def test_the_layout_attack_gives_large_pictures_at_a_lower_resolution(monkeypatch):
    monkeypatch.setattr(layout, "MOST_PIXELS", 256)
    images, reference = (own.repeat(2, 1).repeat(2, 2) for own in (IMAGES[:600], REFERENCE))
    scrambled = ELE(KEY)(images)
    assert quality(recovery(layout.LAYOUT_ATTACK, scrambled, reference)(scrambled), images) > 20


def test_the_layout_attack_on_real_photographs():
    images, reference = (
        np.load(real_images("cifar10_test"))["images"][:1000],
        np.load(real_images("cifar100_train"))["images"],
    )
    scrambled = ELE(KEY)(images)
    assert quality(recovery(layout.LAYOUT_ATTACK, scrambled, reference)(scrambled), images) > 40


@pytest.mark.parametrize("change", [Orientation(6, (2, 0, 1), True), Orientation(2, (2, 1, 0), False)])
def test_the_compass_undoes_a_turn_a_recolouring_and_a_negative(change):
    changed = change.apply(IMAGES)
    assert quality(Compass(REFERENCE).likeliest(changed).apply(changed), IMAGES) == 60


def test_known_pairs_give_a_reused_key_and_nothing_of_fresh_ones():
    shared, own = cipher("masks", IMAGES), with_own_keys(ELE, IMAGES)
    assert quality(recovery(KNOWN_PLAINTEXT, shared[:16], originals=IMAGES[:16])(shared[16:]), IMAGES[16:]) > 50
    assert recognised(recovery(KNOWN_PLAINTEXT, own[:16], originals=IMAGES[:16])(own[16:200]), IMAGES[16:200]) < 0.03


@pytest.mark.parametrize(
    ("attack", "scheme", "block"),
    [(LEADING_BIT, RandomPE, None), (LEADING_BIT, PE, None), (BLOCK_BRIGHTNESS, LE, 4), (jigsaw.JIGSAW, EtC, 8)],
)
def test_a_key_for_each_picture_does_not_stop_these(attack, scheme, block):
    images, reference = (photographs(100, seed, (32, 24, 3)) for seed in (0, 1))
    scrambled = with_own_keys(scheme, images, block=block)
    recovered = recovery(attack, scrambled, reference)(scrambled)
    assert recognised(recovered, images) > (0.35 if attack is jigsaw.JIGSAW else 0.8)
    assert recognised(scrambled, images) < 0.3
    assert quality(recovered, images) > quality(scrambled, images) + 3 or attack is LEADING_BIT


@pytest.mark.parametrize("scheme", [PE, RandomPE, LE, ELE, EtC])
def test_no_scheme_changes_the_counts(scheme):
    describe = recovery(HISTOGRAM_MATCH, IMAGES)
    counts = describe(with_own_keys(scheme, IMAGES[:50]))
    assert np.array_equal(counts, describe(IMAGES[:50])) and len(np.unique(counts, axis=0)) == 50


def test_the_block_size_is_found_where_there_is_one():
    images = photographs(100, shape=(32, 48, 3))
    assert [block_size(with_own_keys(own, images, block=side)) for own, side in [(LE, 4), (ELE, 8), (EtC, 2)]] == [
        4,
        8,
        2,
    ]
    assert block_size(images) is None and block_size(cipher("bits", images)) is None


def test_too_many_pieces_are_refused(monkeypatch):
    monkeypatch.setattr(jigsaw, "MOST_PIECES", 10)
    with pytest.raises(InputError, match="16 blocks"):
        recovery(jigsaw.JIGSAW, with_own_keys(EtC, IMAGES))
