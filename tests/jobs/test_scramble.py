"""Scrambling files: nothing is lost, and nothing goes wrong in silence."""

import struct
import zlib

import numpy as np
import pytest
import torch
from PIL import Image, ImageOps
from support import digests, photographs

import gantlet
from gantlet import InputError

IMAGES, LABELS = photographs(12), np.arange(12) % 3


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.savez("in.npz", images=IMAGES, labels=LABELS, class_names=["a", "../b", "c"])


@pytest.mark.parametrize("scheme", ["pe", "random-pe", "le", "ELE", "etc"])
@pytest.mark.parametrize("middle", ["mixed.npz", "mixed"])
def test_arrays_come_back_exactly_and_in_order(scheme, middle):
    gantlet.scramble("in.npz", middle, key="key", scheme=scheme)
    gantlet.unscramble(middle, "back.npz", key="key")
    back = np.load("back.npz")
    assert np.array_equal(back["images"], IMAGES) and {"labels", "class_names"} < set(back)
    assert len(set(zip(back["labels"], LABELS, strict=True))) == 3


def test_each_picture_has_its_own_key_unless_one_is_asked_for():
    twins = IMAGES[[0, 0]]
    own, again, shared = (gantlet.scramble(twins, key="key", shared_key=one) for one in (False, False, True))
    assert (own.images[0] == own.images[1]).mean() < 0.05 and (own.images == again.images).mean() < 0.05
    assert np.array_equal(shared.images, gantlet.ELE("key")(twins))
    assert "recover them all" in shared.advice[1] and "recover them all" not in own.advice[1]
    assert "Made the key" in own.notes[-1] and not again.notes


def test_pictures_of_several_runs_can_be_mixed_and_reordered():
    runs = [gantlet.scramble(IMAGES, key="key", scheme=name, shared_key=name == "le").arrays for name in ("le", "etc")]
    picks = np.random.default_rng(0).permutation(24)[:15]
    mixed = {name: np.concatenate([run[name] for run in runs])[picks] for name in runs[0]}
    assert np.array_equal(gantlet.unscramble(mixed, key="key").images, IMAGES[picks % 12])


@pytest.mark.parametrize(
    "images", [IMAGES[..., 0], IMAGES.transpose(0, 3, 1, 2), np.tile(IMAGES, 3), IMAGES.astype(int), IMAGES / 255]
)
def test_any_layout_is_kept(images):
    back = gantlet.unscramble(gantlet.scramble(images, key="key"), key="key").images
    assert np.array_equal(back, images if images.dtype.kind != "f" else IMAGES)


def test_a_folder_as_people_keep_it(tmp_path):
    (folder := tmp_path / "photos" / "=cat" / "2024").mkdir(parents=True)
    colour, exif = Image.fromarray(photographs(1, shape=(16, 24, 3))[0]), Image.Exif()
    exif[0x0112], exif[0x010F] = 6, "Secret Camera"
    colour.save(folder / "a.jpg", exif=exif)
    colour.resize((8, 12)).save(folder / "a.png")
    colour.convert("P").save(folder / "palette.GIF", transparency=3)
    colour.convert("L").save(folder.parent / "grey.bmp")
    colour.convert("1").save(folder / "lines.tif")
    Image.fromarray(photographs(1, shape=(8, 8, 4))[0]).save(folder / "alpha.png")
    (folder / ".DS_Store").write_text("")
    (folder / "names.txt").write_text("Secret")
    colour.save(folder / "a.jpg.png")
    result = gantlet.scramble("photos", "mixed", key="key")
    gantlet.unscramble("mixed", "back", key="key")
    assert result.count == 7 and "names.txt" in result.notes[0]
    assert not any(b"Secret" in path.read_bytes() for path in (tmp_path / "mixed").rglob("*.*"))
    names = {"a.jpg": "a.jpg.png.png", "a.png": "a.png", "palette.GIF": "palette.png", "../grey.bmp": "../grey.png"}
    for before, after in (names | {"lines.tif": "lines.png", "alpha.png": "alpha.png"}).items():
        with Image.open(folder / before) as plain, Image.open(f"back/=cat/2024/{after}") as back:
            assert np.array_equal(back.convert("RGBA"), ImageOps.exif_transpose(plain).convert("RGBA"))
    with pytest.raises(InputError, match="differ in size"):
        gantlet.scramble("photos", "all.npz", key="key")


