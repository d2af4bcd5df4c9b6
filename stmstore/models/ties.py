"""The edges of the user graph that a batch adds."""

import numpy as np

from ..bags import Array
from ..compiled import kernel
from .window import NOBODY, Batch, Tie, Window

_USERS_PER_MARKER = 2
_USES_SEARCHED = 8


def find_ties(window: Window, batch: Batch, first: int) -> list[Tie]:
    """The batch's own ties, and ties to the last few other users of each hashtag or link.

    Tying to all of them would be quadratic. A marker's ties weaken as it grows popular.
    """
    marks, markers = window.marks, window.markers
    span = marks.span(first, len(window))
    if span.start == span.stop or not window.authors:
        return list(batch.ties)
    others = np.full((span.stop - span.start, _USERS_PER_MARKER), NOBODY, np.int32)
    _earlier_users(marks["user"], marks["previous"], marks.head, span.start, others)
    uses, turns = (others != NOBODY).nonzero()
    posts = np.arange(batch.markers.posts).repeat(batch.markers.sizes)[uses]
    shared = marks["marker"][span][uses]
    weights = (1 / np.sqrt(markers["uses"][shared])).round(4)
    columns = (posts.tolist(), others[uses, turns].tolist(), shared.tolist(), weights.tolist())
    users, names = window.users.names, markers.names
    return [
        *batch.ties,
        *(
            Tie(post, users[other], "hashtag" if names[marker][0] == "#" else "link", weight)
            for post, other, marker, weight in zip(*columns, strict=True)
        ),
    ]


@kernel
def _earlier_users(users: Array, previous: Array, head: int, first: int, others: Array) -> None:
    for use in range(len(others)):
        author, earlier, found = users[first + use], previous[first + use] - head, 0
        for _ in range(_USES_SEARCHED):
            if author == NOBODY or earlier < 0 or found == _USERS_PER_MARKER:
                break
            if users[earlier] != author and users[earlier] != NOBODY and users[earlier] != others[use, 0]:
                others[use, found] = users[earlier]
                found += 1
            earlier = previous[earlier] - head
