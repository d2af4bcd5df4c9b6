"""A second thread for a step that mostly runs without the GIL: sampling, or writing to the database."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from typing import Self

WORTH_A_THREAD = 200
"""With fewer posts than this, handing a step over costs more than it saves."""


class Sideline:
    """Runs one step at a time, in the order given. No step outlives the `with` block."""

    def __init__(self, name: str) -> None:
        self._thread = ThreadPoolExecutor(1, f"stmstore-{name}")
        self._step: Future[object] | None = None
        self.refused = False
        """Whether Python would start no thread, as when it is shutting down."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _trace: object) -> None:
        # A commit that went on behind a second Ctrl-C would race with the restoring of the model.
        while self._step and self.busy:
            with suppress(KeyboardInterrupt):
                wait([self._step])
        self._thread.shutdown()
        if error is None or isinstance(error, Exception):
            self.finish()

    @property
    def busy(self) -> bool:
        return self._step is not None and not self._step.done()

    def start(self, step: Callable[[], object], posts: int) -> None:
        """Follow the step before. One of few posts runs here and now."""
        self.finish()
        if posts >= WORTH_A_THREAD and not self.refused:
            try:
                self._step = self._thread.submit(step)
                return
            except RuntimeError:
                self.refused = True
        step()

    def finish(self) -> None:
        """Wait for the step, and raise what it raised."""
        if self._step:
            self._step.result()
            self._step = None
