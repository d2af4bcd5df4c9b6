"""The training schedule: how large each batch is, and when a young model is refitted."""

from typing import NamedTuple

from ..limits import YOUNG_POSTS
from ..settings import Settings


class Growth(NamedTuple):
    """How far a model has come."""

    seen: int = 0
    seen_at_refit: int = 0
    mature: bool = False
    """Whether its refits are over. A larger window does not bring them back."""


class TrainingSchedule(NamedTuple):
    window: int
    young_posts: int = YOUNG_POSTS
    batch_posts: int = 4000
    """Enough that a batch's fixed costs vanish, and few enough that the threads overlap."""
    fit_posts: int = 200_000
    """The most that a young model takes at once, which bounds the memory of a large window."""
    refit_growth: float = 1.25
    """A young model refits after growing by this factor, so all refits cost five of the last."""

    @classmethod
    def of(cls, settings: Settings) -> TrainingSchedule:
        if settings.preset:
            # As published: each post alone, and no refit.
            return cls(settings.window, young_posts=0, batch_posts=1)
        return cls(settings.window)

    @property
    def _maturity(self) -> int:
        return min(self.young_posts, self.window)

    def is_young(self, growth: Growth) -> bool:
        return self.young_posts > 0 and not growth.mature

    def batch_size(self, growth: Growth) -> int:
        """A batch replaces at most a quarter of the window.

        A young model takes all that fit, so that a file's topics are found with hindsight.
        """
        size = min(self.batch_posts, max(self.window // 4, 1))
        room = min(self.window, self.fit_posts) - growth.seen
        return max(size, room) if self.is_young(growth) else size

    def needs_refit(self, growth: Growth, arriving: int) -> bool:
        due_at = min(self._maturity, self.refit_growth * growth.seen_at_refit)
        return self.is_young(growth) and growth.seen + arriving >= due_at

    def after_batch(self, growth: Growth, arrived: int, *, refitted: bool) -> Growth:
        seen = growth.seen + arrived
        if refitted:
            return Growth(seen, seen_at_refit=seen, mature=seen >= self._maturity)
        return growth._replace(seen=seen)
