"""The APScheduler loop: poll a source, label what is pending, and checkpoint."""

import asyncio
import inspect
import logging
import threading
from collections.abc import Awaitable, Callable
from contextlib import suppress
from time import monotonic
from typing import Any

from ..checking import checked_rows
from ..errors import SettingsError, StoreError
from ..posts import FullReport
from ..results import LabelledPost, Results
from ..sources import cursors
from ..sources.functions import Resolved
from ..storage import arrivals, queries, sources, staging
from .schedule import Schedule
from .writer import Writer

OnBatch = Callable[[Results[LabelledPost]], object]

_LONGEST_BACK_OFF_SECONDS = 300
_CHECKPOINT_SECONDS = 60
# Under a flood of submits the backlog never empties, and the source still needs its turn.
_LONGEST_TURN_SECONDS = 5
# A batch has a fixed cost, so posts that trickle in wait this long for company.
_GATHER_SECONDS = 0.15

_logger = logging.getLogger("stmstore")


def _one_line(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}".splitlines()[0][:500]


def _running_event_loop() -> asyncio.AbstractEventLoop | None:
    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        return None


class Follower:
    """A running loop. `stop` it, or leave its `with` block."""

    def __init__(
        self, writer: Writer, source: Resolved, every: float, scheduler: Any, on_batch: OnBatch | None
    ) -> None:
        if on_batch is not None and not callable(on_batch):
            raise SettingsError(f"on_batch must be a function, not {on_batch!r:.40}")
        self.name = source.name
        self._writer = writer
        self._source = source
        self._every = every
        self._on_batch = on_batch
        self._event_loop = _running_event_loop()
        self._stopping = threading.Event()
        self._ticking = threading.RLock()
        self._failures = {"source": 0, "store": 0}
        self._retry_at = dict.fromkeys(self._failures, 0.0)
        self._errors: dict[str, str] = {}
        self._checkpointed_at = monotonic()
        self._schedule = Schedule(self._tick, f"stmstore {self.name}", every, scheduler, self._note_health)
        self._note(error=None, failures=0)
        if on_batch:
            writer.pipeline.listeners.append(self._deliver)
        self._schedule.start()

    def __enter__(self) -> "Follower":
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    @property
    def running(self) -> bool:
        return not self._stopping.is_set()

    @property
    def error(self) -> str | None:
        """Why the loop is failing or cannot run, even if the disk is too full for `status` to say."""
        obstacle = self._schedule.obstacle() if self.running else None
        return obstacle or self._errors.get("store") or self._errors.get("source")

    def stop(self) -> None:
        """Finish the batches in hand. Whatever is still pending waits on disk for the next run."""
        if self._writer.database.forked:
            return
        self._stopping.set()
        self._schedule.stop()
        pipeline = self._writer.pipeline
        # From a callback, the tick may be waiting for this very thread.
        if not pipeline.held_by_caller:
            with self._ticking:
                pass
        with suppress(ValueError):
            pipeline.listeners.remove(self._deliver)

    def _tick(self) -> None:
        if not self._ticking.acquire(blocking=False):
            return
        try:
            source_has_more = self._attempt("source", self._poll)
            backlog_remains = self._attempt("store", self._label)
        finally:
            self._ticking.release()
        if source_has_more or backlog_remains:
            self._schedule.hurry()

    def _attempt(self, part: str, step: Callable[[], bool]) -> bool:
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
        with suppress(StoreError), self._writer.database.write() as session:
            saved = sources.saved(session, self.name)
            sources.update(session, self.name, **{"rejected": saved.get("rejected", 0), **health})

    def _poll(self) -> bool:
        """Take what the source has, and say whether it may have more."""
        database, settings = self._writer.database, self._writer.settings
        with database.peek() as session:
            saved = sources.saved(session, self.name)
            waiting = arrivals.backlog(session)
        if not self._source.poll or waiting >= settings.max_backlog:
            return False
        before = cursors.packed_cursor(saved, self._source.variant)
        posts, cursor = self._source.poll_checked(cursors.unpack(before))
        after = cursors.pack(cursor)
        report = FullReport()
        rows = checked_rows(posts, settings.zone, report)
        if rows or report.rejected or after != before:
            with database.write() as session:
                staging.stage(session, [(rows, report)])
                sources.keep_rejections(session, self.name, report)
                sources.update(session, self.name, **cursors.with_cursor(saved, self._source.variant, after))
        return after != before and bool(rows or report.rejected)

    def _label(self) -> bool:
        deadline = monotonic() + _LONGEST_TURN_SECONDS
        self._writer.catch_up(
            lambda: not self.running or monotonic() > deadline, gather=min(self._every, _GATHER_SECONDS)
        )
        unfinished = monotonic() > deadline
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
            outcome = self._on_batch(posts)
        except (Exception, SystemExit) as error:
            self._note_callback_error(error)
            return
        if inspect.isawaitable(outcome):
            event_loop = self._event_loop
            if event_loop is None or event_loop.is_closed():
                event_loop = _running_event_loop()
            if event_loop is None:
                asyncio.run(self._await(outcome))
            else:
                # Waiting for it would deadlock a host that calls the store from that loop.
                asyncio.run_coroutine_threadsafe(self._await(outcome), event_loop)

    async def _await(self, outcome: Awaitable[object]) -> None:
        try:
            await outcome
        except Exception as error:
            self._note_callback_error(error)

    def _note_callback_error(self, error: BaseException) -> None:
        _logger.info("the batch callback failed", exc_info=error)
        self._note(callback_error=_one_line(error))
