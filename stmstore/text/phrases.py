"""Find the names and phrases that the dictionary lacks, from how tokens recur in the stream.

A run of tokens is a phrase when it recurs, accounts for much of the use of its rarest token, and
turns up beside varied neighbours. The last test rejects pieces of a template or of a longer name.
"""

import numpy as np

from ..bags import Array
from ..compiled import helper, kernel
from ..tally import COUNT, Tally, bump, combine, count_of, find

# A token's role. LINK may stand inside a phrase, and WEAK also at its ends.
BREAK, LINK, WEAK, CONTENT = 0, 1, 2, 3
ROLE = 3
CHARACTER = 4
TRAIT_BITS = 3

_LEFT, _RIGHT = 2, 3
_LONGEST = 4
_LEAST_COUNT = 5
_NAME_SHARE = 0.15
_PHRASE_SHARE = 0.4


class PhraseBook(Tally):
    """Rows count a run of tokens, and note its left and right neighbours as 16-bit sets."""

    def __init__(self) -> None:
        super().__init__(rows_log2=20, extra=2)

    def learn(self, traits: Array, starts: Array) -> None:
        self.age(len(starts) - 1)
        _count_runs(self.table, traits, starts)

    def find(self, traits: Array, starts: Array) -> Array:
        """The length of the phrase that starts at each token, or 0."""
        lengths = np.zeros(len(traits), np.int8)
        _find_phrases(self.table, traits, starts, lengths)
        return lengths


@helper
def _neighbour(traits: Array, position: int, step: int, first: int, end: int) -> int:
    """One bit for the next word on one side. Past the post's edge, its far end stands in."""
    if first <= position < end and traits[position] & ROLE == BREAK:
        position += step
    if position < first or position >= end:
        return 1 << (combine(end - first, traits[(first + end) // 2]) >> 40 & 15)
    return 1 << int(traits[position] >> TRAIT_BITS & 15)


@helper
def _varied(neighbours: int) -> bool:
    rest = neighbours & (neighbours - 1)
    return rest & (rest - 1) != 0


@kernel
def _count_runs(table: Array, traits: Array, starts: Array) -> None:
    for post in range(len(starts) - 1):
        first, end = starts[post], starts[post + 1]
        for start in range(first, end):
            if traits[start] & ROLE < WEAK:
                continue
            key = 0
            for last in range(start, min(end, start + _LONGEST)):
                if traits[last] & ROLE == BREAK:
                    break
                key = combine(key, traits[last])
                row = bump(table, key)
                if row < 0:
                    break
                if last > start:
                    table[row, _LEFT] |= _neighbour(traits, start - 1, -1, first, end)
                    table[row, _RIGHT] |= _neighbour(traits, last + 1, 1, first, end)
                # A longer run cannot recur before this one has.
                if table[row, COUNT] < 2:
                    break


@kernel
def _find_phrases(table: Array, traits: Array, starts: Array, lengths: Array) -> None:
    for post in range(len(starts) - 1):
        end = starts[post + 1]
        previous, previous_end, previous_share = 0, 0, 0.0
        for start in range(starts[post], end - 1):
            if traits[start] & ROLE < WEAK or traits[start + 1] & ROLE == BREAK:
                continue
            key = combine(0, traits[start])
            rarest, characters = count_of(table, key), traits[start] & CHARACTER
            content, length, best = traits[start] & ROLE == CONTENT, 0, 0.0
            for last in range(start + 1, min(end, start + _LONGEST)):
                key = combine(key, traits[last])
                row = find(table, key)
                if row < 0 or table[row, COUNT] < _LEAST_COUNT:
                    break
                if traits[last] & ROLE < WEAK:
                    continue
                rarest = min(rarest, count_of(table, combine(0, traits[last])))
                characters &= traits[last]
                content = content or traits[last] & ROLE == CONTENT
                share = table[row, COUNT] / max(rarest, table[row, COUNT])
                if (
                    content
                    and share >= max(_NAME_SHARE if characters else _PHRASE_SHARE, 0.7 * best)
                    and _varied(table[row, _LEFT])
                    and _varied(table[row, _RIGHT])
                ):
                    length, best = last - start + 1, share
            if length == 0:
                continue
            if start < previous_end:
                if best <= previous_share or start + length <= previous_end:
                    continue
                lengths[previous] = 0
            lengths[start] = length
            previous, previous_end, previous_share = start, start + length, best
