"""Choose the keywords of a post that say most about its author."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from typing import NamedTuple

import numpy as np

from ..arrays.bags import Array, Bags, State, Terms, hash_terms, number_terms
from ..arrays.compiled import helper, kernel
from ..arrays.ranking import insert_ranked
from ..arrays.sketch import COUNT, LARGEST_CELL, CountSketch, combine, count_of, find, increment
from ..text.keywords import FRAGMENT, HASHTAG, PHRASE, Keywords
from .filler import FILLER

TAGS_PER_POST = 5
"""The schema has a column for each."""

# The sketch's extra columns: the week of a user's last use of a word, and their posts at the first.
_LAST_WEEK, _POSTS_AT_FIRST_USE = 2, 3
# Keeps the keys of users apart from those of words.
_USER_SALT = 1 << 40


class TagConfig(NamedTuple):
    """A word's lift is its rate in the user's posts over its rate in everyone else's."""

    half_lift: float = 6.0
    """The lift at which a word has half its weight. Common words vary by less between users."""
    half_uses: int = 6
    """Uses by the user at which a word has half its weight, since one use may be chance."""
    same_week_share: float = 0.05
    """For a further use within one week. A lasting interest comes back week after week."""
    settling_posts: int = 20
    """A new interest is judged on the posts since it began, plus this many."""
    prior_own_posts: int = 5
    """Added to the user's posts, so that a first post does not give a rate of 1."""
    prior_other_uses: int = 2
    """Added to everyone else's uses..."""
    prior_other_posts: int = 200
    """...and posts, so that in a new store every word starts at a rate of 1 in 100."""
    topic_weight: float = 0.15
    """How much of a tag's weight depends on its belonging to the post's topic."""
    other_word_weight: float = 0.7
    """For a word that is no noun, which seldom names an interest."""
    character_weight: float = 0.04
    """For a single character, which rarely names an interest."""
    fragment_uses: float = 1.5
    """A phrase's word counts only if the user has it this many times as often as the phrase."""
    least_share: float = 0.05
    """Of the post's best tag. Lighter ones are not worth their storage."""


class Authors(NamedTuple):
    """Who wrote each post of a batch, and when."""

    ids: Sequence[str | None]
    names: Sequence[str | None]
    days: Array


class ModelView(NamedTuple):
    """What the topic model has made of a batch."""

    word_topic_share: Array
    """(keywords,): how far each belongs to its post's topic."""
    novelty: Array
    """(posts,): less than 1 for a repeated post."""
    synonyms: Mapping[str, str]


class Tags(NamedTuple):
    terms: list[str]
    ids: Array
    """(posts, TAGS_PER_POST): positions in `terms`, best first."""
    weights: Array
    """(posts, TAGS_PER_POST): 0 where a post has no more tags."""


class _Posts(NamedTuple):
    """Each array is (posts,) or (keywords,). Names are hashed, with 0 for none."""

    keyword_starts: Array
    keyword_term: Array
    keyword_hash: Array
    keyword_kind: Array
    keyword_weight: Array
    novelty: Array
    author: Array
    lower_case_id: Array
    lower_case_name: Array
    day: Array


class _Usage(NamedTuple):
    by_user: Array
    """A sketch of each user's posts, and of their uses of each word."""
    overall: Array
    """A sketch of each word's uses."""
    posts: int


class Tagger:
    """A good tag is one that the user keeps using, over weeks, far more than others do."""

    def __init__(self, config: TagConfig) -> None:
        self.config = config
        self._by_user = CountSketch(rows_log2=21, extra_columns=2)
        self._overall = CountSketch(rows_log2=19)
        self._posts = 0

    def tag(self, keywords: Keywords, model: ModelView, authors: Authors) -> Tags:
        """Learn from a batch and tag it."""
        bags = keywords.bags
        shape = (bags.posts, TAGS_PER_POST)
        tags = Tags(bags.terms, np.zeros(shape, np.int32), np.zeros(shape, np.float32))
        if not any(authors.ids):
            return tags
        bags = _in_commonest_forms(bags, model.synonyms)
        tags = tags._replace(terms=bags.terms)
        posts = _Posts(
            keyword_starts=bags.starts,
            keyword_term=bags.ids,
            keyword_hash=bags.terms.hashes[bags.ids],
            keyword_kind=keywords.kinds,
            keyword_weight=self._keyword_weights(keywords, model.word_topic_share),
            novelty=model.novelty,
            author=_hashes(authors.ids, lower=False),
            lower_case_id=_hashes(authors.ids, lower=True),
            lower_case_name=_hashes(authors.names, lower=True),
            day=authors.days,
        )
        if self._by_user.age(bags.posts):
            self._by_user.table[:, _POSTS_AT_FIRST_USE] >>= 1
        if self._overall.age(bags.posts):
            self._posts //= 2
        self._posts += int(np.count_nonzero(posts.author))
        usage = _Usage(self._by_user.table, self._overall.table, self._posts)
        _tag_posts(posts, usage, self.config, tags.ids, tags.weights)
        return tags

    def _keyword_weights(self, keywords: Keywords, word_topic_share: Array) -> Array:
        config, kinds = self.config, keywords.kinds
        is_word = (keywords.bags.terms.lengths[keywords.bags.ids] > 1) | (kinds == HASHTAG)
        by_topic = 1 - config.topic_weight + config.topic_weight * np.sqrt(word_topic_share)
        weights = np.where(is_word, 1, config.character_weight)
        weights *= np.where(kinds >= PHRASE, 1, by_topic)
        weights *= np.where(keywords.is_noun, 1, config.other_word_weight)
        terms = keywords.bags.terms
        is_filler = np.fromiter(map(FILLER.__contains__, terms), np.bool_, len(terms))
        weights[is_filler[keywords.bags.ids]] = 0
        return weights

    def copy(self) -> Tagger:
        return deepcopy(self)

    def state(self) -> State:
        return {
            "by_user": self._by_user.state(),
            "overall": self._overall.state(),
            "posts": self._posts,
        }

    def restore(self, state: State) -> None:
        self._by_user.restore(state["by_user"])
        self._overall.restore(state["overall"])
        self._posts = state["posts"]


