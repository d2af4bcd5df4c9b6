"""Label pending posts, batch by batch.

While one thread samples a batch, the calling thread commits the batch before it and reads the ones
after. The order of work is fixed, so the result does not depend on how the two threads interleave.
"""

import threading
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from time import sleep

from ..bags import State
from ..errors import StoreError
from ..models.terms import Fit, Lesson, Past
from ..settings import Settings
from ..storage import arrivals, checkpoints, labels, log
from ..storage.database import Database, Session
from . import recovery
from .collector import collector_paused
from .engine import Engine, Reading
from .recovery import Loaded

YOUNG_POSTS = 16_000
"""Up to this size a store refits and relabels all its posts as it grows."""
GROWTH = 1.25
CHECKPOINT_POSTS = 32_000
_CHECKPOINT_BATCHES = 1_000
_READ_AHEAD = 10
_WORTH_A_THREAD = 200
_NOT_THE_POSTS_FAULT = (StoreError, OSError, MemoryError, ImportError)


class _ListenerError(Exception):
    """Carries a caller's own error past the search for a faulty post."""


@dataclass
class _Job:
    engine: Engine
    reading: Reading
    arrived: list[int]
    """The posts that were pending."""
    horizon: int = 0
    afresh: tuple[Past, Fit] | None = None
    phrases: State | None = None
    """The text stage's state after this batch, if a checkpoint is to follow it."""
    sampling: "Future[None] | None" = None
    model: State | None = None
    digest: int = 0
    next_topic: int = 0
    outcome: labels.Outcome = field(init=False)
    lesson: Lesson = field(init=False)


@dataclass
class _Plan:
    """Where the text stage stands, which is ahead of what has been committed."""

    engine: Engine
    progress: log.Progress
    posts_since_checkpoint: int
    batches_since_checkpoint: int
    position: arrivals.Position = arrivals.START
    exhausted: bool = False