@pytest.mark.parametrize("mode", ["L", "RGB", "RGBA"])
def test_a_turned_tiff_comes_back_upright(mode):
    (picture := Image.fromarray(IMAGES[0, :8]).convert(mode)).save("scan.tif", tiffinfo={274: 6})
    back = gantlet.unscramble(gantlet.scramble("scan.tif", key="key"), key="key")
    assert np.array_equal(back.images[0], np.rot90(np.atleast_3d(picture), -1))


def test_names_and_numbered_classes_survive_a_change_of_container(tmp_path):
    gantlet.scramble({"images": IMAGES, "labels": np.arange(12), "file": LABELS}, "first.npz", key="key")
    assert "cannot hold 'file'" in gantlet.unscramble("first.npz", "plain", key="key").notes[0]
    (tmp_path / "plain/3/deep").mkdir()
    (tmp_path / "plain/3/03.png").rename(tmp_path / "plain/3/deep/left.png")
    assert sorted(gantlet.scramble("plain", "second.npz", key="key")["labels"]) == list(range(12))
    gantlet.unscramble("second.npz", "back", key="key")
    assert digests(tmp_path / "back") == digests(tmp_path / "plain")


def test_a_stored_file_name_cannot_lead_out_of_the_folder(tmp_path):
    gantlet.scramble({"images": IMAGES[:2], "file_names": ["../../../up.png", "b.png"]}, "mixed", key="key")
    assert sorted(digests(tmp_path)) == ["in.npz", "key", "mixed/0.png", "mixed/1.png"]


def test_tensors_of_many_channels_come_back_from_a_file():
    images = torch.tensor(np.tile(IMAGES, 2))
    gantlet.scramble(images.permute(0, 3, 1, 2), "mixed.npz", key="key")
    assert np.array_equal(gantlet.unscramble("mixed.npz", key="key").images, images)


def test_labels_that_would_be_pickled_are_refused():
    with pytest.raises(InputError, match="no None"):
        gantlet.scramble((IMAGES[:2], [1, None]), "mixed.npz", key="key")


def test_one_picture():
    Image.fromarray(IMAGES[0]).save("one.bmp")
    gantlet.scramble("one.bmp", "mixed.png", key="key")
    assert np.array_equal(gantlet.unscramble("mixed.png", key="key").images, IMAGES[:1])


def test_what_could_show_the_pictures_does_not_go_along():
    beside = {
        "masks": IMAGES[..., 0] > 99,
        "flat": IMAGES.ravel(),
        "files": np.array([own.tobytes() for own in IMAGES]),
    }
    result = gantlet.scramble({"images": IMAGES, "labels": LABELS, **beside}, key="key")
    assert set(result.arrays) == {"images", "labels", "seals"} and "'masks'" in result.notes[0]


def test_deep_pictures_are_refused_and_not_rounded(tmp_path):
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    header, rows = struct.pack(">IIBBBBB", 4, 4, 16, 2, 0, 0, 0), zlib.compress((b"\0" + bytes(range(24))) * 4)
    (tmp_path / "rgb.png").write_bytes(
        b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", rows) + chunk(b"IEND", b"")
    )
    Image.fromarray(IMAGES[0, ..., 0].astype(np.uint16) * 200).save("grey.png")
    (tmp_path / "twelve.ppm").write_bytes(b"P6 4 4 4095\n" + bytes(96))
    for source in ("rgb.png", "grey.png", "twelve.ppm", IMAGES / 256, IMAGES.astype(np.uint16) * 2):
        with pytest.raises(InputError, match=r"8.bit|0 to 255"):
            gantlet.scramble(source, key="key")


