"""Find the names and phrases that the dictionary lacks, from how tokens recur in the stream.

A run of tokens is a phrase when it recurs, accounts for much of the use of its rarest token, and
turns up beside varied neighbours. The last test rejects pieces of a template or of a longer name.
"""

from typing import NamedTuple

import numpy as np

from ..arrays.bags import Array, State
from ..arrays.compiled import helper, kernel
from ..arrays.sketch import COUNT, CountSketch, combine, count_of, find, increment

# A token's traits are one integer: its hash, then three flags, then its ROLE.
TRAIT_BITS = 5
NOUN = 0b10000
SURNAME = 0b1000
CHARACTER = 0b100
ROLE = 0b011
BREAK, JOINER, WEAK, CONTENT = 0, 1, 2, 3
"""A token's role. A JOINER may stand inside a phrase. A WEAK token may also end one, as in 庆余年,
or start one if it is a single character."""

# Extra columns of the sketch: the run's neighbours on each side, hashed into a set of 16 bits.
_LEFT_NEIGHBOURS, _RIGHT_NEIGHBOURS = 2, 3


class PhraseConfig(NamedTuple):
    longest: int = 4
    """Tokens in a phrase. Few names have more."""
    least_count: int = 5
    """Uses of a run. Fewer cannot show three neighbours on each side and a steady share."""
    name_share: float = 0.15
    """Of its rarest token's uses, for a run of single characters, each of which has other uses."""
    phrase_share: float = 0.4
    """The same for a run of words."""
    longer_share: float = 0.7
    """A longer run wins if its share is at least this much of the shorter one's."""
    least_guessed_count: int = 2
    """Uses of a run of loose characters, before the segmenter is asked whether it is a word."""


class PhraseBook:
    """Its methods take `traits` (tokens,) and `starts` (posts + 1,)."""

    def __init__(self, config: PhraseConfig) -> None:
        self.config = config
        self._runs = CountSketch(rows_log2=20, extra_columns=2)

    def learn(self, traits: Array, starts: Array) -> None:
        self._runs.age(len(starts) - 1)
        _count_runs(self._runs.table, traits, starts, self.config.longest)

    def find(self, traits: Array, starts: Array) -> Array:
        """The length of the phrase that starts at each token, or 0."""
        lengths = np.zeros(len(traits), np.int8)
        _find_phrases(self._runs.table, traits, starts, self.config, lengths)
        return lengths

    def find_loose(self, traits: Array, starts: Array, phrase_lengths: Array) -> Array:
        """The same for the runs of characters outside any phrase that may be a word."""
        lengths = np.zeros(len(traits), np.int8)
        _find_loose_runs(self._runs.table, traits, starts, phrase_lengths, self.config, lengths)
        return lengths

    def state(self) -> State:
        return self._runs.state()

    def restore(self, state: State) -> None:
        self._runs.restore(state)


