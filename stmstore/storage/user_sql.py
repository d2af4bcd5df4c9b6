"""Run a caller's own read-only statement."""

import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import date, datetime
from itertools import chain, count
from operator import itemgetter
from typing import Any

from ..days import place_in_time
from ..errors import QueryError
from ..results import Results
from .database import Database

Parameters = Sequence[Any] | Mapping[str, Any]


class Row(tuple[Any, ...]):
    """A tuple whose cells also answer to their column's name, as a key or an attribute."""

    __slots__ = ()
    _fields: tuple[str, ...] = ()

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, str):
            if key not in self._fields:
                raise KeyError(key)
            key = self._fields.index(key)
        return super().__getitem__(key)

    def __getattr__(self, name: str) -> Any:
        if name not in self._fields:
            raise AttributeError(name)
        return self[name]

    def __reduce__(self) -> Any:
        return tuple, (tuple(self),)

    def keys(self) -> tuple[str, ...]:
        return self._fields


def row_type(columns: Iterable[str]) -> type[Row]:
    names = tuple(columns)
    members: dict[str, Any] = {"_fields": names, "__slots__": ()}
    # A tuple's own methods would hide these columns.
    members |= {name: property(itemgetter(name)) for name in ("count", "index") if name in names}
    return type("Row", (Row,), members)


def _distinct(names: Iterable[str]) -> list[str]:
    """A name that comes again gains a number, as it would in a view: id, id:1."""
    found: dict[str, None] = {}
    for name in names:
        spellings = chain([name], (f"{name}:{number}" for number in count(1)))
        found[next(spelling for spelling in spellings if spelling not in found)] = None
    return list(found)


def _bindable(value: Any) -> Any:
    """NumPy scalars would silently bind as blobs, and times must look like the stored ones."""
    if isinstance(value, datetime):
        return place_in_time(value, None)[0]
    if isinstance(value, date):
        return value.isoformat()
    return value.item() if type(value).__module__ == "numpy" else value


@contextmanager
def stream_sql(
    database: Database, sql: str, parameters: Parameters | None
) -> Iterator[tuple[list[str], Iterator[Any]]]:
    """A caller's own statement: its column names, and its rows as they come."""
    if parameters is None:
        parameters = ()
    if not isinstance(sql, str):
        raise QueryError(f"a statement is text, not a {type(sql).__name__}")
    if isinstance(parameters, str) or not isinstance(parameters, Iterable):
        raise QueryError("parameters must be a list or a mapping, such as ['alice']")
    if isinstance(parameters, Mapping):
        bound: Any = {name: _bindable(value) for name, value in parameters.items()}
    else:
        bound = tuple(map(_bindable, parameters))
    with database.read(guest=True) as tx:
        cursor = tx.driver.cursor()
        try:
            cursor.execute(sql, bound)
            yield _distinct(column[0] for column in cursor.description or ()), iter(cursor)
        except (sqlite3.Error, sqlite3.Warning, OverflowError, UnicodeEncodeError) as error:
            writes = any(
                sign in str(error)
                for sign in ("readonly", "authoriz", "is a view", "within a transaction")
            )
            raise QueryError(
                f"sql only reads: {error}" if writes else f"SQL error: {error}"
            ) from None
        finally:
            cursor.close()


def run_sql(database: Database, sql: str, parameters: Parameters | None) -> Results[Row]:
    with stream_sql(database, sql, parameters) as (columns, rows):
        return Results(columns, map(row_type(columns), rows))
