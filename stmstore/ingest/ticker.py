"""A follower's APScheduler job, and the thread that looks after it.

A scheduler that is shutting down holds its lock while it waits for its jobs, so a job that called
it would deadlock. Only the watching thread calls it.
"""

import logging
import threading
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any

from apscheduler.executors.pool import ThreadPoolExecutor
from apscheduler.jobstores.base import JobLookupError
from apscheduler.schedulers.background import BackgroundScheduler
from apscheduler.schedulers.base import STATE_PAUSED, STATE_STOPPED
from apscheduler.triggers.interval import IntervalTrigger

_WATCH_SECONDS = 0.25
# A job this long overdue is not being run, as when a host's event loop has closed.
_STUCK_SECONDS = 3
_EXECUTOR = "stmstore"


def _quiet_scheduler() -> Any:
    """APScheduler would log each tick, and complain if a program exits with the loop running."""
    logger = logging.Logger("stmstore.scheduler")
    logger.addHandler(logging.NullHandler())
    logging.getLogger(f"apscheduler.executors.{_EXECUTOR}").setLevel(logging.WARNING)
    return BackgroundScheduler(
        timezone=UTC, logger=logger, executors={_EXECUTOR: ThreadPoolExecutor()}
    )


class Ticker:
    def __init__(
        self,
        tick: Callable[[], None],
        name: str,
        every: float,
        scheduler: Any,
        on_change: Callable[[], None],
    ) -> None:
        """`scheduler` is the host's, or None. `on_change` is called when `obstacle` changes."""
        self._tick = tick
        self._name = name
        self._every = every
        self._is_own = scheduler is None
        self._scheduler = scheduler or _quiet_scheduler()
        self._on_change = on_change
        self._job: Any = None
        self._job_trouble: str | None = None
        self._stopping = False
        self._hurry = False
        self._wake = threading.Event()
        self._watcher = threading.Thread(target=self._watch, name="stmstore-schedule", daemon=True)

    def start(self) -> None:
        self._job = self._scheduler.add_job(
            self._tick,
            IntervalTrigger(seconds=self._every, timezone=UTC),
            name=self._name,
            executor=_EXECUTOR if self._is_own else "default",
            next_run_time=datetime.now(UTC),
            misfire_grace_time=None,
            coalesce=True,
            # A tick that finds another running returns at once. Were it refused, APScheduler would
            # warn.
            max_instances=100,
        )
        if self._is_own:
            self._scheduler.start()
        self._watcher.start()

    def obstacle(self) -> str | None:
        """Why no tick can run, if none can."""
        if not self._is_own and self._scheduler.state == STATE_STOPPED:
            return "the scheduler is not running"
        if self._scheduler.state == STATE_PAUSED:
            return "the scheduler is paused"
        return self._job_trouble

    def hurry(self) -> None:
        """Run the next tick at once."""
        self._hurry = True
        self._wake.set()

    def stop(self) -> None:
        self._stopping = True
        self._wake.set()
        # The watcher may be waiting for a host's shutdown, and that for the calling job.
        self._watcher.join(timeout=1)

    def _watch(self) -> None:
        reported = None
        while not self._stopping:
            self._keep_time()
            if self.obstacle() != reported:
                reported = self.obstacle()
                self._on_change()
            self._wake.wait(_WATCH_SECONDS)
            self._wake.clear()
        with suppress(JobLookupError):
            self._job.remove()
        if self._is_own:
            self._scheduler.shutdown(wait=False)

    def _keep_time(self) -> None:
        job = self._scheduler.get_job(self._job.id)
        if job is None or job.next_run_time is None:
            self._job_trouble = "its job has been paused, or removed from the scheduler"
            return
        now = datetime.now(UTC)
        is_stuck = job.next_run_time < now - timedelta(seconds=_STUCK_SECONDS)
        self._job_trouble = "the scheduler is not running its job" if is_stuck else None
        # The scheduler goes by the wall clock, which may have been set back.
        clock_went_back = job.next_run_time > now + timedelta(seconds=self._every + 1)
        if (self._hurry or clock_went_back) and not is_stuck:
            self._hurry = False
            # A host's event loop may have closed.
            with suppress(JobLookupError, RuntimeError):
                job.modify(next_run_time=now)
