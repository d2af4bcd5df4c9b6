"""Growable arrays: a tape that slides with the stream, and a vocabulary whose rows are reused."""

from collections.abc import Sequence
from itertools import repeat
from typing import Any

import numpy as np

from ..bags import Array, Bags, State

_CACHE_LINE = 64


def aligned_zeros(shape: tuple[int, ...], kind: Any) -> Array:
    """A vector load that straddles two cache lines costs double."""
    size = int(np.prod(shape)) * np.dtype(kind).itemsize
    raw = np.zeros(size + _CACHE_LINE, np.uint8)
    start = -raw.ctypes.data % _CACHE_LINE
    aligned: Array = raw[start : start + size].view(kind).reshape(shape)
    return aligned


class Tape:
    """Parallel columns that gain rows at the tail and lose them at the head.

    Rows are numbered from the start of the stream, so a number stays valid as the tape slides.
    """

    def __init__(self, **kinds: Any) -> None:
        self._columns = {name: np.zeros(0, kind) for name, kind in kinds.items()}
        self._origin = self.head = self.tail = 0

    def __len__(self) -> int:
        return self.tail - self.head

    def __getitem__(self, name: str) -> Array:
        return self._columns[name][self.head - self._origin : self.tail - self._origin]

    def append(self, rows: int, **values: Any) -> None:
        for name, column in self._columns.items():
            if self.tail + rows - self._origin > len(column):
                self._make_room(rows)
            start = self.tail - self._origin
            self._columns[name][start : start + rows] = values[name]
        self.tail += rows

    def _make_room(self, rows: int) -> None:
        for name, column in self._columns.items():
            roomier = np.empty((len(self) + rows) * 3 // 2 + 64, column.dtype)
            roomier[: len(self)] = self[name]
            self._columns[name] = roomier
        self._origin = self.head

    def state(self) -> State:
        return {"head": self.head, **{name: self[name].copy() for name in self._columns}}

    def restore(self, state: State) -> None:
        self._origin = self.head = self.tail = state["head"]
        columns = {name: state[name] for name in self._columns}
        self.append(len(next(iter(columns.values()))), **columns)


class Vocabulary:
    """Gives each name a row in a set of columns for as long as something uses it."""

    def __init__(self) -> None:
        self.names: list[str] = []
        self._rows: dict[str, int] = {}
        self._free: list[int] = []
        self._columns: dict[str, Array] = {}
        self._saved: list[str] = []
        self._capacity = 64
        self.add_column("uses", np.int32)

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, name: str) -> Array:
        return self._columns[name]

    def add_column(self, name: str, kind: Any, *width: int, saved: bool = True) -> None:
        """Columns that are not `saved` must be recounted after `restore`."""
        self._columns[name] = aligned_zeros((self._capacity, *width), kind)
        if saved:
            self._saved.append(name)

    def find(self, names: Sequence[str | None]) -> Array:
        """Each name's row, or -1."""
        return np.fromiter(map(self._rows.get, names, repeat(-1)), np.int32, len(names))  # type: ignore[arg-type]

    def enter(self, bags: Bags) -> Array:
        """The row of each entry of `bags.ids`, made if need be. The caller counts the uses."""
        rows = self.find(bags.terms)
        wanted = np.zeros(len(rows), np.bool_)
        wanted[bags.ids] = True
        for term in (wanted & (rows < 0)).nonzero()[0].tolist():
            name = bags.terms[term]
            if self._free:
                row = self._free.pop()
                self.names[row] = name
            else:
                row = len(self.names)
                self.names.append(name)
            rows[term] = self._rows[name] = row
        self._fit()
        return rows[bags.ids]

    def use(self, rows: Array) -> None:
        np.add.at(self["uses"], rows, np.int32(1))

    def release(self, rows: Array) -> None:
        np.subtract.at(self["uses"], rows, np.int32(1))
        self.drop_unused(rows)

    def drop_unused(self, rows: Array) -> None:
        unused = sorted(set(rows[self["uses"][rows] == 0].tolist()))
        if not unused:
            return
        for row in unused:
            del self._rows[self.names[row]]
            self.names[row] = ""
        self._free += unused
        for name in self._saved:
            self[name][unused] = 0

    def _fit(self) -> None:
        if len(self.names) > self._capacity:
            old, self._capacity = self._capacity, len(self.names) * 3 // 2
            for name, column in self._columns.items():
                self._columns[name] = aligned_zeros((self._capacity, *column.shape[1:]), column.dtype)
                self._columns[name][:old] = column

    def state(self) -> State:
        columns = {name: self[name][: len(self.names)].copy() for name in self._saved}
        return {"names": list(self.names), "free": np.array(self._free, np.int32), **columns}

    def restore(self, state: State) -> None:
        self.names, self._free = list(state["names"]), state["free"].tolist()
        self._rows = {name: row for row, name in enumerate(self.names) if name}
        self._fit()
        for name in self._saved:
            self[name][: len(self.names)] = state[name]
