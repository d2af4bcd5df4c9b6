"""A batch of word lists in array form, which is how text reaches the models."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain, count, pairwise
from typing import Any, NamedTuple
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
State = dict[str, Any]
"""What a checkpoint saves of a component: arrays, values that JSON can hold, and nested states."""


def number_terms[Term](tokens: Sequence[Term]) -> tuple[list[Term], Array]:
    """The distinct tokens in order of appearance, and each token's position among them."""
    positions: defaultdict[Term, int] = defaultdict(count().__next__)
    ids = np.fromiter(map(positions.__getitem__, tokens), np.int32, len(tokens))
    return list(positions), ids


def hash_terms(terms: Sequence[str]) -> Array:
    """Hashes that are the same in every process, unlike Python's own."""
    return np.fromiter(map(crc32, map(str.encode, terms)), np.int64, len(terms))


class Terms(list[str]):
    """A batch's distinct terms, which never change. Each stage asks the same things of them."""

    @cached_property
    def hashes(self) -> Array:
        return hash_terms(self)

    @cached_property
    def lengths(self) -> Array:
        return np.fromiter(map(len, self), np.int32, len(self))


def offsets(sizes: Array) -> Array:
    """Where each of these runs starts, and the last one ends."""
    starts = np.zeros(len(sizes) + 1, np.int64)
    sizes.cumsum(out=starts[1:])
    return starts


def spans(starts: Array, rows: Array) -> Array:
    """The positions that the given rows cover, in order."""
    sizes = starts[rows + 1] - starts[rows]
    packed = offsets(sizes)
    positions: Array = np.repeat(starts[rows] - packed[:-1], sizes) + np.arange(packed[-1])
    return positions


class Bags(NamedTuple):
    """Post `i` holds `terms[t]` for each `t` in `ids[starts[i]:starts[i + 1]]`."""

    terms: Terms
    ids: Array
    starts: Array

    @classmethod
    def of(cls, lists: Iterable[Sequence[str]]) -> Bags:
        posts = list(lists)
        sizes = np.fromiter(map(len, posts), np.int64, len(posts))
        terms, ids = number_terms(list(chain.from_iterable(posts)))
        return cls(Terms(terms), ids, offsets(sizes))

    @classmethod
    def join(cls, parts: Sequence[Bags]) -> Bags:
        terms, positions = number_terms([term for part in parts for term in part.terms])
        firsts = offsets(np.array([len(part.terms) for part in parts]))
        ids = [positions[part.ids + first] for part, first in zip(parts, firsts, strict=False)]
        return cls(
            Terms(terms),
            np.concatenate(ids),
            offsets(np.concatenate([part.sizes for part in parts])),
        )

    @property
    def posts(self) -> int:
        return len(self.starts) - 1

    @property
    def sizes(self) -> Array:
        return self.starts[1:] - self.starts[:-1]

    def lists(self) -> list[list[str]]:
        return list(self.each())

    def each(self) -> Iterator[list[str]]:
        """One bag at a time, so that the garbage collector never has to trace them all."""
        words = np.fromiter(self.terms, object, len(self.terms))[self.ids].tolist()
        return (words[start:end] for start, end in pairwise(self.starts.tolist()))

    def take(self, rows: Array) -> Bags:
        return Bags(self.terms, self.ids[spans(self.starts, rows)], offsets(self.sizes[rows]))

    def where(self, kept: Array) -> Bags:
        """The same posts, with only the entries of `ids` that `kept` marks."""
        return Bags(self.terms, self.ids[kept], offsets(kept)[self.starts])
