"""Write pictures as an `.npz` file, a folder of PNG files, or one sheet."""

import base64
import io
import re
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL.PngImagePlugin import PngInfo

from gantlet.data.image_folders import in_threads
from gantlet.data.pictures import to_picture

SEAL = "gantlet-seal"  # The name of a PNG's text that says how it was scrambled.


@dataclass(frozen=True)
class Images:
    """`images` are bytes, as count, height, width and channels. `names` has each one's class, and `labels` its code.

    An integer label is a position in `class_names`, where that is given. Without classes, all three are None.
    """

    images: np.ndarray
    labels: np.ndarray | None = None
    names: np.ndarray | None = None
    class_names: Sequence[str] | None = None

    def __len__(self) -> int:
        return len(self.images)

    def arrays(self) -> dict[str, Any]:
        arrays = {"images": self.images, "labels": self.labels, "class_names": self.class_names}
        return {key: np.asarray(own) for key, own in arrays.items() if own is not None}

    def write(self, path: Path) -> None:
        """To an `.npz` file, or for any other name to a new folder with a subfolder for each class."""
        if path.suffix.lower() == ".npz":
            write_arrays(path, self.arrays())
        else:
            write_folder(path, self.images, numbered(len(self), self.names))


def write_arrays(path: Path, arrays: Mapping[str, np.ndarray]) -> None:
    """As `numpy.savez`, but an array may have any name, and none is pickled."""
    with zipfile.ZipFile(path, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as file:
                np.lib.format.write_array(file, array, allow_pickle=False)


def numbered(count: int, names: np.ndarray | None) -> list[Path]:
    """A file for each picture in order, in a subfolder for each class's name."""
    return [
        Path(_folder_name("" if names is None else names[at]), f"{at:0{len(str(count))}}.png") for at in range(count)
    ]


def write_folder(path: Path, pixels: np.ndarray, files: Sequence[Path], seals: Sequence[str] = ()) -> None:
    list(in_threads(lambda at: write_png(path / files[at], pixels[at], *seals[at : at + 1]), range(len(pixels))))


def write_png(path: Path, frame: np.ndarray, seal: str = "") -> None:
    text = PngInfo()
    if seal:
        text.add_text(SEAL, seal)
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("xb") as file:  # Where letter case does not tell names apart, one must not replace another.
        to_picture(frame).save(file, "PNG", compress_level=0 if seal else 1, pnginfo=text)


def _folder_name(name: str) -> str:
    """A class's name, in which nothing can lead out of the folder or hide it."""
    return re.sub(r'[\x00-\x1f<>:"/\\|?*%]|^\.|[. ]$', lambda odd: f"%{ord(odd[0]):02X}", name)[:120]


def data_uri(frames: np.ndarray) -> str:
    """Pictures side by side, as a PNG that a page can hold."""
    file, gaps = io.BytesIO(), np.pad(frames, ((0, 0), (0, 0), (0, 1), (0, 0)), constant_values=255)
    to_picture(np.hstack(list(gaps))[:, :-1]).save(file, "PNG")
    return "data:image/png;base64," + base64.b64encode(file.getvalue()).decode()
