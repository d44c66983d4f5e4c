"""Scramble pictures with a key file, and restore them."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from gantlet import catalog
from gantlet.contracts import Progress, silent
from gantlet.data.albums import Album, check_lossless, png_names, read_album, read_picture
from gantlet.data.errors import InputError, listing
from gantlet.data.image_folders import in_threads, picture_files
from gantlet.data.output import staged_file
from gantlet.jobs.options import PathLike
from gantlet.scramblers.advice import advice
from gantlet.scramblers.keys import Key
from gantlet.scramblers.seals import sealed, unsealed


@dataclass(frozen=True, kw_only=True)
class Converted:
    """`arrays` is what an `.npz` file of the result holds. It is empty if files went from one folder to another."""

    count: int
    arrays: Mapping[str, np.ndarray] = field(repr=False)
    notes: Sequence[str] = field(repr=False)
    advice: Sequence[str] = field(default=(), repr=False)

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
    notes = [*result.notes, *_in_the_clear(result)]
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
    """Masks, thumbnails and features can show a picture, so only single values go along unscrambled."""
    left = [name for name, own in album.beside.items() if own.size > max(own.shape, default=1)]
    notes = [f"{listing(left)} would not be scrambled and may show the pictures, so they were left out."] * bool(left)
    beside = {name: own for name, own in album.beside.items() if name not in left}
    return replace(album, beside=beside, notes=[*album.notes, *notes])


def _in_the_clear(result: Converted) -> list[str]:
    others = [name for name in result.arrays if name not in ("images", "seals")]
    if result.arrays and not others:
        return []
    return [f"Not scrambled: {listing(others) or 'the names of files and folders'}."]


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
    source = source.arrays if isinstance(source, Converted) else source

    def whole() -> tuple[Album, Converted]:
        progress("Working", 0)
        album = convert(read_album(source))
        return album, Converted(count=len(album), arrays=album.arrays(), notes=album.notes)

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
    pairs = list(zip(paths, png_names(paths), strict=True))
    for done, _ in enumerate(
        in_threads(lambda pair: convert(read_picture(folder / pair[0])).write(out / pair[1]), pairs)
    ):
        progress("Working", done / len(pairs))
    return Converted(count=len(paths), arrays={}, notes=notes)
