"""The model of a read-only store, kept close behind the writer's."""

import threading
from time import monotonic

from ..core.engine import Engine
from ..core.learning import learn_one
from ..core.tagging import tag
from ..models.batch import Fit
from ..storage import log, meta
from ..storage.database import Database
from . import recovery
from .loaded import LoadedModel
from .planning import plan_warm_start

# A writer that follows a source checkpoints this often.
_GREATEST_AGE_SECONDS = 60
# This many posts replay in about the time that a caller will wait for an answer.
_QUICK_REPLAY_POSTS = 1000


class ReadOnlyModel:
    """Takes the newest checkpoint, and replays the rest if that is quick or has waited a minute."""

    def __init__(self, database: Database) -> None:
        self.lock = threading.Lock()
        """The model lock, which is also held while the model catches up."""
        self._database = database
        self._loaded: LoadedModel | None = None
        self._progress_seen: log.Progress | None = None
        self._current_at = -float("inf")

    def load_engine(self) -> Engine:
        with self.lock:
            with self._database.read() as tx:
                now = log.progress(tx)
            loaded = self._loaded
            is_overdue = monotonic() - self._current_at > _GREATEST_AGE_SECONDS
            if (
                loaded is None
                or now != self._progress_seen
                or (is_overdue and loaded.batch < now.batch)
            ):
                # A replay that fails leaves the engine half changed.
                self._loaded = None
                loaded = self._loaded = self._catch_up(loaded, is_overdue)
            if loaded.batch >= now.batch:
                self._current_at = monotonic()
            return loaded.engine

    def _catch_up(self, loaded: LoadedModel | None, is_overdue: bool) -> LoadedModel:
        database = self._database
        with database.read() as tx:
            now = log.progress(tx)
            named = log.checkpoints(tx)
            settings = meta.settings(tx)
        if self._progress_seen is None or now.epoch != self._progress_seen.epoch:
            loaded = None
        self._progress_seen = now

        newer = [
            checkpoint for checkpoint in named if loaded is None or checkpoint.batch > loaded.batch
        ]
        if newer or loaded is None:
            loaded = recovery.newest_start(database, settings, newer, now) or loaded
        if loaded:
            with database.read() as tx:
                behind = log.batches_after(tx, loaded.batch)
            if not is_overdue and sum(len(batch.seqs) for batch in behind) > _QUICK_REPLAY_POSTS:
                return loaded
            if replayed := recovery.replay(database, loaded, behind):
                return replayed
        planned = plan_warm_start(database, settings, Fit.RESTORE)
        tag(learn_one(planned))
        return LoadedModel(planned.engine, now.batch)
