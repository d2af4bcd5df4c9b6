"""Reach a store that another process writes."""

import os
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from time import monotonic, sleep
from typing import Any

from .arguments import whom_to_forget
from .errors import BacklogFullError
from .inputs.checking import checked_chunks
from .inputs.posts import IngestReport
from .storage import inbox, log, users
from .storage.database import Database
from .storage.posts import last_seq
from .store import Store

_MOST_FILES = 100_000
# Listing a full inbox is slow, so it is counted only once in this many files.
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
        """Leave posts for the writer. They are durable on return.

        Args:
            posts: Anything that `Store.ingest` takes.

        Returns:
            A report in which duplicates and edits count as accepted. The writer sorts them out.
        """
        if self._until_count <= 0:
            if len(inbox.waiting(self._folder)) >= _MOST_FILES:
                raise BacklogFullError(
                    f"{self._folder} has {_MOST_FILES:,} unread messages; is its writer running?"
                )
            self._until_count = _COUNT_EVERY
        report = IngestReport()
        for chunk in checked_chunks(posts, self._zone, report):
            inbox.leave(self._folder, {"posts": list(map(tuple, chunk))})
            report.accepted += len(chunk)
            self._until_count -= 1
        return report

    def forget(
        self, *, user: Any = None, post_ids: Iterable[Any] | None = None, wait: float = 60
    ) -> bool:
        """Ask the writer to forget.

        Args:
            user: The id of a user, all of whose posts so far are to go.
            post_ids: The ids of posts that are to go.
            wait: Seconds to wait for the writer.

        Returns:
            Whether the files are clear by then. If not, the request stands.
        """
        whom = whom_to_forget(user, post_ids)
        deadline = monotonic() + wait
        with closing(Database(self._folder, readonly=True)) as database:
            with database.read() as tx:
                users.insist_on_id(tx, whom["user"])
                until = last_seq(tx)
            request = inbox.leave(self._folder, {"forget": {**whom, "until": until}})
            while request.exists() or _is_erasing(database):
                if monotonic() >= deadline:
                    return False
                sleep(0.05)
        return True


def _is_erasing(database: Database) -> bool:
    with database.read() as tx:
        return log.is_erasing(tx)
