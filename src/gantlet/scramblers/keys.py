"""A secret key, its file, and the random streams that come from it."""

import hmac
import json
import os
import secrets
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from gantlet.data.errors import InputError
from gantlet.data.output import KEY_FORMAT, is_key_file, new_secret_file

VERSION = 1
NONCE_BYTES = 12
_SECRET_BYTES = 32


@dataclass(frozen=True)
class Key:
    """256 secret bits, by default from the operating system. Every use of them gets a key of its own."""

    secret: bytes = field(default_factory=lambda: secrets.token_bytes(_SECRET_BYTES), repr=False)

    def __post_init__(self) -> None:
        if not isinstance(self.secret, bytes) or len(self.secret) != _SECRET_BYTES:
            raise InputError(f"A key's secret must be {_SECRET_BYTES} bytes.")

    def derive(self, use: str) -> bytes:
        return hmac.digest(self.secret, use.encode(), "sha256")

    @property
    def name(self) -> str:
        """Tells keys apart, and gives nothing of them away."""
        return self.derive("name")[:6].hex()

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        if not Path(path).exists():
            raise InputError(f"There is no key file {path}.")
        try:
            if not is_key_file(Path(path)):
                raise ValueError("it is not a key file of Gantlet's, or cannot be read")
            stored = json.loads(Path(path).read_bytes())
            if stored["version"] != VERSION:
                raise ValueError(f"it is of version {stored['version']}; upgrade Gantlet")
            key = cls(bytes.fromhex(stored["secret"]))
            if key.name != stored["name"]:
                raise ValueError("it is damaged")
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise InputError(f"Cannot use the key {path}: {str(error).rstrip('.')}.") from error
        return key

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a new file that only its owner can read. An existing file is never replaced."""
        stored = {"format": KEY_FORMAT, "version": VERSION, "name": self.name, "secret": self.secret.hex()}
        new_secret_file(Path(path), json.dumps(stored, indent=1).encode() + b"\n")


class Streams:
    """AES-256 in counter mode: one stream for each nonce, read side by side."""

    def __init__(self, key: bytes, nonces: np.ndarray) -> None:
        cipher = algorithms.AES(key)
        self._streams = [Cipher(cipher, modes.CTR(nonce.tobytes() + bytes(4))).encryptor() for nonce in nonces]

    def words(self, rows: int, count: int, width: int) -> np.ndarray:
        """The next unsigned integers of `width` bytes, as (streams, rows, count)."""
        zeros = bytes(rows * count * width)
        drawn = b"".join([stream.update(zeros) for stream in self._streams])
        return np.frombuffer(drawn, f"<u{width}").reshape(len(self._streams), rows, count)

    def orders(self, rows: int, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Random orders of `count` things, and for each thing a random byte that played no part in them."""
        words = self.words(rows, count, 4 if count <= 256 else 8)
        places = words.dtype.type(2 ** max(8, (count - 1).bit_length()) - 1)
        # With each thing's place in its lowest bits, a plain sort gives the order, at a tenth of argsort's cost.
        ranked = words & ~places
        ranked |= np.arange(count, dtype=words.dtype)
        ranked.sort()
        ranked &= places
        return ranked.astype(np.intp), words.astype(np.uint8)
