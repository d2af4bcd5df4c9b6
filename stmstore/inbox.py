"""Reach a store that another process writes."""

import os
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from time import monotonic, sleep
from typing import Any

from .arguments import whom_to_forget
from .checking import checked_chunks
from .errors import BacklogFullError
from .posts import IngestReport
from .storage import arrivals, inbox, log, queries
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
        """Durable on return. Duplicates and edits count as accepted here, and the writer sorts them out."""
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
        """Ask the writer to forget. False if the files are not clear within `wait` seconds; the request stands."""
        whom = whom_to_forget(user, post_ids)
        deadline = monotonic() + wait
        with closing(Database(self._folder, readonly=True)) as database:
            with database.read() as session:
                queries.insist_on_id(session, whom["user"])
                until = arrivals.horizon(session)
            request = inbox.leave(self._folder, {"forget": {**whom, "until": until}})
            while request.exists() or _is_erasing(database):
                if monotonic() >= deadline:
                    return False
                sleep(0.05)
        return True


def _is_erasing(database: Database) -> bool:
    with database.read() as session:
        return log.cleanup(session) is not None
