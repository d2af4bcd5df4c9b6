"""Tables of arrays that grow: rows that slide with the stream, and rows that belong to names."""

from collections.abc import Sequence
from itertools import repeat
from typing import Any

import numpy as np

from .bags import Array, Bags, State, offsets

_CACHE_LINE_BYTES = 64


def aligned_zeros(shape: tuple[int, ...], dtype: Any) -> Array:
    """A vector load that straddles two cache lines costs double."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    raw = np.zeros(size + _CACHE_LINE_BYTES, np.uint8)
    start = -raw.ctypes.data % _CACHE_LINE_BYTES
    aligned: Array = raw[start : start + size].view(dtype).reshape(shape)
    return aligned


class SlidingColumn:
    """Declares a column of a `SlidingTable`. Reading it gives a view of the present rows."""

    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, table: SlidingTable, owner: type) -> Array:
        return table.buffers[self.name][table.head - table.origin : table.tail - table.origin]


class SlidingTable:
    """Columns that gain rows at the tail and lose them at the head.

    `head` and `tail` count rows from the start of the stream, so a row's number stays valid.
    """

    def __init__(self) -> None:
        columns = [each for each in vars(type(self)).values() if isinstance(each, SlidingColumn)]
        self.buffers = {column.name: np.zeros(0, column.dtype) for column in columns}
        self.origin = 0
        """The number of the row that the buffers start with."""
        self.head = 0
        self.tail = 0

    def __len__(self) -> int:
        return self.tail - self.head

    def append(self, rows: int, **values: Any) -> None:
        """Add `rows` rows, given an array or one value for every column."""
        capacity = len(next(iter(self.buffers.values())))
        if self.tail + rows - self.origin > capacity:
            self._make_room(rows)
        start = self.tail - self.origin
        for name, buffer in self.buffers.items():
            buffer[start : start + rows] = values[name]
        self.tail += rows

    def _make_room(self, rows: int) -> None:
        for name, buffer in self.buffers.items():
            larger = np.empty((len(self) + rows) * 3 // 2 + 64, buffer.dtype)
            larger[: len(self)] = getattr(self, name)
            self.buffers[name] = larger
        self.origin = self.head

    def state(self) -> State:
        columns = {name: getattr(self, name).copy() for name in self.buffers}
        return {"head": self.head, "rows": len(self), "columns": columns}

    def restore(self, state: State) -> None:
        self.origin = self.head = self.tail = state["head"]
        self.append(state["rows"], **state["columns"])


class _Starts(SlidingTable):
    row = SlidingColumn(np.int64)


class RaggedTable(SlidingTable):
    """A sliding table with a run of rows for each post."""

    def __init__(self) -> None:
        super().__init__()
        self._starts = _Starts()
        self._starts.append(1, row=0)

    @property
    def starts(self) -> Array:
        """Where each post's run starts, and the last one ends. Subtract `starts[0]` to index."""
        return self._starts.row

    def extend(self, sizes: Array, **values: object) -> None:
        """Add a run of each of the `sizes`."""
        ends = offsets(sizes)
        self._starts.append(len(sizes), row=ends[1:] + self.tail)
        self.append(int(ends[-1]), **values)

    def span(self, first: int, end: int) -> slice:
        """The rows of the posts from `first` up to `end`."""
        starts = self.starts
        return slice(int(starts[first]) - self.head, int(starts[end]) - self.head)

    def drop(self, posts: int) -> None:
        self.head = int(self.starts[posts])
        self._starts.head += posts

    def state(self) -> State:
        return {**super().state(), "starts": self._starts.state()}

    def restore(self, state: State) -> None:
        super().restore(state)
        self._starts.restore(state["starts"])


class NameColumn:
    """An array with a row for each name of a vocabulary. Whoever asked for it saves it."""

    def __init__(self, values: Array, names: list[str]) -> None:
        self.values = values
        """It has spare rows, and is replaced when the vocabulary outgrows it."""
        self._names = names

    @property
    def used(self) -> Array:
        """`values` without its spare rows."""
        return self.values[: len(self._names)]

    def state(self) -> Array:
        return self.used.copy()

    def restore(self, state: Array) -> None:
        self.used[:] = state


class Vocabulary:
    """Gives each name a row while something uses it. A freed row is zeroed, and used again."""

    def __init__(self) -> None:
        self.names: list[str] = []
        """The name of each row, or "" for a free one."""
        self._rows: dict[str, int] = {}
        self._free_rows: list[int] = []
        self._columns: list[NameColumn] = []
        self._capacity = 64
        self.uses = self.new_column(np.int32)

    def __len__(self) -> int:
        return len(self._rows)

    def new_column(self, dtype: Any, *width: int) -> NameColumn:
        column = NameColumn(aligned_zeros((self._capacity, *width), dtype), self.names)
        self._columns.append(column)
        return column

    def find(self, names: Sequence[Any]) -> Array:
        """Each name's row, or -1."""
        return np.fromiter(map(self._rows.get, names, repeat(-1)), np.int32, len(names))

    def enter(self, bags: Bags) -> Array:
        """The row of each entry of `bags.ids`, made if need be. The caller counts the uses."""
        rows = self.find(bags.terms)
        wanted = np.zeros(len(rows), np.bool_)
        wanted[bags.ids] = True
        for term in (wanted & (rows < 0)).nonzero()[0].tolist():
            name = bags.terms[term]
            if self._free_rows:
                row = self._free_rows.pop()
                self.names[row] = name
            else:
                row = len(self.names)
                self.names.append(name)
            self._rows[name] = row
            rows[term] = row
        self._grow_columns()
        return rows[bags.ids]

    def use(self, rows: Array) -> None:
        np.add.at(self.uses.values, rows, np.int32(1))

    def release(self, rows: Array) -> None:
        np.subtract.at(self.uses.values, rows, np.int32(1))
        self.free_unused(rows)

    def free_unused(self, rows: Array) -> None:
        unused = sorted(set(rows[self.uses.values[rows] == 0].tolist()))
        if not unused:
            return
        for row in unused:
            del self._rows[self.names[row]]
            self.names[row] = ""
        self._free_rows += unused
        freed = np.array(unused)
        for column in self._columns:
            column.values[freed] = 0

    def _grow_columns(self) -> None:
        if len(self.names) <= self._capacity:
            return
        self._capacity = len(self.names) * 3 // 2
        for column in self._columns:
            larger = aligned_zeros((self._capacity, *column.values.shape[1:]), column.values.dtype)
            larger[: len(column.values)] = column.values
            column.values = larger

    def state(self) -> State:
        return {
            "names": list(self.names),
            "free_rows": np.array(self._free_rows, np.int32),
            "uses": self.uses.state(),
        }

    def restore(self, state: State) -> None:
        """Call it before restoring any of the columns."""
        self.names[:] = state["names"]
        self._free_rows = state["free_rows"].tolist()
        self._rows = {name: row for row, name in enumerate(self.names) if name}
        self._grow_columns()
        self.uses.restore(state["uses"])
