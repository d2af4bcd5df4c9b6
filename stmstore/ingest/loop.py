"""The APScheduler loop: poll a source, label what is pending, and checkpoint."""

import logging
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import UTC, datetime
from time import monotonic
from typing import Any

from apscheduler.jobstores.base import JobLookupError
from apscheduler.schedulers.background import BackgroundScheduler
from apscheduler.triggers.interval import IntervalTrigger

from ..errors import StoreError
from ..posts import IngestReport
from ..results import LabelledPost, Results
from ..storage import arrivals, queries
from ..storage.database import to_json
from .intake import checked_chunks
from .writer import Writer

Source = Callable[[Any], tuple[Iterable[Any], Any]]
"""From the last cursor (None at first) to new posts and the next cursor, which JSON must hold."""
OnBatch = Callable[[Results[LabelledPost]], object]

_LONGEST_BACK_OFF_SECONDS = 300
_CHECKPOINT_SECONDS = 60
_LONGEST_TURN_SECONDS = 5
_GATHER_SECONDS = 0.15

_logger = logging.getLogger("stmstore")


def _quiet_scheduler() -> Any:
    """A program that exits without stopping the loop would get APScheduler's complaints on stderr."""
    logger = logging.Logger("stmstore.scheduler")
    logger.addHandler(logging.NullHandler())
    return BackgroundScheduler(timezone=UTC, logger=logger)


class Follower:
    """A running loop. `stop` it, or leave its `with` block."""

    def __init__(
        self, writer: Writer, source: Source | None, name: str, every: float, scheduler: Any, on_batch: OnBatch | None
    ) -> None:
        self.name = name
        self._writer, self._source, self._every, self._on_batch = writer, source, every, on_batch
        self._key = queries.SOURCE + name
        self._stopping, self._ticking = threading.Event(), threading.RLock()
        self._failures = {"source": 0, "store": 0}
        self._retry_at = dict.fromkeys(self._failures, 0.0)
        self._checkpointed_at = monotonic()
        self.error: str | None = None
        """Why the last tick failed, even if the disk is too full for `status` to say."""
        if on_batch:
            writer.pipeline.listeners.append(self._deliver)
        self._own_scheduler: Any = None if scheduler else _quiet_scheduler()
        runner: Any = scheduler or self._own_scheduler
        self._job = runner.add_job(
            self._tick,
            IntervalTrigger(seconds=every, timezone=UTC),
            name=f"stmstore {name}",
            next_run_time=datetime.now(UTC),
            misfire_grace_time=None,
            coalesce=True,
            # A tick that finds another running returns at once. Were it refused, APScheduler would warn.
            max_instances=100,
        )
        if self._own_scheduler:
            self._own_scheduler.start()

    def __enter__(self) -> "Follower":
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    @property
    def running(self) -> bool:
        return not self._stopping.is_set()

    def stop(self) -> None:
        """Finish the batches in hand. Whatever is still pending waits on disk for the next run."""
        if self.running:
            self._stopping.set()
            with suppress(JobLookupError):
                self._job.remove()
            if self._own_scheduler:
                self._own_scheduler.shutdown(wait=False)
        with self._ticking, suppress(ValueError):
            self._writer.pipeline.listeners.remove(self._deliver)

    def _tick(self) -> None:
        if not self._ticking.acquire(blocking=False):
            return
        try:
            more = self.running and self._attempt("source", self._poll)
            more |= self.running and self._attempt("store", self._label)
        finally:
            self._ticking.release()
        if more:
            with suppress(JobLookupError):
                self._job.modify(next_run_time=datetime.now(UTC))

    def _attempt(self, part: str, step: Callable[[], bool]) -> bool:
        if monotonic() < self._retry_at[part]:
            return False
        try:
            more = step()
        except Exception as error:
            self._failures[part] += 1
            pause = self._every * 2 ** min(self._failures[part] - 1, 30)
            self._retry_at[part] = monotonic() + min(pause, _LONGEST_BACK_OFF_SECONDS)
            self.error = f"{type(error).__name__}: {error}".splitlines()[0][:500]
            _logger.info("following %s failed", self.name, exc_info=True)
            self._note(error=self.error, failures=sum(self._failures.values()))
            return False
        if self._failures[part]:
            self._failures[part] = 0
            if not any(self._failures.values()):
                self.error = None
                self._note(error=None, failures=0)
        return more

    def _note(self, **health: Any) -> None:
        with suppress(StoreError), self._writer.database.write() as session:
            session.put(self._key, {**session.get(self._key, {}), **health})

    def _poll(self) -> bool:
        """Take what the source has, and say whether it may have more."""
        database, report = self._writer.database, IngestReport()
        with database.peek() as session:
            saved, waiting = session.get(self._key, {}), arrivals.backlog(session)
            cursor = session.get(self._key, {}).get("cursor")
        if not self._source or waiting >= self._writer.settings.max_backlog:
            return False
        # The source gets a copy of its own, which it may change in place.
        posts, cursor = self._source(cursor)
        rows = [row for chunk in checked_chunks(posts or [], self._writer.settings.zone, report) for row in chunk]
        moved = to_json(cursor) != to_json(saved.get("cursor"))
        if rows or moved or report.rejected or saved.get("error"):
            with database.write() as session:
                arrivals.stage(session, rows, report)
                health: dict[str, Any] = {**session.get(self._key, {}), "error": None, "failures": 0}
                health["rejected"] = health.get("rejected", 0) + report.rejected
                if report.rejections:
                    health["last_rejection"] = str(report.rejections[-1])
                session.put(self._key, {**health, "cursor": cursor})
        return moved and bool(rows or report.rejected)

    def _label(self) -> bool:
        # Under a flood of submits the backlog never empties, and the source still needs its turn.
        deadline = monotonic() + _LONGEST_TURN_SECONDS
        self._writer.catch_up(
            lambda: not self.running or monotonic() > deadline, gather=min(self._every, _GATHER_SECONDS)
        )
        unfinished = monotonic() > deadline
        self._writer.finish_erasing()
        if monotonic() - self._checkpointed_at > _CHECKPOINT_SECONDS:
            self._writer.pipeline.checkpoint()
            self._writer.database.trim_wal()
            self._checkpointed_at = monotonic()
        return unfinished

    def _deliver(self, seqs: list[int]) -> None:
        assert self._on_batch is not None
        with self._writer.database.read() as session:
            posts = queries.labelled_posts(session, seqs)
        try:
            self._on_batch(posts)
        except Exception as error:
            _logger.info("the batch callback failed", exc_info=True)
            self._note(callback_error=f"{type(error).__name__}: {error}"[:500])
