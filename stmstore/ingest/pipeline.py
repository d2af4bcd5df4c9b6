"""Label pending posts, batch by batch.

While one thread samples a batch and another commits the batch before it, the calling thread reads the
ones after. The order of work is fixed, so the result does not depend on how the threads interleave.
"""

import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from time import sleep

from ..errors import StoreError
from ..models.terms import Fit
from ..settings import Settings
from ..storage import arrivals, checkpoints, log
from ..storage.database import Database, Session
from . import recovery
from .batches import YOUNG_POSTS, Job, Planner
from .engine import Engine
from .recovery import Loaded
from .sideline import WORTH_A_THREAD, Sideline

_READ_AHEAD = 10
_NOT_THE_POSTS_FAULT = (StoreError, OSError, MemoryError, ImportError)


class _ListenerError(Exception):
    """Carries a caller's own error past the search for a faulty post."""


class Pipeline:
    def __init__(self, database: Database, settings: Settings) -> None:
        self._database, self.settings = database, settings
        self.listeners: list[Callable[[list[int]], None]] = []
        """Each is told the sequence numbers of every committed batch, before the next is written."""
        self._loaded: Loaded | None = None
        self._turn = threading.RLock()
        self._labelling = False
        self._writer = Sideline("writer")
        """The last pass's. A second Ctrl-C leaves its commit running, and the model must not be restored meanwhile."""

    @contextmanager
    def exclusively(self) -> Iterator[None]:
        """Keep other threads from labelling."""
        with self._turn:
            if self._labelling:
                raise StoreError("a batch callback may query, infer and submit, but not change the model")
            self._writer.wait()
            yield

    @property
    def engine(self) -> Engine:
        return (self._loaded or self._load()).engine

    def _load(self) -> Loaded:
        # The thread whose turn it is may load the model, and then keep its turn for a long import.
        while not self._turn.acquire(timeout=0.05):
            if loaded := self._loaded:
                return loaded
        try:
            self._writer.wait()
            self._loaded = self._loaded or recovery.restore(self._database, self.settings)
            if self._loaded is None:
                self.refit(Fit.RESTORE)
            assert self._loaded is not None
            return self._loaded
        finally:
            self._turn.release()

    def discard(self) -> None:
        """Drop the model in memory. It is restored from the database when next needed."""
        self._loaded = None

    def drain(self, stop: Callable[[], bool] = bool, gather: float = 0) -> int:
        """Label until nothing is pending or `stop` says so, and return how many posts failed.

        Posts that trickle in meanwhile get `gather` seconds to make a batch, since each has a fixed cost.
        """
        failed, limit, suspects, done = 0, None, 0, 0
        with self.exclusively():
            while not stop():
                with self._database.peek() as session:
                    waiting = arrivals.backlog(session)
                if not waiting:
                    break
                if gather and done and not limit and waiting < WORTH_A_THREAD:
                    sleep(gather)
                self._load()
                try:
                    done = self._pass(stop, limit)
                except _ListenerError as wrapped:
                    raise wrapped.args[0] from None
                except _NOT_THE_POSTS_FAULT:
                    raise
                except Exception as error:
                    # Halve the batch until the post that breaks it stands alone.
                    suspects = limit or min(waiting, YOUNG_POSTS)
                    limit = (suspects + 1) // 2
                    if suspects == 1:
                        self._set_aside(error)
                        failed, limit = failed + 1, None
                else:
                    if not done:
                        break
                    suspects -= done
                    limit = (suspects + 1) // 2 if limit and suspects > 0 else None
        return failed

    def _set_aside(self, error: Exception) -> None:
        with self._database.write() as session:
            for seq in arrivals.next_pending(session, arrivals.START, 1):
                arrivals.set_aside(session, seq, f"{type(error).__name__}: {error}"[:500])

    def _pass(self, stop: Callable[[], bool], limit: int | None) -> int:
        """Label pending posts in time order, or one batch of `limit`, and return how many."""
        planner = Planner(self._database, self._load())
        self._labelling, self._writer, done = True, Sideline("writer"), 0
        try:
            with closing(Sideline("sampler")) as sampler, self._writer as writer:
                for job in self._learn(planner, sampler, stop, limit):
                    writer.start(partial(job.commit, self._database), job.posts, then=partial(self._announce, job))
                    done += len(job.arrived)
            return done
        except BaseException:
            self.discard()
            raise
        finally:
            self._labelling = False

    @staticmethod
    def _learn(planner: Planner, sampler: Sideline, stop: Callable[[], bool], limit: int | None) -> Iterator[Job]:
        """Each batch as the model finishes it, by when the sampler has the next."""
        ready: deque[Job] = deque()
        running: Job | None = None
        while running or ready or not planner.exhausted:
            if not planner.exhausted and (not ready or sampler.busy and len(ready) < _READ_AHEAD):
                job = planner.read_next(limit, alone=not (running or ready))
                planner.exhausted |= limit is not None or stop()
                ready += [job] if job else []
                continue
            finished, running = running, ready.popleft() if ready else None
            if finished:
                sampler.finish()
                finished.finish()
            if running:
                running.begin()
                overlaps = ready or finished or not planner.exhausted
                sampler.start(running.sample, running.posts if overlaps else 0)
            if finished:
                yield finished
            if sampler.refused:
                raise StoreError("labelling stopped, since Python is shutting down")

    def _announce(self, job: Job) -> None:
        self._note_commit(job)
        try:
            for listener in list(self.listeners):
                listener(job.arrived)
        except Exception as error:
            raise _ListenerError(error) from None

    def _note_commit(self, job: Job) -> None:
        if job.phrases or not self._loaded:
            self._loaded = Loaded(job.engine, job.number)
            self.sweep()
        else:
            self._loaded.advance(job.number, len(job.arrived))
        if len(job.arrived) >= WORTH_A_THREAD or job.number % 20 == 0:
            self._database.trim_wal()

    def refit(self, fit: Fit) -> int:
        """Make the model again from the window's stored posts, and return how many changed topic."""
        with self.exclusively():
            engine, reading, past = recovery.read_window(self._database, self.settings)
            job = Job(engine, reading, [], afresh=(past, fit), phrases=engine.extractor.phrases.state())
            job.begin()
            job.sample()
            job.finish()
            job.commit(self._database)
            self._note_commit(job)
        return int(((job.outcome.topics[:, 0] != reading.rows.topics) & job.outcome.changed).sum())

    def relabel(self) -> int:
        with self._database.peek() as session:
            young = log.progress(session).seen < min(YOUNG_POSTS, self.settings.window)
        return self.refit(Fit.REFIT if young and not self.settings.preset else Fit.RELABEL)

    def alter(self, change: Callable[[Engine], Engine], record: Callable[[Session], None]) -> None:
        """Change the model outside a batch. Replay could not repeat that, so it starts an epoch."""
        with self.exclusively():
            loaded = self._load()
            self.discard()
            engine = change(loaded.engine)
            checkpoint = checkpoints.write(self._database.folder, loaded.batch, engine.state())
            with self._database.write() as session:
                record(session)
                log.start_epoch(session)
                log.name_checkpoint(session, checkpoint)
            self._loaded, self.settings = Loaded(engine, loaded.batch), engine.settings
            self.sweep()

    def checkpoint(self) -> None:
        """Save the model if it has learned anything since the last time."""
        with self.exclusively():
            if self._loaded and self._loaded.batches_since_checkpoint:
                engine, batch = self._loaded.engine, self._loaded.batch
                checkpoint = checkpoints.write(self._database.folder, batch, engine.state())
                with self._database.write() as session:
                    log.name_checkpoint(session, checkpoint)
                self._loaded = Loaded(engine, batch)
                self.sweep()

    def sweep(self) -> bool:
        with self._database.peek() as session:
            named = log.checkpoints(session)
        return checkpoints.sweep(self._database.folder, named)

    def close(self) -> None:
        try:
            self.checkpoint()
        finally:
            self.discard()
