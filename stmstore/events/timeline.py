"""The stream's latest posts in time order, parted into the recent ones and a baseline before them.

It holds nothing that the stored posts do not, so it is never saved.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ..arrays.bags import Array, Bags, hash_terms, number_terms, spans
from ..arrays.columns import RaggedTable, SlidingColumn, SlidingTable, Vocabulary
from ..days import LONG_AGO, day_number


class TimelineConfig(NamedTuple):
    recent_days: int = 2
    """A story that breaks at night runs into the next day."""
    most_recent_posts: int = 4000
    """So that in a fast stream, recent means minutes and not days."""
    least_recent_posts: int = 300
    """Beyond this many, the recent posts are at most a third of all that are compared."""
    baseline_days: int = 45
    """Long enough that the weeks before a holiday do not make its words usual."""
    least_posts: int = 6000
    """A slow stream reaches further back for this many."""
    most_posts: int = 100_000
    """A fast stream stops at this many, which bounds the memory."""
    step_posts: int = 1000
    """A day is looked at after each so many posts, and at its end."""
    short_baseline_posts: int = 2000
    """At the start of an import, a shorter baseline is helped out by later posts..."""
    hindsight_days: int = 7
    """...from this much later on, when a story is mostly over..."""
    hindsight_posts: int = 20_000
    """...up to this many."""


class DatedPosts(NamedTuple):
    """In time order. Each array is (posts,)."""

    seqs: Array
    days: Array
    authors: Array
    """A hash, or 0 if the author is unknown."""
    events: Array
    """The id of each post's event, or 0."""
    words: Bags

    @classmethod
    def of(
        cls,
        seqs: Sequence[int],
        days: Sequence[str],
        authors: Sequence[str | None],
        events: Sequence[int],
        words: Bags,
    ) -> DatedPosts:
        names, positions = number_terms(authors)
        return cls(
            np.array(seqs, np.int64),
            np.fromiter(map(day_number, days), np.int32, len(days)),
            hash_terms([name or "" for name in names])[positions],
            np.array(events, np.int32),
            words,
        )

    def take(self, positions: Array) -> DatedPosts:
        columns = (self.seqs, self.days, self.authors, self.events)
        seqs, days, authors, events = (column[positions] for column in columns)
        return DatedPosts(seqs, days, authors, events, self.words.take(positions))


class _Posts(SlidingTable):
    seq = SlidingColumn(np.int64)
    day = SlidingColumn(np.int32)
    author = SlidingColumn(np.int64)
    event = SlidingColumn(np.int32)


class _Tokens(RaggedTable):
    word = SlidingColumn(np.int32)


