"""Connections to store.db: one that writes, and a pool that only reads."""

import os
import sqlite3
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

import orjson
from sqlalchemy import (
    Connection,
    CursorResult,
    Engine,
    Executable,
    QueuePool,
    Select,
    create_engine,
    func,
    select,
)
from sqlalchemy.exc import DBAPIError

from ..errors import StorageError, StoreError

FILE_NAME = "store.db"

type Query = Select[*tuple[Any, ...]]

_BUSY_SECONDS = 30
_WAL_LIMIT_BYTES = 32 << 20
_WRITER_PRAGMAS = (
    "page_size = 8192",
    "journal_mode = WAL",
    "synchronous = FULL",
    "fullfsync = ON",
    # `forget` rewrites the whole file instead.
    "secure_delete = OFF",
    "cache_size = -65536",
    "wal_autocheckpoint = 2000",
    f"journal_size_limit = {_WAL_LIMIT_BYTES}",
)
_HARMLESS_PRAGMAS = frozenset(
    {
        "table_info",
        "table_xinfo",
        "table_list",
        "index_list",
        "index_info",
        "integrity_check",
        "quick_check",
    }
)
_PRAGMAS_THAT_ACT = frozenset({"wal_checkpoint", "optimize", "incremental_vacuum"})


def to_json(value: Any) -> str:
    return orjson.dumps(value, option=orjson.OPT_NON_STR_KEYS).decode()


def listed(values: Iterable[Any]) -> Query:
    """For `in_`: any number of values, as one parameter."""
    return select(func.json_each(to_json(list(values))).table_valued("value").c.value)


def connect(path: Path, mode: str) -> sqlite3.Connection:
    """Transactions are begun by hand: the driver's own would skip SELECT and DDL."""
    # SQLite knows neither Windows' prefix for long paths nor a host in a URI.
    local = Path(str(path.absolute()).removeprefix("\\\\?\\"))
    if not local.as_uri().startswith("file:///"):
        raise StoreError(f"{path} is on a network share; keep a store on a local disk")
    uri = f"{local.as_uri()}?{mode}"
    return sqlite3.connect(
        uri, uri=True, isolation_level=None, check_same_thread=False, timeout=_BUSY_SECONDS
    )


def _only_reading(action: int, name: str | None, value: str | None, *_: object) -> int:
    pragma = (name or "").lower()
    acts = pragma in _PRAGMAS_THAT_ACT or (value is not None and pragma not in _HARMLESS_PRAGMAS)
    refused = action == sqlite3.SQLITE_ATTACH or (action == sqlite3.SQLITE_PRAGMA and acts)
    return sqlite3.SQLITE_DENY if refused else sqlite3.SQLITE_OK


