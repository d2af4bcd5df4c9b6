"""Everything that the one writer of a store does, in the order that keeps it safe."""

import threading
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..posts import Checked, IngestReport
from ..settings import Settings
from ..storage import arrivals, folder, inbox, log
from ..storage.database import Database, Session
from .collector import collector_paused
from .intake import GroupCommit, checked_chunks
from .sideline import Sideline

if TYPE_CHECKING:
    from .engine import Engine
    from .pipeline import Pipeline

OnProgress = Callable[[str, int, int | None], None]
"""Told the stage ("reading" or "labelling"), the posts done, and their total if it is known."""

_WAL_PATIENCE_SECONDS = 5
_INBOX_FILES_PER_COMMIT = 500


class Writer:
    def __init__(self, database: Database, settings: Settings) -> None:
        self.database, self.settings = database, settings
        self._submits = GroupCommit(database, lambda: self.settings.max_backlog)
        self._pipeline: Pipeline | None = None
        self._starting = threading.Lock()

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
        self.finish_erasing()
        self._empty_inbox()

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
                on_progress("reading", report.accepted + report.duplicates, None)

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
            arrivals.stage(session, posts, report)

    def submit(self, posts: Any) -> IngestReport:
        report = IngestReport()
        rows = [row for chunk in checked_chunks(posts, self.settings.zone, report) for row in chunk]
        if rows:
            self._submits.submit(rows, report)
        return report

    def catch_up(
        self, stop: Callable[[], bool] = bool, on_progress: OnProgress | None = None, gather: float = 0
    ) -> int:
        """Empty the inbox and label what is pending. Returns how many posts were set aside."""
        with self.pipeline.exclusively():
            self._empty_inbox()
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
        """A file goes only once it has taken effect. Its posts have ids, so a repeat adds nothing."""
        paths = inbox.waiting(self.database.folder)
        for start in range(0, len(paths), _INBOX_FILES_PER_COMMIT):
            letters = dict(inbox.messages(paths[start : start + _INBOX_FILES_PER_COMMIT]))
            posts = [Checked(*post) for letter in letters.values() for post in letter.get("posts", ())]
            self._stage(posts, IngestReport())
            self._obey(letters)

    def _obey(self, letters: dict[Path, dict[str, Any]]) -> None:
        for path in sorted(letters, key=lambda path: "forget" in letters[path]):
            if "forget" in letters[path]:
                self._forget(**letters[path]["forget"])
            path.unlink()

    def forget(self, user: str | None, post_ids: Sequence[str]) -> int:
        with self.pipeline.exclusively():
            self._empty_inbox()
            return self._forget(user, post_ids)

    def _forget(self, user: str | None, post_ids: Sequence[str]) -> int:
        from ..storage import erasure

        return self._erase(partial(erasure.forget, user=user, post_ids=post_ids))

    def prune(self, before: str, *, by_day: bool) -> int:
        from ..storage import erasure

        return self._erase(partial(erasure.prune, before=before, by_day=by_day, window=self.settings.window))

    def _erase(self, remove: Callable[[Session], int]) -> int:
        with self.pipeline.exclusively():
            with self.database.write() as session:
                removed = remove(session)
                if session.get(log.ERASING) in ("rebuild", "rewrite"):
                    self.pipeline.discard()
            self.finish_erasing(_WAL_PATIENCE_SECONDS)
        return removed

    def finish_erasing(self, patience: float = 0) -> None:
        """Carry on a `forget` or `prune` from the step that a crash, or a reader, stopped it at."""
        with self.database.peek() as session:
            step = session.get(log.ERASING)
        if step is None:
            return
        with self.pipeline.exclusively():
            swept = self.pipeline.sweep()
            # With its checkpoints gone, the model comes back from the posts that remain.
            self.pipeline.engine  # noqa: B018
            if step == "rewrite":
                self.database.rewrite()
                self._note_erasing("empty the WAL")
            if step == "rebuild" or self.database.empty_wal(patience) and swept:
                self._note_erasing(None)

    def _note_erasing(self, step: str | None) -> None:
        with self.database.write() as session:
            session.put(log.ERASING, step)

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

    def close(self) -> None:
        if self._pipeline:
            self._pipeline.close()