def topic_word_tags(words_of_posts: Sequence[Sequence[str]], probabilities: Array) -> Tags:
    """The paper's tags: the top words of each post's topic, the last at about half the weight."""
    blanks = [""] * TAGS_PER_POST
    padded = [word for words in words_of_posts for word in [*words, *blanks][:TAGS_PER_POST]]
    terms, ids = number_terms(padded)
    present = np.array([bool(word) for word in padded]).reshape(-1, TAGS_PER_POST)
    by_rank = 1 - np.arange(TAGS_PER_POST) / (2 * TAGS_PER_POST)
    return Tags(
        terms, ids.reshape(present.shape), np.where(present, by_rank * probabilities[:, None], 0)
    )


def _in_commonest_forms(bags: Bags, synonyms: Mapping[str, str]) -> Bags:
    """Terms may then repeat. They keep their positions."""
    if synonyms.keys().isdisjoint(bags.terms):
        return bags
    return bags._replace(terms=Terms(map(synonyms.get, bags.terms, bags.terms, strict=True)))


def _hashes(names: Sequence[str | None], *, lower: bool) -> Array:
    distinct, ids = number_terms(names)
    spellings = [name or "" for name in distinct]
    return hash_terms([name.lower() for name in spellings] if lower else spellings)[ids]


@kernel
def _tag_posts(posts: _Posts, usage: _Usage, config: TagConfig, ids: Array, weights: Array) -> None:
    """Count the whole batch, and then fill `ids` and `weights` (posts, TAGS_PER_POST)."""
    for post in range(len(posts.author)):
        if posts.author[post]:
            _count_post(post, posts, usage, config)
    for post in range(len(posts.author)):
        if not posts.author[post]:
            continue
        user = combine(_USER_SALT, posts.author[post])
        own_posts = max(count_of(usage.by_user, user), 1)
        # A post's phrases come before their fragments.
        phrase_uses = 0
        for keyword in range(posts.keyword_starts[post], posts.keyword_starts[post + 1]):
            word = posts.keyword_hash[keyword]
            row = find(usage.by_user, combine(user, word))
            own_uses = max(usage.by_user[row, COUNT], 1) if row >= 0 else 1
            if posts.keyword_kind[keyword] >= PHRASE:
                phrase_uses = max(phrase_uses, own_uses)
            if (
                posts.keyword_kind[keyword] == FRAGMENT
                and own_uses <= config.fragment_uses * phrase_uses
            ):
                continue
            if word in (posts.lower_case_name[post], posts.lower_case_id[post]):
                continue
            weight = _distinctiveness(word, row, own_uses, own_posts, usage, config)
            weight *= posts.keyword_weight[keyword] * np.sqrt(posts.novelty[post])
            insert_ranked(ids, weights, post, posts.keyword_term[keyword], weight)
        for rank in range(1, TAGS_PER_POST):
            if weights[post, rank] < config.least_share * weights[post, 0]:
                weights[post, rank] = 0


@helper
def _count_post(post: int, posts: _Posts, usage: _Usage, config: TagConfig) -> None:
    """It also lowers the weights of the words that the author has used before in this week."""
    user = combine(_USER_SALT, posts.author[post])
    # Week 0 stands for no use yet.
    week = min(max(posts.day[post] // 7, 1), LARGEST_CELL)
    increment(usage.by_user, user)
    posts_so_far = count_of(usage.by_user, user)
    for keyword in range(posts.keyword_starts[post], posts.keyword_starts[post + 1]):
        word = posts.keyword_hash[keyword]
        if _has_come(word, posts.keyword_hash[posts.keyword_starts[post] : keyword]):
            posts.keyword_weight[keyword] = 0
            continue
        increment(usage.overall, combine(0, word))
        row = increment(usage.by_user, combine(user, word))
        if row < 0:
            continue
        if usage.by_user[row, _LAST_WEEK] == week:
            posts.keyword_weight[keyword] *= config.same_week_share
        elif not usage.by_user[row, _LAST_WEEK]:
            usage.by_user[row, _POSTS_AT_FIRST_USE] = posts_so_far
        usage.by_user[row, _LAST_WEEK] = week


@helper
def _has_come(word: int, earlier: Array) -> bool:
    """Two forms of one word may be in one post."""
    for other in earlier:  # noqa: SIM110
        if other == word:
            return True
    return False


@helper
def _distinctiveness(
    word: int, row: int, own_uses: int, own_posts: int, usage: _Usage, config: TagConfig
) -> float:
    """From 0 to 1: a soft threshold on the word's lift, times one on the user's uses of it."""
    judged_posts = own_posts
    if row >= 0:
        since_first_use = max(own_posts - usage.by_user[row, _POSTS_AT_FIRST_USE], 0)
        judged_posts = min(own_posts, since_first_use + config.settling_posts)
    other_uses = max(count_of(usage.overall, combine(0, word)) - own_uses, 0)
    other_posts = max(usage.posts - own_posts, 0)
    own_rate = own_uses / (judged_posts + config.prior_own_posts)
    other_rate = (other_uses + config.prior_other_uses) / (other_posts + config.prior_other_posts)
    square = (own_rate / other_rate / config.half_lift) ** 2
    return square / (square + 1) * own_uses / (own_uses + config.half_uses)
