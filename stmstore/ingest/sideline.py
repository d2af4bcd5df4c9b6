"""A second thread for a step that mostly runs without the GIL: sampling, or writing to the database."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Self

WORTH_A_THREAD = 200
"""With fewer posts than this, handing a step over costs more than it saves."""

Step = Callable[[], object]


def _run(step: Step, outcome: "Future[object]") -> None:
    if outcome.set_running_or_notify_cancel():
        try:
            outcome.set_result(step())
        except BaseException as error:
            outcome.set_exception(error)


class Sideline:
    """Runs one step at a time, in the order given. Leaving the `with` block finishes the last."""

    def __init__(self, name: str) -> None:
        self._thread = ThreadPoolExecutor(1, f"stmstore-{name}")
        self._started: tuple[Future[object], Step] | None = None
        self.refused = False
        """Whether Python would start no thread, as when it is shutting down."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self.finish()
        finally:
            self.close()

    def close(self) -> None:
        """A step that is running goes on to its end, unheeded."""
        self._thread.shutdown(wait=not self.busy)

    @property
    def busy(self) -> bool:
        return self._started is not None and not self._started[0].done()

    def start(self, step: Step, posts: int, then: Step = bool) -> None:
        """Follow the step before. One of few posts runs here and now. `then` runs in the calling thread."""
        self.finish()
        if posts >= WORTH_A_THREAD and not self.refused:
            # The executor's own future would be lost to a Ctrl-C while its thread starts.
            outcome: Future[object] = Future()
            try:
                self._started = (outcome, then)
                self._thread.submit(_run, step, outcome)
                return
            except BaseException as error:
                if outcome.cancel():
                    self._started = None
                if not isinstance(error, RuntimeError) or self._started:
                    raise
                self.refused = True
        step()
        then()

    def wait(self) -> None:
        if started := self._started:
            started[0].exception()

    def finish(self) -> None:
        """Wait for the step. Raise what it raised, or else do what was to follow it."""
        self.wait()
        if self._started:
            (outcome, then), self._started = self._started, None
            outcome.result()
            then()
