import numpy as np
import pytest
import torch
from PIL import Image
from support import shapes

from gantlet import InputError
from gantlet.data.classes import Classes
from gantlet.data.images import read_images
from gantlet.data.pictures import CLASS, COLOUR
from gantlet.data.write_images import Images

IMAGES, LABELS = shapes(20, channels=3)


def classes_of(pictures):
    return pictures.facts.columns[CLASS].cells().to_list()


def test_a_folder_is_read_as_a_person_would_expect(tmp_path):
    for name in ("cat", "dog/2019", "__MACOSX", ".cache"):
        (tmp_path / name).mkdir(parents=True)
    upright = np.zeros((20, 10, 3), np.uint8)
    upright[:10] = 255
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(upright).rotate(90, expand=True).save(tmp_path / "cat/a.JPG", exif=exif, quality=95)
    Image.new("RGBA", (10, 20), (0, 0, 0, 0)).save(tmp_path / "cat/b.png")
    Image.fromarray(np.full((20, 10), 257 * 100, np.uint16)).save(tmp_path / "cat/c.tiff")
    Image.new("RGB", (500, 1000), "red").convert("P").save(tmp_path / "dog/2019/d.gif")
    for name in (".DS_Store", "cat/._a.png", "cat/Thumbs.db", "__MACOSX/e.png", ".cache/f.png", "notes.txt"):
        (tmp_path / name).write_bytes(b"not a picture")

    pictures = read_images(tmp_path)
    assert classes_of(pictures) == ["cat", "cat", "cat", "dog"]
    assert pictures.facts.columns[COLOUR].cells().to_list() == ["", "", "", "yes"]
    assert pictures.frames[3].shape == (64, 32, 3) and pictures.notes == [
        "1 files are not pictures and were left out: 'notes.txt'."
    ]
    turned, clear, deep, red = pictures.pixels(20, 10, 3).astype(int)
    assert np.abs(turned - upright).mean() < 3 and (clear == 255).all() and (deep == 100).all()
    assert (red == [255, 0, 0]).all()


def test_a_broken_picture_is_named(tmp_path):
    Image.fromarray(IMAGES[0]).save(tmp_path / "scan.png")
    (tmp_path / "scan.png").write_bytes((tmp_path / "scan.png").read_bytes()[:90])
    with pytest.raises(InputError, match=r"scan\.png"):
        read_images(tmp_path)


def test_folders_that_would_be_misread_are_refused(tmp_path):
    with pytest.raises(InputError, match="no pictures"):
        read_images(tmp_path)
    (tmp_path / "Train/cat").mkdir(parents=True)
    Image.fromarray(IMAGES[0]).save(tmp_path / "Train/cat/a.png")
    with pytest.raises(InputError, match="split into 'Train'"):
        read_images(tmp_path)
    (tmp_path / "Train/kitten").symlink_to(tmp_path / "Train/cat")
    with pytest.raises(InputError, match="count twice"):
        read_images(tmp_path / "Train")


@pytest.mark.parametrize(
    "source",
    [
        (IMAGES / 255, LABELS.astype(float)),
        (IMAGES.astype(np.int64), LABELS[:, None]),
        (IMAGES.astype(np.uint16) * 257, LABELS.astype("S")),
        (np.concatenate([IMAGES, np.full_like(IMAGES[..., :1], 255)], 3), LABELS.tolist()),
        {"images": torch.tensor(IMAGES).permute(0, 3, 1, 2), "Labels": torch.tensor(LABELS)},
        torch.utils.data.DataLoader(torch.utils.data.TensorDataset(torch.tensor(IMAGES), torch.tensor(LABELS)), 3),
    ],
)
def test_arrays_in_other_forms_give_the_same_pictures(source):
    pictures = read_images(source)
    assert np.array_equal(pictures.frames, IMAGES) and classes_of(pictures) == list(map(str, LABELS))


def test_one_odd_value_does_not_change_how_the_others_are_scaled():
    images = IMAGES / 255
    images[0, 0, 0] = [300, np.nan, -np.inf]
    assert np.array_equal(read_images(images).frames[1:], IMAGES[1:])


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"x": IMAGES}, "no array named 'images'.*'x'"),
        ({"images": IMAGES, "labels": np.eye(3)[LABELS]}, "one label for each"),
        ({"images": IMAGES / 127.5 - 1}, "from 0 to 1"),
        ({"images": IMAGES.astype(float)}, "from 0 to 1"),
        ({"images": IMAGES.reshape(20, -1)}, "shaped"),
        ({"images": IMAGES[:, :5, :5]}, "under 8 pixels"),
        ({"images": np.array([None])}, "Cannot read.*pickle"),
    ],
)
def test_bad_arrays_are_refused(tmp_path, arrays, message):
    np.savez(tmp_path / "in.npz", **arrays)
    with pytest.raises(InputError, match=message):
        read_images(tmp_path / "in.npz")


def test_a_class_name_cannot_lead_out_of_the_folder(tmp_path):
    names = np.array(["../up", "/root", "..", "a b"])
    Images(IMAGES[:4], np.arange(4), names).write(tmp_path / "out")
    assert [path.name for path in tmp_path.iterdir()] == ["out"]
    assert len(set(classes_of(read_images(tmp_path / "out")))) == 4


def test_an_unpublished_class_leaves_no_name_and_no_gap():
    assert Classes.of(["3", "7"], {}, as_text=False).labels == [3, 7]
    classes = Classes.of(["0", "2"], {"0": "cat", "1": "kuru", "2": "dog"}, as_text=False)
    assert (classes.labels, classes.by_label()) == ([0, 1], ["cat", "dog"])
    assert classes.places(["DOG", "1", "kuru"]).tolist() == [1, 1, -1]


def test_one_odd_item_of_a_list_does_not_choose_a_type():
    assert not read_images((IMAGES, [*LABELS[1:], "x"])).labels_are_text
    with pytest.raises(InputError, match="not a list"):
        read_images(([*IMAGES[1:], IMAGES[0].astype(np.uint16)], LABELS))


def test_scans_with_more_bits_are_scaled_and_stacks_refused(tmp_path):
    for name, values in {"a.png": np.uint16(4095 // 3), "b.tif": np.float32(85), "c.tif": np.float32(1 / 3)}.items():
        Image.fromarray(np.full((9, 9), values)).save(tmp_path / name)
    assert (read_images(tmp_path).pixels(9, 9, 1) == 85).all()
    Image.new("L", (9, 9)).save(tmp_path / "d.tif", save_all=True, append_images=[Image.new("L", (9, 9))])
    with pytest.raises(InputError, match=r"d\.tif.*several pages"):
        read_images(tmp_path)


def test_a_data_set_that_augments_is_read_under_a_secret_seed():
    class Augmented(torch.utils.data.TensorDataset):
        def __getitem__(self, at):
            return torch.rand(1, 8, 8)

    readings = []
    for _ in range(2):
        torch.manual_seed(0)
        readings.append(read_images(Augmented(torch.zeros(3))).frames)
    assert not np.array_equal(*readings)
