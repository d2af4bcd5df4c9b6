"""The owner of the writer's model: it loads, rebuilds, changes and checkpoints it."""

import threading
from collections.abc import Callable

from ..core.engine import Engine
from ..core.learning import learn_one
from ..events.event import Findings
from ..models.batch import Fit
from ..settings import Settings
from ..storage import checkpoints, log, meta, topics
from ..storage.database import Database, Transaction
from . import recovery
from .committing import CommittedBatch, commit
from .loaded import LoadedModel
from .planning import plan_warm_start
from .turn import Turn

# How often a thread that waits for the turn looks whether its holder has loaded the model.
_POLL_SECONDS = 0.05


class ModelStore:
    def __init__(self, database: Database, turn: Turn) -> None:
        self.lock = threading.Lock()
        """The one model lock. It is held briefly, to read the model or to move its arrays."""
        self._database = database
        self._turn = turn
        self._loaded: LoadedModel | None = None

    def load_engine(self) -> Engine:
        return self.load().engine

    def load(self) -> LoadedModel:
        """The model in memory. If there is none it is restored, or else rebuilt and saved."""
        while (loaded := self._loaded) is None:
            # The thread whose turn it is may load the model, and then keep its turn for long.
            with self._turn.take_within(_POLL_SECONDS) as taken:
                if taken and self._loaded is None:
                    self._loaded = recovery.restore(self._database, self._settings())
                    if self._loaded is None:
                        self.rebuild(Fit.RESTORE)
        return loaded

    def _settings(self) -> Settings:
        with self._database.read_through_writer() as tx:
            return meta.settings(tx)

    def discard(self) -> None:
        """Drop the model in memory, which may be ahead of the database."""
        self._loaded = None

    def note_commit(self, batch: CommittedBatch) -> None:
        if batch.has_checkpoint:
            self._loaded = LoadedModel(batch.engine, batch.number)
            self.delete_stale_checkpoints()
        elif self._loaded:
            self._loaded = self._loaded.after(batch.number, len(batch.arrived))

    def rebuild(self, fit: Fit) -> int:
        """Make a new model from the window's stored posts, and return how many changed topic."""
        with self._turn.take():
            planned = plan_warm_start(self._database, self._settings(), fit)
            # Nobody else can reach the new engine yet, so it needs no lock.
            learned = learn_one(planned._replace(text_state=planned.engine.text.state()))
            committed = commit(self._database, learned, find_events=Findings)
            self.note_commit(committed)
        return committed.changed_topics

    def relabel(self) -> int:
        with self._turn.take():
            with self._database.read_through_writer() as tx:
                has_topics = bool(topics.live_ids(tx))
            return self.rebuild(Fit.RELABEL if has_topics else Fit.REFIT)

    def alter(
        self, change: Callable[[Engine], Engine], record: Callable[[Transaction], None]
    ) -> None:
        """Change the model outside a batch, with `record` writing the same change to the tables.

        Replay could not repeat it, so it starts an epoch with a checkpoint of its own.
        """
        with self._turn.take():
            loaded = self.load()
            self.discard()
            with self.lock:
                engine = change(loaded.engine)
            checkpoint = checkpoints.write(self._database.folder, loaded.batch, engine.state())
            with self._database.write() as tx:
                record(tx)
                log.start_epoch(tx)
                log.name_checkpoint(tx, checkpoint)
            self._loaded = LoadedModel(engine, loaded.batch)
            self.delete_stale_checkpoints()

    def change_settings(self, settings: Settings) -> None:
        self.alter(
            lambda engine: Engine(settings, engine.state()),
            lambda tx: meta.save_settings(tx, settings),
        )

    def checkpoint(self) -> None:
        """Save the model if it has learned anything since the last time."""
        with self._turn.take():
            loaded = self._loaded
            if loaded is None or not loaded.unsaved_batches:
                return
            checkpoint = checkpoints.write(
                self._database.folder, loaded.batch, loaded.engine.state()
            )
            with self._database.write() as tx:
                log.name_checkpoint(tx, checkpoint)
            self._loaded = LoadedModel(loaded.engine, loaded.batch)
            self.delete_stale_checkpoints()

    def delete_stale_checkpoints(self) -> bool:
        """Returns whether all went."""
        with self._database.read_through_writer() as tx:
            named = log.checkpoints(tx)
        return checkpoints.delete_unnamed(self._database.folder, named)
