"""Recognise and lock a store's folder, and write its files durably."""

import os
import sqlite3
import sys
from contextlib import closing
from pathlib import Path
from typing import Any

from ..errors import StorageError, StoreError, StoreLockedError
from .database import FILE_NAME, connect

REVISIONS = ("0001", "0002")
APPLICATION_ID = int.from_bytes(b"STMS")
_LOCK_NAME = "writer.lock"
_OLDEST_SQLITE = (3, 35)
_SYSTEM_CLUTTER = {".DS_Store", "Thumbs.db", "desktop.ini", "lost+found", ".gitkeep", ".gitignore"}


def sync_file(handle: int) -> None:
    if sys.platform == "darwin":
        # There, fsync leaves the data in the drive's cache.
        import fcntl

        fcntl.fcntl(handle, fcntl.F_FULLFSYNC)
    else:
        os.fsync(handle)


def sync_folder(folder: Path) -> None:
    """Make a folder's entries durable. Windows has no such call."""
    if os.name != "nt":
        handle = os.open(folder, os.O_RDONLY)
        try:
            sync_file(handle)
        finally:
            os.close(handle)


def write_durably(path: Path, *parts: Any) -> None:
    with path.open("wb") as file:
        file.writelines(parts)
        file.flush()
        sync_file(file.fileno())


def insist_outside_stores(output: Path) -> None:
    """Refuse to write over a file of any store."""
    for path in (output.resolve(), *output.resolve().parents[:3]):
        belongs = path.name.startswith(FILE_NAME) or path.name in (
            _LOCK_NAME,
            "checkpoints",
            "inbox",
        )
        if belongs and (path.parent / FILE_NAME).is_file():
            raise StoreError(
                f"writing {output} would overwrite part of the store {path.parent}; "
                "choose another name"
            )


def revision_of(folder: Path) -> str | None:
    """The store's schema revision, or None if one may be created here. Nothing is changed."""
    if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
        raise StoreError(
            f"stmstore needs SQLite 3.35 or newer, and this Python has {sqlite3.sqlite_version}"
        )
    if not folder.exists():
        return None
    if not folder.is_dir():
        raise StoreError(f"{folder} is a file; a store is a folder")
    names = {entry.name for entry in folder.iterdir()} - _SYSTEM_CLUTTER
    revision = _read_revision(folder, names) if FILE_NAME in names else None
    if revision is None and any(not name.startswith((FILE_NAME, _LOCK_NAME)) for name in names):
        raise StoreError(f"{folder} is not a store and is not empty; choose a new or empty folder")
    if revision not in (None, *REVISIONS):
        raise StoreError(
            f"{folder} was written by a newer stmstore (format {revision}); upgrade stmstore"
        )
    return revision


def _read_revision(folder: Path, names: set[str]) -> str | None:
    # Without a WAL nobody has the file open, and an immutable connection creates no side files.
    mode = "mode=ro" if f"{FILE_NAME}-wal" in names else "immutable=1"
    try:
        with closing(connect(folder / FILE_NAME, mode)) as connection:
            if connection.execute("PRAGMA application_id").fetchone()[0] == APPLICATION_ID:
                return str(
                    connection.execute("SELECT max(version_num) FROM alembic_version").fetchone()[0]
                )
            if not connection.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]:
                return None
    except sqlite3.Error as error:
        if f"{FILE_NAME}-journal" in names and names <= {
            FILE_NAME,
            f"{FILE_NAME}-journal",
            _LOCK_NAME,
        }:
            return None  # Killed while the new, empty file was being switched to WAL mode.
        raise StorageError(
            f"{folder / FILE_NAME} is not a store's database, or is damaged: {error}"
        ) from error
    raise StoreError(f"{folder} is not a store: its {FILE_NAME} belongs to another program")


def lock_for_writing(folder: Path, patience: float = 0) -> Any:
    """Create the folder if need be, and return the held lock."""
    from filelock import FileLock, Timeout

    try:
        if not folder.exists():
            folder.mkdir(parents=True, exist_ok=True)
            sync_folder(folder.parent)
        lock = FileLock(folder / _LOCK_NAME, thread_local=False)
        lock.acquire(timeout=patience)
    except Timeout:
        raise StoreLockedError(
            f"{folder} already has a writer; open it with readonly=True, "
            "or hand it posts through an Inbox"
        ) from None
    except OSError as error:
        raise StorageError(f"cannot write to {folder}: {error.strerror}") from error
    return lock
