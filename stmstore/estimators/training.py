"""Train an engine on posts in memory, by the store's own schedule and learn step."""

from collections.abc import Sequence

import numpy as np

from ..arrays.bags import Array, Bags
from ..core.assembly import NO_FEATURES, build_model
from ..core.engine import Engine
from ..core.learning import PlannedBatch, learn_one
from ..core.posts import PostColumns, UsersOfPosts
from ..core.schedule import Growth, TrainingSchedule
from ..core.tokenizing import TokenizedBatch
from ..inputs.posts import Checked
from ..limits import YOUNG_POSTS
from ..models.batch import Fit, UserEdge, WarmStart
from ..settings import Settings
from ..text.keywords import Keywords

# A caller of `fit` has all the posts in hand, and would rather wait than stream them.
_YOUNG_POSTS = 4 * YOUNG_POSTS


class Training:
    def __init__(self, settings: Settings) -> None:
        self.engine = Engine(settings, features=NO_FEATURES)
        self.columns = np.zeros(0, np.int64)
        """The slot of each column of the estimator's output."""
        self._schedule = TrainingSchedule(settings.window, young_posts=_YOUNG_POSTS)
        self._growth = Growth()
        # What a store would read back from its database for a refit.
        self._young_batches: list[TokenizedBatch] = []
        self._young_follows: list[UserEdge] = []

    def learn(
        self,
        posts: Sequence[Checked],
        tokens: Sequence[list[str]] | None,
        follows: Sequence[UserEdge],
    ) -> None:
        """`tokens` replaces the posts' keywords, and may repeat a word as no post's keywords do."""
        if self._schedule.is_young(self._growth):
            self._young_follows += follows
        done = 0
        while done < len(posts):
            end = done + self._schedule.batch_size(self._growth)
            batch = self.engine.text.tokenize(
                PostColumns.of(posts[done:end]), UsersOfPosts(posts[done:end])
            )
            if tokens is not None:
                batch = batch._replace(keywords=Keywords.of_words(Bags.of(tokens[done:end])))
            self._learn_batch(batch, follows)
            done = end

    def _learn_batch(self, batch: TokenizedBatch, follows: Sequence[UserEdge]) -> None:
        arriving = len(batch.with_words())
        if not arriving:
            return
        refit = self._schedule.needs_refit(self._growth, arriving)
        if self._schedule.is_young(self._growth):
            self._young_batches.append(batch)
        if refit:
            self._refit()
        else:
            learn_one(PlannedBatch(self.engine, batch, follows=follows))
        self._growth = self._schedule.after_batch(self._growth, arriving, refitted=refit)
        if self._growth.mature:
            self._young_batches = []
            self._young_follows = []

    def _refit(self) -> None:
        before = self.engine.model
        ids = before.slots.ids
        # A young model has dropped no post, so its window has the topics of all but the last batch.
        topic_ids = np.append(ids, 0)[before.window.posts.home_slot]
        start = WarmStart(Fit.REFIT, topic_ids, ids[ids > 0].tolist(), before.slots.next_id)
        self.engine.model = build_model(self.engine.settings, NO_FEATURES)
        learn_one(
            PlannedBatch(
                self.engine, TokenizedBatch.join(self._young_batches), start, self._young_follows
            )
        )
        self.columns = self._columns_after_refit(ids[self.columns])

    def _columns_after_refit(self, former_ids: Array) -> Array:
        """A topic that lives on keeps its column, and the other open slots fill the rest."""
        slots = self.engine.model.slots
        open_slots = slots.is_open.nonzero()[0]
        if not len(former_ids):
            return open_slots
        columns = slots.slots_of(former_ids)
        vacant = columns < 0
        columns[vacant] = np.setdiff1d(open_slots, columns)[: np.count_nonzero(vacant)]
        return columns
