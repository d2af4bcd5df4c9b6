"""Spot new events: words that several authors suddenly take up together."""

from typing import NamedTuple

import numpy as np

from ..arrays.bags import Array, State, offsets, spans
from ..arrays.compiled import helper, kernel
from ..arrays.saving import Saved, restore_parts, state_of
from .window import NOBODY, Window

_SIEVE_SIZE = 4096


class BurstConfig(NamedTuple):
    """A word's heat is its number of recent uses, each fading as further posts arrive."""

    heat_posts: int = 400
    """About how many of the latest posts heat reflects. Fewer would react sooner, and to chance."""
    least_heat: float = 6.0
    """Uses that make an alarm. Among thousands of words, chance often gives fewer."""
    least_posts: int = 30
    """Among the latest few hundred, which is 6% of the stream. A smaller story earns no topic."""
    least_surge: float = 8.0
    """Times the word's usual rate, which ordinary words' ups and downs do not reach."""
    least_history: int = 200
    """Posts before which no rate is usual yet."""
    uses_per_heat: float = 1.15
    """Heat undercounts the uses that made it, which must be left out of the usual rate."""
    next_alarm_factor: float = 1.5
    """A word alarms again once its heat has grown this much, so it is not tested at each use."""
    least_authors: int = 4
    """Fewer are a conversation, and no event."""
    companion_share: float = 0.1
    """A companion is in this share of the word's posts."""
    companion_surge: float = 4.0
    """Times its usual rate. It is lower than `least_surge`, since the word has raised the alarm."""
    least_companion_uses: int = 12
    """In those posts. One word alone is a fashion."""
    companion_uses_per_post: float = 0.6
    """The same, for a burst of many posts."""
    main_word_share: float = 0.25
    """A companion in this share of the posts is one of the event's main words."""
    words_to_join: int = 2
    """Of the event's words, for a post without the bursting one. One may be chance."""
    event_posts: int = 500
    """For this many posts an event is new, and its words start no other."""
    same_event_share: float = 0.5
    """A burst with this share of its posts in a running event is a story within it."""
    takeover_posts: int = 30
    """Unless it has this many posts..."""
    takeover_share: float = 0.3
    """...and this share of the stream since it began."""


class Burst(NamedTuple):
    word: int
    at: int
    """The position in the window of the post that raised the alarm."""
    posts: Array
    """The positions of the event's posts around `at`."""


class _Arrivals(NamedTuple):
    first: int
    """The position in the window of the first of them."""
    first_number: int
    """The number in the stream of the window's first post."""
    token_starts: Array
    """(posts + 1,)"""
    token_word: Array
    """(tokens,)"""
    author: Array
    """(posts,)"""
    is_news: Array
    """(posts,)"""


class _WordHeat(NamedTuple):
    """Each array is (words,)."""

    uses: Array
    heat: Array
    last_post: Array
    last_author: Array
    """Plus one, so that 0 is nobody."""
    next_alarm: Array


class _Neighbourhood(NamedTuple):
    """The posts around an alarm. Positions count from `first`."""

    first: int
    end: int
    token_starts: Array
    token_word: Array
    counted: Array


