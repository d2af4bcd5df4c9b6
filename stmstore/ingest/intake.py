"""The owner of intake: it stores posts from callers and the inbox as pending. It has no model."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from ..core.worker import BackgroundWorker
from ..inputs.checking import checked_chunks, checked_rows
from ..inputs.posts import Checked, FullReport, IngestReport, RejectedRecord
from ..settings import Settings
from ..storage import inbox, sources, staging
from ..storage.database import Database
from .group_commit import GroupCommit

Message = dict[str, Any] | None
"""What a file of the inbox holds, or None if it is damaged."""

# Enough to share a commit's cost, and few enough to hold in memory.
_INBOX_FILES_PER_COMMIT = 500


class Intake:
    def __init__(self, database: Database, settings: Settings) -> None:
        self._database = database
        self._zone = settings.zone
        self._submits = GroupCommit(database, settings.max_backlog)

    def submit(self, posts: Any) -> IngestReport:
        """All of the posts or none, in a commit that other threads' calls may share."""
        report = IngestReport()
        if rows := checked_rows(posts, self._zone, report):
            self._submits.submit(rows, report)
        return report

    def stage(self, posts: Any, on_chunk: Callable[[IngestReport], None]) -> IngestReport:
        """Any number of posts, in chunks. Another thread writes each while the next is read."""
        report = IngestReport()
        with BackgroundWorker("stager", on_chunk) as stager:
            for chunk in checked_chunks(posts, self._zone, report):
                stager.start(partial(self._stage_chunk, chunk, report), len(chunk))
        return report

    def _stage_chunk(self, posts: Sequence[Checked], report: IngestReport) -> IngestReport:
        with self._database.write() as tx:
            staging.stage(tx, [(posts, report)])
        return report

    def empty_inbox(self, forget: Callable[[dict[str, Any]], object]) -> None:
        """In order. A file goes once it has taken effect, and taking it again changes nothing."""
        messages: dict[Path, Message] = {}
        for path in inbox.waiting(self._database.folder):
            message = inbox.read(path)
            if message and "forget" in message:
                self._stage_messages(messages)
                messages = {}
                forget(message["forget"])
                inbox.remove(path)
                continue
            messages[path] = message
            if len(messages) == _INBOX_FILES_PER_COMMIT:
                self._stage_messages(messages)
                messages = {}
        self._stage_messages(messages)

    def _stage_messages(self, messages: Mapping[Path, Message]) -> None:
        if not messages:
            return
        report = FullReport()
        posts: list[Checked] = []
        for path, message in messages.items():
            if message is None:
                content = path.read_text(encoding="utf-8", errors="replace")
                report.reject(RejectedRecord.of(path.name, "the inbox file is damaged", content))
            else:
                posts += (Checked(*post) for post in message["posts"])
        with self._database.write() as tx:
            staging.stage(tx, [(posts, report)], via_inbox=True)
            sources.keep_rejections(tx, sources.INBOX, report)
        for path in messages:
            inbox.remove(path)