class Timeline:
    """Positions count from its oldest post. `baseline`, `recent` and `step` are ranges of them."""

    def __init__(self, config: TimelineConfig) -> None:
        self.config = config
        self.posts = _Posts()
        self.words = Vocabulary()
        self.baseline = range(0)
        self.recent = range(0)
        self.step = range(0)
        """The last of the recent posts, which are being looked at for the first time."""
        self._tokens = _Tokens()
        self._baseline_uses = self.words.new_column(np.int32)
        self._recent_uses = self.words.new_column(np.int32)
        self._hindsight = range(0)
        self._hindsight_uses = self.words.new_column(np.int32)
        self._watched: defaultdict[int, list[int]] = defaultdict(list)
        """For each watch, the numbers in the stream of the posts that it matches."""

    @property
    def day(self) -> int:
        """Of the step."""
        return int(self.posts.day[self.step.stop - 1])

    @property
    def last_day(self) -> int:
        return int(self.posts.day[-1]) if len(self.posts) else LONG_AGO

    @property
    def baseline_posts(self) -> int:
        return len(self.baseline) + len(self._hindsight)

    def append(self, posts: DatedPosts, watched: Mapping[int, Sequence[int]]) -> None:
        """`watched` has the seqs that each watch matches."""
        for watch, seqs in watched.items():
            numbers = self.posts.tail + np.isin(posts.seqs, seqs).nonzero()[0]
            self._watched[watch] += numbers.tolist()
        # A post that is a little late counts for the day on which it comes.
        days = np.maximum.accumulate(np.maximum(posts.days, self.last_day))
        self.posts.append(
            len(days), seq=posts.seqs, day=days, author=posts.authors, event=posts.events
        )
        rows = self.words.enter(posts.words)
        self.words.use(rows)
        self._tokens.extend(posts.words.sizes, word=rows)

    def skip(self) -> None:
        """Take the posts so far as history, which has been looked at before."""
        self.step = range(len(self.posts), len(self.posts))

    def steps(self) -> Iterator[None]:
        """Move over the new posts, and stop after each step."""
        days = self.posts.day
        while (start := self.step.stop) < len(days):
            end_of_day = int(days.searchsorted(days[start], "right"))
            self._move_to(range(start, min(end_of_day, start + self.config.step_posts)))
            yield

    def _move_to(self, step: range) -> None:
        config, end = self.config, step.stop
        self.step = step
        first = min(self.start_of(self.day - config.baseline_days), end - config.least_posts)
        first = max(first, end - config.most_posts, 0)
        room = min(max((end - first) // 3, config.least_recent_posts), config.most_recent_posts)
        middle = max(self.start_of(self.day + 1 - config.recent_days), end - room)
        middle = min(middle, step.start)

        hindsight = range(0)
        if middle - first < config.short_baseline_posts:
            later = min(self.start_of(self.day + config.hindsight_days), end + 2 * room)
            last = min(later + config.hindsight_posts, len(self.posts))
            hindsight = range(later, last) if later < last else hindsight
        self.baseline = self._recount(self._baseline_uses.values, self.baseline, first, middle)
        self.recent = self._recount(self._recent_uses.values, self.recent, middle, end)
        self._hindsight = self._recount(
            self._hindsight_uses.values, self._hindsight, hindsight.start, hindsight.stop
        )

    def _recount(self, uses: Array, old: range, start: int, stop: int) -> range:
        """Make `uses` count the words of another range of posts, by going over the difference."""
        if stop <= old.start or start >= old.stop:
            changes = [(old.start, old.stop, -1), (start, stop, 1)]
        else:
            changes = [(old.start, start, -1), (old.stop, stop, 1)]
        for first, end, sign in changes:
            if first != end:
                words = self.words_in(range(min(first, end), max(first, end)))
                np.add.at(uses, words, np.int32(sign if first < end else -sign))
        return range(start, stop)

    def drop_old(self) -> None:
        """Let go of the posts before the baseline."""
        first = self.baseline.start
        self._hindsight = self._recount(self._hindsight_uses.values, self._hindsight, 0, 0)
        if not first:
            return
        self.words.release(self.words_in(range(first)))
        self._tokens.drop(first)
        self.posts.head += first
        self.baseline, self.recent, self.step = (
            range(part.start - first, part.stop - first)
            for part in (self.baseline, self.recent, self.step)
        )
        for numbers in self._watched.values():
            del numbers[: bisect_left(numbers, self.posts.head)]

    def start_of(self, day: int) -> int:
        return int(self.posts.day.searchsorted(np.int32(day)))

    def recent_uses(self, words: Array) -> Array:
        return self._recent_uses.values[words]

    def usual_rates(self, words: Array) -> Array:
        """Uses for each post. One is added, so that a new word is no infinite surprise."""
        uses = self._baseline_uses.values[words] + self._hindsight_uses.values[words]
        rates: Array = (uses + 1) / max(self.baseline_posts, 1)
        return rates

    def words_in(self, part: range) -> Array:
        return self._tokens.word[self._tokens.span(part.start, part.stop)]

    def words_of(self, positions: Array, among: Array | None = None) -> tuple[Array, Array]:
        """Each keyword of these posts, and its post."""
        starts = self._tokens.starts
        words = self._tokens.word[spans(starts, positions) - self._tokens.head]
        owners = positions.repeat(starts[positions + 1] - starts[positions])
        if among is None:
            return words, owners
        found = self._find(among, words)
        return words[found], owners[found]

    def uses_of(self, words: Array, part: range) -> tuple[Array, Array]:
        """Each use of these words in some posts, and its post."""
        used, starts = self.words_in(part), self._tokens.starts
        found = self._find(words, used)
        return used[found], starts.searchsorted(found + starts[part.start], "right") - 1

    def _find(self, wanted: Array, words: Array) -> Array:
        # The extra mark takes the -1 of an unknown word.
        is_wanted = np.zeros(len(self.words.names) + 1, np.bool_)
        is_wanted[wanted] = True
        return is_wanted.take(words).nonzero()[0]

    def voices_of(self, positions: Array) -> Array:
        """A number for each post's author. A post with none counts as someone's only one."""
        authors = self.posts.author[positions]
        return np.where(authors > 0, authors, -positions)

    def watched(self, watch: int, part: range) -> Array:
        numbers, head = self._watched[watch], self.posts.head
        first, end = (bisect_left(numbers, head + edge) for edge in (part.start, part.stop))
        return np.array(numbers[first:end], np.int64) - head

    def usual_rate_of_watch(self, watch: int) -> float:
        posts = len(self.watched(watch, self.baseline)) + len(self.watched(watch, self._hindsight))
        return (posts + 1) / max(self.baseline_posts, 1)
