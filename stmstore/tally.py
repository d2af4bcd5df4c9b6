"""Counts of what recurs in a stream, in fixed memory: rare keys give way, and all counts age."""

import numpy as np

from .bags import Array, State
from .compiled import helper

FINGERPRINT, COUNT = 0, 1
_MOST = 65535
_HALF_LIFE_POSTS = 100_000


class Tally:
    """A hash table whose rows hold a key's fingerprint, its count and `extra` columns."""

    def __init__(self, rows_log2: int, extra: int = 0) -> None:
        self.table = np.zeros((1 << rows_log2, 2 + extra), np.uint16)
        self._posts = 0

    def age(self, posts: int) -> bool:
        """Note that posts have passed, and say whether that halved the counts."""
        self._posts += posts
        if self._posts < _HALF_LIFE_POSTS:
            return False
        self._posts = 0
        self.table[:, COUNT] >>= 1
        return True

    def _whole_rows(self) -> Array:
        return self.table.view(f"u{self.table.strides[0]}").reshape(-1)

    def state(self) -> State:
        used = self._whole_rows() != 0
        if np.count_nonzero(used) * 4 > len(used):
            return {"rows": self._whole_rows().copy(), "posts": self._posts}
        places = np.flatnonzero(used).astype(np.int32)
        return {"rows": self._whole_rows()[places], "places": places, "posts": self._posts}

    def restore(self, state: State) -> None:
        self._whole_rows()[state.get("places", slice(None))] = state["rows"]
        self._posts = state["posts"]


@helper
def combine(key: int, part: int) -> int:
    mixed = (np.uint64(key) + np.uint64(part) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> np.uint64(31))) * np.uint64(0xBF58476D1CE4E5B9)
    return np.int64(mixed >> np.uint64(1))  # type: ignore[return-value]


@helper
def find(table: Array, key: int) -> int:
    """The row of a key that `combine` made, or -1."""
    row, fingerprint = (key >> 20) & (len(table) - 1), (key >> 47) | 1
    if table[row, FINGERPRINT] == fingerprint:
        return row
    return row ^ 1 if table[row ^ 1, FINGERPRINT] == fingerprint else -1


@helper
def count_of(table: Array, key: int) -> int:
    row = find(table, key)
    return 0 if row < 0 else table[row, COUNT] + 0


@helper
def bump(table: Array, key: int) -> int:
    """Count a key and return its row, or -1 while commoner keys hold both of its places."""
    row = find(table, key)
    if row < 0:
        row = (key >> 20) & (len(table) - 1)
        if table[row ^ 1, COUNT] < table[row, COUNT]:
            row ^= 1
        if table[row, COUNT] > 1:
            table[row, COUNT] -= 1
            return -1
        for column in range(table.shape[1]):
            table[row, column] = 0
        table[row, FINGERPRINT] = (key >> 47) | 1
    if table[row, COUNT] < _MOST:
        table[row, COUNT] += 1
    return row
