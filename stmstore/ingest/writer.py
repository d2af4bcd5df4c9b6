"""Everything that the one writer of a store does, in the order that keeps it safe."""

import threading
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING, Any

from ..checking import checked_chunks, checked_rows
from ..errors import StorageError
from ..posts import Checked, FullReport, IngestReport, RejectedRecord
from ..settings import Settings
from ..storage import arrivals, erasure, folder, inbox, log, pruning, sources, staging
from ..storage.database import Database, Session
from .collector import collector_paused
from .intake import GroupCommit
from .sideline import Sideline

if TYPE_CHECKING:
    from .engine import Engine
    from .pipeline import Pipeline

OnProgress = Callable[[str, int, int | None], None]
"""Told the stage ("reading" or "labelling"), the posts done, and their total if it is known."""

_WAL_PATIENCE_SECONDS = 5
_INBOX_FILES_PER_COMMIT = 500
_ERASING_RETRY_SECONDS = 60


class Writer:
    def __init__(self, database: Database, settings: Settings) -> None:
        self.database, self.settings = database, settings
        self._submits = GroupCommit(database, lambda: self.settings.max_backlog)
        self._pipeline: Pipeline | None = None
        self._starting = threading.Lock()
        self._retry_erasing_at = 0.0

    @property
    def pipeline(self) -> "Pipeline":
        """Made on first use, so that a store that only answers SQL never loads Numba."""
        with self._starting:
            if self._pipeline is None:
                from .pipeline import Pipeline

                self._pipeline = Pipeline(self.database, self.settings)
            return self._pipeline

    @property
    def engine(self) -> "Engine":
        return self.pipeline.engine

    def resume(self) -> None:
        """Finish what a crash interrupted, and take what other processes left meanwhile."""
        self._empty_inbox()
        self.try_to_finish_erasing()

    def change_settings(self, settings: Settings) -> None:
        from .engine import Engine

        save = partial(folder.save_settings, settings=settings.as_dict())
        self.pipeline.alter(lambda engine: Engine(settings, engine.state()), save)
        self.settings = settings

    def ingest(self, posts: Any, on_progress: OnProgress | None) -> IngestReport:
        """All is staged before any is labelled, so a rerun after a kill meets the same work."""
        report = IngestReport()

        def tell() -> None:
            if on_progress:
                on_progress("reading", report.accepted + report.duplicates + report.edits, None)

        with self.pipeline.exclusively():
            read = checked_chunks(posts, self.settings.zone, report).__next__
            with Sideline("writer") as writer:
                # Any other iterable runs the caller's code, for as long as that takes.
                for chunk in iter(collector_paused()(read) if isinstance(posts, list) else read, None):
                    writer.start(partial(self._stage, chunk, report), len(chunk), then=tell)
            report.failed = self.catch_up(on_progress=on_progress)
        return report

    def _stage(self, posts: Sequence[Checked], report: IngestReport) -> None:
        with self.database.write() as session:
            staging.stage(session, [(posts, report)])

    def submit(self, posts: Any) -> IngestReport:
        report = IngestReport()
        rows = checked_rows(posts, self.settings.zone, report)
        if rows:
            self._submits.submit(rows, report)
        return report

    def catch_up(
        self, stop: Callable[[], bool] = bool, on_progress: OnProgress | None = None, gather: float = 0
    ) -> int:
        """Empty the inbox and label what is pending. Returns how many posts were set aside."""
        with self.pipeline.exclusively():
            self._empty_inbox()
            self.try_to_finish_erasing()
            if not on_progress:
                return self.pipeline.drain(stop, gather)
            with self.database.peek() as session:
                total, done = arrivals.backlog(session), 0

            def advance(seqs: Sequence[int]) -> None:
                nonlocal done
                done += len(seqs)
                on_progress("labelling", done, max(total, done))

            advance([])
            self.pipeline.listeners.append(advance)
            try:
                return self.pipeline.drain(stop, gather)
            finally:
                self.pipeline.listeners.remove(advance)

    def _empty_inbox(self) -> None:
        """In order. A file goes only once it has taken effect, and taking it again changes nothing."""
        messages: dict[Path, dict[str, Any] | None] = {}
        for path in inbox.waiting(self.database.folder):
            message = inbox.read(path)
            if message and "forget" in message:
                self._stage_messages(messages)
                self._remove(partial(erasure.forget, request=erasure.Request(**message["forget"])))
                inbox.remove(path)
            else:
                messages[path] = message
            if len(messages) >= _INBOX_FILES_PER_COMMIT:
                self._stage_messages(messages)
        self._stage_messages(messages)

    def _stage_messages(self, messages: dict[Path, dict[str, Any] | None]) -> None:
        if not messages:
            return
        report = FullReport()
        posts = [Checked(*post) for message in messages.values() if message for post in message["posts"]]
        for path in [path for path, message in messages.items() if message is None]:
            content = path.read_text(encoding="utf-8", errors="replace")
            report.reject(RejectedRecord.of(path.name, "the inbox file is damaged", content))
        with self.database.write() as session:
            staging.stage(session, [(posts, report)], via_inbox=True)
            if report.rejected or report.edits:
                sources.keep_rejections(session, sources.INBOX, report)
        for path in messages:
            inbox.remove(path)
        messages.clear()

    def forget(self, user: str | None, post_ids: Sequence[str]) -> int:
        with self.database.peek() as session:
            request = erasure.Request(user, post_ids, until=arrivals.horizon(session))
        with self.pipeline.exclusively():
            self._empty_inbox()
            removed = self._remove(partial(erasure.forget, request=request))
            if not self.finish_erasing(_WAL_PATIENCE_SECONDS):
                raise StorageError(
                    f"{removed:,} posts are gone from every view, but a reader of {self.database.path} keeps their "
                    "text in its files; end that reader's query, and run forget again"
                )
        return removed

    def prune(self, before: str, *, by_day: bool) -> int:
        with self.pipeline.exclusively():
            removed = self._remove(partial(pruning.prune, before=before, by_day=by_day, window=self.settings.window))
            self.finish_erasing()
        return removed

    def _remove(self, remove: Callable[[Session], int]) -> int:
        with self.pipeline.exclusively(), self.database.write() as session:
            removed = remove(session)
            if log.cleanup(session) in (log.Cleanup.REBUILD_MODEL, log.Cleanup.VACUUM):
                self.pipeline.discard()
        return removed

    def try_to_finish_erasing(self) -> None:
        """A disk too full for the rewrite must not stop all other work. `status` tells of it."""
        if monotonic() >= self._retry_erasing_at:
            try:
                self.finish_erasing()
            except StorageError:
                self._retry_erasing_at = monotonic() + _ERASING_RETRY_SECONDS

    def finish_erasing(self, patience: float = 0) -> bool:
        """Carry on a `forget` or `prune` from where it stopped. False if a reader still holds it up."""
        with self.database.peek() as session:
            step = log.cleanup(session)
        if step is None:
            return True
        with self.pipeline.exclusively():
            checkpoints_gone = self.pipeline.sweep()
            # With its checkpoints gone, the model comes back from the posts that remain.
            self.pipeline.engine  # noqa: B018
            if step is log.Cleanup.VACUUM:
                inbox.remove_abandoned_drafts(self.database.folder)
                self.database.rewrite()
                self._note_cleanup(log.Cleanup.TRUNCATE_WAL)
            finished = step is log.Cleanup.REBUILD_MODEL or (self.database.empty_wal(patience) and checkpoints_gone)
            if finished:
                self._note_cleanup(None)
        return finished

    def _note_cleanup(self, step: log.Cleanup | None) -> None:
        with self.database.write() as session:
            log.set_cleanup(session, step)

    def add_links(self, links: Sequence[tuple[str, str, float]]) -> None:
        from ..models.user_graph import UserGraphModel

        def connect(engine: "Engine") -> "Engine":
            assert isinstance(engine.model, UserGraphModel)
            with engine.reshaping:
                engine.model.connect((user, other, "follow", weight) for user, other, weight in links)
            return engine

        save = partial(arrivals.supply_links, links=links)
        if self.settings.model == "ugtm":
            self.pipeline.alter(connect, save)
        else:
            with self.database.write() as session:
                save(session)

    def retry_failed(self) -> int:
        with self.pipeline.exclusively():
            with self.database.write() as session:
                retried = arrivals.retry_failed(session)
            return retried - self.catch_up()

    def insist_outside_callback(self) -> None:
        if self._pipeline:
            self._pipeline.insist_outside_callback()

    def close(self) -> None:
        if self._pipeline:
            self._pipeline.close()
