"""The line of text that travels with each scrambled picture.

It names the scheme and the key, holds the picture's nonce, and ends with a keyed checksum of all that
and the pixels. So a wrong key or a changed picture is an error, and never a wrong picture.
"""

import hmac
import re
from collections.abc import Callable, Sequence

import numpy as np

from gantlet.data.errors import InputError
from gantlet.scramblers.keys import NONCE_BYTES, Key
from gantlet.scramblers.schemes import SCHEMES, Scrambler

VERSION = 1
_SHARED = "shared"
_SEAL = re.compile(
    rf"{VERSION}:([a-z-]+):([0-9]{{1,2}}):([0-9a-f]+):({_SHARED}|[0-9a-f]{{{2 * NONCE_BYTES}}}):[0-9a-f]+"
)


def _signed(secret: bytes, text: str, picture: np.ndarray) -> str:
    content = f"{text}:{picture.shape}:".encode() + picture.tobytes()
    return f"{text}:{hmac.digest(secret, content, 'sha256')[:12].hex()}"


def sealed(scrambler: Scrambler, pixels: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """The scrambled pictures, and a seal for each."""
    nonces = scrambler.nonces(len(pixels)) if scrambler.per_image else None
    scrambled, secret = scrambler.move(pixels, nonces), scrambler.key.derive("seal")
    start = f"{VERSION}:{scrambler.name}:{scrambler.block}:{scrambler.key.name}"
    ends = [_SHARED] * len(pixels) if nonces is None else [own.tobytes().hex() for own in nonces]
    return scrambled, [_signed(secret, f"{start}:{end}", own) for end, own in zip(ends, scrambled, strict=True)]


def unsealed(
    key: Key, pixels: np.ndarray, seals: Sequence[str], scheme: str | None, called: Callable[[int], str]
) -> np.ndarray:
    """The originals. `scheme`, if given, must be the seals'. `called` names a picture for a message."""
    secret, name = key.derive("seal"), key.name
    groups: dict[tuple[str, int, bool], tuple[list[int], list[str]]] = {}
    for at, (picture, seal) in enumerate(zip(pixels, seals or [""] * len(pixels), strict=True)):
        if not (parts := _SEAL.fullmatch(seal)):
            raise InputError(f"{called(at)} {_unreadable(seal)}")
        if parts[3] != name:
            raise InputError(
                f"Wrong key: {called(at)} was scrambled with the key named {parts[3]}, and this is {name}."
            )
        if not hmac.compare_digest(seal, _signed(secret, seal.rpartition(":")[0], picture)):
            raise InputError(f"{called(at)} has changed since it was scrambled, or has another picture's seal.")
        if scheme not in (None, parts[1]):
            raise InputError(f"{called(at)} was scrambled with {parts[1]}, not {scheme}. Leave --scheme out.")
        places, nonces = groups.setdefault((parts[1], int(parts[2]), parts[4] != _SHARED), ([], []))
        places.append(at)
        nonces.append(parts[4])
    originals = np.empty(pixels.shape, np.uint8)
    for (used, block, per_image), (places, nonces) in groups.items():
        own = np.frombuffer(bytes.fromhex("".join(nonces)), np.uint8).reshape(-1, NONCE_BYTES) if per_image else None
        rows = places if len(groups) > 1 else slice(None)
        originals[rows] = SCHEMES[used](key, block=block, per_image=per_image).move(pixels[rows], own, forward=False)
    return originals


def _unreadable(seal: str) -> str:
    if seal:
        return "has a seal that is damaged, or is from a later version of Gantlet."
    return (
        "has no seal. Either Gantlet did not scramble it, or it was saved again without one: an .npz file "
        "keeps seals in the array 'seals', and a PNG file in its text."
    )


def scramblings(seals: Sequence[str]) -> list[str]:
    """Each choice of scheme, block and key that the seals name. Classifiers store these words and compare them."""

    def described(seal: str) -> str:
        if not (parts := _SEAL.fullmatch(seal)):
            return "no seal"
        keys = f"the shared key {parts[3]}" if parts[4] == _SHARED else "a key for each picture"
        return f"{parts[1]} with blocks of {parts[2]} and {keys}"

    return sorted(set(map(described, seals or [""])))


def sealed_block(seals: Sequence[str]) -> int | None:
    return int(parts[2]) if seals and (parts := _SEAL.fullmatch(seals[0])) else None
