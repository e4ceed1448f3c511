"""Keep the allocator and the garbage collector from taking a quarter of a command's time."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

#: glibc raises its threshold for reusing memory only for blocks under 32 MB.
_LARGEST_REUSED_BYTES = 31 << 20
_RARE_COLLECTIONS = (50_000, 20, 100)


@contextmanager
def tuned() -> Iterator[None]:
    """Settings that suit heavy imports and loops over NumPy."""
    # Having once freed a block this large, glibc reuses the memory of smaller arrays instead of
    # asking the kernel for new pages each time.
    bytes(_LARGEST_REUSED_BYTES)
    # The libraries make millions of objects that live until the end, which the collector would
    # go through again and again.
    usual = gc.get_threshold()
    gc.set_threshold(*_RARE_COLLECTIONS)
    try:
        yield
    finally:
        gc.set_threshold(*usual)
