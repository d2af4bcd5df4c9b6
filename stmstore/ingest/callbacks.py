"""Hand batches and alerts to a host's functions, which may be async."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, wait

from ..errors import SettingsError
from ..results import Alert, LabelledPost, Results

OnBatch = Callable[[Results[LabelledPost]], object]
OnAlert = Callable[[Alert], object]

# How often a wait for the host's event loop looks whether it is still wanted.
_POLL_SECONDS = 0.05


def insist_on_function(what: str, callback: object) -> None:
    if callback is not None and not callable(callback):
        raise SettingsError(f"{what} must be a function, not {callback!r:.40}")


def _running_event_loop() -> asyncio.AbstractEventLoop | None:
    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        return None


async def _await(outcome: Awaitable[object]) -> None:
    await outcome


class Awaiter:
    """Runs what an async callback returns, on the event loop that this was made in, if any."""

    def __init__(self) -> None:
        self._event_loop = _running_event_loop()

    def start(self, outcome: object) -> Future[None] | None:
        """None if it has finished already."""
        if not inspect.isawaitable(outcome):
            return None
        event_loop = self._event_loop
        if event_loop is None or event_loop.is_closed():
            event_loop = _running_event_loop()
        if event_loop is None:
            asyncio.run(_await(outcome))
            return None
        return asyncio.run_coroutine_threadsafe(_await(outcome), event_loop)

    def finish(self, outcome: object, is_wanted: Callable[[], bool]) -> bool:
        """False if the wait was given up, as when the event loop is itself waiting for us."""
        running = self.start(outcome)
        if running is None:
            return True
        while not wait([running], _POLL_SECONDS).done:
            if not is_wanted():
                return False
        running.result()
        return True
