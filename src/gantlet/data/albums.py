"""Pictures exactly as they were saved, for scrambling: nothing is resized, and every channel is kept."""

import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from gantlet.data.classes import are_integers
from gantlet.data.errors import InputError, listing
from gantlet.data.exact_arrays import as_bytes, channels_first, in_layout
from gantlet.data.exact_files import exact_pixels, png_names
from gantlet.data.image_arrays import as_array, described, named_arrays, spelled
from gantlet.data.image_folders import SUFFIXES, in_threads, picture_files
from gantlet.data.images import read_arrays
from gantlet.data.pictures import MAX_BYTES, MAX_IMAGES, Pictures
from gantlet.data.write_images import numbered, write_arrays, write_folder, write_png

FILE_NAMES = "file_names"


@dataclass(frozen=True, kw_only=True)
class Album:
    """`pixels` are bytes with the channels last, and `seals` has a text for each picture, or is empty.

    `beside` holds the other arrays, such as labels. `planar` and `flat` are the layout that the images came in.
    """

    pixels: np.ndarray
    seals: Sequence[str] = ()
    beside: Mapping[str, np.ndarray] = field(default_factory=dict)
    files: Sequence[Path] = ()
    planar: bool = False
    flat: bool = False
    left_out: int = 0
    notes: Sequence[str] = ()

    def __len__(self) -> int:
        return len(self.pixels)

    def arrays(self) -> dict[str, Any]:
        seals = {"seals": np.array(self.seals, "S")} if self.seals else {}
        return {"images": in_layout(self.pixels, self.planar, self.flat), **self.beside, **seals}

    def classes(self) -> np.ndarray | None:
        """Each picture's class by name, or else by label."""
        beside = {key.lower(): own for key, own in self.beside.items()}
        if (labels := beside.get("labels")) is None or labels.size != len(self):
            return None
        names = dict(enumerate(spelled(beside.get("class_names", np.array([])).ravel())))
        return np.array(
            [names.get(own) or text for own, text in zip(labels.ravel().tolist(), spelled(labels.ravel()), strict=True)]
        )

    def pictures(self, target: object = None) -> Pictures:
        """As a classifier takes them."""
        beside = {"labels": names} if self.files and (names := self.classes()) is not None else self.beside
        files = [path.as_posix() for path in self.files]
        return replace(described(self.pixels, beside, target), files=files, notes=self.notes)

    def _file_names(self) -> list[Path]:
        """The names that the pictures had, if those are known and stay inside a folder."""
        names = [Path(own) for own in spelled(self.beside.get(FILE_NAMES, np.array([])).ravel())]
        inside = all(own.name and not own.anchor and ".." not in own.parts for own in names)
        return png_names(names) if inside and len(set(names)) == len(self) else numbered(len(self), self.classes())

    def write(self, path: Path) -> None:
        """To an `.npz` file, a PNG file if there is one picture, or a new folder."""
        if (suffix := path.suffix.lower()) == ".npz":
            write_arrays(path, self.arrays())
        elif self.pixels.shape[3] > 4:
            raise InputError(f"A PNG file holds at most 4 channels, not {self.pixels.shape[3]}. Write an .npz file.")
        elif suffix != ".png":
            write_folder(path, self.pixels, self._file_names(), self.seals)
        elif len(self) > 1:
            raise InputError(f"{path.name} cannot hold {len(self):,} pictures. Name an .npz file or a new folder.")
        else:
            write_png(path, self.pixels[0], *self.seals)


def read_picture(path: Path) -> Album:
    pixels, seal = exact_pixels(path)
    return Album(pixels=pixels[None], seals=[seal] * bool(seal), files=[path])


def read_album(source: Any, commonest: bool = False) -> Album:
    """Read a folder, a picture, an `.npz` file or arrays. With `commonest`, pictures of other shapes are left out."""
    if not isinstance(source, str | os.PathLike):
        return _from_arrays(named_arrays(source))
    if (path := Path(source)).is_dir():
        return _from_folder(path, commonest)
    if path.suffix.lower() in SUFFIXES:
        return read_picture(path)
    if path.exists() and path.suffix.lower() != ".npz":
        raise InputError(f"{path} is not a folder of pictures, an .npz file or a picture.")
    return _from_arrays(read_arrays(path))


def _from_arrays(arrays: Mapping[str, Any]) -> Album:
    found = {key.lower(): own for key, own in arrays.items()}
    if "images" not in found:
        raise InputError(f"There is no array named 'images'. The arrays are {listing(arrays)}.")
    pixels, planar, flat = as_bytes(found["images"], rounding=False)
    planar = planar and channels_first(in_layout(pixels, planar, flat).shape)  # So that a file is read back alike.
    if not (planar or flat) and channels_first(pixels.shape):
        raise InputError(f"With images of the shape {found['images'].shape}, a file could not tell channels from rows.")
    if not 0 < len(pixels) <= MAX_IMAGES:
        raise InputError(f"There are {len(pixels):,} images; there must be from 1 to {MAX_IMAGES:,}.")
    beside = {key: as_array(key, own) for key, own in arrays.items() if key.lower() not in ("images", "seals")}
    beside = {key: np.array(own.tolist()) if own.dtype == object else own for key, own in beside.items()}
    seals = spelled(as_array("seals", found.get("seals", ())).ravel())
    if seals and len(seals) != len(pixels):
        raise InputError(f"There are {len(pixels):,} images but {len(seals):,} seals. Keep each image's seal with it.")
    return Album(pixels=pixels, seals=seals, beside=beside, planar=planar, flat=flat)


def _from_folder(folder: Path, commonest: bool) -> Album:
    paths, notes = picture_files(folder)
    if all(re.fullmatch(r"[0-9]+", path.stem) for path in paths) and len({path.stem for path in paths}) == len(paths):
        paths.sort(key=lambda path: int(path.stem))  # As they were in the array that they were written from.
    pictures, size = [], 0
    for picture in in_threads(read_picture, [folder / path for path in paths]):
        pictures.append(picture)
        if (size := size + picture.pixels.size) > MAX_BYTES:
            raise InputError(f"{folder} unpacks to more than the limit of {MAX_BYTES >> 30} GB.")
    (shape, count), *others = Counter(own.pixels.shape for own in pictures).most_common()
    if others and not commonest:
        raise InputError(f"The pictures in {folder} differ in size or colour, so no array holds them. Name a folder.")
    if others:
        notes.append(f"{len(paths) - count:,} pictures in {folder} are of other sizes or colours, and were left out.")
    kept = [at for at, own in enumerate(pictures) if own.pixels.shape == shape]
    names, labels = np.unique([paths[at].parts[0] if paths[at].parent.name else "" for at in kept], return_inverse=True)
    classes = {"labels": names.astype(int)[labels]} if are_integers(names) else {"labels": labels, "class_names": names}
    seals = [pictures[at].seals[0] if pictures[at].seals else "" for at in kept]
    return Album(
        pixels=np.concatenate([pictures[at].pixels for at in kept]),
        seals=seals if any(seals) else (),
        beside={**(classes if any(names) else {}), FILE_NAMES: np.array([paths[at].as_posix() for at in kept])},
        left_out=len(paths) - count,
        files=[paths[at] for at in kept],
        notes=notes,
    )
