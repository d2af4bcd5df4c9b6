"""Files and data frames to posts."""

import os
import shutil
import sys
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ...errors import InputError, SettingsError
from ..file_names import SUFFIXES, suffix_of
from ..posts import Post, Rejection
from ..times import DATE_ORDERS, DateOrder
from . import frames
from .containers import read_records, text_encoding
from .files import bounded_lines, line_fault, open_text
from .numbering import PostMaker
from .records import RowReader

_STANDARD_INPUT = "-"
_HIDDEN = (".", "~$", "__MACOSX")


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
    `on_layout` is told which columns each file's posts came from, and its encoding.
    """
    named = {
        "text": text_column,
        "id": id_column,
        "user": user_column,
        "user_name": user_name_column,
        "time": time_column,
        "reply_to_user": reply_to_column,
    }
    chosen = {field: column for field, column in named.items() if column is not None}
    check_date_order(date_order)
    if hasattr(source, "columns"):
        rows = partial(frames.frame, source)
        tell = on_layout and (lambda layout: on_layout(f"row: {layout}"))
        reader = RowReader("row", chosen, order=date_order, rescan=rows, on_layout=tell)
        return PostMaker(reader, untimed_are_new=True).posts(rows())

    read = partial(
        read_file, chosen=chosen, order=date_order, encoding=encoding, on_layout=on_layout
    )
    paths = [source] if isinstance(source, str | os.PathLike) else source
    return _read_files([file for path in paths for file in files_in(path)], read)


def check_date_order(order: Any) -> None:
    if order not in (None, *DATE_ORDERS):
        raise SettingsError(f"date_order must be 'dmy', 'mdy' or 'ymd', not {order!r}")


def owner_of(path: Path) -> str:
    """Some collectors name a file after its author."""
    return path.name.partition(".")[0].partition(" ")[0]


def read_file(
    path: Path,
    name: str,
    *,
    chosen: Mapping[str, str],
    order: DateOrder | None,
    encoding: str | None,
    on_layout: Callable[[str], object] | None = None,
) -> Iterator[Post | Rejection]:
    """The posts of one file. `name` differs from `path` for the copy of a pipe."""
    is_copy = name != str(path)
    used = text_encoding(path, encoding)
    records = partial(read_records, path, name, used, chosen)

    def tell(layout: str) -> None:
        if on_layout:
            on_layout(f"{name}: {layout} (read as {used})" if used else f"{name}: {layout}")

    owner = None if is_copy else owner_of(path)
    reader = RowReader(name, chosen, owner=owner, order=order, rescan=records, on_layout=tell)
    home = None if is_copy else str(path.resolve())
    return PostMaker(reader, path=home).posts(records())


def files_in(given: str | os.PathLike[str]) -> list[Path]:
    """The path itself, or the readable files anywhere under a folder, in a fixed order."""
    path = Path(given).expanduser()
    if not path.is_dir():
        if not path.exists() and given != _STANDARD_INPUT:
            raise InputError(f"there is no file or folder {path}")
        return [path]
    files = [file for file in visible_files(path) if suffix_of(file.name) in SUFFIXES]
    if not files:
        raise InputError(f"{path} holds no file that ends in {', '.join(SUFFIXES)}")
    return files


def visible_files(folder: Path) -> list[Path]:
    """The files under a folder, in a fixed order, but for hidden ones and those of stores."""
    files = []
    for parent, folders, names in os.walk(folder):
        if "store.db" in names:
            folders.clear()
            continue
        folders[:] = [name for name in folders if not name.startswith(_HIDDEN)]
        files += [Path(parent, name) for name in names if not name.startswith(_HIDDEN)]
    return sorted(file for file in files if file.is_file())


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


def _read_pipe[Item](pipe: Path, read: Callable[[Path, str], Iterator[Item]]) -> Iterator[Item]:
    """A pipe is copied to a file first, since telling its kind means reading parts of it twice."""
    standard = str(pipe) == _STANDARD_INPUT
    name = "standard input" if standard else str(pipe)
    with TemporaryDirectory() as folder:
        copy = Path(folder, "input")
        with (
            open(sys.stdin.fileno() if standard else pipe, "rb", closefd=not standard) as stream,
            copy.open("wb") as target,
        ):
            shutil.copyfileobj(stream, target)
        try:
            yield from read(copy, name)
        except InputError as error:
            raise InputError(str(error).replace(str(copy), name)) from None


def standard_input_lines(encoding: str | None) -> Iterator[str]:
    def read(path: Path, name: str) -> Iterator[str]:
        with open_text(path, encoding) as file:
            for number, line in enumerate(bounded_lines(file), 1):
                if fault := line_fault(line, file.encoding):
                    raise InputError(f"{name}:{number}: {fault}")
                yield line.rstrip("\n")

    return _read_pipe(Path(_STANDARD_INPUT), read)
