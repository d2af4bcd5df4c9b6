"""The one writer of a store. It calls the three owners in a safe order.

`Intake` stores posts, `BatchRunner` labels them, and `ModelStore` keeps the model.
"""

import threading
from collections.abc import Callable, Sequence
from functools import partial
from time import monotonic
from typing import TYPE_CHECKING, Any, NamedTuple

from ..errors import StorageError
from ..inputs.posts import IngestReport
from ..results import OnProgress
from ..settings import Settings
from ..storage import bulk, erasure, log, posts, pruning, users, watches
from ..storage.database import Database, Transaction
from ..text.matching import Watch
from .encoding import StoreEncoder
from .intake import Intake
from .turn import Turn

if TYPE_CHECKING:
    from ..core.engine import Engine
    from .model_store import ModelStore
    from .runner import BatchRunner

# How long `forget` waits for other connections' queries to end.
_WAL_PATIENCE_SECONDS = 5
# A rewrite that failed for lack of space is slow to fail again.
_CLEANUP_RETRY_SECONDS = 60


class _Labelling(NamedTuple):
    models: ModelStore
    runner: BatchRunner


def _never() -> bool:
    return False


class Writer:
    def __init__(self, database: Database, settings: Settings, encoder: StoreEncoder) -> None:
        self.database = database
        self.encoder = encoder
        self.settings = settings
        self.turn = Turn(database)
        self.intake = Intake(database, settings)
        self._labelling: _Labelling | None = None
        self._import_lock = threading.Lock()
        self._retry_cleanup_at = 0.0

    def _start_labelling(self) -> _Labelling:
        """Imported on first use, so that a writer that only submits never loads Numba."""
        with self._import_lock:
            if self._labelling is None:
                from .model_store import ModelStore
                from .runner import BatchRunner

                models = ModelStore(self.database, self.turn)
                runner = BatchRunner(self.database, self.turn, models, self.encoder)
                self._labelling = _Labelling(models, runner)
            return self._labelling

    def models(self) -> ModelStore:
        return self._start_labelling().models

    def runner(self) -> BatchRunner:
        return self._start_labelling().runner

    def resume(self) -> None:
        """Take what other processes have left, and finish what a crash or a reader interrupted."""
        with self.turn.take():
            self._empty_inbox()
            if monotonic() < self._retry_cleanup_at:
                return
            try:
                self.finish_cleanup()
            except StorageError:
                # A disk too full for the rewrite must not stop other work. `status` tells of it.
                self._retry_cleanup_at = monotonic() + _CLEANUP_RETRY_SECONDS

    def change_settings(self, settings: Settings) -> None:
        self.models().change_settings(settings)
        self.settings = settings
        self.intake = Intake(self.database, settings)

    def ingest(self, given: Any, on_progress: OnProgress | None) -> IngestReport:
        """All is staged before any is labelled, so a rerun after a kill meets the same work."""

        def on_chunk(so_far: IngestReport) -> None:
            if on_progress:
                on_progress("reading", so_far.accepted + so_far.duplicates + so_far.edits, None)

        with self.turn.take():
            report = self.intake.stage(given, on_chunk)
            report.failed = (
                self._catch_up_with_progress(on_progress) if on_progress else self.catch_up()
            )
        return report

    def catch_up(self, stop: Callable[[], bool] = _never, gather_seconds: float = 0) -> int:
        """Empty the inbox and label what is pending. Returns how many posts were set aside."""
        with self.turn.take():
            self.resume()
            return self.runner().label_pending(stop, gather_seconds)

    def _catch_up_with_progress(self, on_progress: OnProgress) -> int:
        with self.database.read_through_writer() as tx:
            total = posts.backlog(tx)
            to_encode = bulk.next_pending(tx, "", 0, total) if self.settings.encoder else []
        self.encoder.encode_stored(to_encode, on_progress)
        done = 0

        def advance(seqs: Sequence[int]) -> None:
            nonlocal done
            done += len(seqs)
            on_progress("labelling", done, max(total, done))

        advance([])
        self.runner().add_listener(advance)
        try:
            return self.catch_up()
        finally:
            self.runner().remove_listener(advance)

    def relabel(self) -> int:
        with self.turn.take():
            self.catch_up()
            changed = self.models().relabel()
            self.runner().events.look_again(however_few=True)
            return changed

    def watch(self, name: str, new: Watch) -> int:
        """Pending posts are matched now too, and again in their batch."""
        with self.turn.take():
            with self.database.read() as tx:
                matched = watches.match_stored(tx, new, posts.last_seq(tx))
            with self.database.write() as tx:
                watches.add(tx, name, new, matched)
        return len(matched)

    def unwatch(self, name: str) -> bool:
        with self.turn.take(), self.database.write() as tx:
            return watches.remove(tx, name)

    def retry_failed(self) -> int:
        with self.turn.take():
            with self.database.write() as tx:
                retried = posts.retry_failed(tx)
            return retried - self.catch_up()

    def add_edges(self, edges: Sequence[tuple[str, str, float]]) -> None:
        def connect(engine: Engine) -> Engine:
            if graph := engine.model.user_graph:
                graph.connect((user, other, "follow", weight) for user, other, weight in edges)
            return engine

        if self.settings.model == "ugtm":
            self.models().alter(connect, partial(users.supply_edges, edges=edges))
        else:
            with self.database.write() as tx:
                users.supply_edges(tx, edges)

    def forget(self, user: str | None, post_ids: Sequence[str]) -> int:
        with self.database.read_through_writer() as tx:
            request = erasure.Request(user, post_ids, until=posts.last_seq(tx))
        with self.turn.take():
            self._empty_inbox()
            removed = self._remove(partial(erasure.forget, request=request))
            if not self.finish_cleanup(_WAL_PATIENCE_SECONDS):
                raise StorageError(
                    f"the posts ({removed:,}) are gone from every view, "
                    f"but a reader of {self.database.path} "
                    "keeps their text in its files; end that reader's query, and run forget again"
                )
        return removed

    def prune(self, before: str, *, by_day: bool) -> int:
        with self.turn.take():
            removed = self._remove(
                partial(pruning.prune, before=before, by_day=by_day, window=self.settings.window)
            )
            self.finish_cleanup()
        return removed

    def _empty_inbox(self) -> None:
        self.intake.empty_inbox(
            lambda whom: self._remove(partial(erasure.forget, request=erasure.Request(**whom)))
        )

    def _remove(self, remove: Callable[[Transaction], int]) -> int:
        with self.database.write() as tx:
            removed = remove(tx)
            if log.cleanup(tx) in (log.Cleanup.REBUILD_MODEL, log.Cleanup.VACUUM):
                self.models().discard()
        if self._labelling:
            self._labelling.runner.events.discard()
        return removed

    def finish_cleanup(self, patience_seconds: float = 0) -> bool:
        """Carry on a `forget` or `prune` from where it stopped. False if a reader holds it up."""
        with self.turn.take():
            with self.database.read_through_writer() as tx:
                step = log.cleanup(tx)
            if step is None:
                return True
            from .cleanup import finish_cleanup

            return finish_cleanup(self.database, self.models(), step, patience_seconds)

    def close(self) -> None:
        if self._labelling:
            try:
                self._labelling.models.checkpoint()
            finally:
                self._labelling.models.discard()
