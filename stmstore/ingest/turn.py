"""The right to label posts or otherwise change the model, which one thread has at a time."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ..core.worker import BackgroundWorker
from ..errors import StoreError
from ..storage.database import Database


class Turn:
    """A thread may hold it for a whole import, and may take it again while it holds it."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._lock = threading.RLock()
        self._holder: int | None = None
        self._is_labelling = False
        self._committer: BackgroundWorker[Any] | None = None

    @property
    def is_held_by_caller(self) -> bool:
        return self._holder == threading.get_ident()

    def insist_outside_callback(self) -> None:
        if self._is_labelling and self.is_held_by_caller:
            raise StoreError(
                "a batch callback may query, infer and submit, but not change or close the store"
            )

    @contextmanager
    def take(self) -> Iterator[None]:
        with self.take_within(seconds=-1):
            yield

    @contextmanager
    def take_within(self, seconds: float) -> Iterator[bool]:
        """Gives False if another thread kept the turn for longer. -1 waits for good."""
        self._database.insist_on_own_process()
        self.insist_outside_callback()
        if not self._lock.acquire(timeout=seconds):
            yield False
            return
        outer = self._holder
        try:
            self._holder = threading.get_ident()
            # A second Ctrl-C leaves a commit running, and nothing may read the log meanwhile.
            if self._committer:
                self._committer.wait()
            yield True
        finally:
            self._holder = outer
            self._lock.release()

    @contextmanager
    def labelling(self, committer: BackgroundWorker[Any]) -> Iterator[None]:
        """Within the turn: batches are in flight, and callbacks must not start more."""
        self._committer = committer
        self._is_labelling = True
        try:
            yield
        finally:
            self._is_labelling = False
