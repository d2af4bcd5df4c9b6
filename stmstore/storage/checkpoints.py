"""Checkpoint folders: large arrays as .npy files, the rest as JSON. Never changed once written."""

import io
import shutil
from collections.abc import Iterable
from pathlib import Path
from secrets import token_hex
from typing import Any
from zlib import crc32

import numpy as np
import orjson

from ..arrays.bags import State
from ..errors import StorageError
from .folder import sync_folder, write_durably
from .log import Checkpoint

FOLDER = "checkpoints"
_INDEX = "state.json"
_FORMAT = 5
# Each file costs a sync, so small arrays go in the index.
_INLINE_BYTES = 16_384


def write(store: Path, batch: int, state: State) -> Checkpoint:
    """Write and sync a new folder. It counts for nothing until the database names it."""
    folder = store / FOLDER / f"{batch:09d}-{token_hex(4)}"
    checksums: dict[str, int] = {}

    def save(name: str, head: bytes, body: Any = b"") -> None:
        write_durably(folder / name, head, body)
        checksums[name] = crc32(body, crc32(head))

    def describe(value: Any, name: str) -> Any:
        if isinstance(value, dict):
            return {key: describe(part, f"{name}{key}.") for key, part in value.items()}
        if not isinstance(value, np.ndarray):
            return value
        if value.nbytes <= _INLINE_BYTES:
            return {"dtype": value.dtype.str, "shape": value.shape, "hex": value.tobytes().hex()}
        header = io.BytesIO()
        np.lib.format.write_array_header_1_0(
            header, np.lib.format.header_data_from_array_1_0(value)
        )
        save(f"{name}npy", header.getvalue(), value.reshape(-1).view(np.uint8).data)
        return {"file": f"{name}npy"}

    try:
        folder.mkdir(parents=True)
        save(_INDEX, orjson.dumps({"format": _FORMAT, "state": describe(state, "")}))
        for changed in (folder, folder.parent, store):
            sync_folder(changed)
    except OSError as error:
        shutil.rmtree(folder, ignore_errors=True)
        raise StorageError(
            f"cannot write a checkpoint in {folder.parent}: {error.strerror}"
        ) from error
    return Checkpoint(batch, folder.name, checksums)


def damage(store: Path, checkpoint: Checkpoint) -> str | None:
    """What is wrong with a checkpoint's files, if anything."""
    for name, expected in checkpoint.checksums.items():
        path = store / FOLDER / checkpoint.folder / name
        checksum = 0
        try:
            with path.open("rb") as file:
                while block := file.read(1 << 20):
                    checksum = crc32(block, checksum)
        except OSError as error:
            return f"{path} cannot be read: {error.strerror}"
        if checksum != expected:
            return f"{path} is damaged"
    return None


def read(store: Path, checkpoint: Checkpoint) -> State | None:
    """Map a checkpoint copy-on-write. None if it is damaged, gone, or of another format."""
    folder = store / FOLDER / checkpoint.folder

    def revive(value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        if "file" in value:
            return np.load(folder / value["file"], mmap_mode="c", allow_pickle=False)
        if "hex" in value:
            return np.frombuffer(bytearray.fromhex(value["hex"]), value["dtype"]).reshape(
                value["shape"]
            )
        return {key: revive(part) for key, part in value.items()}

    try:
        index = None if damage(store, checkpoint) else orjson.loads((folder / _INDEX).read_bytes())
        return revive(index["state"]) if index and index["format"] == _FORMAT else None
    except FileNotFoundError:
        return None


def delete_unnamed(store: Path, named: Iterable[Checkpoint]) -> bool:
    """Delete the folders that the database does not name, and say whether all went."""
    kept = {checkpoint.folder for checkpoint in named}
    stale = [folder for folder in store.glob(f"{FOLDER}/*-*") if folder.name not in kept]
    for folder in stale:
        shutil.rmtree(folder, ignore_errors=True)
    return not any(folder.exists() for folder in stale)
