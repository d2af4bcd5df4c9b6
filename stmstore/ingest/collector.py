"""Hold off Python's cycle collector for one bounded step of a batch.

A step makes millions of short-lived objects and no cycles. Each collection that they set off walks
the host's whole heap, which took a quarter of an import's time.
"""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collector_paused() -> Iterator[None]:
    """Whoever found it running turns it back on, so overlapping pauses only end early."""
    running = gc.isenabled()
    try:
        if running:
            gc.disable()
        yield
    finally:
        if running:
            gc.enable()