@helper
def _neighbour_bit(traits: Array, position: int, step: int, first: int, end: int) -> int:
    """One bit for the next word on one side. Past the post's edge, its middle word stands in."""
    if first <= position < end and traits[position] & ROLE == BREAK:
        position += step
    if position < first or position >= end:
        return 1 << ((combine(end - first, traits[(first + end) // 2]) >> 40) & 15)
    return 1 << int((traits[position] >> TRAIT_BITS) & 15)


@helper
def _may_start(traits: int) -> bool:
    """一只 and 10 must not, or 一只猫 would take the place of 猫."""
    return traits & ROLE == CONTENT or (traits & ROLE == WEAK and traits & CHARACTER != 0)


@helper
def _has_three(neighbours: int) -> bool:
    without_lowest = neighbours & (neighbours - 1)
    return without_lowest & (without_lowest - 1) != 0


@kernel
def _count_runs(table: Array, traits: Array, starts: Array, longest: int) -> None:
    """Count each run of up to `longest` tokens in the sketch's `table`, and its neighbours."""
    for post in range(len(starts) - 1):
        first, end = starts[post], starts[post + 1]
        for start in range(first, end):
            if traits[start] & ROLE < WEAK:
                continue
            key = 0
            tokens = longest if _may_start(traits[start]) else 1
            for last in range(start, min(end, start + tokens)):
                if traits[last] & ROLE == BREAK:
                    break
                key = combine(key, traits[last])
                row = increment(table, key)
                if row < 0:
                    break
                if last > start:
                    table[row, _LEFT_NEIGHBOURS] |= _neighbour_bit(
                        traits, start - 1, -1, first, end
                    )
                    table[row, _RIGHT_NEIGHBOURS] |= _neighbour_bit(traits, last + 1, 1, first, end)
                # A longer run cannot recur before this one has.
                if table[row, COUNT] < 2:
                    break


@kernel
def _find_phrases(
    table: Array, traits: Array, starts: Array, config: PhraseConfig, lengths: Array
) -> None:
    """Fill `lengths` (tokens,). Of two phrases that overlap, the later needs a higher share."""
    for post in range(len(starts) - 1):
        end = starts[post + 1]
        previous_start = 0
        previous_end = 0
        previous_share = 0.0
        for start in range(starts[post], end - 1):
            if not _may_start(traits[start]) or traits[start + 1] & ROLE == BREAK:
                continue
            length, share = _best_run(table, traits, start, end, config)
            if length == 0:
                continue
            if start < previous_end:
                if share <= previous_share or start + length <= previous_end:
                    continue
                lengths[previous_start] = 0
            lengths[start] = length
            previous_start = start
            previous_end = start + length
            previous_share = share


@helper
def _best_run(
    table: Array, traits: Array, start: int, end: int, config: PhraseConfig
) -> tuple[int, float]:
    """The length of the phrase at `start`, or 0, and its share = its count / its rarest token's."""
    key = combine(0, traits[start])
    rarest_count = count_of(table, key)
    all_characters = traits[start] & CHARACTER
    has_content = traits[start] & ROLE == CONTENT
    length = 0
    best_share = 0.0
    for last in range(start + 1, min(end, start + config.longest)):
        key = combine(key, traits[last])
        row = find(table, key)
        if row < 0 or table[row, COUNT] < config.least_count:
            break
        if traits[last] & ROLE < WEAK:
            continue
        rarest_count = min(rarest_count, count_of(table, combine(0, traits[last])))
        all_characters &= traits[last]
        has_content = has_content or traits[last] & ROLE == CONTENT
        share = table[row, COUNT] / max(rarest_count, table[row, COUNT])
        least_share = config.name_share if all_characters else config.phrase_share
        is_varied = _has_three(table[row, _LEFT_NEIGHBOURS]) and _has_three(
            table[row, _RIGHT_NEIGHBOURS]
        )
        if (
            has_content
            and is_varied
            and share >= max(least_share, config.longer_share * best_share)
        ):
            length = last - start + 1
            best_share = share
    return length, best_share


@kernel
def _find_loose_runs(
    table: Array,
    traits: Array,
    starts: Array,
    phrase_lengths: Array,
    config: PhraseConfig,
    lengths: Array,
) -> None:
    """Fill `lengths` (tokens,) with the whole runs that have recurred, or look like a full name."""
    token = 0
    # Each post ends with a pause, so no run spans two.
    while token < starts[-1]:
        start = token
        key = 0
        has_content = False
        while traits[token] & CHARACTER and traits[token] & ROLE >= WEAK:
            if phrase_lengths[token]:
                break
            key = combine(key, traits[token])
            has_content = has_content or traits[token] & ROLE == CONTENT
            token += 1
        length = token - start
        if has_content and 2 <= length <= config.longest:
            is_full_name = length == 3 and traits[start] & SURNAME != 0
            if is_full_name or count_of(table, key) >= config.least_guessed_count:
                lengths[start] = length
        token += max(phrase_lengths[token], 1)
