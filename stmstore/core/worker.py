"""A second thread for a step that mostly runs without the GIL: sampling, or a commit."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Self

WORTH_A_THREAD = 200
"""With fewer posts than this, handing a step over costs more than it saves."""


def _run[Result](step: Callable[[], Result], outcome: Future[Result]) -> None:
    if outcome.set_running_or_notify_cancel():
        try:
            outcome.set_result(step())
        except BaseException as error:
            outcome.set_exception(error)


class BackgroundWorker[Result]:
    """Runs one step at a time, in the order given. Leaving the `with` block finishes the last."""

    def __init__(self, name: str, on_result: Callable[[Result], object]) -> None:
        """`on_result` is given each step's result, on the thread that started the step."""
        self._executor = ThreadPoolExecutor(1, f"stmstore-{name}")
        self._on_result = on_result
        self._outcome: Future[Result] | None = None
        self.was_refused = False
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
        self._executor.shutdown(wait=not self.is_busy)

    @property
    def is_busy(self) -> bool:
        return self._outcome is not None and not self._outcome.done()

    def start(self, step: Callable[[], Result], posts: int) -> None:
        """Finish the step before, and start this one. A step of few posts runs here and now."""
        self.finish()
        if posts < WORTH_A_THREAD or self.was_refused or not self._hand_over(step):
            self._on_result(step())

    def _hand_over(self, step: Callable[[], Result]) -> bool:
        # The executor's own future would be lost to a Ctrl-C while its thread starts.
        outcome: Future[Result] = Future()
        try:
            self._outcome = outcome
            self._executor.submit(_run, step, outcome)
        except BaseException as error:
            if outcome.cancel():
                self._outcome = None
            if not isinstance(error, RuntimeError) or self._outcome:
                raise
            self.was_refused = True
        return not self.was_refused

    def wait(self) -> None:
        if outcome := self._outcome:
            outcome.exception()

    def finish(self) -> None:
        """Wait for the step. Raise what it raised, or else pass on its result."""
        self.wait()
        if outcome := self._outcome:
            self._outcome = None
            self._on_result(outcome.result())
