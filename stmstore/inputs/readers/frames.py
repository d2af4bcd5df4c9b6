"""Records from data frames and Parquet files, a slice at a time."""

from collections.abc import Iterator
from typing import IO, Any

from ...errors import InputError, MissingExtraError
from .records import Record

_SLICE = 10_000


def frame(table: Any) -> Iterator[Record]:
    """A pandas or Polars frame, or an Arrow table. Places count rows from 1."""
    if type(table).__name__ == "LazyFrame":
        table = table.collect()
    if hasattr(table, "iloc") and any(table.index.names):
        table = table.reset_index(allow_duplicates=True)
        table = table.loc[:, ~table.columns.duplicated(keep="last")]
    for start in range(0, len(table), _SLICE):
        if hasattr(table, "iloc"):
            rows = table.iloc[start : start + _SLICE].to_dict("records")
        else:
            part = table.slice(start, _SLICE)
            rows = part.to_dicts() if hasattr(part, "to_dicts") else part.to_pylist()
        yield from enumerate(rows, start + 1)


def parquet(name: str, file: IO[bytes]) -> Iterator[Record]:
    try:
        import pyarrow
        import pyarrow.parquet
    except ImportError:
        raise MissingExtraError("reading Parquet", "parquet") from None
    try:
        batches = pyarrow.parquet.ParquetFile(file).iter_batches(_SLICE)
        yield from enumerate((row for batch in batches for row in batch.to_pylist()), 1)
    except pyarrow.ArrowException as error:
        raise InputError(f"{name} is not a Parquet file that can be read: {error}") from None
