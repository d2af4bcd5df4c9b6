"""Counts of what recurs in a stream, in fixed memory: rare keys give way, and all counts age."""

import numpy as np

from .bags import Array, State
from .compiled import helper

FINGERPRINT, COUNT = 0, 1
"""The first two columns of a sketch's table."""

LARGEST_CELL = np.iinfo(np.uint16).max
# The default window, so that a sketch remembers about as far back as the model.
_HALF_LIFE_POSTS = 100_000
# Which bits of a key choose its row, and which make its fingerprint.
_ROW_SHIFT, _FINGERPRINT_SHIFT = 20, 47


class CountSketch:
    """A hash table whose rows hold a key's fingerprint, its count and `extra_columns` more."""

    def __init__(self, rows_log2: int, extra_columns: int = 0) -> None:
        self.table = np.zeros((1 << rows_log2, 2 + extra_columns), np.uint16)
        self._posts_since_halving = 0

    def age(self, posts: int) -> bool:
        """Note that posts have passed, and say whether that halved the counts."""
        self._posts_since_halving += posts
        if self._posts_since_halving < _HALF_LIFE_POSTS:
            return False
        self._posts_since_halving = 0
        self.table[:, COUNT] >>= 1
        return True

    def _rows_as_numbers(self) -> Array:
        return self.table.view(f"u{self.table.strides[0]}").reshape(-1)

    def state(self) -> State:
        """A table that is mostly empty is saved as its used rows."""
        rows = self._rows_as_numbers()
        if np.count_nonzero(rows) * 4 > len(rows):
            return {"rows": rows.copy(), "posts": self._posts_since_halving}
        used = np.flatnonzero(rows != 0).astype(np.int32)
        return {"rows": rows[used], "used": used, "posts": self._posts_since_halving}

    def restore(self, state: State) -> None:
        self._rows_as_numbers()[state.get("used", slice(None))] = state["rows"]
        self._posts_since_halving = state["posts"]


@helper
def combine(key: int, part: int) -> int:
    """A key for `key` followed by `part`, by SplitMix64's multipliers. Start with key 0."""
    mixed = (np.uint64(key) + np.uint64(part) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> np.uint64(31))) * np.uint64(0xBF58476D1CE4E5B9)
    return np.int64(mixed >> np.uint64(1))  # type: ignore[return-value]


@helper
def find(table: Array, key: int) -> int:
    """The row of a key that `combine` made, or -1. A key may be in either row of a pair."""
    row = (key >> _ROW_SHIFT) & (len(table) - 1)
    fingerprint = (key >> _FINGERPRINT_SHIFT) | 1
    if table[row, FINGERPRINT] == fingerprint:
        return row
    return row ^ 1 if table[row ^ 1, FINGERPRINT] == fingerprint else -1


@helper
def count_of(table: Array, key: int) -> int:
    row = find(table, key)
    return 0 if row < 0 else np.int64(table[row, COUNT])  # type: ignore[return-value]


@helper
def increment(table: Array, key: int) -> int:
    """Count a key and return its row, or -1 while commoner keys hold both of its rows."""
    row = find(table, key)
    if row < 0:
        row = (key >> _ROW_SHIFT) & (len(table) - 1)
        if table[row ^ 1, COUNT] < table[row, COUNT]:
            row ^= 1
        if table[row, COUNT] > 1:
            table[row, COUNT] -= 1
            return -1
        for column in range(table.shape[1]):
            table[row, column] = 0
        table[row, FINGERPRINT] = (key >> _FINGERPRINT_SHIFT) | 1
    if table[row, COUNT] < LARGEST_CELL:
        table[row, COUNT] += 1
    return row
