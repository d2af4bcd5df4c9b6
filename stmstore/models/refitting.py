"""Find the window's topics afresh, and settle what becomes of the former ones."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..arrays.bags import Array
from .batch import Fit
from .changes import ChangeKind, TopicChange
from .counts import TopicCounts
from .labellers.base import Labeller
from .merging import merge_targets
from .randomness import RandomState
from .regrouping import RegroupConfig, fit_to_slots
from .samplers.base import Sampler
from .semantics import Semantics, Survey
from .slots import TopicSlots
from .sweeps import SweepPlanner
from .top_words import TopWords
from .tracker import Ending, TopicTracker
from .window import NO_SLOT, Window


class RefitConfig(NamedTuple):
    scatter: float = 0.6
    """The share of each labelled post that goes to random slots, so that chance topics dissolve."""
    new_post_scatter: float = 0.01
    """The same for the posts of a new event, which should hold together."""
    grouped_scatter: float = 0.5
    """The same for posts that the word vectors have grouped, so that the counts get their say."""
    duplicate_overlap: float = 0.7
    """Two slots whose words overlap this much are one topic, however few topics that leaves."""
    fewer_when_small: bool = True
    """Whether a small window gets fewer topics than were asked for."""
    regroup: RegroupConfig = RegroupConfig()


class Refresh(NamedTuple):
    """New vectors, and each post's group in them. Both are None if the window is too small."""

    survey: Survey | None = None
    groups: Array | None = None


@dataclass(frozen=True)
class Refitter:
    """It has no state of its own."""

    config: RefitConfig
    window: Window
    slots: TopicSlots
    counts: TopicCounts
    random: RandomState
    sampler: Sampler
    planner: SweepPlanner
    labeller: Labeller
    top_words: TopWords
    semantics: Semantics | None
    tracker: TopicTracker | None

    def find_refresh(self) -> Refresh:
        """Learn vectors and group the posts. Only the random state changes."""
        survey = self.semantics.survey() if self.semantics else None
        if not (self.semantics and survey):
            return Refresh()
        return Refresh(survey, self.semantics.find_groups(survey, self._wanted_topics()))

    def take_up(self, refresh: Refresh) -> list[Ending]:
        """Move the posts whose group has changed, and turn to the new vectors."""
        if refresh.groups is None:
            self._adopt(refresh.survey)
            return []
        may_change = np.ones(self.slots.width, np.bool_)
        if self.tracker:
            may_change &= ~self.tracker.newborn_slots(len(self.window))
        homes = self.window.posts.home_slot
        former_homes = homes.copy()
        endings = self._move_to_groups(refresh.groups, may_change)
        self._adopt(refresh.survey)
        moved = (homes != former_homes).nonzero()[0]
        self.counts.assign(moved, homes[moved], self.random)
        return endings

    def fit(self, fit: Fit, old_posts: int) -> list[Ending]:
        """Sample a window that has just been filled. Its first `old_posts` were learned before."""
        if fit is not Fit.REFIT:
            self._adopt(self.semantics.survey() if self.semantics else None)
            self.sampler.run(self.planner.for_warm_start(fit))
            return []
        survey, groups = self.find_refresh()
        if groups is None:
            self._adopt(None)
            return self._refit_by_counts(old_posts)
        endings = self._move_to_groups(groups, np.ones(self.slots.width, np.bool_))
        self._adopt(survey)
        homes = self.window.posts.home_slot
        self.counts.assign(np.arange(len(homes)), homes, self.random, self.config.grouped_scatter)
        self.sampler.run(self.planner.for_warm_start(fit, is_grouped=True))
        return endings

    def _wanted_topics(self) -> int:
        if not self.config.fewer_when_small:
            return self.slots.topics
        return self.config.regroup.topics_for(len(self.window), self.slots.topics)

    def _adopt(self, survey: Survey | None) -> None:
        """With vectors, a slot that no post has as its home is closed to the sampler."""
        if self.semantics is None:
            return
        had_vectors = self.semantics.has_vectors
        self.semantics.adopt(survey)
        if survey or had_vectors:
            in_use = (self.slots.ids > 0) | (self.window.posts_by_home(self.slots.width) > 0)
            self.slots.keep_open(in_use, 0 if survey else self.slots.topics)

    def _move_to_groups(self, groups: Array, may_change: Array) -> list[Ending]:
        homes = self.window.posts.home_slot
        homes[:], ended = fit_to_slots(homes, groups, may_change, self.config.regroup)
        return self.end_topics(ended)

    def end_topics(self, ended: Mapping[int, int]) -> list[Ending]:
        """`ended` has the slots to empty, and for each the slot that it merged into, or NO_SLOT."""
        ids = self.slots.ids
        former_ids = ids.tolist()
        for slot in ended:
            ids[slot] = 0
            if self.counts.topic_count[slot]:
                self.counts.clear(slot)
            self.top_words.clear(slot)
            self.labeller.clear(slot)
            if self.tracker:
                self.tracker.clear(slot)
        endings = []
        for slot, target in ended.items():
            change = TopicChange(former_ids[slot], ChangeKind.RETIREMENT)
            if former_ids[slot] and target != NO_SLOT:
                self.slots.give_ids(np.array([target]))
                change = TopicChange(former_ids[slot], ChangeKind.MERGE, int(ids[target]))
            endings.append(Ending(slot, change))
        return endings

    def _refit_by_counts(self, old_posts: int) -> list[Ending]:
        """With no vectors: scatter the posts over every slot, sample, and merge the most alike."""
        config, homes = self.config, self.window.posts.home_slot
        everyone = np.arange(len(homes))
        # Topics beyond the usual number are earlier events', and stay.
        wanted = max(self._wanted_topics(), int(np.count_nonzero(self.slots.ids)))
        self.slots.is_open[:] = 1
        self.slots.least_open = min(wanted, self.slots.topics)
        self.counts.assign(everyone[:old_posts], None, self.random, config.scatter)
        self.counts.assign(everyone[old_posts:], None, self.random, config.new_post_scatter)
        homes[:] = NO_SLOT
        sweeps = self.planner.for_warm_start(Fit.REFIT)
        self.sampler.run(sweeps[: len(sweeps) // 2])
        endings = self._merge_slots(wanted)
        self.sampler.run(sweeps[len(sweeps) // 2 :])
        return endings

    def _merge_slots(self, wanted: int) -> list[Ending]:
        ids = self.slots.ids
        mergeable = self.slots.is_open > 0
        if self.tracker:
            mergeable &= ~self.tracker.event_slots()
        overlap = self.config.duplicate_overlap
        targets = merge_targets(self.counts.word_topic_count, mergeable, wanted, overlap)
        # A topic that merges into a slot with no id keeps its own.
        for slot in ids.nonzero()[0]:
            if not ids[targets[slot]]:
                targets[targets == targets[slot]] = slot
        endings = []
        for slot in (targets != np.arange(len(targets))).nonzero()[0].tolist():
            if ids[slot]:
                change = TopicChange(int(ids[slot]), ChangeKind.MERGE, int(ids[targets[slot]]))
                endings.append(Ending(slot, change))
            ids[slot] = 0
            self.slots.close_if_surplus(slot)
            if self.tracker:
                self.tracker.clear(slot)
        self.counts.merge(targets)
        return endings
