"""Spot new events: words that several users suddenly take up together."""

from typing import NamedTuple

import numpy as np

from ..bags import Array, offsets, spans
from ..compiled import helper, kernel
from .window import NOBODY, Window

EVENT_POSTS = 500
"""For how many posts an event is new."""
_SPAN = 400
"""About how many of the latest posts a word's heat reflects."""
_LEAST_HEAT = 6.0
_SURGE = 8.0
_LEAST_HISTORY = 200
_LEAST_USERS = 4
_COMPANION_SHARE = 0.1
_COMPANION_SURGE = 4.0
_LEAST_COMPANY = 12
_COMPANY_PER_POST = 0.6
_MAIN_SHARE = 0.25
_SAME_EVENT = 0.5
_WORDS_TO_JOIN = 2
_TAKEOVER_POSTS = 30
_TAKEOVER_SHARE = 0.3
_SIEVE = 4096


class Burst(NamedTuple):
    word: int
    at: int
    posts: Array
    """Window positions of the event's posts around `at`."""


class BurstDetector:
    def __init__(self, window: Window) -> None:
        self._window = window
        window.words.add_column("heat", np.float32)
        window.words.add_column("heated_at", np.int64)
        window.words.add_column("heated_by", np.int32)
        window.words.add_column("alarm", np.float32)
        window.words.add_column("claimed_until", np.int64)

    def scan(self, first: int) -> list[Burst]:
        """Take in the posts from `first` on, and return their bursts in order."""
        window, words = self._window, self._window.words
        span = window.tokens.span(first, len(window))
        arrived = window.tokens["word"][span]
        timely = window.posts["timely"][first:] & (window.posts["counted"][first:] > 0)
        # In a store of one account, that account's news is news.
        authors = window.posts["user"][first:] if window.authors > 1 else np.full(len(timely), NOBODY, np.int32)
        alarms = np.empty((len(arrived), 2), np.int64)
        raised = _heat_words(
            window.tokens.bounds[first:], arrived, authors, timely, first, window.posts.head,
            words["uses"], words["heat"], words["heated_at"], words["heated_by"], words["alarm"], alarms,
        )  # fmt: skip
        # When a whole window is scanned afresh, only its latest events still matter.
        latest = [(word, at) for word, at in alarms[:raised].tolist() if first or at > len(window) - 3 * EVENT_POSTS]
        return [burst for word, at in latest if (burst := self._confirm(word, at))]

    def _confirm(self, word: int, at: int) -> Burst | None:
        """One word alone is a fashion. An event has several authors, and words that surge with it."""
        window, now = self._window, self._window.posts.head + at
        claimed_until = window.words["claimed_until"]
        if claimed_until[word] > now:
            return None
        start, end = max(0, at - _SPAN), min(len(window), at + _SPAN // 4)
        bounds = window.tokens.bounds[start : end + 1] - window.tokens.bounds[start]
        nearby = window.tokens["word"][window.tokens.span(start, end)]
        counted = window.posts["counted"][start:end] > 0
        seeds = bounds.searchsorted((nearby == word).nonzero()[0], "right") - 1
        seeds = seeds[counted[seeds]]
        authors = window.posts["user"][start + seeds]
        voices = len(set(authors.tolist())) + np.count_nonzero(authors == NOBODY)
        if len(seeds) < _LEAST_HEAT or window.authors > 1 and voices < _LEAST_USERS:
            return None
        held = nearby[spans(bounds, seeds)]
        # Most stories that break during an event are part of it, unless they take over the stream.
        familiar = claimed_until[held] > now
        within = len(set(seeds.repeat(np.diff(bounds)[seeds])[familiar].tolist()))
        takes_over = len(seeds) >= max(_TAKEOVER_POSTS, _TAKEOVER_SHARE * (end - start - seeds[len(seeds) // 4]))
        if within >= _SAME_EVENT * len(seeds) and not takes_over:
            claimed_until[held[familiar]] = np.maximum(claimed_until[held[familiar]], now + EVENT_POSTS)
            return None
        companions, together = np.unique(held, return_counts=True)
        close = (together >= max(2, _COMPANION_SHARE * len(seeds))) & (companions != word)
        companions, together = companions[close], together[close]
        surging = self._surging(companions, start + seeds[0], end)
        if together[surging].sum() < max(_LEAST_COMPANY, _COMPANY_PER_POST * len(seeds)):
            return None
        own = np.append(companions[surging], word)
        matches = np.diff(offsets(np.isin(nearby, own))[bounds])
        matches[seeds] = _WORDS_TO_JOIN
        claimed_until[own] = now + EVENT_POSTS
        # Until the batch is sampled the new topic has no words to be known by, so its main ones stay claimed.
        main = np.append(companions[surging & (together >= _MAIN_SHARE * len(seeds))], word)
        claimed_until[main] = window.posts.tail + EVENT_POSTS
        return Burst(word, at, start + ((matches >= _WORDS_TO_JOIN) & counted).nonzero()[0])

    def _surging(self, words: Array, first: int, end: int) -> Array:
        """Which of the `words` are far commoner in posts `first` to `end` than before them."""
        tokens = self._window.tokens

        def uses(until: int) -> Array:
            counts = np.zeros(len(words), np.int64)
            _count_uses(words, tokens["word"][tokens.span(first, until)], np.zeros(_SIEVE, np.bool_), counts)
            return counts

        before = self._window.words["uses"][words] - uses(len(self._window)) + 0.5
        return uses(end) / (end - first) >= _COMPANION_SURGE * before / (first + 1)  # type: ignore[no-any-return]


@kernel
def _count_uses(words: Array, seen: Array, sieve: Array, counts: Array) -> None:
    """The sieve turns most of `seen` away at once, and needs no room for the whole vocabulary."""
    for word in words:
        sieve[word & _SIEVE - 1] = True
    for word in seen:
        if sieve[word & _SIEVE - 1]:
            for place in range(len(words)):
                counts[place] += words[place] == word


@helper
def _decay(spans: float) -> float:
    """Close to exp(-spans), in arithmetic that gives the same bits everywhere."""
    return 1 / (1 + spans * (1 + spans * (0.5 + spans / 6)))


@kernel
def _heat_words(
    bounds: Array, words: Array, authors: Array, timely: Array, first: int, head: int,
    uses: Array, heat: Array, heated_at: Array, heated_by: Array, alarm: Array, alarms: Array,
) -> int:  # fmt: skip
    """`uses` already includes these posts, so it is wound back and counted up again."""
    for word in words:
        uses[word] -= 1
    raised = 0
    for post in range(len(authors)):
        position = first + post
        for token in range(bounds[post] - bounds[0], bounds[post + 1] - bounds[0]):
            word = words[token]
            uses[word] += 1
            if not timely[post] or authors[post] != NOBODY and heated_by[word] == authors[post] + 1:
                continue
            heat[word] = heat[word] * _decay((head + position - heated_at[word]) / _SPAN) + 1
            heated_at[word], heated_by[word] = head + position, authors[post] + 1
            if heat[word] < _LEAST_HEAT / 4:
                alarm[word] = 0
            if heat[word] < max(_LEAST_HEAT, alarm[word]) or position < _LEAST_HISTORY:
                continue
            # Heat weighs the latest posts; what is left of the window gives the usual rate.
            recent = _SPAN * (1 - _decay(position / _SPAN))
            before = max(uses[word] - 1.15 * heat[word], 0.0) + 0.5
            if heat[word] / recent >= _SURGE * before / (position - recent):
                alarm[word] = 1.5 * heat[word]
                alarms[raised, 0], alarms[raised, 1] = word, position
                raised += 1
    return raised
