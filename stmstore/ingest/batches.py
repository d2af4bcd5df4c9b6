"""Which posts make the next batch, and the steps that take a batch from its texts to committed rows."""

from dataclasses import dataclass, field

from ..bags import State
from ..models.terms import Fit, Lesson, Past
from ..storage import arrivals, checkpoints, labels, log
from ..storage.database import Database, Session
from . import recovery
from .collector import collector_paused
from .engine import YOUNG_POSTS, Engine, Reading

CHECKPOINT_POSTS = 32_000
_CHECKPOINT_BATCHES = 1_000
GROWTH = 1.25


@dataclass
class Job:
    """One batch. Once it is finished, the engine's model may begin the next while this one is committed."""

    engine: Engine
    reading: Reading
    arrived: list[int]
    """The posts that were pending."""
    horizon: int = 0
    afresh: tuple[Past, Fit] | None = None
    phrases: State | None = None
    """The text stage's state after this batch, if a checkpoint is to follow it."""
    model: State | None = None
    digest: int = 0
    next_topic: int = 0
    number: int = field(init=False)
    outcome: labels.Outcome = field(init=False)
    lesson: Lesson = field(init=False)

    @property
    def posts(self) -> int:
        return self.reading.keywords.posts

    @collector_paused()
    def begin(self) -> None:
        self.reading = self.engine.begin(self.reading, self.afresh)

    def sample(self) -> None:
        self.engine.sample(self.reading)

    @collector_paused()
    def finish(self) -> None:
        self.lesson = self.engine.finish(self.reading)
        self.digest, self.next_topic = self.engine.model.digest(), self.engine.model.topics.next_id
        self.model = self.phrases and self.engine.model.state()

    @collector_paused()
    def commit(self, database: Database) -> None:
        self.outcome = self.engine.conclude(self.reading, self.lesson)
        with database.peek() as session:
            self.number = log.progress(session).batch + bool(self.arrived)
        # Named in the batch's own transaction, so that a refit never has to be replayed.
        state = self.phrases and self.engine.state(self.phrases, self.model)
        checkpoint = state and checkpoints.write(database.folder, self.number, state)
        with database.write() as session:
            self._record(session)
            if checkpoint:
                log.name_checkpoint(session, checkpoint)

    def _record(self, session: Session) -> None:
        fit, retired = self.afresh and self.afresh[1], self.lesson.retired
        if self.afresh:
            log.start_epoch(session)
            retired = retired if len(self.reading.worded) else list(self.afresh[0].live)
        if fit is not Fit.RESTORE:
            labels.save_labels(session, self.reading.rows, self.outcome)
        labels.save_topics(session, self.lesson.words, retired)
        labels.save_profiles(session, self.lesson.profiles)
        if self.arrived:
            unlearned = [self.reading.rows.seqs[position] for position in self.reading.unlearned.tolist()]
            log.append(session, log.Logged(self.number, self.arrived, self.horizon, self.digest), unlearned)
        now = log.progress(session)
        now = now._replace(seen=now.seen + len(self.arrived), next_topic=self.next_topic, batch=self.number)
        if self.afresh and not len(self.reading.worded):
            # With nothing left to learn from, the store is young again.
            now = now._replace(seen=0, settled=0, mature=False)
        log.save_progress(session, _after_refit(now, self.engine.settings.window) if fit is Fit.REFIT else now)


def _after_refit(now: log.Progress, window: int) -> log.Progress:
    return now._replace(settled=now.seen, mature=now.seen >= min(YOUNG_POSTS, window))


class Planner:
    """Reads pending posts in time order. It runs ahead of what has been committed."""

    def __init__(self, database: Database, loaded: recovery.Loaded) -> None:
        self._database, self._engine = database, loaded.engine
        self._unsaved_posts, self._unsaved_batches = loaded.posts_since_checkpoint, loaded.batches_since_checkpoint
        self._position = arrivals.START
        self.exhausted = False
        with database.peek() as session:
            self._progress = log.progress(session)

    @collector_paused()
    def read_next(self, *, alone: bool) -> Job | None:
        """`alone` says that every earlier batch is committed."""
        database, settings, now = self._database, self._engine.settings, self._progress
        maturity = min(YOUNG_POSTS, settings.window)
        young = not now.mature and not settings.preset
        size = min(self._engine.model.batch_size, max(settings.window // 4, 1))
        size = max(size, maturity - now.seen) if young else size
        # The connection that writes may be busy with an earlier batch.
        look: recovery.Look = database.peek if alone else database.read
        with look() as session:
            offered = arrivals.next_pending(session, self._position, size)
            seqs, horizon = arrivals.that_fit(session, offered), arrivals.horizon(session)
        refit = young and now.seen + len(offered) >= min(maturity, GROWTH * now.settled)
        if refit:
            seqs = offered  # A refit reads its texts a part at a time.
        self.exhausted = len(seqs) == len(offered) < size
        # A refit starts from committed labels, so it waits for the next pass.
        if not seqs or refit and not alone:
            self.exhausted = True
            return None
        self._progress = now._replace(seen=now.seen + len(seqs))
        self._unsaved_posts += len(seqs)
        self._unsaved_batches += 1
        if refit:
            self._engine, reading, past = recovery.read_window(database, settings, seqs)
            self._progress = _after_refit(self._progress, settings.window)
            job = Job(self._engine, reading, seqs, horizon, (past, Fit.REFIT))
        else:
            job = Job(self._engine, recovery.read_batch(look, self._engine, seqs, horizon), seqs, horizon)
        if refit or self._unsaved_posts >= CHECKPOINT_POSTS or self._unsaved_batches >= _CHECKPOINT_BATCHES:
            job.phrases = self._engine.extractor.phrases.state()
            self._unsaved_posts = self._unsaved_batches = 0
        self._position = (job.reading.rows.times[-1], seqs[-1])
        return job
