"""Copy a store while it runs."""

import shutil
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from ..errors import StorageError, StoreError
from . import checkpoints, inbox, log
from .database import FILE_NAME, Database, connect
from .folder import sync_file, sync_folder


def back_up(database: Database, destination: Path) -> None:
    """The copy is built beside its destination and renamed, so it appears whole or not at all."""
    store = database.folder
    destination = destination.absolute()
    if destination.exists() and (not destination.is_dir() or any(destination.iterdir())):
        raise StoreError(f"{destination} already exists; choose a new folder for the backup")
    if destination.resolve().is_relative_to(store.resolve()):
        raise StoreError(f"{destination} is inside the store; choose a folder outside it")
    draft = destination.with_name(f".{destination.name}.stmstore-partial")
    try:
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(parents=True)
        # The inbox goes first: a file that leaves it is in the database by then.
        _copy(store, draft, inbox.FOLDER)
        with database.read() as live, closing(connect(draft / FILE_NAME, "mode=rwc")) as copy:
            # The query starts the snapshot that the copy is then made of.
            named = log.checkpoints(live)
            live.driver.backup(copy)
        for checkpoint in named:
            _copy(store, draft, f"{checkpoints.FOLDER}/{checkpoint.folder}")
        for path in [*sorted(draft.rglob("*"), reverse=True), draft]:
            _sync(path)
        with suppress(FileNotFoundError):
            destination.rmdir()
        draft.rename(destination)
        sync_folder(destination.parent)
    except (OSError, sqlite3.Error) as error:
        shutil.rmtree(draft, ignore_errors=True)
        raise StorageError(f"cannot back up to {destination}: {error}") from error


def _copy(store: Path, draft: Path, folder: str) -> None:
    """The writer may delete these files meanwhile. A copy that lacks a checkpoint rebuilds it."""
    (draft / folder).mkdir(parents=True, exist_ok=True)
    for path in store.glob(f"{folder}/*.*"):
        with suppress(FileNotFoundError):
            shutil.copyfile(path, draft / folder / path.name)


def _sync(path: Path) -> None:
    if path.is_dir():
        sync_folder(path)
    else:
        with path.open("r+b") as file:
            sync_file(file.fileno())
