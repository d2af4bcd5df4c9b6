"""Reach a store that another process writes."""

import os
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from time import monotonic, sleep
from typing import Any

from .arguments import whom_to_forget
from .errors import BacklogFullError
from .ingest.intake import checked_chunks
from .posts import IngestReport
from .storage import inbox, queries
from .storage.database import Database
from .store import Store

_MOST_FILES = 100_000
_COUNT_EVERY = 200


class Inbox:
    """Hands posts to the store's writer through files, from any number of processes.

    The writer takes them at its next tick or `ingest`, and they wait on disk if it is not running.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        with Store.open(path, readonly=True) as store:
            self._folder: Path = store.path
            self._zone = store.settings.zone
        self._until_count = 0

    def submit(self, posts: Any) -> IngestReport:
        """Durable on return. Duplicates count as accepted here, and the writer drops them."""
        if self._until_count <= 0:
            if len(inbox.waiting(self._folder)) >= _MOST_FILES:
                raise BacklogFullError(f"{self._folder} has {_MOST_FILES:,} unread messages; is its writer running?")
            self._until_count = _COUNT_EVERY
        report = IngestReport()
        for chunk in checked_chunks(posts, self._zone, report):
            inbox.leave(self._folder, {"posts": list(map(tuple, chunk))})
            report.accepted += len(chunk)
            self._until_count -= 1
        return report

    def forget(self, *, user: Any = None, post_ids: Iterable[Any] | None = None, wait: float = 60) -> bool:
        """Ask the writer to forget. False if it had not within `wait` seconds; the request stands."""
        whom = whom_to_forget(user, post_ids)
        with closing(Database(self._folder, readonly=True)) as database, database.read() as session:
            queries.insist_on_id(session, whom["user"])
        request = inbox.leave(self._folder, {"forget": whom})
        deadline = monotonic() + wait
        while request.exists() and monotonic() < deadline:
            sleep(0.05)
        return not request.exists()
