"""The BLAS threads that fits use."""

import threading
from contextlib import ExitStack
from functools import cache

from threadpoolctl import ThreadpoolController

# Below this many values, BLAS threads cost more than they give.
_THREADED_CELLS = 20_000
_lock = threading.Lock()


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def one_blas_thread() -> ExitStack:
    """Hold BLAS at one thread, for use in a ``with`` statement.

    The limit belongs to the process. A fit that starts under another's limit leaves it alone,
    since it would otherwise restore that limit, for good, after the other had lifted it.
    """
    stack = ExitStack()
    with _lock:
        if any(library["num_threads"] > 1 for library in _blas().info()):
            stack.enter_context(_blas().limit(limits=1))
    return stack


def threads_for(n_cells: int) -> ExitStack:
    """Hold BLAS at one thread unless the data is large enough to gain from more."""
    return one_blas_thread() if n_cells < _THREADED_CELLS else ExitStack()
