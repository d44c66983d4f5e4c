"""Pictures as they were read, each on its own.

What depends on many of them, such as the usual size or the list of classes, is left in `facts` for
`gantlet.privacy` to decide.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl
from PIL import Image, ImageOps

from gantlet.data.table import Column, Table

CLASS, SHAPE, COLOUR, FOLDER, PATH = "class", "(shape)", "(colour)", "folder", "class/folder"
SMALLEST, USUAL_SIZE, LARGEST = 8, 64, 128  # A picture's side, in pixels.
MAX_IMAGES, MAX_BYTES = 2_000_000, 2**33


@dataclass(frozen=True, kw_only=True)
class Pictures:
    """`frames` are bytes, as height, width and 1 or 3 channels. An array of them has one public shape.

    `facts` has a row for each picture: its class as text, which is empty for none, and what else is
    known of it. `names` spells the classes that an `.npz` numbers. `notes` are for the custodian alone.
    """

    frames: np.ndarray | Sequence[np.ndarray]
    facts: Table
    labels_are_text: bool = False
    names: Mapping[str, str] = field(default_factory=dict)
    files: Sequence[str] = ()
    notes: Sequence[str] = ()

    def __len__(self) -> int:
        return len(self.frames)

    @property
    def from_folder(self) -> bool:
        return not isinstance(self.frames, np.ndarray)

    @property
    def keys(self) -> dict[str, str]:
        """The label of each named class."""
        return {name: key for key, name in self.names.items()}

    def pixels(self, height: int, width: int, channels: int) -> np.ndarray:
        """All the pictures at one shape. Those of other proportions lose their edges."""
        if isinstance(self.frames, np.ndarray) and self.frames.shape[1:] == (height, width, channels):
            return self.frames
        pixels = np.empty((len(self), height, width, channels), np.uint8)
        for target, frame in zip(pixels, self.frames, strict=True):
            if frame.shape != target.shape:
                picture = to_picture(frame).convert("RGB" if channels == 3 else "L")
                frame = _frame(ImageOps.fit(picture, (width, height), Image.Resampling.LANCZOS))
            target[:] = frame
        return pixels


def to_picture(frame: np.ndarray) -> Image.Image:
    return Image.fromarray(frame[:, :, 0] if frame.shape[2] == 1 else frame)


def _frame(picture: Image.Image) -> np.ndarray:
    return np.atleast_3d(np.asarray(picture))


def resized(pixels: np.ndarray, height: int, width: int) -> np.ndarray:
    """Stretch a batch to a size, with any number of channels."""
    if pixels.shape[1:3] == (height, width):
        return pixels
    stretched = np.empty((len(pixels), height, width, pixels.shape[3]), np.uint8)
    for at, channel in np.ndindex(len(pixels), pixels.shape[3]):
        stretched[at, ..., channel] = np.asarray(Image.fromarray(pixels[at, ..., channel]).resize((width, height)))
    return stretched


def shrunk(picture: Image.Image, size: int) -> np.ndarray:
    """As a person sees it: transparency shows white."""
    if picture.mode[0] in "IF":  # The file does not say how much of its range it uses.
        values = np.nan_to_num(np.asarray(picture, dtype=float))
        top = next((top for top in (1, 255) * (picture.mode == "F") + (4095,) if values.max() <= top), 65535)
        picture = Image.fromarray((values.clip(0, top) * 255 / top).round().astype(np.uint8))
    mode = "L" if picture.mode in ("1", "L", "LA") else "RGB"
    if picture.has_transparency_data:
        picture = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture.convert("RGBA"))
    picture = picture.convert(mode)
    if max(picture.size) > size:
        width, height = (max(1, round(side * size / max(picture.size))) for side in picture.size)
        picture = picture.resize((width, height), Image.Resampling.LANCZOS, reducing_gap=3)
    return _frame(picture)


def facts_table(columns: Mapping[str, Sequence[str]]) -> Table:
    return Table({name: Column.of(pl.Series(cells, dtype=pl.String)) for name, cells in columns.items()})
