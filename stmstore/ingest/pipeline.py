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
from .batches import Job, Planner
from .engine import Engine
from .faulty_posts import faulty_posts
from .recovery import NOT_THE_POSTS_FAULT, Loaded, TextError
from .sideline import WORTH_A_THREAD, Sideline

_READ_AHEAD = 10


class _ListenerError(Exception):
    """Carries a caller's own error past the search for a faulty post."""


class Pipeline:
    def __init__(self, database: Database, settings: Settings) -> None:
        self._database, self.settings = database, settings
        self.listeners: list[Callable[[list[int]], None]] = []
        """Each is told the sequence numbers of every committed batch, before the next is written."""
        self._loaded: Loaded | None = None
        self._turn = threading.RLock()
        self._holder: int | None = None
        self._labelling = False
        self._writer = Sideline("writer")
        """The last pass's. A second Ctrl-C leaves its commit running, and the model must not be restored meanwhile."""

    @contextmanager
    def exclusively(self) -> Iterator[None]:
        """Keep other threads from labelling."""
        self._database.insist_on_own_process()
        self.insist_outside_callback()
        with self._turn:
            self._writer.wait()
            outer, self._holder = self._holder, threading.get_ident()
            try:
                yield
            finally:
                self._holder = outer

    @property
    def held_by_caller(self) -> bool:
        return self._holder == threading.get_ident()

    def insist_outside_callback(self) -> None:
        if self._labelling and self.held_by_caller:
            raise StoreError("a batch callback may query, infer and submit, but not change or close the store")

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
        failed = done = 0
        with self.exclusively():
            while not stop():
                with self._database.peek() as session:
                    waiting = arrivals.backlog(session)
                if not waiting:
                    break
                if gather and done and waiting < WORTH_A_THREAD:
                    sleep(gather)
                try:
                    done = self._pass(stop)
                except _ListenerError as wrapped:
                    raise wrapped.args[0] from None
                except TextError as error:
                    failed += self._set_aside(error)
                except NOT_THE_POSTS_FAULT:
                    raise
                except Exception as error:
                    raise StoreError(f"labelling failed, and the posts are still pending: {error!r}") from error
                else:
                    if not done:
                        break
        return failed

    def _set_aside(self, error: TextError) -> int:
        causes = faulty_posts(self.settings, error.rows)
        if not causes:
            raise error
        with self._database.write() as session:
            for seq, cause in causes.items():
                arrivals.set_aside(session, seq, cause)
        return len(causes)

    def _pass(self, stop: Callable[[], bool]) -> int:
        """Label pending posts in time order, and return how many."""
        planner = Planner(self._database, self._load())
        self._labelling, self._writer, done = True, Sideline("writer"), 0
        try:
            with closing(Sideline("sampler")) as sampler, self._writer as writer:
                for job in self._learn(planner, sampler, stop):
                    writer.start(partial(job.commit, self._database), job.posts, then=partial(self._announce, job))
                    done += len(job.arrived)
            return done
        except BaseException:
            self.discard()
            raise
        finally:
            self._labelling = False

    @staticmethod
    def _learn(planner: Planner, sampler: Sideline, stop: Callable[[], bool]) -> Iterator[Job]:
        """Each batch as the model finishes it, by when the sampler has the next."""
        ready: deque[Job] = deque()
        running: Job | None = None
        while running or ready or not planner.exhausted:
            if not planner.exhausted and (not ready or sampler.busy and len(ready) < _READ_AHEAD):
                job = planner.read_next(alone=not (running or ready))
                planner.exhausted |= stop()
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
            young = not log.progress(session).mature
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
