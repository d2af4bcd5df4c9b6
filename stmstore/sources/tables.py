"""Follow a SQL table, whatever order its keys come in.

The cursor divides the keys read so far into ranges, each with its number of rows and a digest of
them. A range that no longer matches is read again, and the store drops the posts that it has.
"""

from collections import Counter
from collections.abc import Iterable
from itertools import groupby
from pathlib import Path
from time import monotonic
from typing import Any, NamedTuple

import sqlalchemy as sql
from sqlalchemy import ColumnClause, Connection, Engine

from ..errors import InputError
from ..inputs.identity import short_hash
from ..inputs.posts import Post, Rejection
from ..inputs.readers import check_date_order
from ..inputs.readers.layouts import find_layout, no_text_error
from ..inputs.readers.numbering import PostMaker
from ..inputs.readers.records import RowReader
from ..inputs.times import DateOrder
from .options import POSTS_PER_POLL, chosen_columns

# Few enough rows to read again at once, and few enough ranges to save at each poll.
_ROWS_PER_RANGE = 500
_RANGES = 200
# A count of the whole table that takes longer than this may use a twentieth of the time.
_QUICK_AUDIT_SECONDS = 0.1
_REST_PER_SECOND_OF_AUDIT = 20
_DIGESTS = 1 << 48
_UNREAD = -1

Row = dict[str, Any]


class KeyRange(NamedTuple):
    """The keys after the range before, up to `last`."""

    last: Any
    rows: int
    digest: int


class SqlSource:
    """Follows a table by a whole-number column: its primary key, unless `key` names another."""

    def __init__(
        self,
        database: Engine | str,
        table: str,
        *,
        key: str | None = None,
        schema: str | None = None,
        date_order: DateOrder | None = None,
        **columns: str | None,
    ) -> None:
        check_date_order(date_order)
        self._engine = sql.create_engine(database) if isinstance(database, str) else database
        self._table_name = table
        self._schema = schema
        self._key_name = key
        self._order = date_order
        self._chosen = chosen_columns(columns)
        self._reader: _TableReader | None = None
        self._audit_at = 0.0
        self._audits = 0
        url = self._engine.url
        self.name = f"table {'.'.join(filter(None, (url.host, url.database, schema, table)))}"

    def __call__(self, cursor: Any) -> tuple[list[Post | Rejection], Any]:
        reader = self._reader = self._reader or self._inspect()
        # A cursor of version 0.1.0 has no ranges, so the rows that it skipped are found too.
        ranges = [KeyRange(*known) for known in (cursor or {}).get("ranges", ())]
        keyless = (cursor or {}).get("keyless", 0)
        rows: list[Row] = []
        with self._engine.connect() as connection:
            doubtful = {index for index, known in enumerate(ranges) if known.rows == _UNREAD}
            if monotonic() >= self._audit_at:
                doubtful |= self._audit(connection, reader, ranges)
                keyless = reader.count_keyless(connection)
            ranges = reader.read_again(connection, ranges, doubtful, rows)
            if len(rows) < POSTS_PER_POLL:
                new, _ = reader.read(connection, ranges[-1].last if ranges else None, None)
                rows += new
                ranges += reader.ranges_of(new)
        posts = self._posts(rows, reader.key.name)
        if keyless > (cursor or {}).get("keyless", 0):
            posts.append(
                Rejection(
                    self.name, f"{keyless:,} rows have no {reader.key.name}; name another key"
                )
            )
        return posts, {"ranges": _merged(ranges), "keyless": keyless}

    def _inspect(self) -> _TableReader:
        url = self._engine.url
        is_sqlite = url.get_backend_name() == "sqlite"
        # SQLite would create the file.
        is_path = is_sqlite and url.database and not url.database.startswith((":memory:", "file:"))
        if is_path and not Path(url.database or "").exists():
            raise InputError(f"there is no database {url.database}")
        try:
            table = sql.Table(
                self._table_name, sql.MetaData(), schema=self._schema, autoload_with=self._engine
            )
        except sql.exc.NoSuchTableError:
            raise InputError(f"there is no {self.name}") from None
        # Without their types, so that an odd value is the fault of its own row.
        nested = {column.name for column in table.columns if isinstance(column.type, sql.JSON)}
        blank = {column.name: {} if column.name in nested else "" for column in table.columns}
        layout = find_layout(blank, self._chosen)
        if layout is None:
            raise no_text_error(self.name, blank, self._chosen)
        key = self._choose_key(table, is_sqlite)
        if key == "rowid" and not self._key_name and not layout.routes["id"]:
            raise InputError(
                f"{self.name} has no column of ids, and VACUUM would renumber its rows; "
                "name one with id_column= or key=, or give key='rowid' if no row is ever deleted"
            )
        used = {key, *(route[0] for routes in layout.routes.values() for route in routes)}
        columns: list[ColumnClause[Any]] = [
            sql.column(name, sql.JSON() if name in nested else None) for name in sorted(used)
        ]
        return _TableReader(sql.table(self._table_name, *columns, schema=self._schema), key, blank)

    def _choose_key(self, table: sql.Table, is_sqlite: bool) -> str:
        name = self._key_name
        keys = [
            column
            for column in table.columns
            if (column.name == name if name else column.primary_key)
        ]
        if len(keys) == 1 and isinstance(keys[0].type, sql.Integer):
            return keys[0].name
        if is_sqlite and name in (None, "rowid"):
            return "rowid"
        raise InputError(f"{self.name} needs one whole-number column to follow; name it with key=")

    def _audit(
        self, connection: Connection, reader: _TableReader, ranges: list[KeyRange]
    ) -> set[int]:
        """The ranges whose rows have changed in number, and one more in turn."""
        started = monotonic()
        doubtful = set()
        for index, known in enumerate(ranges):
            if reader.count(connection, _key_before(ranges, index), known.last) != known.rows:
                doubtful.add(index)
        spent = monotonic() - started
        if spent > _QUICK_AUDIT_SECONDS:
            self._audit_at = monotonic() + spent * _REST_PER_SECOND_OF_AUDIT
        self._audits += 1
        return doubtful | {self._audits % len(ranges)} if ranges else doubtful

    def _posts(self, rows: list[Row], key: str) -> list[Post | Rejection]:
        assert self._reader is not None
        unused = dict.fromkeys(self._reader.all_columns)
        seen: Counter[int] = Counter()
        records = []
        for row in rows:
            # Identical rows under a key that is not unique are still different posts.
            seen[digest := _digest(row)] += 1
            position = row[key] if seen[digest] == 1 else f"{row[key]}-{seen[digest]}"
            records.append((position, unused | row))
        reader = RowReader(self.name, self._chosen, order=self._order, rescan=lambda: records)
        maker = PostMaker(reader, default_id=lambda position: f"{self._table_name}-{position}")
        return list(maker.posts(records))


