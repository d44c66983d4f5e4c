"""Tell pictures from tables, without loading the libraries of either."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any


def is_images(source: Any) -> bool:
    if isinstance(source, str | os.PathLike):
        return Path(source).is_dir() or Path(source).suffix.lower() == ".npz"
    if isinstance(source, Mapping):
        return "images" in source
    if isinstance(source, tuple | list):
        return 1 <= len(source) <= 2 and (getattr(source[0], "ndim", 0) > 2 or isinstance(source, tuple))
    return getattr(source, "ndim", 0) > 2 or any(
        own.__module__.startswith("torch.utils") for own in type(source).__mro__
    )
