"""Choose the keywords of a post that say most about its author."""

from collections.abc import Sequence
from copy import deepcopy
from typing import NamedTuple

import numpy as np

from ..bags import FRAGMENT, HASHTAG, PHRASE, Array, Bags, State, hash_terms, number_terms
from ..compiled import kernel
from ..tally import COUNT, Tally, bump, combine, count_of, find

TAGS_PER_POST = 5
TOPIC_WEIGHT = 0.3
"""How much of a tag's weight depends on its belonging to the post's topic."""

# When a user first used a word: the day, and how many posts they had by then.
_FIRST_DAY, _FIRST_POST = 2, 3
_TELLING_LIFT = 6.0
_SETTLING_POSTS = 20
_CHARACTER_WEIGHT = 0.04
_WHOLE_WEIGHT = 1.15
_LEAST_SHARE = 0.05
_USER_SALT = 1 << 40


class Tags(NamedTuple):
    """Up to `TAGS_PER_POST` tags for each post, best first; weight 0 marks an empty place."""

    terms: list[str]
    ids: Array
    weights: Array


class Tagger:
    """A good tag is one that the user keeps using, over weeks, far more than others do."""

    def __init__(self) -> None:
        self._by_user = Tally(rows_log2=21, extra=2)
        self._overall = Tally(rows_log2=19)
        self._posts = 0

    def tag(
        self, keywords: Bags, kinds: Array, focus: Array, novelty: Array,
        users: Sequence[str | None], names: Sequence[str | None], days: Array,
    ) -> Tags:  # fmt: skip
        """Learn from a batch and tag it. `focus` and `novelty` are the model's."""
        ids = np.zeros((keywords.posts, TAGS_PER_POST), np.int32)
        weights = np.zeros(ids.shape, np.float32)
        if not any(users):
            return Tags(keywords.terms, ids, weights)
        authors = _hashes(users)
        if self._by_user.age(keywords.posts):
            self._by_user.table[:, _FIRST_POST] >>= 1
        self._posts >>= self._overall.age(keywords.posts)
        self._posts += int(np.count_nonzero(authors))
        appeal = np.where((keywords.terms.lengths[keywords.ids] > 1) | (kinds == HASHTAG), 1, _CHARACTER_WEIGHT)
        appeal *= np.where(kinds >= PHRASE, _WHOLE_WEIGHT, 1 - TOPIC_WEIGHT + TOPIC_WEIGHT * np.sqrt(focus))
        _tag(
            self._by_user.table, self._overall.table, self._posts, keywords.starts, keywords.ids,
            keywords.terms.hashes, kinds, appeal, novelty, authors, _hashes(names, lower=True),
            _hashes(users, lower=True), days, ids, weights,
        )  # fmt: skip
        return Tags(keywords.terms, ids, weights)

    def copy(self) -> "Tagger":
        return deepcopy(self)

    def state(self) -> State:
        return {"by_user": self._by_user.state(), "overall": self._overall.state(), "posts": self._posts}

    def restore(self, state: State) -> None:
        self._by_user.restore(state["by_user"])
        self._overall.restore(state["overall"])
        self._posts = state["posts"]


def topic_word_tags(words_of_posts: Sequence[Sequence[str]], probabilities: Array) -> Tags:
    """The paper's tags: the top words of each post's topic."""
    padded = [word for words in words_of_posts for word in [*words, *[""] * TAGS_PER_POST][:TAGS_PER_POST]]
    terms, ids = number_terms(padded)
    present = np.array(list(map(bool, padded))).reshape(-1, TAGS_PER_POST)
    by_rank = 1 - np.arange(TAGS_PER_POST) / (2 * TAGS_PER_POST)
    return Tags(terms, ids.reshape(present.shape), present * by_rank * probabilities[:, None])


def _hashes(names: Sequence[str | None], *, lower: bool = False) -> Array:
    """0 stands for no name."""
    terms, ids = number_terms(names)
    return hash_terms([(name or "").lower() if lower else name or "" for name in terms])[ids]


@kernel
def _tag(
    by_user: Array, overall: Array, all_posts: int, starts: Array, terms: Array, hashes: Array,
    kinds: Array, appeal: Array, novelty: Array, authors: Array, names: Array, handles: Array,
    days: Array, ids: Array, weights: Array,
) -> None:  # fmt: skip
    for post in range(len(authors)):
        if authors[post] == 0:
            continue
        user, day = combine(_USER_SALT, authors[post]), min(max(days[post], 1), 65535)
        bump(by_user, user)
        so_far = count_of(by_user, user)
        for token in range(starts[post], starts[post + 1]):
            bump(overall, combine(0, hashes[terms[token]]))
            row = bump(by_user, combine(user, hashes[terms[token]]))
            if row >= 0:
                first = by_user[row, _FIRST_DAY]
                by_user[row, _FIRST_DAY] = min(first, day) if first else day
                if not first:
                    by_user[row, _FIRST_POST] = so_far
    for post in range(len(authors)):
        if authors[post] == 0:
            continue
        user = combine(_USER_SALT, authors[post])
        own_posts, wholes = max(count_of(by_user, user), 1), 0
        for token in range(starts[post], starts[post + 1]):
            word = hashes[terms[token]]
            row = find(by_user, combine(user, word))
            own = max(by_user[row, COUNT], 1) if row >= 0 else 1
            if kinds[token] >= PHRASE:
                wholes = max(wholes, own)
            # A fragment counts only if the user also has it outside its phrase.
            if kinds[token] == FRAGMENT and own <= 1.5 * wholes or word in (names[post], handles[post]):
                continue
            span = max(days[post] - by_user[row, _FIRST_DAY], 0) if row >= 0 else 0
            # A new interest is judged on the posts since it began, not on the user's whole past.
            posts = (
                min(own_posts, max(own_posts - by_user[row, _FIRST_POST], 0) + _SETTLING_POSTS)
                if row >= 0
                else own_posts
            )
            others = max(count_of(overall, combine(0, word)) - own, 0)
            lift = own / (posts + 5) / ((others + 2) / (max(all_posts - own_posts, 0) + 200))
            cube = (lift / _TELLING_LIFT) ** 3
            weight = cube / (cube + 1) * (0.8 + 0.2 * lift / (lift + 100)) * own / (own + 3)
            weight *= (0.1 + 0.9 * span / (span + 30)) * appeal[token] * np.sqrt(novelty[post])
            place = TAGS_PER_POST - 1
            if weight > weights[post, place]:
                while place > 0 and weights[post, place - 1] < weight:
                    ids[post, place], weights[post, place] = (ids[post, place - 1], weights[post, place - 1])
                    place -= 1
                ids[post, place], weights[post, place] = terms[token], weight
        for place in range(1, TAGS_PER_POST):
            if weights[post, place] < _LEAST_SHARE * weights[post, 0]:
                weights[post, place] = 0
