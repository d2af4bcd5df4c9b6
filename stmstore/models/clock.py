"""The model's sense of the present: which posts are news, and which may enter the window."""

import numpy as np

from ..arrays.bags import Array, State
from ..limits import LATE_DAYS, MOST_STRAYS, YOUNG_POSTS, is_enough_for_a_clock
from .batch import Batch
from .window import Window

NEVER = -(2**30)
"""A day before any post."""

# A median of this many days, so that a run of wrong dates does not make later posts late.
_POSTS_PER_READING = 2 * MOST_STRAYS + 1


class StreamClock:
    def __init__(self, window: Window) -> None:
        self._window = window
        self._by_carried_times = NEVER
        self._by_any_time = NEVER

    @property
    def _on_clock(self) -> int:
        return int(np.count_nonzero(self._window.posts.on_clock))

    @property
    def goes_by_carried_times(self) -> bool:
        """If hardly any post carries a usable time, the time of arrival has to do."""
        return is_enough_for_a_clock(self._on_clock, len(self._window))

    @property
    def today(self) -> int:
        return self._by_carried_times if self.goes_by_carried_times else self._by_any_time

    def advance(self) -> None:
        """Read the time from the window's latest posts. It never goes back."""
        days = self._window.posts.day[-_POSTS_PER_READING:]
        on_clock = self._window.posts.on_clock[-_POSTS_PER_READING:]
        self._by_any_time = max(self._by_any_time, _median(days))
        self._by_carried_times = max(self._by_carried_times, _median(days[on_clock]))

    def timely(self, first: int) -> Array:
        """Marks the window's posts, from `first` on, that tell what is happening now."""
        posts = self._window.posts
        recent: Array = posts.day[first:] >= self.today - LATE_DAYS
        return recent & posts.on_clock[first:] if self.goes_by_carried_times else recent

    def learnable(self, batch: Batch, window_size: int) -> Array:
        """Marks the posts that the model may learn without losing its hold on the present.

        Posts off the clock, and those older than the ones that they would push out, are learned
        only while there is room: in a young model, or in one that holds mostly their like.
        """
        outside = ~batch.on_clock
        if batch.days.min() < self._by_carried_times - 1:
            outside |= batch.days < min(self._oldest_day(len(outside)), self._by_carried_times) - 1
        if not outside.any() or not self.goes_by_carried_times:
            return np.ones(len(outside), np.bool_)
        mostly_on_clock = 2 * self._on_clock >= len(self._window)
        capacity = min(YOUNG_POSTS, window_size) if mostly_on_clock else window_size
        room = capacity - len(self._window) - np.count_nonzero(~outside)
        learnable: Array = ~outside | (outside.cumsum() <= room)
        return learnable

    def _oldest_day(self, arriving: int) -> int:
        """The day of the posts that are next to leave the window."""
        posts = self._window.posts
        leaving = max(arriving, len(posts) // 100, _POSTS_PER_READING)
        return _median(posts.day[:leaving][posts.on_clock[:leaving]])

    def state(self) -> State:
        return {"by_carried_times": self._by_carried_times, "by_any_time": self._by_any_time}

    def restore(self, state: State) -> None:
        self._by_carried_times = state["by_carried_times"]
        self._by_any_time = state["by_any_time"]


def _median(days: Array) -> int:
    return int(np.sort(days)[len(days) // 2]) if len(days) > 2 else NEVER
