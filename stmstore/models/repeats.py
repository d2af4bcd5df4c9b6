"""Keep mass reposts, templates and very busy accounts from taking over the counts."""

import numpy as np

from ..bags import Array, Bags, hash_terms
from ..compiled import kernel
from ..tally import COUNT, Tally, bump, combine

_FREE_COPIES = 4
_LEAST_WORDS = 3
_FREE_POSTS_PER_USER = 300
_TIMES_THE_MEAN_USER = 10


class Repeats(Tally):
    """Counts runs of three keywords, which survive the small edits that spam makes to a text."""

    def __init__(self) -> None:
        super().__init__(rows_log2=19)

    def novelty(self, words: Bags) -> Array:
        """1 for a fresh post, falling as most of its wording has been seen more often."""
        self.age(words.posts)
        novelty = np.ones(words.posts, np.float32)
        hashes = hash_terms(words.terms)[words.ids]
        _weigh_novelty(self.table, hashes, words.starts, np.empty(256, np.int64), novelty)
        return novelty


def fair_share(posts_by_author: Array, posts: int, authors: int) -> Array:
    """The chance that a post is learned, given how much of the window its author fills."""
    allowance = max(_FREE_POSTS_PER_USER, _TIMES_THE_MEAN_USER * posts / max(authors, 1))
    return np.minimum(1, allowance / np.maximum(posts_by_author, 1))


@kernel
def _weigh_novelty(table: Array, hashes: Array, starts: Array, seen: Array, novelty: Array) -> None:
    for post in range(len(novelty)):
        runs = min(starts[post + 1] - starts[post] - _LEAST_WORDS + 1, len(seen))
        repeated = 0
        for run in range(runs):
            at = starts[post] + run
            row = bump(table, combine(combine(combine(0, hashes[at]), hashes[at + 1]), hashes[at + 2]))
            if row >= 0 and table[row, COUNT] > _FREE_COPIES:
                place = repeated
                while place > 0 and seen[place - 1] < table[row, COUNT]:
                    seen[place] = seen[place - 1]
                    place -= 1
                seen[place] = table[row, COUNT]
                repeated += 1
        if runs > 0 and repeated > runs // 2:
            novelty[post] = _FREE_COPIES / seen[runs // 2]