def test_a_wrong_key_or_a_changed_picture_is_an_error(tmp_path):
    mixed = gantlet.scramble("in.npz", "mixed", key="key").arrays
    gantlet.Key().save("other")
    changed = mixed["images"].copy()
    changed[5, 3, 3, 0] ^= 1
    for source, options, message in [
        ("mixed", {"key": "other"}, "Wrong key"),
        ("mixed", {"key": "absent"}, "no key file"),
        ("mixed", {"key": "in.npz"}, "not a key file"),
        ("mixed", {"scheme": "le"}, "with ele, not le"),
        ("in.npz", {}, "has no seal"),
        ({**mixed, "images": changed}, {}, "Image 5 has changed"),
        ({**mixed, "seals": mixed["seals"][::-1]}, {}, "another picture's seal"),
        ({**mixed, "images": changed[:4]}, {}, "4 images but 12 seals"),
    ]:
        with pytest.raises(InputError, match=message):
            gantlet.unscramble(source, "back", **{"key": "key", **options})
    assert not (tmp_path / "back").exists() and not (tmp_path / "absent").exists()


@pytest.mark.parametrize(
    ("out", "options", "message"),
    [
        ("out.jpg", {}, "lossy"),
        ("out.WEBP", {}, "lossy"),
        ("out.tif", {}, "Cannot write pictures"),
        ("out.png", {}, "cannot hold 12"),
        ("out.npz", {"settings": {"block": 5}}, "do not divide"),
        ("out.npz", {"scheme": "aes"}, "The choices here"),
        ("out.npz", {"scheme": "random-pe", "shared_key": True}, "fresh key"),
        ("in.npz", {"force": True}, "is the input"),
        ("out", {"key": "out/key"}, "apart from the output"),
        ("out.npz", {"key": "out.npz", "force": True}, "apart from the output"),
    ],
)
def test_a_refusal_leaves_nothing_behind(out, options, message, tmp_path):
    before = digests(tmp_path)
    with pytest.raises(InputError, match=message):
        gantlet.scramble("in.npz", out, **{"key": "key", **options})
    assert digests(tmp_path) == before


def test_a_key_file_is_never_overwritten(tmp_path):
    gantlet.scramble("in.npz", "mixed.npz", key="out/private/key.npz")
    (tmp_path / "out/private/report.json").write_text("{}")
    (tmp_path / "empty").touch()
    key, before = tmp_path / "out/private/key.npz", digests(tmp_path / "out")
    gantlet.scramble("in.npz", "mixed.npz", key=key, scheme="pe", force=True)
    for call, message in [
        (lambda: gantlet.scramble("in.npz", key, key="second", force=True), "never replaced"),
        (lambda: gantlet.audit_scrambler("mixed.npz", "in.npz", "out", force=True), "never replaced"),
        (lambda: gantlet.Key().save(key), "exists"),
        (lambda: gantlet.scramble("in.npz", key="empty"), "not a key file"),
        (lambda: gantlet.scramble("mixed.npz", key=key), "scrambled already"),
    ]:
        with pytest.raises(InputError, match=message):
            call()
    assert digests(tmp_path / "out") == before and key.stat().st_mode & 0o777 == 0o600
    assert gantlet.Key.load(key).secret.hex() not in repr(gantlet.Key.load(key))


def test_a_damaged_key_is_not_used(tmp_path):
    gantlet.Key(bytes(32)).save("key")
    (tmp_path / "key").write_text((tmp_path / "key").read_text().replace("0" * 64, "0" * 63 + "1"))
    with pytest.raises(InputError, match="damaged"):
        gantlet.scramble(IMAGES, key="key")
