"""Open a store's folder: lock it, create or upgrade its database, and start its writer."""

from collections.abc import Mapping
from contextlib import ExitStack, closing, nullcontext
from pathlib import Path
from typing import Any

from ..errors import SettingsError, StorageError, StoreError, StoreLockedError
from ..settings import Settings
from ..storage import folder, meta
from ..storage.database import Database, Transaction
from ..storage.upgrading import upgrade
from .encoding import StoreEncoder, encoder_from
from .writer import Writer

# Long enough for another reader to upgrade a large store.
_UPGRADE_PATIENCE_SECONDS = 10


def open_for_writing(
    home: Path, given: Mapping[str, Any], source: Any, cleanup: ExitStack
) -> Writer:
    """`given` are checked settings, and `source` any encoder. `cleanup` gets what must close."""
    revision = folder.revision_of(home)
    # Settings that contradict each other must fail before anything is created.
    initial = Settings.create(given) if revision is None else None
    encoder = None if source is None else encoder_from(source)
    fingerprint = encoder.fingerprint() if encoder and initial else None
    cleanup.callback(folder.lock_for_writing(home).release)
    database = cleanup.enter_context(closing(Database(home, readonly=False)))
    if revision != folder.REVISIONS[-1]:
        with database.write() as tx:
            _upgrade(tx, revision)
            if initial and meta.get(tx, "settings") is None:
                meta.save_settings(tx, initial)
                meta.put(tx, "encoder", fingerprint)
    with database.read_through_writer() as tx:
        kept = meta.settings(tx)
    wanted = kept.changed(given)
    store_encoder = StoreEncoder(database, wanted.encoder, encoder)
    if encoder and not initial:
        store_encoder.check()
    writer = cleanup.enter_context(closing(Writer(database, kept, store_encoder)))
    writer.resume()
    if wanted != kept:
        writer.change_settings(wanted)
    return writer


def open_for_reading(
    home: Path, given: Mapping[str, Any], source: Any, cleanup: ExitStack
) -> tuple[Database, StoreEncoder]:
    revision = folder.revision_of(home)
    if revision is None:
        raise StoreError(f"there is no store at {home}")
    if revision != folder.REVISIONS[-1]:
        _upgrade_for_reading(home, revision)
    database = cleanup.enter_context(closing(Database(home, readonly=True)))
    with database.read() as tx:
        kept = meta.settings(tx)
    if kept.changed(given) != kept:
        raise SettingsError("a read-only store cannot change settings")
    encoder = None if source is None else encoder_from(source)
    return database, StoreEncoder(database, kept.encoder, encoder)


def _upgrade(tx: Transaction, revision: str | None) -> None:
    """Format 0001 had no events."""
    upgrade(tx)
    if revision == "0001":
        from ..storage.history import all_posts
        from .event_stage import find_stored_events

        if days := all_posts(tx):
            find_stored_events(lambda: nullcontext(tx), lambda: nullcontext(tx), days)


def _upgrade_for_reading(home: Path, revision: str) -> None:
    try:
        with ExitStack() as cleanup:
            cleanup.callback(folder.lock_for_writing(home, _UPGRADE_PATIENCE_SECONDS).release)
            database = cleanup.enter_context(closing(Database(home, readonly=False)))
            with database.write() as tx:
                _upgrade(tx, revision)
    except (StoreLockedError, StorageError) as error:
        if folder.revision_of(home) == folder.REVISIONS[-1]:
            return
        cause = (
            "its writer, an older stmstore, is running"
            if isinstance(error, StoreLockedError)
            else error
        )
        raise StoreError(f"{home} has an older format, and cannot be upgraded: {cause}") from None
