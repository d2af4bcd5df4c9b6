"""The owner of a batch's stages: it takes pending posts through planning, learning and committing.

While one thread samples a batch and another commits the batch before it, the calling thread plans
the ones after.
"""

from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial
from time import sleep

from ..core import worker
from ..core.learning import learn
from ..errors import NOT_THE_POSTS_FAULT, StoreError
from ..storage import meta, posts
from ..storage.database import Database
from .committing import CommittedBatch, commit
from .encoding import StoreEncoder
from .event_stage import EventStage
from .faulty_posts import faulty_posts
from .model_store import ModelStore
from .planning import TextError, plan_pending
from .turn import Turn

Listener = Callable[[list[int]], None]

# Small batches write little, so the WAL's size is looked at only once in this many.
_SMALL_BATCHES_PER_WAL_CHECK = 20


class _ListenerError(Exception):
    """Carries a caller's own error past the handling of ours."""


class BatchRunner:
    def __init__(
        self, database: Database, turn: Turn, models: ModelStore, encoder: StoreEncoder
    ) -> None:
        self._database = database
        self._turn = turn
        self._models = models
        self._encoder = encoder
        self.events = EventStage(database)
        self._listeners: list[Listener] = []

    def add_listener(self, listener: Listener) -> None:
        """It is told the sequence numbers of each committed batch, before the next is written."""
        self._listeners.append(listener)

    def remove_listener(self, listener: Listener) -> None:
        with suppress(ValueError):
            self._listeners.remove(listener)

    def label_pending(self, stop: Callable[[], bool], gather_seconds: float = 0) -> int:
        """Label until nothing is pending or `stop` says so. Returns how many posts were set aside.

        Posts that trickle in meanwhile get `gather_seconds` to make a batch, since each has a cost.
        """
        set_aside = 0
        has_run = False
        with self._turn.take():
            while not stop() and (waiting := self._backlog()):
                if has_run and gather_seconds and waiting < worker.WORTH_A_THREAD:
                    sleep(gather_seconds)
                try:
                    has_run = self._run_batches(stop)
                except _ListenerError as wrapped:
                    raise wrapped.args[0] from None
                except TextError as error:
                    set_aside += self._set_aside(error)
                    continue
                except NOT_THE_POSTS_FAULT:
                    raise
                except Exception as error:
                    raise StoreError(
                        f"labelling failed, and the posts are still pending: {error!r}"
                    ) from error
                if not has_run:
                    break
            if not stop():
                self.events.look_again()
        return set_aside

    def _backlog(self) -> int:
        with self._database.read_through_writer() as tx:
            return posts.backlog(tx)

    def _run_batches(self, stop: Callable[[], bool]) -> bool:
        """One pass over the pending posts. Returns whether there was any batch."""
        planned = plan_pending(self._database, self._models.load(), self._encoder, stop)
        committer = worker.BackgroundWorker("committer", self._announce)
        has_run = False
        try:
            with (
                self._turn.labelling(committer),
                committer,
                closing(learn(planned, self._models.lock)) as batches,
            ):
                for batch in batches:
                    find_events = partial(self.events.find, batch.planned)
                    step = partial(commit, self._database, batch, find_events)
                    committer.start(step, batch.planned.tokenized.size)
                    has_run = True
                    if committer.was_refused:
                        raise StoreError("labelling stopped, since Python is shutting down")
        except BaseException:
            self._models.discard()
            self.events = EventStage(self._database)
            raise
        return has_run

    def _announce(self, batch: CommittedBatch) -> None:
        self._models.note_commit(batch)
        is_large = len(batch.arrived) >= worker.WORTH_A_THREAD
        if is_large or batch.number % _SMALL_BATCHES_PER_WAL_CHECK == 0:
            self._database.trim_wal()
        try:
            for listener in list(self._listeners):
                listener(batch.arrived)
        except Exception as error:
            raise _ListenerError(error) from None

    def _set_aside(self, error: TextError) -> int:
        with self._database.read_through_writer() as tx:
            settings = meta.settings(tx)
        causes = faulty_posts(settings, error.posts)
        if not causes:
            raise error
        with self._database.write() as tx:
            for seq, cause in causes.items():
                posts.set_aside(tx, seq, cause)
        return len(causes)
