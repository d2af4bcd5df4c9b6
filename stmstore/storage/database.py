"""Connections to store.db: one that writes, and a pool that only reads."""

import os
import sqlite3
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import Any, cast

import orjson
from sqlalchemy import Connection, Engine, QueuePool, create_engine
from sqlalchemy.exc import DBAPIError

from ..errors import StorageError, StoreError

FILE_NAME = "store.db"
PENDING, LABELLED, NO_KEYWORDS, FAILED = range(4)
ERA_BITS, INTEREST_ERA_BITS = 14, 16

Parameters = Sequence[Any] | Mapping[str, Any]

_BUSY_SECONDS = 30
# SQLite takes 32,766 parameters, and the widest row has 11.
_STATEMENT_ROWS = (1, 8, 64, 256, 2048)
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
    # SQLite knows neither Windows' prefix for long paths nor a host in a URI.
    local = Path(str(path.absolute()).removeprefix("\\\\?\\"))
    if not local.as_uri().startswith("file:///"):
        raise StoreError(f"{path} is on a network share; keep a store on a local disk")
    uri = f"{local.as_uri()}?{mode}"
    return sqlite3.connect(uri, uri=True, isolation_level=None, check_same_thread=False, timeout=_BUSY_SECONDS)


def _only_reading(action: int, name: str | None, value: str | None, *_: object) -> int:
    pragma = (name or "").lower()
    sets = pragma in _PRAGMAS_THAT_ACT or value is not None and pragma not in _HARMLESS_PRAGMAS
    refused = action == sqlite3.SQLITE_ATTACH or action == sqlite3.SQLITE_PRAGMA and sets
    return sqlite3.SQLITE_DENY if refused else sqlite3.SQLITE_OK


@lru_cache(maxsize=128)
def _with_rows(sql: str, length: int, width: int) -> str:
    values = ",".join([f"({','.join('?' * width)})"] * length)
    # A planner that reads a bare parameter in LIMIT would prepare the statement again for each value.
    return sql.replace("{rows}", f"SELECT * FROM (VALUES {values}) LIMIT ? + 0")


class Session:
    """Statements inside one transaction."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection

    @property
    def driver(self) -> sqlite3.Connection:
        return cast("sqlite3.Connection", self.connection.connection.driver_connection)

    def run(self, sql: str, *parameters: Any) -> int:
        """Execute a statement and return how many rows it changed."""
        return self.connection.exec_driver_sql(sql, parameters).rowcount

    def rows(self, sql: str, *parameters: Any) -> Sequence[Any]:
        return self.connection.exec_driver_sql(sql, parameters).all()

    def value(self, sql: str, *parameters: Any) -> Any:
        return self.connection.exec_driver_sql(sql, parameters).scalar()

    def run_on(self, sql: str, rows: Sequence[Sequence[Any]]) -> int:
        """Execute a statement whose `{rows}` stands for a SELECT of the rows, as column1, column2 and so on.

        Each statement waits for the GIL several times, so they are few and long. They are padded
        to a few lengths, so that their prepared forms stay cached.
        """
        changed = 0
        for start in range(0, len(rows), _STATEMENT_ROWS[-1]):
            group = rows[start : start + _STATEMENT_ROWS[-1]]
            length = next(length for length in _STATEMENT_ROWS if length >= len(group))
            cells = (*chain.from_iterable(group), *[0] * (length - len(group)) * len(group[0]), len(group))
            changed += self.connection.exec_driver_sql(_with_rows(sql, length, len(group[0])), cells).rowcount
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
        self._process = os.getpid()
        self._writing = threading.RLock()
        self._unlocked: set[sqlite3.Connection] = set()
        self._readers = self._engine(self._connect_reader)
        self._guests = self._engine(self._connect_guest)
        self._writer: Connection | None = None
        if not readonly:
            with self._plain_errors():
                self._writer = self._engine(self._connect_writer).connect()
            self._file = self.path.stat()

    @staticmethod
    def _engine(creator: Any) -> Engine:
        # Parameters are hidden, so that no error or log line quotes someone's posts.
        return create_engine("sqlite://", creator=creator, poolclass=QueuePool, max_overflow=-1, hide_parameters=True)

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
        """For callers' own SQL alone, since SQLite takes a Ctrl-C inside the authorizer for a refusal."""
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
    def read(self, *, guest: bool = False) -> Iterator[Session]:
        """One consistent snapshot."""
        pool = self._guests if guest else self._readers
        sealed = self._writer is None and self._is_sealed()
        with self._plain_errors():
            written_at = self.path.stat().st_mtime_ns if sealed else None
            with pool.connect() as connection:
                connection.exec_driver_sql("BEGIN")
                session = Session(connection)
                driver = session.driver
                try:
                    yield session
                finally:
                    # A connection to a sealed store takes no locks, and would never see a writer.
                    if driver in self._unlocked:
                        self._unlocked.remove(driver)
                        connection.invalidate()
            if sealed and self.path.stat().st_mtime_ns != written_at:
                raise StorageError(f"a writer changed {self.path} while it was being read; ask again")

    @contextmanager
    def _alone(self) -> Iterator[Connection]:
        """The writer also checkpoints the WAL: older SQLite can corrupt a file if another does."""
        self.insist_on_own_process()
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
            # SQLite would go on committing to a file that has no name.
            if not self.path.exists() or not os.path.samestat(self.path.stat(), self._file):
                raise StorageError(f"{self.path} has been moved or deleted, so nothing can be stored")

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
            try:
                connection.exec_driver_sql("VACUUM")
            except DBAPIError as error:
                raise StorageError(
                    f"{self.path} could not be rewritten ({error.orig}), so erased text is still in it; that needs "
                    "its size free both beside it and in the folder for temporary files (SQLITE_TMPDIR, or TMP)"
                ) from error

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
            self._guests.dispose()
            if self._writer is not None:
                self._writer.close()
                self._writer.engine.dispose()
