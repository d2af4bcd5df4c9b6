"""The words that describe each slot."""

from typing import NamedTuple

import numpy as np

from ..arrays.bags import Array, State
from ..arrays.compiled import kernel
from ..arrays.ranking import insert_ranked
from .changes import WordWeights
from .counts import TopicCounts
from .window import Window


class TopWordsConfig(NamedTuple):
    words: int = 20
    """How many to keep for each topic."""
    least_weight: float = 0.005
    """As a share of the first word's. Lighter words are stray draws."""
    prefer_distinctive: bool = True
    """Weigh by p(w|k) sqrt(p(k|w)), which marks down words that other topics use, not by p(w|k)."""
    character_weight: float = 0.25
    """For a word of one character, which tells a reader little."""
    owned_discount: float = 0.9
    """What a word loses if only one of many authors uses it, such as the name of their cat."""
    drop_compounds: bool = True
    """Beside 新年 and 心愿, the hashtag 新年心愿 tells a reader nothing."""

    @classmethod
    def plain(cls) -> TopWordsConfig:
        """The likeliest words, as papers list them."""
        return cls(prefer_distinctive=False, character_weight=1.0, drop_compounds=False)


class TopWords:
    """Ranking the whole vocabulary after each batch is slow, and a word that matters recurs."""

    def __init__(self, config: TopWordsConfig, window: Window, counts: TopicCounts) -> None:
        self.config = config
        self._window = window
        self._counts = counts
        shape = (len(counts.topic_count), config.words)
        self.rows = np.full(shape, -1, np.int32)
        """Each slot's words, best first, as rows of the vocabulary."""
        self._scores = np.zeros(shape, np.float32)

    def rank(self, candidates: Array, slots: Array) -> None:
        """Rank the slots' present words together with the `candidates`."""
        _rank_words(
            self.rows,
            self._scores,
            slots,
            candidates,
            self._counts.word_topic_count,
            self._window.is_one_character.values,
            self._window.ownership.values,
            self.config,
            np.empty(self.config.words, np.int32),
        )

    def of(self, slot: int) -> WordWeights:
        names = self._window.words.names
        total = np.float64(max(self._counts.topic_count[slot], 1))
        weights = (self._scores[slot] / total).round(7).tolist()
        least = weights[0] * self.config.least_weight
        ranked = zip(self.rows[slot].tolist(), weights, strict=True)
        words = [(names[row], weight) for row, weight in ranked if weight > least and row >= 0]
        return _without_compounds(words) if self.config.drop_compounds else words

    def clear(self, slot: int) -> None:
        self.rows[slot] = -1

    def drop_unused_words(self) -> None:
        """A word that has left the window gives up its row, which another word will take."""
        unused = (self.rows >= 0) & (self._window.words.uses.values[self.rows] == 0)
        if unused.any():
            order = unused.argsort(axis=1, kind="stable")
            self.rows[:] = np.take_along_axis(np.where(unused, -1, self.rows), order, 1)
            self._scores[:] = np.take_along_axis(np.where(unused, 0, self._scores), order, 1)

    def state(self) -> State:
        return {"rows": self.rows.copy(), "scores": self._scores.copy()}

    def restore(self, state: State) -> None:
        self.rows[:] = state["rows"]
        self._scores[:] = state["scores"]


def _without_compounds(words: WordWeights) -> WordWeights:
    listed = dict(words)

    def is_compound(word: str) -> bool:
        if len(word) < 4 or word.isascii():
            return False
        return any(word[:cut] in listed and word[cut:] in listed for cut in range(1, len(word)))

    return [(word, weight) for word, weight in words if not is_compound(word)]


@kernel
def _rank_words(
    top: Array,
    scores: Array,
    slots: Array,
    candidates: Array,
    word_topic_count: Array,
    is_one_character: Array,
    ownership: Array,
    config: TopWordsConfig,
    former: Array,
) -> None:
    """score = n_kw · character weight · (1 - discount · ownership)² · sqrt(n_kw / n_w), or n_kw.

    `top` and `scores` are (all slots, words kept), and their rows for `slots` are rewritten.
    The two after the counts are (words,), and `former` (words kept,) is scratch.
    """
    kept = top.shape[1]
    for slot in slots:
        for rank in range(kept):
            former[rank] = top[slot, rank]
            top[slot, rank] = -1
            scores[slot, rank] = 0
        for turn in range(kept + len(candidates)):
            word = former[turn] if turn < kept else candidates[turn - kept]
            # A score is at most the count, so most words stop here.
            if word < 0 or word_topic_count[word, slot] <= scores[slot, kept - 1]:
                continue
            score = word_topic_count[word, slot]
            weight = np.float32(config.character_weight if is_one_character[word] else 1)
            weight *= np.float32(1 - config.owned_discount * ownership[word]) ** 2
            if config.prefer_distinctive:
                word_count = np.float32(0)
                for other in range(word_topic_count.shape[1]):
                    word_count += word_topic_count[word, other]
                weight *= np.sqrt(score / word_count)
            is_listed = False
            for rank in range(kept):
                is_listed = is_listed or top[slot, rank] == word
            if not is_listed:
                insert_ranked(top, scores, slot, word, score * weight)