class Pipeline:
    def __init__(self, database: Database, settings: Settings) -> None:
        self._database, self.settings = database, settings
        self.listeners: list[Callable[[list[int]], None]] = []
        """Each is told the sequence numbers of every committed batch."""
        self._loaded: Loaded | None = None
        self._turn = threading.RLock()
        self._labelling = False
        self._sampler = ThreadPoolExecutor(1, "stmstore-sampler")

    @contextmanager
    def exclusively(self) -> Iterator[None]:
        """Keep other threads from labelling."""
        with self._turn:
            if self._labelling:
                raise StoreError("a batch callback may query, infer and submit, but not change the model")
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
                if gather and done and not limit and waiting < _WORTH_A_THREAD:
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
        loaded = self._load()
        with self._database.peek() as session:
            now = log.progress(session)
        plan = _Plan(loaded.engine, now, loaded.posts_since_checkpoint, loaded.batches_since_checkpoint)
        ready: deque[_Job] = deque()
        running: _Job | None = None
        done = 0
        self._labelling = True
        try:
            while running or ready or not plan.exhausted:
                busy = running and running.sampling and not running.sampling.done()
                if not plan.exhausted and (not ready or busy and len(ready) < _READ_AHEAD):
                    job = self._read_next(plan, limit, alone=not (running or ready))
                    plan.exhausted |= limit is not None or stop()
                    ready += [job] if job else []
                    continue
                finished, running = running and self._finish(running), None
                if ready:
                    running = self._begin(ready.popleft(), threaded=bool(ready or finished) or not plan.exhausted)
                if finished:
                    self._commit(finished)
                    done += len(finished.arrived)
                    self._announce(finished.arrived)
        except BaseException:
            self.discard()
            raise
        finally:
            self._labelling = False
        return done

    def _announce(self, seqs: list[int]) -> None:
        try:
            for listener in list(self.listeners):
                listener(seqs)
        except Exception as error:
            raise _ListenerError(error) from None

    @collector_paused()
    def _read_next(self, plan: _Plan, limit: int | None, *, alone: bool) -> _Job | None:
        settings, now = self.settings, plan.progress
        maturity = min(YOUNG_POSTS, settings.window)
        young = now.settled < maturity and not settings.preset
        size = min(plan.engine.model.batch_size, max(settings.window // 4, 1))
        size = min(max(size, maturity - now.seen) if young else size, limit or YOUNG_POSTS)
        with self._database.peek() as session:
            offered = arrivals.next_pending(session, plan.position, size)
            seqs, horizon = arrivals.that_fit(session, offered), arrivals.horizon(session)
        refit = young and now.seen + len(seqs) >= min(maturity, GROWTH * now.settled)
        plan.exhausted = len(seqs) == len(offered) < size
        # A refit starts from committed labels, so it waits for the next pass.
        if not seqs or refit and not alone:
            plan.exhausted = True
            return None
        plan.progress = now._replace(seen=now.seen + len(seqs))
        plan.posts_since_checkpoint += len(seqs)
        plan.batches_since_checkpoint += 1
        if refit:
            plan.engine, reading, past = recovery.read_window(self._database, settings, seqs)
            plan.progress = plan.progress._replace(settled=plan.progress.seen)
            job = _Job(plan.engine, reading, seqs, horizon, (past, Fit.REFIT))
        else:
            job = _Job(plan.engine, recovery.read_batch(self._database, plan.engine, seqs, horizon), seqs, horizon)
        if (
            refit
            or plan.posts_since_checkpoint >= CHECKPOINT_POSTS
            or plan.batches_since_checkpoint >= _CHECKPOINT_BATCHES
        ):
            job.phrases = plan.engine.extractor.phrases.state()
            plan.posts_since_checkpoint = plan.batches_since_checkpoint = 0
        plan.position = (job.reading.rows.times[-1], seqs[-1])
        return job

    @collector_paused()
    def _begin(self, job: _Job, *, threaded: bool) -> _Job:
        job.engine.begin(job.reading, job.afresh)
        if threaded and job.reading.keywords.posts >= _WORTH_A_THREAD:
            try:
                job.sampling = self._sampler.submit(job.engine.sample, job.reading)
            except RuntimeError as error:
                raise StoreError("labelling stopped, since Python is shutting down") from error
        else:
            job.engine.sample(job.reading)
        return job

    @collector_paused()
    def _finish(self, job: _Job) -> _Job:
        if job.sampling:
            job.sampling.result()
        job.lesson = job.engine.finish(job.reading)
        job.digest, job.next_topic = job.engine.model.digest(), job.engine.model.topics.next_id
        job.model = job.phrases and job.engine.model.state()
        return job

    @collector_paused()
    def _commit(self, job: _Job) -> None:
        job.outcome = job.engine.conclude(job.reading, job.lesson)
        with self._database.peek() as session:
            batch = log.progress(session).batch + bool(job.arrived)
        # Named in the batch's own transaction, so that a refit never has to be replayed.
        state = job.phrases and job.engine.state(job.phrases, job.model)
        checkpoint = state and checkpoints.write(self._database.folder, batch, state)
        with self._database.write() as session:
            self._record(session, job, batch)
            if checkpoint:
                log.name_checkpoint(session, checkpoint)
        if checkpoint or not self._loaded:
            self._loaded = Loaded(job.engine, batch)
            self.sweep()
        else:
            self._loaded.advance(batch, len(job.arrived))
        if len(job.arrived) >= _WORTH_A_THREAD or batch % 20 == 0:
            self._database.trim_wal()

    def _record(self, session: Session, job: _Job, batch: int) -> None:
        fit, retired = job.afresh and job.afresh[1], job.lesson.retired
        if job.afresh:
            log.start_epoch(session)
            retired = retired if len(job.reading.worded) else list(job.afresh[0].live)
        if fit is not Fit.RESTORE:
            labels.save_labels(session, job.reading.rows, job.outcome)
        labels.save_topics(session, job.lesson.words, retired)
        labels.save_profiles(session, job.lesson.profiles)
        if job.arrived:
            log.append(session, log.Logged(batch, job.arrived, job.horizon, job.digest))
        now = log.progress(session)
        now = now._replace(seen=now.seen + len(job.arrived), next_topic=job.next_topic, batch=batch)
        if job.afresh and not len(job.reading.worded):
            # With nothing left to learn from, the store is young again.
            now = now._replace(seen=0, settled=0)
        log.save_progress(session, now._replace(settled=now.seen) if fit is Fit.REFIT else now)

    def refit(self, fit: Fit) -> int:
        """Make the model again from the window's stored posts, and return how many changed topic."""
        with self.exclusively():
            engine, reading, past = recovery.read_window(self._database, self.settings)
            job = _Job(engine, reading, [], afresh=(past, fit), phrases=engine.extractor.phrases.state())
            self._commit(self._finish(self._begin(job, threaded=False)))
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
            self._sampler.shutdown()
            self.discard()
