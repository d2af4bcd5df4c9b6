"""An engine in memory, and where it stands in the store's log."""

from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from ..core.engine import Engine


class LoadedModel(NamedTuple):
    engine: Engine
    batch: int
    """The last committed batch that the engine has learned."""
    unsaved_posts: int = 0
    """Since its last checkpoint."""
    unsaved_batches: int = 0

    def after(self, batch: int, posts: int) -> LoadedModel:
        return LoadedModel(self.engine, batch, self.unsaved_posts + posts, self.unsaved_batches + 1)
