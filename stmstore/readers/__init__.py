"""Files and data frames to posts."""

import os
import shutil
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ..errors import InputError, SettingsError
from ..file_names import SUFFIXES, suffix_of
from ..posts import Post, Rejection
from ..times import DateOrder
from . import frames
from .containers import read_records
from .records import PostMaker

_STANDARD_INPUT = "-"


def read_posts(
    source: Any,
    *,
    text_column: str | None = None,
    id_column: str | None = None,
    user_column: str | None = None,
    user_name_column: str | None = None,
    time_column: str | None = None,
    reply_to_column: str | None = None,
    date_order: DateOrder | None = None,
    encoding: str | None = None,
    on_layout: Callable[[str], object] | None = None,
) -> Iterator[Post | Rejection]:
    """Stream the posts of a file, a folder, a list of those, "-" (standard input) or a data frame.

    A row that cannot be read comes as a `Rejection`, which `ingest` and `submit` count and report.
    So does a whole file that cannot be read, if it is one of several; alone, it raises InputError.
    `on_layout` is told which columns each file's posts came from.
    """
    named = {
        "text": text_column, "id": id_column, "user": user_column, "user_name": user_name_column,
        "time": time_column, "reply_to_user": reply_to_column,
    }  # fmt: skip
    chosen = {field: column for field, column in named.items() if column is not None}
    if date_order not in (None, "dmy", "mdy"):
        raise SettingsError(f"date_order must be 'dmy' or 'mdy', not {date_order!r}")
    make = partial(PostMaker, chosen=chosen, order=date_order, on_layout=on_layout)
    if hasattr(source, "columns"):
        rows = partial(frames.frame, source)
        return make("row", rescan=rows, untimed_are_new=True).posts(rows())

    def read(path: Path, name: str) -> Iterator[Post | Rejection]:
        records = partial(read_records, path, name, encoding, chosen)
        owner = path.name.partition(".")[0].partition(" ")[0] if name == str(path) else None
        return make(name, owner=owner, rescan=records).posts(records())

    paths = [source] if isinstance(source, str | os.PathLike) else source
    return _read_files([file for path in paths for file in files_in(path)], read)


def files_in(given: str | os.PathLike[str]) -> list[Path]:
    """The path itself, or the readable files anywhere under a folder, in a fixed order."""
    path = Path(given).expanduser()
    if not path.is_dir():
        if not path.exists() and given != _STANDARD_INPUT:
            raise InputError(f"there is no file or folder {path}")
        return [path]
    files = [
        file
        for file in sorted(path.rglob("*"))
        if suffix_of(file.name) in SUFFIXES and file.is_file()
        and not any(part.startswith((".", "~$", "__MACOSX")) for part in file.relative_to(path).parts)
        and not any((folder / "store.db").exists() for folder in file.parents[:3] if folder.is_relative_to(path))
    ]  # fmt: skip
    if not files:
        raise InputError(f"{path} holds no file that ends in {', '.join(SUFFIXES)}")
    return files


def _read_files(
    files: list[Path], read: Callable[[Path, str], Iterator[Post | Rejection]]
) -> Iterator[Post | Rejection]:
    for file in files:
        try:
            if file.is_file() and str(file) != _STANDARD_INPUT:
                yield from read(file, str(file))
            else:
                yield from _read_pipe(file, read)
        except InputError as error:
            if len(files) == 1:
                raise
            yield Rejection(str(file), str(error).removeprefix(str(file)).lstrip(": "))


def _read_pipe(pipe: Path, read: Callable[[Path, str], Iterator[Post | Rejection]]) -> Iterator[Post | Rejection]:
    """A pipe is copied to a file first, since telling its kind means reading parts of it twice."""
    standard = str(pipe) == _STANDARD_INPUT
    with TemporaryDirectory() as folder:
        copy = Path(folder, "input")
        with (
            open(sys.stdin.fileno() if standard else pipe, "rb", closefd=not standard) as stream,
            copy.open("wb") as target,
        ):
            shutil.copyfileobj(stream, target)
        yield from read(copy, "standard input" if standard else str(pipe))
