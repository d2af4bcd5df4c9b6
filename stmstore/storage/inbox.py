"""Messages that other processes leave for the writer, one durable file each."""

import os
from pathlib import Path
from secrets import token_hex
from time import time_ns
from typing import Any

import orjson

from ..errors import StorageError
from .folder import sync_folder, write_durably

FOLDER = "inbox"
_SUFFIX = ".json"
# Version 0.1.0 set damaged files aside under this ending.
_DAMAGED = ".damaged"
# A living process renames its draft within moments.
_DRAFT_SECONDS = 10


def leave(store: Path, message: dict[str, Any]) -> Path:
    folder = store / FOLDER
    draft = folder / f"{time_ns():020d}-{token_hex(4)}.draft"
    try:
        if not folder.exists():
            folder.mkdir(exist_ok=True)
            sync_folder(store)
        write_durably(draft, orjson.dumps(message))
        path = draft.replace(draft.with_suffix(_SUFFIX))
        sync_folder(folder)
    except OSError as error:
        draft.unlink(missing_ok=True)
        raise StorageError(f"cannot write to {folder}: {error.strerror}") from error
    return path


def waiting(store: Path) -> list[Path]:
    """Oldest first."""
    folder = store / FOLDER
    names = os.listdir(folder) if folder.exists() else []
    return [folder / name for name in sorted(names) if name.endswith((_SUFFIX, _DAMAGED))]


def read(path: Path) -> dict[str, Any] | None:
    """None if the file is damaged."""
    try:
        message = orjson.loads(path.read_bytes())
    except orjson.JSONDecodeError:
        return None
    return message if isinstance(message, dict) and message.keys() & {"posts", "forget"} else None


def remove(path: Path) -> None:
    try:
        path.unlink(missing_ok=True)
    except OSError as error:
        raise StorageError(f"cannot remove {path}: {error.strerror}") from error


def remove_abandoned_drafts(store: Path) -> None:
    """A process that died while it wrote one was never told that its posts were taken."""
    cutoff = f"{time_ns() - _DRAFT_SECONDS * 10**9:020d}"
    for path in store.glob(f"{FOLDER}/*.draft"):
        if path.name < cutoff:
            remove(path)
