"""The model of a read-only store, kept close behind the writer's."""

import threading
from time import monotonic

from ..models.terms import Fit
from ..settings import Settings
from ..storage import log
from ..storage.database import Database
from . import recovery
from .engine import Engine
from .recovery import Loaded

_GREATEST_AGE_SECONDS = 60
_QUICK_REPLAY_POSTS = 1000


class Mirror:
    """Takes the newest checkpoint, and replays the rest if that is quick or has waited a minute."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._loaded: Loaded | None = None
        self._epoch = -1
        self._checked: log.Progress | None = None
        self._current_at = -float("inf")
        self._refreshing = threading.Lock()

    @property
    def engine(self) -> Engine:
        with self._refreshing:
            with self._database.read() as session:
                now = log.progress(session)
            overdue = monotonic() - self._current_at > _GREATEST_AGE_SECONDS
            if not self._loaded or now != self._checked or overdue and self._loaded.batch < now.batch:
                loaded, self._loaded = self._loaded, None
                self._loaded, self._checked = self._catch_up(loaded, overdue), now
            if self._loaded.batch >= now.batch:
                self._current_at = monotonic()
            return self._loaded.engine

    def _catch_up(self, loaded: Loaded | None, overdue: bool) -> Loaded:
        with self._database.read() as session:
            now, named = log.progress(session), log.checkpoints(session)
            settings = Settings(**session.get("settings"))
        if now.epoch != self._epoch:
            loaded, self._epoch = None, now.epoch
        newer = [checkpoint for checkpoint in named if not loaded or checkpoint.batch > loaded.batch]
        if newer or not loaded:
            loaded = recovery.newest_start(self._database, settings, newer, now) or loaded
        if loaded:
            with self._database.read() as session:
                behind = log.batches_after(session, loaded.batch)
            if not overdue and sum(len(batch.seqs) for batch in behind) > _QUICK_REPLAY_POSTS:
                return loaded
            if recovery.replay(self._database, loaded, behind):
                return loaded
        engine, reading, past = recovery.read_window(self._database, settings)
        reading = engine.begin(reading, (past, Fit.RESTORE))
        engine.sample(reading)
        engine.conclude(reading, engine.finish(reading))
        return Loaded(engine, now.batch)
