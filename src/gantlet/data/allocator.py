"""Keep the C allocator from handing a step's memory back to the system, only to fault it in again."""

import numpy as np


def keep_freed_memory() -> None:
    """Free an untouched block. glibc then keeps twice that much, as long as the block is under 32 MB."""
    np.empty(31 << 20, np.uint8)
