"""Bring the model back from a checkpoint, and from the batches that were logged after it."""

from collections.abc import Sequence
from contextlib import closing

from ..core.engine import Engine
from ..core.learning import learn
from ..core.tagging import tag
from ..settings import Settings
from ..storage import checkpoints, log
from ..storage.database import Database
from .loaded import LoadedModel
from .planning import plan_batch


def restore(database: Database, settings: Settings) -> LoadedModel | None:
    """The model as of the last batch, or None if it must be rebuilt from the stored posts."""
    with database.read_through_writer() as tx:
        named = log.checkpoints(tx)
        now = log.progress(tx)
    loaded = newest_start(database, settings, named, now)
    if loaded is None:
        return None
    with database.read_through_writer() as tx:
        batches = log.batches_after(tx, loaded.batch)
    return replay(database, loaded, batches)


def newest_start(
    database: Database, settings: Settings, named: Sequence[log.Checkpoint], now: log.Progress
) -> LoadedModel | None:
    """The newest sound checkpoint, or an empty model if the store has never needed one."""
    for checkpoint in named:
        if state := checkpoints.read(database.folder, checkpoint):
            return LoadedModel(Engine(settings, state), checkpoint.batch)
    if now.batch and (named or now.epoch):
        return None
    return LoadedModel(Engine(settings), 0)


def replay(
    database: Database, loaded: LoadedModel, batches: Sequence[log.LoggedBatch]
) -> LoadedModel | None:
    """Learn logged batches again, writing nothing. None if the result is not what was logged."""
    engine = loaded.engine
    planned = (
        plan_batch(database.read_through_writer, engine, batch.seqs, batch.last_seq)
        for batch in batches
    )
    with closing(learn(planned)) as learned_batches:
        for logged, learned in zip(batches, learned_batches, strict=True):
            if learned.digest != logged.digest:
                return None
            tag(learned)
            loaded = loaded.after(logged.id, len(logged.seqs))
    return loaded
