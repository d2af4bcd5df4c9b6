"""Suggest hashtags from the posts of the window that resemble a text."""

import numpy as np

from ..bags import Array, Bags
from ..compiled import kernel
from .window import NOBODY, Window

_OWN_POSTS_WEIGHT = 200.0
# What a post that shares no word is worth, if the user wrote it and if not.
_OWN_UNRELATED, _UNRELATED = 3e-4, 1e-5
_SPELT_OUT = 0.5


def suggest(window: Window, words: Bags, user: str | None, limit: int) -> list[tuple[str, float]]:
    """Each tagged post votes for its hashtags by likeness, age, and whether the user wrote it."""
    rows = window.words.find(words.terms)[words.ids]
    rows = rows[rows >= 0]
    rarity = np.zeros(len(window.words.names), np.float32)
    rarity[rows] = np.log1p(len(window) / window.words["uses"][rows])
    votes = np.zeros(len(window.markers.names))
    _vote(
        window.tokens.bounds, window.tokens["word"], window.marks.bounds, window.marks["marker"],
        window.posts["user"], window.users.find([user])[0], rarity, max(float(rarity.sum()), 1.0), votes,
    )  # fmt: skip
    spelt = window.markers.find([f"#{words.terms[term]}" for term in words.ids.tolist()])
    spelt = spelt[spelt >= 0]
    votes[spelt] *= 1 + _SPELT_OUT
    names, total = window.markers.names, votes.sum()
    best = (row for row in np.argsort(-votes, kind="stable") if votes[row] and names[row][0] == "#")
    return [(names[row][1:], float(votes[row] / total)) for row, _ in zip(best, range(limit), strict=False)]


@kernel
def _vote(
    bounds: Array, words: Array, mark_bounds: Array, markers: Array,
    authors: Array, user: int, rarity: Array, whole: float, votes: Array,
) -> None:  # fmt: skip
    for post in range(len(authors)):
        if mark_bounds[post] == mark_bounds[post + 1]:
            continue
        shared = 0.0
        for token in range(bounds[post] - bounds[0], bounds[post + 1] - bounds[0]):
            shared += rarity[words[token]]
        vote = _UNRELATED + (shared / whole) ** 3
        if user != NOBODY and authors[post] == user:
            vote = (vote + _OWN_UNRELATED) * _OWN_POSTS_WEIGHT
        vote /= 0.02 + (len(authors) - post) / len(authors)
        for mark in range(mark_bounds[post] - mark_bounds[0], mark_bounds[post + 1] - mark_bounds[0]):
            votes[markers[mark]] += vote
