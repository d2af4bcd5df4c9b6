"""The edges between users that shared hashtags make."""

import numpy as np

from ..arrays.bags import Array
from ..arrays.compiled import kernel
from .batch import Edge
from .window import NOBODY, Window

# One author may use a hashtag many times in a row. This bounds the search for another.
_USES_SEARCHED = 8


def hashtag_edges(window: Window, first: int) -> list[Edge]:
    """For each hashtag or URL of the posts from `first` on, an edge to its last other user.

    An edge to each of its users would be quadratic. The edges weaken as it grows popular.
    """
    uses = window.hashtag_uses
    arrived = uses.span(first, len(window))
    if arrived.start == arrived.stop or not window.author_count:
        return []
    others = np.full(arrived.stop - arrived.start, NOBODY, np.int32)
    _find_earlier_authors(uses.author, uses.previous_use, uses.head, arrived.start, others)
    found = others != NOBODY
    posts = np.arange(len(window) - first).repeat(np.diff(uses.starts[first:]))[found]
    hashtags = uses.hashtag[arrived][found]
    names = [window.users.names[other] for other in others[found].tolist()]
    spellings = window.hashtags.names
    relations = ["hashtag" if spellings[row][0] == "#" else "link" for row in hashtags.tolist()]
    weights = (1 / np.sqrt(window.hashtags.uses.values[hashtags])).round(4)
    return list(zip(posts.tolist(), names, relations, weights.tolist(), strict=True))


@kernel
def _find_earlier_authors(
    authors: Array, previous_use: Array, first_number: int, first_new: int, others: Array
) -> None:
    """Fill `others` (new uses,). `authors` and `previous_use` are (uses in the window,)."""
    for new in range(len(others)):
        author = authors[first_new + new]
        earlier = previous_use[first_new + new] - first_number
        for _ in range(_USES_SEARCHED):
            if author == NOBODY or earlier < 0:
                break
            if authors[earlier] != author and authors[earlier] != NOBODY:
                others[new] = authors[earlier]
                break
            earlier = previous_use[earlier] - first_number
