"""Write a query's rows as CSV, JSON Lines or Parquet, without holding them all."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

from ..errors import MissingExtraError, QueryError
from .output import as_json

_FORMULA_STARTS = ("=", "+", "-", "@", "＝", "＋", "－", "＠")
_ROWS_PER_GROUP = 100_000


def _for_spreadsheets(cell: Any) -> Any:
    """A leading apostrophe stops a formula. A trailing tab stops a long id from being rounded."""
    if isinstance(cell, bytes):
        return cell.hex()
    if isinstance(cell, str):
        if cell.lstrip().startswith(_FORMULA_STARTS) or cell.startswith(("\t", "\r")):
            return "'" + cell
        if cell.isdigit() and (len(cell) > 11 or (cell[0] == "0" and len(cell) > 1)):
            return cell + "\t"
    return cell


def write_csv(file: TextIO, columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    # Without the mark, Excel reads the file in the system's own encoding.
    file.write("\ufeff")
    # Quoted, so that an Excel that splits at semicolons cannot find a formula inside a post.
    writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(map(_for_spreadsheets, columns))
    writer.writerows(map(_for_spreadsheets, row) for row in rows)


def write_json_lines(file: TextIO, columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    file.writelines(as_json(dict(zip(columns, row, strict=True))) + "\n" for row in rows)


def write_parquet(path: Path, columns: Sequence[str], read: Any) -> None:
    """`read` gives the rows. It is called twice, as only its values show a column's type."""
    try:
        import pyarrow
        import pyarrow.parquet
    except ImportError:
        raise MissingExtraError("writing Parquet", "parquet") from None
    kinds: list[set[type]] = [set() for _ in columns]
    for group in _groups(read()):
        for seen, values in zip(kinds, group, strict=True):
            seen.update(map(type, values))
    arrow_types = {
        str: pyarrow.string(),
        bytes: pyarrow.binary(),
        float: pyarrow.float64(),
        int: pyarrow.int64(),
    }
    types = [
        next((arrow_types[kind] for kind in arrow_types if kind in seen), pyarrow.string())
        for seen in kinds
    ]
    schema = pyarrow.schema(zip(columns, types, strict=True))
    try:
        with pyarrow.parquet.ParquetWriter(path, schema) as writer:
            for group in _groups(read()):
                arrays = list(map(pyarrow.array, group, types, strict=True))
                writer.write_table(pyarrow.table(arrays, schema=schema))
    except pyarrow.ArrowException as error:
        raise QueryError(
            f"a column mixes text and numbers, which Parquet cannot hold; CAST it ({error})"
        ) from None


def _groups(rows: Iterator[Sequence[Any]]) -> Iterator[list[Sequence[Any]]]:
    while group := list(islice(rows, _ROWS_PER_GROUP)):
        yield list(zip(*group, strict=True))
