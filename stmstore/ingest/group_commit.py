"""Commit posts as pending for many threads at once."""

import threading
from dataclasses import dataclass

from ..errors import BacklogFullError
from ..inputs.posts import Checked, IngestReport
from ..storage import staging
from ..storage.database import Database
from ..storage.posts import backlog


@dataclass
class _Request:
    posts: list[Checked]
    report: IngestReport
    done: bool = False
    error: BaseException | None = None


class GroupCommit:
    """Whichever thread gets to the database first commits for all that are waiting."""

    def __init__(self, database: Database, max_backlog: int) -> None:
        self._database = database
        self._max_backlog = max_backlog
        self._waiting: list[_Request] = []
        self._changed = threading.Condition()
        self._committing = False

    def submit(self, posts: list[Checked], report: IngestReport) -> None:
        request = _Request(posts, report)
        with self._changed:
            self._waiting.append(request)
            self._changed.wait_for(lambda: request.done or not self._committing)
            group = [] if request.done else self._waiting
            if group:
                self._waiting = []
                self._committing = True
        if group:
            self._commit(group)
        if request.error:
            raise request.error

    def _commit(self, group: list[_Request]) -> None:
        try:
            with self._database.write() as tx:
                room = self._max_backlog - backlog(tx)
                for request in group:
                    if len(request.posts) > room:
                        request.error = BacklogFullError(
                            f"{len(request.posts):,} posts refused: "
                            f"the backlog has room for {max(room, 0):,} more; "
                            "let follow() catch up, or raise max_backlog"
                        )
                    else:
                        room -= len(request.posts)
                staging.stage(tx, [(each.posts, each.report) for each in group if not each.error])
        except BaseException as error:
            for request in group:
                request.error = error
        finally:
            with self._changed:
                for request in group:
                    request.done = True
                self._committing = False
                self._changed.notify_all()
