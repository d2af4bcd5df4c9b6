"""Suggest hashtags from the posts of the window that resemble a text."""

from typing import NamedTuple

import numpy as np

from ..arrays.bags import Array, Bags
from ..arrays.compiled import kernel
from .window import NOBODY, Assignments, Window


class SuggestionConfig(NamedTuple):
    """A post's vote is the cube of its likeness to the text, which is from 0 to 1."""

    unrelated_vote: float = 1e-5
    """The vote of a post that shares no word, so that popular hashtags fill the list."""
    own_unrelated_vote: float = 3e-4
    """What such a post adds if the user wrote it."""
    own_post_weight: float = 200.0
    """People mostly use their own hashtags again."""
    newest_age: float = 0.02
    """Votes are divided by age, as a share of the window, and this is the newest post's."""
    spelt_out_weight: float = 1.5
    """For a hashtag that is itself a word of the text."""


class _TaggedPosts(NamedTuple):
    author: Array
    """(posts,)"""
    use_starts: Array
    """(posts + 1,)"""
    hashtag: Array
    """(uses,)"""


def suggest(window: Window, words: Bags, user: str | None, limit: int) -> list[tuple[str, float]]:
    """Each tagged post votes for its hashtags by likeness, age, and whether the user wrote it."""
    config = SuggestionConfig()
    rows = window.words.find(words.terms)[words.ids]
    rows = rows[rows >= 0]
    rarity = np.zeros(len(window.words.names), np.float32)
    rarity[rows] = np.log1p(len(window) / window.words.uses.values[rows])
    votes = np.zeros(len(window.hashtags.names))
    tagged = _TaggedPosts(
        window.posts.author, window.hashtag_uses.starts, window.hashtag_uses.hashtag
    )
    author = window.users.find([user])[0]
    _vote(
        window.assignments(), tagged, author, rarity, max(float(rarity.sum()), 1.0), config, votes
    )
    spelt_out = window.hashtags.find([f"#{words.terms[term]}" for term in words.ids.tolist()])
    votes[spelt_out[spelt_out >= 0]] *= config.spelt_out_weight

    total = votes.sum()
    suggestions: list[tuple[str, float]] = []
    for row in np.argsort(-votes, kind="stable"):
        if len(suggestions) == limit or not votes[row]:
            break
        name = window.hashtags.names[row]
        if name.startswith("#"):
            suggestions.append((name[1:], float(votes[row] / total)))
    return suggestions


@kernel
def _vote(
    window: Assignments,
    tagged: _TaggedPosts,
    user: int,
    rarity: Array,
    total_rarity: float,
    config: SuggestionConfig,
    votes: Array,
) -> None:
    """Add to `votes` (hashtags,). `rarity` (words,) is 0 for the words that the text lacks."""
    posts = len(tagged.author)
    for post in range(posts):
        first_use = tagged.use_starts[post] - tagged.use_starts[0]
        end_use = tagged.use_starts[post + 1] - tagged.use_starts[0]
        if first_use == end_use:
            continue
        first = window.token_starts[post] - window.token_starts[0]
        end = window.token_starts[post + 1] - window.token_starts[0]
        shared = 0.0
        for token in range(first, end):
            shared += rarity[window.token_word[token]]
        vote = config.unrelated_vote + (shared / total_rarity) ** 3
        if user != NOBODY and tagged.author[post] == user:
            vote = (vote + config.own_unrelated_vote) * config.own_post_weight
        vote /= config.newest_age + (posts - post) / posts
        for use in range(first_use, end_use):
            votes[tagged.hashtag[use]] += vote
