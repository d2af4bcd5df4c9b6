"""Which topic id each slot of the counts stands for, what its words are, and when it is over."""

from collections.abc import Sequence
from copy import copy
from typing import NamedTuple

import numpy as np

from ..bags import Array, State
from ..compiled import kernel

TOP_WORDS = 20
WordWeights = list[tuple[str, float]]

_ACTIVITY_POSTS = 1000
_QUIET = 0.03
_BUSY = 0.5
_QUIET_DAYS = 30
_NEVER = -(2**30)
_ESTABLISHED_POSTS = 30
_NEGLIGIBLE_WORD = 0.005
_SAME_MEANING = 0.3


class WordTable(NamedTuple):
    counts: Array
    appeal: Array
    """Below 1 for words that tell a reader little."""
    favour_own: bool
    """Whether to mark down words that other topics use as well."""


class Topics:
    """A slot gets an id with its first post. An id ends for good, and is never used again."""

    def __init__(self, width: int, topics: int) -> None:
        self._fair_share = 1 / topics
        self.ids = np.zeros(width, np.int32)
        self.next_id = 1
        self.members = np.zeros(width, np.int64)
        self.activity = np.zeros(width)
        self.busy_on = np.full(width, _NEVER, np.int32)
        self.born_at = np.full(width, -1, np.int64)
        self.top = np.full((width, TOP_WORDS), -1, np.int32)
        self.top_counts = np.zeros((width, TOP_WORDS), np.float32)
        self.anchors: list[WordWeights] = [[] for _ in range(width)]

    def slots_of(self, ids: Array) -> Array:
        """The slot of each id, or -1 for one that is retired."""
        order = self.ids.argsort()
        slots = order[np.minimum(self.ids.searchsorted(ids, sorter=order), len(order) - 1)]
        return np.where((self.ids[slots] == ids) & (ids > 0), slots, -1)

    def name(self, slots: Array) -> None:
        for slot in slots[self.ids[slots] == 0].tolist():
            self.ids[slot] = self.next_id
            self.next_id += 1

    def end(self, slot: int) -> None:
        self.ids[slot] = self.members[slot] = self.activity[slot] = 0
        self.busy_on[slot] = _NEVER
        self.born_at[slot] = -1
        self.anchors[slot] = []

    def record(self, slots: Array, days: Array, timely: Array) -> None:
        """Note the leading slot and the day of each new post, in order; -1 stands for none."""
        self.members += np.bincount(slots[slots >= 0], minlength=len(self.ids))
        slots, days = slots[timely], days[timely]
        for start in range(0, len(slots), _ACTIVITY_POSTS // 4):
            part = slots[start : start + _ACTIVITY_POSTS // 4]
            arrivals = np.bincount(part[part >= 0], minlength=len(self.ids))
            self.activity = self.activity * (1 - len(part) / _ACTIVITY_POSTS) + arrivals / _ACTIVITY_POSTS
            busy = (self.activity > _BUSY * self._fair_share) & (arrivals > 0)
            self.busy_on[busy] = days[start + len(part) // 2]

    def drop_unused_words(self, uses: Array) -> None:
        """A word that has left the window gives up its row, which another word will take."""
        left = (self.top >= 0) & (uses[self.top] == 0)
        if left.any():
            order = left.argsort(axis=1, kind="stable")
            self.top[:] = np.take_along_axis(np.where(left, -1, self.top), order, 1)
            self.top_counts[:] = np.take_along_axis(np.where(left, 0, self.top_counts), order, 1)

    def established(self) -> Array:
        return (self.ids > 0) & (self.members >= _ESTABLISHED_POSTS)

    def quiet(self) -> Array:
        """Marks the topics that were once busy, and have had next to no posts for a long run."""
        return (self.busy_on != _NEVER) & (self.activity < _QUIET * self._fair_share)  # type: ignore[no-any-return]

    def faded(self, today: int) -> Array:
        """Slots whose topic has been quiet for weeks, or whose posts have all left the window."""
        over = self.quiet() & (self.busy_on < today - _QUIET_DAYS) | (self.members <= 0)
        return ((self.ids > 0) & over).nonzero()[0]

    def slot_for_event(self, is_open: Array, totals: Array, settled: Array) -> int:
        """Take an unused slot, else a quiet topic's, else a spare one, else the idlest topic's."""
        unused = (self.ids == 0) & (is_open > 0)
        for choice in (unused, self.quiet(), self.ids == 0, settled):
            slots = (choice & settled).nonzero()[0]
            if len(slots):
                return int(slots[np.lexsort((totals[slots], self.activity[slots]))[0]])
        return -1

    def has_drifted(self, slot: int, words: WordWeights) -> bool:
        """Compare a slot's words with those it had when it was established."""
        if not self.anchors[slot]:
            if self.members[slot] >= _ESTABLISHED_POSTS:
                self.anchors[slot] = words
            return False
        then, now = _normalised(self.anchors[slot]), _normalised(words)
        return sum(min(weight, now.get(word, 0)) for word, weight in then.items()) < _SAME_MEANING

    def rank_words(self, candidates: Array, table: WordTable, slots: Array) -> None:
        """Merge candidates into the slots' top words. A word that matters keeps arriving."""
        _rank_words(self.top, self.top_counts, candidates, *table, slots, np.empty(TOP_WORDS, np.int32))

    def words(self, slot: int, total: int, names: Sequence[str]) -> WordWeights:
        weights = (self.top_counts[slot] / np.float64(max(total, 1))).round(7).tolist()
        least = weights[0] * _NEGLIGIBLE_WORD
        return [
            (names[row], weight)
            for row, weight in zip(self.top[slot].tolist(), weights, strict=True)
            if weight > least and row >= 0
        ]

    def state(self) -> State:
        return {name: copy(value) for name, value in vars(self).items()}

    def restore(self, state: State) -> None:
        for name, value in state.items():
            setattr(self, name, np.array(value) if isinstance(value, np.ndarray) else value)
        self.anchors = [[(word, weight) for word, weight in words] for words in self.anchors]


def without_compounds(words: WordWeights) -> WordWeights:
    """Beside 新年 and 心愿, the hashtag 新年心愿 tells a reader nothing."""
    listed = dict(words)

    def is_compound(word: str) -> bool:
        return any(word[:cut] in listed and word[cut:] in listed for cut in range(1, len(word)))

    return [pair for pair in words if len(pair[0]) < 4 or pair[0].isascii() or not is_compound(pair[0])]


def _normalised(words: WordWeights) -> dict[str, float]:
    total = sum(weight for _, weight in words)
    return {word: weight / total for word, weight in words}


@kernel
def _rank_words(
    top: Array, scores: Array, candidates: Array, counts: Array, appeal: Array, favour_own: bool,
    slots: Array, former: Array,
) -> None:  # fmt: skip
    for slot in slots:
        for place in range(TOP_WORDS):
            former[place], top[slot, place], scores[slot, place] = top[slot, place], -1, 0
        for turn in range(TOP_WORDS + len(candidates)):
            word = former[turn] if turn < TOP_WORDS else candidates[turn - TOP_WORDS]
            if word < 0 or counts[word, slot] <= scores[slot, TOP_WORDS - 1]:
                continue
            score, uses, listed = counts[word, slot], np.float32(0), False
            if favour_own:
                for other in range(counts.shape[1]):
                    uses += counts[word, other]
                score *= appeal[word] * np.sqrt(score / uses)
            for place in range(TOP_WORDS):
                listed = listed or top[slot, place] == word
            place = TOP_WORDS - 1
            if listed or score <= scores[slot, place]:
                continue
            while place > 0 and scores[slot, place - 1] < score:
                top[slot, place], scores[slot, place] = (top[slot, place - 1], scores[slot, place - 1])
                place -= 1
            top[slot, place], scores[slot, place] = word, score