class BurstDetector:
    def __init__(self, config: BurstConfig, window: Window) -> None:
        self.config = config
        self._window = window
        self._heat = window.words.new_column(np.float32)
        self._last_post = window.words.new_column(np.int64)
        self._last_author = window.words.new_column(np.int32)
        self._next_alarm = window.words.new_column(np.float32)
        self._claimed_until = window.words.new_column(np.int64)
        """The number of the post until which a word belongs to a running event."""

    def scan(self, first: int) -> list[Burst]:
        """Take in the window's posts from `first` on, and return their bursts in order."""
        alarms = self._alarms(first)
        if first == 0:
            # When a whole window is scanned, only its latest events still matter.
            since = len(self._window) - 3 * self.config.event_posts
            alarms = [(word, at) for word, at in alarms if at > since]
        return [burst for word, at in alarms if (burst := self._confirm(word, at))]

    def _alarms(self, first: int) -> list[tuple[int, int]]:
        window = self._window
        authors = window.posts.author[first:]
        if window.author_count <= 1:
            # In a store of one account, that account's news is news.
            authors = np.full(len(authors), NOBODY, np.int32)
        arrivals = _Arrivals(
            first,
            window.posts.head,
            window.tokens.starts[first:],
            window.tokens.word[window.tokens_from(first)],
            authors,
            window.posts.timely[first:] & (window.posts.counted[first:] > 0),
        )
        words = _WordHeat(
            window.words.uses.values,
            self._heat.values,
            self._last_post.values,
            self._last_author.values,
            self._next_alarm.values,
        )
        alarms = np.empty((len(arrivals.token_word), 2), np.int64)
        raised = _heat_words(arrivals, words, self.config, alarms)
        return [(word, at) for word, at in alarms[:raised].tolist()]

    def _confirm(self, word: int, at: int) -> Burst | None:
        """An event has several authors, is no part of another, and has words that surge with it."""
        window, config = self._window, self.config
        now = window.posts.head + at
        claimed_until = self._claimed_until.values
        if claimed_until[word] > now:
            return None
        near = self._neighbourhood(at)
        seeds = near.token_starts.searchsorted((near.token_word == word).nonzero()[0], "right") - 1
        seeds = seeds[near.counted[seeds]]
        if len(seeds) < config.least_heat or not self._has_several_authors(near.first + seeds):
            return None

        seed_words = near.token_word[spans(near.token_starts, seeds)]
        claimed = claimed_until[seed_words] > now
        if self._is_within_an_event(near, seeds, claimed):
            extended = np.maximum(claimed_until[seed_words[claimed]], now + config.event_posts)
            claimed_until[seed_words[claimed]] = extended
            return None

        companions, uses = np.unique(seed_words, return_counts=True)
        frequent = (uses >= max(2, config.companion_share * len(seeds))) & (companions != word)
        companions, uses = companions[frequent], uses[frequent]
        surging = self._surging(companions, near.first + seeds[0], near.end)
        companions, uses = companions[surging], uses[surging]
        if uses.sum() < max(
            config.least_companion_uses, config.companion_uses_per_post * len(seeds)
        ):
            return None

        event_words = np.append(companions, word)
        matches = np.diff(offsets(np.isin(near.token_word, event_words))[near.token_starts])
        matches[seeds] = config.words_to_join
        joining = ((matches >= config.words_to_join) & near.counted).nonzero()[0]
        if len(joining) < config.least_posts:
            return None

        claimed_until[event_words] = now + config.event_posts
        # Until the batch is sampled the new topic has no top words, so its main ones stay claimed.
        main_words = np.append(companions[uses >= config.main_word_share * len(seeds)], word)
        claimed_until[main_words] = window.posts.tail + config.event_posts
        return Burst(word, at, near.first + joining)

    def _neighbourhood(self, at: int) -> _Neighbourhood:
        window, tokens = self._window, self._window.tokens
        first = max(0, at - self.config.heat_posts)
        end = min(len(window), at + self.config.heat_posts // 4)
        return _Neighbourhood(
            first,
            end,
            tokens.starts[first : end + 1] - tokens.starts[first],
            tokens.word[tokens.span(first, end)],
            window.posts.counted[first:end] > 0,
        )

    def _has_several_authors(self, posts: Array) -> bool:
        authors = self._window.posts.author[posts]
        # Each post with no author may be by someone else.
        voices = len(set(authors.tolist())) + int(np.count_nonzero(authors == NOBODY))
        return self._window.author_count <= 1 or voices >= self.config.least_authors

    def _is_within_an_event(self, near: _Neighbourhood, seeds: Array, claimed: Array) -> bool:
        """`claimed` marks those of the seeds' tokens whose words belong to a running event."""
        config = self.config
        post_of_token = seeds.repeat(np.diff(near.token_starts)[seeds])
        posts_within = len(set(post_of_token[claimed].tolist()))
        posts_since_start = near.end - near.first - seeds[len(seeds) // 4]
        takes_over = len(seeds) >= max(
            config.takeover_posts, config.takeover_share * posts_since_start
        )
        return posts_within >= config.same_event_share * len(seeds) and not takes_over

    def _surging(self, words: Array, first: int, end: int) -> Array:
        """Marks the `words` that are far commoner in posts `first` to `end` than before them."""
        window = self._window

        def uses_until(stop: int) -> Array:
            counts = np.zeros(len(words), np.int64)
            tokens = window.tokens.word[window.tokens.span(first, stop)]
            _count_uses(words, tokens, np.zeros(_SIEVE_SIZE, np.bool_), counts)
            return counts

        before = window.words.uses.values[words] - uses_until(len(window)) + 0.5
        rate = uses_until(end) / (end - first)
        surging: Array = rate >= self.config.companion_surge * before / (first + 1)
        return surging

    def _parts(self) -> dict[str, Saved]:
        return {
            "heat": self._heat,
            "last_post": self._last_post,
            "last_author": self._last_author,
            "next_alarm": self._next_alarm,
            "claimed_until": self._claimed_until,
        }

    def state(self) -> State:
        return state_of(self._parts())

    def restore(self, state: State) -> None:
        restore_parts(self._parts(), state)


@kernel
def _count_uses(words: Array, tokens: Array, sieve: Array, counts: Array) -> None:
    """Count each of a few `words` among many `tokens`, into `counts` (words,).

    The `sieve` turns most tokens away at once, and needs no room for the whole vocabulary.
    """
    for word in words:
        sieve[word & (_SIEVE_SIZE - 1)] = True
    for token in tokens:
        if sieve[token & (_SIEVE_SIZE - 1)]:
            for index in range(len(words)):
                if words[index] == token:
                    counts[index] += 1


@helper
def _decay(age: float) -> float:
    """Close to exp(-age), in arithmetic that gives the same bits everywhere."""
    return 1 / (1 + age * (1 + age * (0.5 + age / 6)))


@kernel
def _heat_words(arrivals: _Arrivals, words: _WordHeat, config: BurstConfig, alarms: Array) -> int:
    """heat = heat · exp(-posts since the last use / heat_posts) + 1, at each use by a new author.

    Writes (word, position) to `alarms` (tokens, 2) when a word surges, and returns how many.
    """
    # The uses already include these posts, so they are wound back and counted up again.
    for word in arrivals.token_word:
        words.uses[word] -= 1
    raised = 0
    for post in range(len(arrivals.author)):
        position = arrivals.first + post
        number = arrivals.first_number + position
        author = arrivals.author[post]
        first = arrivals.token_starts[post] - arrivals.token_starts[0]
        end = arrivals.token_starts[post + 1] - arrivals.token_starts[0]
        for token in range(first, end):
            word = arrivals.token_word[token]
            words.uses[word] += 1
            same_author = author != NOBODY and words.last_author[word] == author + 1
            if same_author or not arrivals.is_news[post]:
                continue
            age = (number - words.last_post[word]) / config.heat_posts
            words.heat[word] = words.heat[word] * _decay(age) + 1
            words.last_post[word] = number
            words.last_author[word] = author + 1
            heat = words.heat[word]
            if heat < config.least_heat / 4:
                words.next_alarm[word] = 0
            if (
                heat < max(config.least_heat, words.next_alarm[word])
                or position < config.least_history
            ):
                continue
            recent_posts = config.heat_posts * (1 - _decay(position / config.heat_posts))
            earlier_uses = max(words.uses[word] - config.uses_per_heat * heat, 0.0) + 0.5
            if heat / recent_posts >= config.least_surge * earlier_uses / (position - recent_posts):
                words.next_alarm[word] = config.next_alarm_factor * heat
                alarms[raised, 0] = word
                alarms[raised, 1] = position
                raised += 1
    return raised
