"""After a `forget` or `prune` has changed the rows: rebuild the model, and clear the files.

Each step is recorded in the database, so that a crash or a reader only delays the rest.
"""

from ..storage import inbox, log
from ..storage.database import Database
from ..storage.log import Cleanup
from .model_store import ModelStore


def finish_cleanup(
    database: Database, models: ModelStore, step: Cleanup, patience_seconds: float
) -> bool:
    """Carry on from `step`, within the turn. False if a reader still holds the old pages."""

    def record(next_step: Cleanup | None) -> None:
        with database.write() as tx:
            log.set_cleanup(tx, next_step)

    checkpoints_are_gone = models.delete_stale_checkpoints()
    # With no checkpoint left, this rebuilds the model from the posts that remain.
    models.load()
    if step is Cleanup.REBUILD_MODEL:
        record(None)
        return True
    if step is Cleanup.VACUUM:
        inbox.remove_abandoned_drafts(database.folder)
        database.vacuum()
        record(Cleanup.TRUNCATE_WAL)
    if not (database.truncate_wal(patience_seconds) and checkpoints_are_gone):
        return False
    record(None)
    return True
