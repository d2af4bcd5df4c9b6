"""Count how often each row of a file has come up, in bounded memory."""

import sqlite3
import weakref

_HELD_IN_MEMORY = 300_000


class Occurrences:
    def __init__(self) -> None:
        self._counts: dict[str, int] = {}
        self._overflow: sqlite3.Connection | None = None

    def count(self, key: str) -> int:
        """Note a key, and return how often it came before."""
        if key in self._counts or len(self._counts) < _HELD_IN_MEMORY:
            earlier = self._counts.get(key, 0)
            self._counts[key] = earlier + 1
            return earlier
        if self._overflow is None:
            # The empty name asks for a temporary file, which SQLite deletes.
            self._overflow = sqlite3.connect("", check_same_thread=False)
            self._overflow.execute("PRAGMA cache_size = -32768")
            self._overflow.execute(
                "CREATE TABLE seen (key TEXT PRIMARY KEY, earlier INTEGER) WITHOUT ROWID"
            )
            weakref.finalize(self, self._overflow.close)
        sql = (
            "INSERT INTO seen VALUES (?, "
            "0) ON CONFLICT DO UPDATE SET earlier = earlier + 1 RETURNING earlier"
        )
        return int(self._overflow.execute(sql, (key,)).fetchall()[0][0])
