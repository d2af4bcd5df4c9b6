"""The APScheduler loop: poll a source, label what is pending, and checkpoint."""

import logging
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from time import monotonic
from typing import Any

from ..errors import StoreError
from ..inputs.checking import checked_rows
from ..inputs.posts import FullReport
from ..sources import cursors
from ..sources.functions import Resolved
from ..storage import posts, sources, staging, watches
from .callbacks import Awaiter, OnAlert, OnBatch, insist_on_function
from .ticker import Ticker
from .writer import Writer

_LONGEST_BACK_OFF_SECONDS = 300
_CHECKPOINT_SECONDS = 60
# A poll that gives this many posts has most likely left more behind.
_LARGE_POLL_POSTS = 2000
# Under a flood of submits the backlog never empties, and the source must still be polled.
_LONGEST_LABELLING_SECONDS = 5
# A batch has a fixed cost, so posts that trickle in wait this long for company.
_GATHER_SECONDS = 0.15

_logger = logging.getLogger("stmstore")


def _one_line(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}".splitlines()[0][:500]


class Follower:
    """A running loop. `stop` it, or leave its `with` block."""

    def __init__(
        self,
        writer: Writer,
        source: Resolved,
        every: float,
        scheduler: Any,
        on_batch: OnBatch | None,
        on_alert: OnAlert | None,
    ) -> None:
        insist_on_function("on_batch", on_batch)
        insist_on_function("on_alert", on_alert)
        self.name = source.name
        self._writer = writer
        self._source = source
        self._every = every
        self._on_batch = on_batch
        self._on_alert = on_alert
        self._awaiter = Awaiter()
        self._stopping = threading.Event()
        self._tick_lock = threading.RLock()
        self._failures = {"source": 0, "store": 0, "alerts": 0}
        self._retry_at = dict.fromkeys(self._failures, 0.0)
        self._errors: dict[str, str] = {}
        self._checkpointed_at = monotonic()
        self._ticker = Ticker(
            self._tick, f"stmstore {self.name}", every, scheduler, self._note_health
        )
        self._note(error=None, failures=0)
        if on_batch:
            writer.runner().add_listener(self._deliver)
        self._ticker.start()

    def __enter__(self) -> Follower:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    @property
    def running(self) -> bool:
        return not self._stopping.is_set()

    @property
    def error(self) -> str | None:
        """Why the loop is failing or cannot run, even if a full disk keeps it from `status`."""
        obstacle = self._ticker.obstacle() if self.running else None
        errors = map(self._errors.get, ("store", "source", "alerts"))
        return obstacle or next(filter(None, errors), None)

    def stop(self) -> None:
        """Finish the batches in hand. Whatever is still pending waits on disk for the next run."""
        if self._writer.database.forked:
            return
        self._stopping.set()
        self._ticker.stop()
        # From a callback, the tick may be waiting for this very thread.
        if not self._writer.turn.is_held_by_caller:
            with self._tick_lock:
                pass
        if self._on_batch:
            self._writer.runner().remove_listener(self._deliver)

    def _tick(self) -> None:
        if not self._tick_lock.acquire(blocking=False):
            return
        try:
            polled = self._attempt("source", self._poll)
            # A large file is staged whole first, as by `ingest`, so that it is learned in time
            # order.
            backlog_remains = polled < _LARGE_POLL_POSTS and self._attempt("store", self._label)
            if self._on_alert:
                self._attempt("alerts", self._deliver_alerts)
        finally:
            self._tick_lock.release()
        if polled or backlog_remains:
            self._ticker.hurry()

    def _attempt(self, part: str, step: Callable[[], int]) -> int:
        if not self.running or monotonic() < self._retry_at[part]:
            return False
        try:
            more = step()
        except BaseException as error:  # On this thread even SystemExit would only be logged.
            self._failures[part] += 1
            pause = self._every * 2 ** min(self._failures[part] - 1, 30)
            self._retry_at[part] = monotonic() + min(pause, _LONGEST_BACK_OFF_SECONDS)
            self._errors[part] = _one_line(error)
            _logger.info("following %s failed", self.name, exc_info=True)
            self._note_health()
            return False
        if self._failures[part]:
            self._failures[part] = 0
            del self._errors[part]
            self._note_health()
        return more

    def _note_health(self) -> None:
        self._note(error=self.error, failures=sum(self._failures.values()))

    def _note(self, **health: Any) -> None:
        with suppress(StoreError), self._writer.database.write() as tx:
            sources.update(tx, self.name, **health)

    def _poll(self) -> int:
        """Take what the source has. Returns how many rows that was, if its cursor has moved."""
        database, settings = self._writer.database, self._writer.settings
        with database.read_through_writer() as tx:
            saved = sources.saved(tx, self.name)
            waiting = posts.backlog(tx)
        if not self._source.poll or waiting >= settings.max_backlog:
            return 0
        before = cursors.packed_cursor(saved, self._source.variant)
        given, cursor = self._source.poll_checked(cursors.unpack(before))
        after = cursors.pack(cursor)
        report = FullReport()
        rows = checked_rows(given, settings.zone, report)
        if rows or report.rejected or after != before:
            with database.write() as tx:
                staging.stage(tx, [(rows, report)])
                sources.keep_rejections(tx, self.name, report)
                sources.update(
                    tx, self.name, **cursors.with_cursor(saved, self._source.variant, after)
                )
        return len(rows) + report.rejected if after != before else 0

    def _label(self) -> bool:
        deadline = monotonic() + _LONGEST_LABELLING_SECONDS
        self._writer.catch_up(
            lambda: not self.running or monotonic() > deadline,
            gather_seconds=min(self._every, _GATHER_SECONDS),
        )
        unfinished = monotonic() > deadline
        if monotonic() - self._checkpointed_at > _CHECKPOINT_SECONDS:
            self._writer.models().checkpoint()
            self._writer.database.trim_wal()
            self._checkpointed_at = monotonic()
        return unfinished

    def _deliver(self, seqs: list[int]) -> None:
        assert self._on_batch is not None
        with self._writer.database.read() as tx:
            labelled = posts.labelled(tx, seqs)
        try:
            # Waiting for it would deadlock a host that calls the store from its event loop.
            if running := self._awaiter.start(self._on_batch(labelled)):
                running.add_done_callback(self._note_outcome)
        except (Exception, SystemExit) as error:
            self._note_callback_error(error)

    def _deliver_alerts(self) -> bool:
        """Each is noted once its callback has returned, so a failure or a crash only repeats it."""
        assert self._on_alert is not None
        database = self._writer.database
        with database.read() as tx:
            waiting = watches.undelivered(tx, self.name)
        for alert in waiting:
            if not self._awaiter.finish(self._on_alert(alert), lambda: self.running):
                break
            with database.write() as tx:
                watches.note_delivered(tx, self.name, alert.alert_id)
            if not self.running:
                break
        return False

    def _note_outcome(self, outcome: Future[None]) -> None:
        if not outcome.cancelled() and (error := outcome.exception()):
            self._note_callback_error(error)

    def _note_callback_error(self, error: BaseException) -> None:
        _logger.info("the batch callback failed", exc_info=error)
        self._note(callback_error=_one_line(error))
