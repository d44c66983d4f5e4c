"""Keep many small matrix products on one thread.

On a busy machine, threads that wait for each other are ten times slower.
"""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from threadpoolctl import threadpool_limits

# The limit is global, so callers in several threads share one, and the last to finish lifts it.
_lock, _limit, _callers = threading.Lock(), ExitStack(), 0


@contextmanager
def single_threaded() -> Iterator[None]:
    global _callers
    with _lock:
        if not _callers:
            _limit.enter_context(threadpool_limits(1, "blas"))
        _callers += 1
    try:
        yield
    finally:
        with _lock:
            _callers -= 1
            if not _callers:
                _limit.close()
