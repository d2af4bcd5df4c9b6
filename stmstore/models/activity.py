"""How busy each slot's topic has lately been."""

from typing import NamedTuple

import numpy as np

from ..arrays.bags import Array, State
from .clock import NEVER
from .slots import TopicSlots


class ActivityConfig(NamedTuple):
    posts: int = 1000
    """About how many of the latest posts activity reflects: some twenty for a mean topic."""
    busy: float = 0.5
    """A topic is busy with this share of a mean topic's posts."""
    quiet: float = 0.03
    """A topic that was busy is quiet under this share, which chance alone does not reach."""
    quiet_days: int = 30
    """Days of the stream since it was busy, after which it is over. Weekly subjects come back."""


class TopicActivity:
    def __init__(self, config: ActivityConfig, slots: TopicSlots) -> None:
        self.config = config
        self._mean_share = 1 / slots.topics
        self.recent_share = np.zeros(slots.width)
        self.last_busy_day = np.full(slots.width, NEVER, np.int32)

    def add(self, slots: Array, days: Array, timely: Array) -> None:
        """Note the leading slot of each new post, in order. -1 stands for none."""
        config, width = self.config, len(self.recent_share)
        slots, days = slots[timely], days[timely]
        step = config.posts // 4
        for start in range(0, len(slots), step):
            part = slots[start : start + step]
            arrivals = np.bincount(part[part >= 0], minlength=width)
            faded = self.recent_share * (1 - len(part) / config.posts)
            self.recent_share = faded + arrivals / config.posts
            busy = (self.recent_share > config.busy * self._mean_share) & (arrivals > 0)
            self.last_busy_day[busy] = days[start + len(part) // 2]

    def forget_posts(self) -> None:
        """Before the whole window is added again."""
        self.recent_share[:] = 0

    def clear(self, slot: int) -> None:
        self.recent_share[slot] = 0
        self.last_busy_day[slot] = NEVER

    def quiet(self) -> Array:
        """Marks the slots that were once busy, and have had next to no posts for a long run."""
        was_busy = self.last_busy_day != NEVER
        quiet: Array = was_busy & (self.recent_share < self.config.quiet * self._mean_share)
        return quiet

    def faded(self, today: int) -> Array:
        """Marks the slots that have been quiet for weeks."""
        faded: Array = self.quiet() & (self.last_busy_day < today - self.config.quiet_days)
        return faded

    def state(self) -> State:
        return {
            "recent_share": self.recent_share.copy(),
            "last_busy_day": self.last_busy_day.copy(),
        }

    def restore(self, state: State) -> None:
        self.recent_share[:] = state["recent_share"]
        self.last_busy_day[:] = state["last_busy_day"]
