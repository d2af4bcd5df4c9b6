"""Messages that other processes leave for the writer, one durable file each."""

import os
from collections.abc import Iterator
from pathlib import Path
from secrets import token_hex
from time import time_ns
from typing import Any

import orjson

from ..errors import StorageError
from .folder import sync_folder, write_durably

FOLDER = "inbox"
_SUFFIX = ".json"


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
    return [folder / name for name in sorted(names) if name.endswith(_SUFFIX)]


def messages(paths: list[Path]) -> Iterator[tuple[Path, dict[str, Any]]]:
    """A damaged file is renamed and left for a person, so that it does not block the rest."""
    for path in paths:
        try:
            yield path, orjson.loads(path.read_bytes())
        except orjson.JSONDecodeError:
            path.replace(path.with_suffix(".damaged"))


def damaged(store: Path) -> list[Path]:
    return sorted(store.glob(f"{FOLDER}/*.damaged"))