class Transaction:
    """Runs Core statements. Keywords fill their `bindparam`s."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection

    @property
    def driver(self) -> sqlite3.Connection:
        return cast("sqlite3.Connection", self.connection.connection.driver_connection)

    def run(self, statement: Executable, /, **parameters: Any) -> int:
        """Returns how many rows changed."""
        return self.connection.execute(statement, parameters).rowcount

    def run_for_each(self, statement: Executable, rows: Sequence[Mapping[str, Any]]) -> int:
        return self.connection.execute(statement, rows).rowcount if rows else 0

    def stream(self, statement: Executable, /, **parameters: Any) -> CursorResult[*tuple[Any, ...]]:
        """Use it in a `with` block, since an unfinished query holds the file."""
        return self.connection.execute(statement, parameters)

    def rows(self, statement: Executable, /, **parameters: Any) -> Sequence[Any]:
        return self.connection.execute(statement, parameters).all()

    def column(self, statement: Executable, /, **parameters: Any) -> Sequence[Any]:
        return self.connection.execute(statement, parameters).scalars().all()

    def value(self, statement: Executable, /, **parameters: Any) -> Any:
        """The first cell, or None if there is no row."""
        return self.connection.execute(statement, parameters).scalar()


class Database:
    def __init__(self, folder: Path, *, readonly: bool) -> None:
        self.folder = folder
        self.path = folder / FILE_NAME
        self._closed = False
        self._process = os.getpid()
        self._write_lock = threading.RLock()
        self._unlocked: set[sqlite3.Connection] = set()
        self._readers = self._pool(self._connect_reader)
        self._guests = self._pool(self._connect_guest)
        self._write_connection: Connection | None = None
        if not readonly:
            with self._plain_errors():
                self._write_connection = self._pool(self._connect_writer).connect()
            self._file = self.path.stat()

    @staticmethod
    def _pool(creator: Any) -> Engine:
        # Parameters are hidden, so that no error or log line quotes someone's posts.
        return create_engine(
            "sqlite://", creator=creator, poolclass=QueuePool, max_overflow=-1, hide_parameters=True
        )

    @property
    def forked(self) -> bool:
        return os.getpid() != self._process

    def insist_on_own_process(self) -> None:
        """SQLite's locks and connections do not survive a fork, and posts would be lost."""
        if self.forked:
            raise StoreError(
                f"the store at {self.folder} was opened before this process forked; "
                "open it in this process, or hand posts to its writer through an Inbox"
            )

    def _is_sealed(self) -> bool:
        """Whether no writer has the store open, and SQLite cannot create its side files."""
        effective = os.access in os.supports_effective_ids
        writable = os.access(self.folder, os.W_OK, effective_ids=effective)
        return not writable and not self.path.with_name(FILE_NAME + "-wal").exists()

    def _connect_reader(self) -> sqlite3.Connection:
        if self._is_sealed():
            connection = connect(self.path, "immutable=1")
            self._unlocked.add(connection)
        else:
            connection = connect(self.path, "mode=ro")
        connection.execute("PRAGMA query_only = ON")
        return connection

    def _connect_guest(self) -> sqlite3.Connection:
        """For callers' own SQL alone: SQLite takes a Ctrl-C in the authorizer for a refusal."""
        connection = self._connect_reader()
        connection.set_authorizer(_only_reading)
        return connection

    def _connect_writer(self) -> sqlite3.Connection:
        connection = connect(self.path, "mode=rwc")
        for pragma in _WRITER_PRAGMAS:
            connection.execute(f"PRAGMA {pragma}")
        return connection

    @contextmanager
    def _plain_errors(self) -> Iterator[None]:
        self.insist_on_own_process()
        if self._closed:
            raise StoreError(f"the store at {self.folder} is closed")
        try:
            yield
        except (DBAPIError, sqlite3.Error) as error:
            raise StorageError(f"{self.path}: {getattr(error, 'orig', error)}") from error

    @contextmanager
    def read(self, *, guest: bool = False) -> Iterator[Transaction]:
        """One consistent snapshot."""
        pool = self._guests if guest else self._readers
        sealed = self._write_connection is None and self._is_sealed()
        with self._plain_errors():
            written_at = self.path.stat().st_mtime_ns if sealed else None
            with pool.connect() as connection:
                connection.exec_driver_sql("BEGIN")
                transaction = Transaction(connection)
                driver = transaction.driver
                try:
                    yield transaction
                finally:
                    # A connection to a sealed store takes no locks, and would never see a writer.
                    if driver in self._unlocked:
                        self._unlocked.remove(driver)
                        connection.invalidate()
            if sealed and self.path.stat().st_mtime_ns != written_at:
                raise StorageError(
                    f"a writer changed {self.path} while it was being read; ask again"
                )

    @contextmanager
    def _writing(self) -> Iterator[Connection]:
        """This connection also checkpoints the WAL. Older SQLite can corrupt it if another does."""
        self.insist_on_own_process()
        with self._write_lock, self._plain_errors():
            if self._write_connection is None:
                raise StoreError(f"the store at {self.folder} is open read-only")
            try:
                yield self._write_connection
                self._write_connection.commit()
            except BaseException:
                self._write_connection.rollback()
                raise

    @contextmanager
    def write(self) -> Iterator[Transaction]:
        with self._writing() as connection:
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield Transaction(connection)
            # SQLite would go on committing to a file that has no name.
            if not self.path.exists() or not os.path.samestat(self.path.stat(), self._file):
                raise StorageError(
                    f"{self.path} has been moved or deleted, so nothing can be stored"
                )

    @contextmanager
    def read_through_writer(self) -> Iterator[Transaction]:
        """Read on the connection that writes, if there is one, since its page cache stays warm."""
        if self._write_connection is None:
            with self.read() as transaction:
                yield transaction
        else:
            with self._writing() as connection:
                yield Transaction(connection)

    def vacuum(self) -> None:
        """Copy the live rows to fresh pages, which leaves no trace of deleted ones in the file."""
        with self._writing() as connection:
            try:
                connection.exec_driver_sql("VACUUM")
            except DBAPIError as error:
                raise StorageError(
                    f"{self.path} could not be rewritten ({error.orig}), "
                    "so erased text is still in it; that needs "
                    "its size free both beside it and in the folder for temporary files "
                    "(SQLITE_TMPDIR, or TMP)"
                ) from error

    def truncate_wal(self, patience: float) -> bool:
        """False if a reader still needed the WAL after `patience` seconds."""
        with self._writing() as connection:
            connection.exec_driver_sql(f"PRAGMA busy_timeout = {round(patience * 1000)}")
            try:
                return not connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar()
            finally:
                connection.exec_driver_sql(f"PRAGMA busy_timeout = {_BUSY_SECONDS * 1000}")

    def trim_wal(self) -> None:
        """Readers that always overlap never let SQLite restart the WAL by itself."""
        wal = self.path.with_name(FILE_NAME + "-wal")
        if wal.exists() and wal.stat().st_size > 2 * _WAL_LIMIT_BYTES:
            self.truncate_wal(patience=0.05)

    def close(self) -> None:
        with self._write_lock:
            self._closed = True
            self._readers.dispose()
            self._guests.dispose()
            if self._write_connection is not None:
                self._write_connection.close()
                self._write_connection.engine.dispose()