class _TableReader:
    def __init__(self, table: sql.TableClause, key: str, all_columns: Iterable[str]) -> None:
        self.key = table.c[key]
        self.all_columns = list(all_columns)
        self._table = table

    def _between(self, after: Any, last: Any) -> list[Any]:
        conditions = [self.key.is_not(None) if after is None else self.key > after]
        return conditions if last is None else [*conditions, self.key <= last]

    def count(self, connection: Connection, after: Any, last: Any) -> int:
        query = (
            sql.select(sql.func.count()).select_from(self._table).where(*self._between(after, last))
        )
        return int(connection.scalar(query) or 0)

    def count_keyless(self, connection: Connection) -> int:
        query = sql.select(sql.func.count()).select_from(self._table).where(self.key.is_(None))
        return int(connection.scalar(query) or 0)

    def read(self, connection: Connection, after: Any, last: Any) -> tuple[list[Row], bool]:
        """Rows in the order of their keys, and whether those are all. No key's rows are split."""
        query = sql.select(self._table).where(*self._between(after, last)).order_by(self.key)
        rows = [dict(row) for row in connection.execute(query.limit(POSTS_PER_POLL)).mappings()]
        if len(rows) < POSTS_PER_POLL:
            return rows, True
        final = rows[-1][self.key.name]
        rows = [row for row in rows if row[self.key.name] != final]
        rows += map(
            dict, connection.execute(sql.select(self._table).where(self.key == final)).mappings()
        )
        return rows, final == last

    def read_again(
        self, connection: Connection, ranges: list[KeyRange], doubtful: set[int], changed: list[Row]
    ) -> list[KeyRange]:
        """The ranges as they are now. The rows of those that differ are added to `changed`."""
        result = list(ranges)
        # Keys that are used again are the newest, so look back from there until a range matches.
        follows_a_change = True
        for index, known in reversed(list(enumerate(ranges))):
            if not (follows_a_change or index in doubtful):
                continue
            if len(changed) >= POSTS_PER_POLL:
                result[index] = KeyRange(known.last, _UNREAD, 0)
                follows_a_change = False
                continue
            rows, complete = self.read(connection, _key_before(ranges, index), known.last)
            follows_a_change = (len(rows), _sum_of_digests(rows)) != (known.rows, known.digest)
            if follows_a_change:
                changed += rows
                rest = [] if complete else [KeyRange(known.last, _UNREAD, 0)]
                result[index : index + 1] = [*self.ranges_of(rows), *rest]
        return result

    def ranges_of(self, rows: list[Row]) -> list[KeyRange]:
        ranges: list[KeyRange] = []
        held: list[Row] = []
        for _, equals in groupby(rows, key=lambda row: row[self.key.name]):
            held += equals
            if len(held) >= _ROWS_PER_RANGE or held[-1] is rows[-1]:
                ranges.append(KeyRange(held[-1][self.key.name], len(held), _sum_of_digests(held)))
                held = []
        return ranges


def _key_before(ranges: list[KeyRange], index: int) -> Any:
    return ranges[index - 1].last if index else None


def _digest(row: Row) -> int:
    return short_hash(repr(list(row.values())))


def _sum_of_digests(rows: list[Row]) -> int:
    """A sum, so that two ranges can merge without being read."""
    return sum(map(_digest, rows)) % _DIGESTS


def _merged(ranges: list[KeyRange]) -> list[KeyRange]:
    """Older neighbours join while they are small. The newest is read at each poll, so it stays."""
    most_rows = min(
        max(_ROWS_PER_RANGE, sum(known.rows for known in ranges) // _RANGES), POSTS_PER_POLL - 1
    )
    merged: list[KeyRange] = []
    for known in ranges[:-1]:
        before = merged[-1] if merged else None
        if (
            before
            and _UNREAD not in (before.rows, known.rows)
            and before.rows + known.rows <= most_rows
        ):
            merged[-1] = KeyRange(
                known.last, before.rows + known.rows, (before.digest + known.digest) % _DIGESTS
            )
        else:
            merged.append(known)
    return merged + ranges[-1:]
