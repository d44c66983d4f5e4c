"""Scramble pictures with a key file, and restore them."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from gantlet import catalog
from gantlet.contracts import Progress, silent
from gantlet.data.albums import FILE_NAMES, Album, read_album, read_picture
from gantlet.data.errors import InputError, listing
from gantlet.data.exact_files import check_lossless, png_names
from gantlet.data.image_folders import in_threads, picture_files
from gantlet.data.output import staged_file
from gantlet.jobs.options import PathLike
from gantlet.scramblers.advice import advice
from gantlet.scramblers.keys import Key
from gantlet.scramblers.seals import sealed, unsealed


@dataclass(frozen=True, kw_only=True, eq=False)
class Converted(Mapping[str, np.ndarray]):
    """A mapping of the arrays that an `.npz` file of the result holds. It has none if a folder went to a folder."""

    count: int
    arrays: Mapping[str, np.ndarray] = field(repr=False)
    notes: Sequence[str] = field(repr=False)
    advice: Sequence[str] = field(default=(), repr=False)

    def __getitem__(self, name: str) -> np.ndarray:
        return self.arrays[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.arrays)

    def __len__(self) -> int:
        return len(self.arrays)

    @property
    def images(self) -> np.ndarray:
        return self.arrays["images"]


def scramble(
    images: Any,
    out: PathLike | None = None,
    *,
    key: PathLike | Key,
    scheme: str = "ele",
    shared_key: bool = False,
    settings: Mapping[str, object] | None = None,
    force: bool = False,
    progress: Progress = silent,
) -> Converted:
    """Scramble a folder, a picture, an `.npz` file or arrays. The `key` file is made if there is none.

    Each picture gets its own key, derived from that one, unless `shared_key` is set.
    """
    if key is None:
        raise InputError("Give a key file, or a Key that you keep: nothing can be unscrambled without it.")
    method = catalog.find(scheme.lower(), catalog.SCRAMBLER)
    config = catalog.configure(method, settings or {})
    new = None if isinstance(key, Key) or os.path.lexists(key) else Path(key)
    scrambler = catalog.recipe(method)(None if new else key, block=config and config.block, per_image=not shared_key)

    def convert(album: Album) -> Album:
        if album.seals:
            raise InputError(f"{_called(album, 0)} is scrambled already. Unscramble it first.")
        try:
            pixels, seals = sealed(scrambler, album.pixels)
        except InputError as error:
            raise InputError(f"{_called(album, 0)}: {error}" if album.files else str(error)) from error
        return replace(_without_pictures_beside(album), pixels=pixels, seals=seals)

    result = _converted(images, out, convert, key, force, progress, lambda: scrambler.key.save(new) if new else None)
    notes = [*result.notes, *_in_the_clear(result, out)]
    if new:
        notes.append(f"Made the key {new}. Keep it secret, and keep a copy: nothing can be unscrambled without it.")
    return replace(result, notes=notes, advice=advice(scrambler.name, scrambler.per_image))


def unscramble(
    images: Any,
    out: PathLike | None = None,
    *,
    key: PathLike | Key,
    scheme: str | None = None,
    force: bool = False,
    progress: Progress = silent,
) -> Converted:
    """Restore what `scramble` wrote or returned. Each picture's seal says how; a `scheme` is only checked."""
    scheme = scheme and catalog.find(scheme.lower(), catalog.SCRAMBLER).name
    secret = key if isinstance(key, Key) else Key.load(key)

    def convert(album: Album) -> Album:
        pixels = unsealed(secret, album.pixels, album.seals, scheme, lambda at: _called(album, at))
        return replace(album, pixels=pixels, seals=())

    return _converted(images, out, convert, key, force, progress, lambda: None)


def _called(album: Album, at: int) -> str:
    return str(album.files[at]) if album.files else f"Image {at}"


def _without_pictures_beside(album: Album) -> Album:
    """Masks, thumbnails and features can show a picture, so only short single values go along unscrambled."""

    def harmless(name: str, own: np.ndarray) -> bool:
        few = own.size in (1, len(album)) or (own.ndim == 1 and name.lower().endswith("_names"))
        return few and own.itemsize <= (2048 if own.dtype.kind == "U" else 128)

    if mixed := [name for name, own in album.beside.items() if own.dtype == object]:
        raise InputError(f"{listing(mixed)} must hold only numbers or only text, with no None.")
    beside = {name: own for name, own in album.beside.items() if harmless(name, own)}
    left = [name for name in album.beside if name not in beside]
    notes = [f"{listing(left)} would not be scrambled and may show the pictures, so they were left out."] * bool(left)
    return replace(album, beside=beside, notes=[*album.notes, *notes])


def _in_the_clear(result: Converted, out: PathLike | None) -> list[str]:
    if out is not None and Path(out).suffix.lower() != ".npz":
        return ["Not scrambled: the names of files and folders."]
    others = [name for name in result if name not in ("images", "seals")]
    return [f"Not scrambled: {listing(others)}."] * bool(others)


def _converted(
    source: Any,
    out: PathLike | None,
    convert: Callable[[Album], Album],
    key: PathLike | Key,
    force: bool,
    progress: Progress,
    keep_key: Callable[[], None],
) -> Converted:
    """`keep_key` runs when all else has worked, and before the output appears."""

    def whole() -> tuple[Album, Converted]:
        progress("Working", 0)
        album = convert(read_album(source))
        lost = [name for name in album.beside if name.lower() not in ("labels", "class_names", FILE_NAMES)]
        as_files = out is not None and Path(out).suffix.lower() != ".npz"
        notes = [f"PNG files cannot hold {listing(lost)}; an .npz file would keep them."] * bool(lost and as_files)
        return album, Converted(count=len(album), arrays=album.arrays(), notes=[*album.notes, *notes])

    if out is None:
        _, result = whole()
        keep_key()
        return result
    _check_paths(source, Path(out), key)
    with staged_file(Path(out), force) as path:
        if isinstance(source, str | os.PathLike) and Path(source).is_dir() and not path.suffix:
            result = _file_by_file(Path(source), path, convert, progress)
        else:
            album, result = whole()
            album.write(path)
        keep_key()
    return result


def _check_paths(source: Any, out: Path, key: PathLike | Key) -> None:
    check_lossless(out)
    if not isinstance(key, Key) and Path(key).resolve().is_relative_to(out.resolve()):
        raise InputError(f"The key file {key} must lie apart from the output, which is to be sent away.")
    if isinstance(source, str | os.PathLike) and out.resolve().is_relative_to(Path(source).resolve()):
        raise InputError(f"{out} is the input, or lies in it; choose another place for the output.")


def _file_by_file(folder: Path, out: Path, convert: Callable[[Album], Album], progress: Progress) -> Converted:
    paths, notes = picture_files(folder)
    names = png_names(paths)
    written = in_threads(lambda at: convert(read_picture(folder / paths[at])).write(out / names[at]), range(len(paths)))
    for done, _ in enumerate(written):
        progress("Working", done / len(paths))
    return Converted(count=len(paths), arrays={}, notes=notes)
