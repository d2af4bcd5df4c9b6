"""The edges of the user graph that a batch adds."""

import numpy as np

from ..bags import Array
from ..compiled import kernel
from .window import NOBODY, Batch, Tie, Window

_USES_SEARCHED = 8


def find_ties(window: Window, batch: Batch, first: int) -> list[Tie]:
    """The batch's own ties, and one to the last other user of each hashtag or link.

    Tying to all of its users would be quadratic. A marker's ties weaken as it grows popular.
    """
    marks, markers = window.marks, window.markers
    span = marks.span(first, len(window))
    if span.start == span.stop or not window.authors:
        return list(batch.ties)
    others = np.full(span.stop - span.start, NOBODY, np.int32)
    _earlier_users(marks["user"], marks["previous"], marks.head, span.start, others)
    tied = others != NOBODY
    posts, shared = np.arange(batch.markers.posts).repeat(batch.markers.sizes)[tied], marks["marker"][span][tied]
    names = map(window.users.names.__getitem__, others[tied].tolist())
    relations = ["hashtag" if markers.names[marker][0] == "#" else "link" for marker in shared.tolist()]
    weights = (1 / np.sqrt(markers["uses"][shared])).round(4)
    return [*batch.ties, *zip(posts.tolist(), names, relations, weights.tolist(), strict=True)]


@kernel
def _earlier_users(users: Array, previous: Array, head: int, first: int, others: Array) -> None:
    for use in range(len(others)):
        author, earlier = users[first + use], previous[first + use] - head
        for _ in range(_USES_SEARCHED):
            if author == NOBODY or earlier < 0:
                break
            if users[earlier] != author and users[earlier] != NOBODY:
                others[use] = users[earlier]
                break
            earlier = previous[earlier] - head
