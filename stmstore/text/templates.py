"""Tell the text that apps write, such as level-ups and check-ins, by how it behaves.

News is copied for a day or two. A template comes back word for word on day after day, and makes up
most of each post that has it. What was filled into it, such as a star's name, stays a keyword.
"""

from typing import NamedTuple

import numpy as np

from ..arrays.bags import Array, Bags, State
from ..arrays.compiled import helper, kernel
from ..arrays.sketch import COUNT, LARGEST_CELL, CountSketch, combine, count_of, find, increment

# An extra column of the sketch.
_LAST_DAY = 2


class TemplateConfig(NamedTuple):
    run_words: int = 4
    """Keywords in a run. Shorter runs recur by themselves, as the names of things."""
    least_days: int = 8
    """Different days with the run. The copies of a piece of news die out within a week."""
    least_share: float = 0.6
    """Of a post's keywords. A long name within someone's own words is no template."""


class TemplateFilter:
    def __init__(self, config: TemplateConfig) -> None:
        self.config = config
        self._runs = CountSketch(rows_log2=20, extra_columns=2)

    def learn(self, words: Bags, days: Array) -> None:
        """`words` are each post's keywords in the order of its text."""
        self._runs.age(words.posts)
        hashes = words.terms.hashes[words.ids]
        _count_days(self._runs.table, hashes, words.starts, days, self.config.run_words)

    def find(self, words: Bags) -> Array:
        """Marks the entries of `words.ids` that an app wrote."""
        marks = np.zeros(len(words.ids), np.bool_)
        hashes = words.terms.hashes[words.ids]
        _mark_templates(self._runs.table, hashes, words.starts, self.config, marks)
        return marks

    def state(self) -> State:
        return self._runs.state()

    def restore(self, state: State) -> None:
        self._runs.restore(state)


@helper
def _key_of(hashes: Array, start: int, run_words: int) -> int:
    key = 0
    for word in range(start, start + run_words):
        key = combine(key, hashes[word])
    return key


@kernel
def _count_days(table: Array, hashes: Array, starts: Array, days: Array, run_words: int) -> None:
    """Count each run once for each day. `hashes` is (keywords,), and `days` is (posts,)."""
    for post in range(len(days)):
        day = days[post] & LARGEST_CELL
        for start in range(starts[post], starts[post + 1] - run_words + 1):
            key = _key_of(hashes, start, run_words)
            row = find(table, key)
            if row >= 0 and table[row, COUNT] and table[row, _LAST_DAY] == day:
                continue
            row = increment(table, key)
            if row >= 0:
                table[row, _LAST_DAY] = day


@kernel
def _mark_templates(
    table: Array, hashes: Array, starts: Array, config: TemplateConfig, marks: Array
) -> None:
    """Fill `marks` (keywords,)."""
    for post in range(len(starts) - 1):
        first, end = starts[post], starts[post + 1]
        marked = 0
        for start in range(first, end - config.run_words + 1):
            if count_of(table, _key_of(hashes, start, config.run_words)) >= config.least_days:
                for word in range(start, start + config.run_words):
                    if not marks[word]:
                        marks[word] = True
                        marked += 1
        if marked < config.least_share * (end - first):
            for word in range(first, end):
                marks[word] = False
