"""Connections to store.db: one that writes, and a pool that only reads."""

import sqlite3
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

import orjson
from sqlalchemy import Connection, Engine, QueuePool, create_engine
from sqlalchemy.exc import DBAPIError

from ..errors import StorageError, StoreError

FILE_NAME = "store.db"
PENDING, LABELLED, NO_KEYWORDS, FAILED = range(4)
ERA_BITS = 14

Parameters = Sequence[Any] | Mapping[str, Any]

_BUSY_SECONDS = 30
_WAL_LIMIT = 32 << 20
_WRITER_PRAGMAS = (
    "page_size = 8192",
    "journal_mode = WAL",
    "synchronous = FULL",
    "fullfsync = ON",
    "secure_delete = OFF",
    "cache_size = -65536",
    "wal_autocheckpoint = 2000",
    f"journal_size_limit = {_WAL_LIMIT}",
)
_HARMLESS_PRAGMAS = frozenset(
    {"table_info", "table_xinfo", "table_list", "index_list", "index_info", "integrity_check", "quick_check"}
)
_PRAGMAS_THAT_ACT = frozenset({"wal_checkpoint", "optimize", "incremental_vacuum"})


def to_json(value: Any) -> str:
    return orjson.dumps(value, option=orjson.OPT_NON_STR_KEYS).decode()


def connect(path: Path, mode: str) -> sqlite3.Connection:
    """Transactions are begun by hand: the driver's own would skip SELECT and DDL."""
    uri = f"{path.absolute().as_uri()}?{mode}"
    return sqlite3.connect(uri, uri=True, isolation_level=None, check_same_thread=False, timeout=_BUSY_SECONDS)


def _only_reading(action: int, name: str | None, value: str | None, *_: object) -> int:
    pragma = (name or "").lower()
    sets = pragma in _PRAGMAS_THAT_ACT or value is not None and pragma not in _HARMLESS_PRAGMAS
    refused = action == sqlite3.SQLITE_ATTACH or action == sqlite3.SQLITE_PRAGMA and sets
    return sqlite3.SQLITE_DENY if refused else sqlite3.SQLITE_OK


class Session:
    """Statements inside one transaction."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection

    def run(self, sql: str, *parameters: Any) -> int:
        """Execute a statement and return how many rows it changed."""
        return self.connection.exec_driver_sql(sql, parameters).rowcount

    def rows(self, sql: str, *parameters: Any) -> Sequence[Any]:
        return self.connection.exec_driver_sql(sql, parameters).all()

    def value(self, sql: str, *parameters: Any) -> Any:
        return self.connection.exec_driver_sql(sql, parameters).scalar()

    def run_on(self, sql: str, rows: Sequence[Sequence[Any]]) -> int:
        """Execute a statement whose `{rows}` stands for a VALUES list.

        Many rows a statement halve the cost, and keep a busy host thread from taking the GIL
        between rows. Only three lengths are used, so that the prepared statements stay cached.
        """
        changed = done = 0
        for length in (256, 16, 1):
            count = (len(rows) - done) // length
            if count:
                values = "VALUES " + ",".join([f"({','.join('?' * len(rows[0]))})"] * length)
                starts = range(done, done + count * length, length)
                groups = [tuple(chain.from_iterable(rows[start : start + length])) for start in starts]
                changed += self.connection.exec_driver_sql(sql.replace("{rows}", values), groups).rowcount
                done += count * length
        return changed

    def get(self, key: str, default: Any = None) -> Any:
        stored = self.value("SELECT value FROM meta WHERE key = ?", key)
        return default if stored is None else orjson.loads(stored)

    def put(self, key: str, value: Any) -> None:
        if value is None:
            self.run("DELETE FROM meta WHERE key = ?", key)
        else:
            self.run("INSERT OR REPLACE INTO meta VALUES (?, ?)", key, to_json(value))

    def count(self, changes: Mapping[int, int]) -> None:
        """Adjust how many posts are in each state."""
        sql = "INSERT INTO status {rows} ON CONFLICT DO UPDATE SET posts = posts + excluded.posts"
        self.run_on(sql, [change for change in changes.items() if change[1]])


class Database:
    def __init__(self, folder: Path, *, readonly: bool) -> None:
        self.folder, self.path = folder, folder / FILE_NAME
        self._closed = False
        self._writing = threading.RLock()
        self._readers = self._engine(self._connect_reader)
        self._writer: Connection | None = None
        if not readonly:
            with self._plain_errors():
                self._writer = self._engine(self._connect_writer).connect()

    @staticmethod
    def _engine(creator: Any) -> Engine:
        # Parameters are hidden, so that no error or log line quotes someone's posts.
        return create_engine("sqlite://", creator=creator, poolclass=QueuePool, max_overflow=-1, hide_parameters=True)

    def _connect_reader(self) -> sqlite3.Connection:
        connection = connect(self.path, "mode=ro")
        connection.execute("PRAGMA query_only = ON")
        connection.set_authorizer(_only_reading)
        return connection

    def _connect_writer(self) -> sqlite3.Connection:
        connection = connect(self.path, "mode=rwc")
        for pragma in _WRITER_PRAGMAS:
            connection.execute(f"PRAGMA {pragma}")
        return connection

    @contextmanager
    def _plain_errors(self) -> Iterator[None]:
        if self._closed:
            raise StoreError(f"the store at {self.folder} is closed")
        try:
            yield
        except (DBAPIError, sqlite3.Error) as error:
            raise StorageError(f"{self.path}: {getattr(error, 'orig', error)}") from error

    @contextmanager
    def read(self) -> Iterator[Session]:
        """One consistent snapshot."""
        with self._plain_errors(), self._readers.connect() as connection:
            connection.exec_driver_sql("BEGIN")
            yield Session(connection)

    @contextmanager
    def _alone(self) -> Iterator[Connection]:
        """The writer also checkpoints the WAL: older SQLite can corrupt a file if another does."""
        with self._writing, self._plain_errors():
            if self._writer is None:
                raise StoreError(f"the store at {self.folder} is open read-only")
            try:
                yield self._writer
                self._writer.commit()
            except BaseException:
                self._writer.rollback()
                raise

    @contextmanager
    def write(self) -> Iterator[Session]:
        with self._alone() as connection:
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield Session(connection)

    @contextmanager
    def peek(self) -> Iterator[Session]:
        """Read through the writer if there is one, since its page cache stays warm."""
        if self._writer is None:
            with self.read() as session:
                yield session
        else:
            with self._alone() as connection:
                yield Session(connection)

    def rewrite(self) -> None:
        """Copy the live rows to fresh pages, which leaves no trace of deleted ones in the file."""
        with self._alone() as connection:
            connection.exec_driver_sql("VACUUM")

    def empty_wal(self, patience: float) -> bool:
        """False if a reader still needed the WAL after `patience` seconds."""
        with self._alone() as connection:
            connection.exec_driver_sql(f"PRAGMA busy_timeout = {round(patience * 1000)}")
            try:
                return not connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar()
            finally:
                connection.exec_driver_sql(f"PRAGMA busy_timeout = {_BUSY_SECONDS * 1000}")

    def trim_wal(self) -> None:
        """Readers that always overlap never let SQLite restart the WAL by itself."""
        wal = self.path.with_name(FILE_NAME + "-wal")
        if wal.exists() and wal.stat().st_size > 2 * _WAL_LIMIT:
            self.empty_wal(patience=0.05)

    def close(self) -> None:
        with self._writing:
            self._closed = True
            self._readers.dispose()
            if self._writer is not None:
                self._writer.close()
                self._writer.engine.dispose()
