"""Bring the model back from the database: by checkpoint and replay, or else from the stored posts."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial

import numpy as np

from ..errors import StoreError
from ..models.terms import Past
from ..models.user_graph import NEIGHBOURS
from ..settings import Settings
from ..storage import arrivals, checkpoints, log
from ..storage.database import PENDING, Database, Session
from .collector import collector_paused
from .engine import Directory, Engine, Reading
from .sideline import Sideline

Look = Callable[[], AbstractContextManager[Session]]

_CHUNK = 16_000
NOT_THE_POSTS_FAULT = (StoreError, OSError, MemoryError, ImportError)


class TextError(StoreError):
    """The text stage failed, perhaps for one of these posts."""

    def __init__(self, rows: arrivals.Rows, cause: Exception) -> None:
        super().__init__(f"finding keywords failed, and no post is lost: {cause!r}")
        self.rows = rows


@dataclass
class Loaded:
    engine: Engine
    batch: int
    """The last batch that the engine has learned."""
    posts_since_checkpoint: int = 0
    batches_since_checkpoint: int = 0

    def advance(self, batch: int, posts: int) -> None:
        self.batch = batch
        self.posts_since_checkpoint += posts
        self.batches_since_checkpoint += 1


def read_batch(look: Look, engine: Engine, seqs: Sequence[int], horizon: int) -> Reading:
    """Put stored posts through the text stage, knowing users' names as they were at `horizon`."""

    def ask(query: partial[object], users: object) -> object:
        with look() as session:
            return query(session, users)

    directory = Directory(
        partial(ask, partial(arrivals.users_called, as_of=horizon)),  # type: ignore[arg-type]
        partial(ask, partial(arrivals.supplied_links, each=NEIGHBOURS)),  # type: ignore[arg-type]
        partial(ask, partial(arrivals.forgotten_names)),  # type: ignore[arg-type]
    )
    with look() as session:
        rows = arrivals.fetch(session, seqs)
    try:
        return engine.read(rows, directory)
    except NOT_THE_POSTS_FAULT:
        raise
    except Exception as error:
        raise TextError(rows, error) from error


def _read_in_batches(database: Database, engine: Engine, seqs: list[int], horizon: int) -> Reading:
    parts: list[Reading] = []
    done = 0
    while done < len(seqs) or not parts:
        with database.peek() as session:
            chunk = arrivals.that_fit(session, seqs[done : done + _CHUNK])
        parts.append(read_batch(database.peek, engine, chunk, horizon))
        done += len(chunk)
    return Reading.join(parts)


def newest_start(
    database: Database, settings: Settings, named: Sequence[log.Checkpoint], now: log.Progress
) -> Loaded | None:
    """The newest sound checkpoint, or an empty model if the store has never needed one."""
    for checkpoint in named:
        if state := checkpoints.read(database.folder, checkpoint):
            return Loaded(Engine(settings, state), checkpoint.batch)
    return None if now.batch and (named or now.epoch) else Loaded(Engine(settings), 0)


def replay(database: Database, loaded: Loaded, batches: Sequence[log.Logged]) -> bool:
    """Learn logged batches again, writing nothing. False if the result is not what was logged."""
    engine = loaded.engine
    readings = (read_batch(database.peek, engine, batch.seqs, batch.horizon) for batch in batches)
    upcoming = next(readings, None)
    with Sideline("sampler") as sampler:
        for batch in batches:
            assert upcoming is not None
            with collector_paused():
                reading = engine.begin(upcoming)
                sampler.start(partial(engine.sample, reading), len(batch.seqs))
                upcoming = next(readings, None)
                sampler.finish()
                engine.conclude(reading, engine.finish(reading))
            if engine.model.digest() != batch.digest:
                return False
            loaded.advance(batch.id, len(batch.seqs))
    return True


def restore(database: Database, settings: Settings) -> Loaded | None:
    """The model as of the last batch, from the newest checkpoint that gets there."""
    with database.peek() as session:
        named, now = log.checkpoints(session), log.progress(session)
    loaded = newest_start(database, settings, named, now)
    if not loaded:
        return None
    with database.peek() as session:
        batches = log.batches_after(session, loaded.batch)
    return loaded if replay(database, loaded, batches) else None


def read_window(database: Database, settings: Settings, pending: Sequence[int] = ()) -> tuple[Engine, Reading, Past]:
    """A new engine, with what it needs to start afresh from the window and some pending posts."""
    with database.peek() as session:
        seqs = arrivals.in_time_order(session, log.latest_posts(session, max(settings.window - len(pending), 0)))
        live, now, horizon = (log.live_topics(session), log.progress(session), arrivals.horizon(session))
    engine = Engine(settings)
    engine.model.topics.next_id = now.next_topic
    reading = _read_in_batches(database, engine, [*seqs, *pending], horizon)
    learned = reading.worded[np.array(reading.rows.states, np.int64)[reading.worded] != PENDING]
    return (engine, reading, Past(np.array(reading.rows.topics, np.int32)[learned], live, now.next_topic))
