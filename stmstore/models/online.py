"""The online topic model: it holds the parts, and takes a batch through them.

Learning has three steps, so that the long middle one can run on another thread. `admit` or
`warm_start` puts the posts in the window, `sample` runs the Gibbs sweeps without the GIL, and
`finish` names and describes the topics. Each step hands the next all that it needs.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple
from zlib import crc32

import numpy as np

from ..arrays.bags import Array, Bags, State
from ..arrays.saving import Saved, restore_parts, state_of
from .batch import Batch, BatchResult, Edge, Fit, Labels, WarmStart
from .clock import NEVER
from .counts import TopicCounts
from .hashtag_edges import hashtag_edges
from .labellers.base import Labeller, SlotMixtures, Texts
from .merging import merge_targets
from .randomness import RandomState
from .samplers.base import Sampler, Sweep
from .slots import TopicSlots
from .spam import SpamFilter
from .sweeps import SweepPlanner
from .top_words import TopWords
from .tracker import Ending, TopicTracker
from .user_graph import UserGraph
from .window import Window

# With more tokens than this, it pays to rank each distinct word only once.
_TOKENS_WORTH_SORTING = 500


class RefitConfig(NamedTuple):
    scatter: float = 0.6
    """The share of each labelled post that goes to random slots, so that chance topics dissolve."""
    new_post_scatter: float = 0.01
    """The same for the posts of a new event, which should hold together."""
    duplicate_overlap: float = 0.7
    """Two slots whose words overlap this much are one topic, however few topics that leaves."""


class AdmittedBatch(NamedTuple):
    first: int
    """Where the batch starts in the window. After a warm start it is the whole window."""
    sweeps: Sequence[Sweep]
    novelty: Array
    edges: Sequence[Edge]
    retired_ids: Sequence[int]
    kept_ids: Array = np.zeros(0, np.int32)
    """For each of the first posts, the topic that it must keep, or 0."""
    merge_down_to: int | None = None
    """In a refit, how many slots may remain after half the sweeps, besides new events'."""


class SampledBatch(NamedTuple):
    admitted: AdmittedBatch
    mixtures: SlotMixtures
    merged_ids: Sequence[int]


@dataclass(frozen=True)
class OnlineTopicModel:
    """`core/assembly.py` chooses the parts. Any of the last three may be left out."""

    window_size: int
    window: Window
    slots: TopicSlots
    counts: TopicCounts
    random: RandomState
    sampler: Sampler
    planner: SweepPlanner
    labeller: Labeller
    top_words: TopWords
    refit_config: RefitConfig
    tracker: TopicTracker | None = None
    spam_filter: SpamFilter | None = None
    user_graph: UserGraph | None = None

    @property
    def today(self) -> int:
        return self.tracker.clock.today if self.tracker else NEVER

    def learnable(self, batch: Batch) -> Array:
        """Marks the posts that may enter the window. The rest are only to be labelled."""
        if self.tracker:
            return self.tracker.clock.learnable(batch, self.window_size)
        return np.ones(batch.size, np.bool_)

    def admit(self, batch: Batch) -> AdmittedBatch:
        """Add posts to the window, in place of its oldest if it is full."""
        excess = min(len(self.window), len(self.window) + batch.size - self.window_size)
        if excess > 0:
            self._drop_oldest(excess)
        first = len(self.window)
        novelty, edges = self._append(batch)
        retired_ids = self._start_topics(first)
        return AdmittedBatch(first, self.planner.for_arrivals(first), novelty, edges, retired_ids)

    def warm_start(self, batch: Batch, start: WarmStart) -> AdmittedBatch:
        """Fill an empty model with posts, of which the first already have topics."""
        known = start.topic_ids
        carried_ids = sorted(set(start.live_ids).intersection(known.tolist()))[: self.slots.width]
        retired_ids = sorted(set(start.live_ids).difference(carried_ids))
        carried_slots = self.slots.adopt(carried_ids, start.next_id)

        old = np.arange(len(known))
        novelty, edges = self._append(batch.take(old))
        old_slots = self.slots.slots_of(known)
        self.window.posts.topic_id[:] = known
        self.window.posts.counted[(old_slots < 0) & (known > 0)] = 0
        if self.tracker:
            self.tracker.catch_up()
        if start.fit is Fit.REFIT:
            self.slots.is_open[:] = 1
        scatter = self.refit_config.scatter if start.fit is Fit.REFIT else 0.0
        self.counts.assign(old, old_slots, self.random, scatter)

        new = np.arange(len(known), batch.size)
        if len(new):
            new_novelty, new_edges = self._append(batch.take(new))
            novelty = np.concatenate([novelty, new_novelty])
            edges += [(edge[0] + len(old), *edge[1:]) for edge in new_edges]
            if len(old):
                every_word = np.arange(len(self.window.words.names), dtype=np.int32)
                self.top_words.rank(every_word, carried_slots)
                retired_ids += self._start_topics(len(old))
            self.counts.assign(new, None, self.random, self.refit_config.new_post_scatter)

        keeps_topic = (self.slots.slots_of(known) < 0) | (start.fit is Fit.RESTORE)
        # Topics beyond the usual number are earlier events', and stay.
        wanted = max(self.slots.topics, len(carried_ids))
        return AdmittedBatch(
            first=0,
            sweeps=self.planner.for_warm_start(start.fit),
            novelty=novelty,
            edges=edges,
            retired_ids=retired_ids,
            kept_ids=np.where(keeps_topic, known, 0).astype(np.int32),
            merge_down_to=wanted if start.fit is Fit.REFIT else None,
        )

    def sample(self, admitted: AdmittedBatch) -> SampledBatch:
        """Run the sweeps and label the posts. Counts change in place, and no array moves."""
        sweeps = admitted.sweeps
        merged_ids: list[int] = []
        if admitted.merge_down_to is not None:
            half = len(sweeps) // 2
            self.sampler.run(sweeps[:half])
            merged_ids = self._merge_slots(admitted.merge_down_to)
            sweeps = sweeps[half:]
        self.sampler.run(sweeps)
        usable = (self.slots.ids > 0) | self._event_slots() | self.counts.substantial()
        mixtures = self.labeller.label_arrivals(admitted.first, usable)
        return SampledBatch(admitted, mixtures, merged_ids)

    def finish(self, sampled: SampledBatch) -> BatchResult:
        window, admitted, mixtures = self.window, sampled.admitted, sampled.mixtures
        first = admitted.first
        is_whole_window = first == 0
        kept = admitted.kept_ids.nonzero()[0]
        mixtures.slots[kept] = -1
        mixtures.probabilities[kept] = 0

        leaders = mixtures.slots[:, 0]
        leading_slots = np.bincount(leaders[leaders >= 0]).nonzero()[0]
        self.slots.give_ids(leading_slots)
        labels = self._with_ids(mixtures)
        window.posts.topic_id[first:] = labels.topic_ids[:, 0]
        window.posts.topic_id[kept] = admitted.kept_ids[kept]

        described = self.slots.ids.nonzero()[0] if is_whole_window else leading_slots
        words = window.tokens.word[window.tokens_from(first)]
        self.top_words.rank(
            np.unique(words) if len(words) > _TOKENS_WORTH_SORTING else words, described
        )
        top_words = {
            int(self.slots.ids[slot]): self.top_words.of(slot) for slot in described.tolist()
        }

        retired_ids = [*admitted.retired_ids, *sampled.merged_ids]
        if self.tracker:
            self.tracker.note_labels(first)
            endings = self.tracker.review(top_words, now=is_whole_window)
            retired_ids += self._apply_endings(endings)
            for ending in endings:
                if ending.words_before_drift:
                    top_words[ending.topic_id] = ending.words_before_drift
        profiles = self.user_graph.profiles(window.posts.author[first:]) if self.user_graph else {}
        return BatchResult(
            labels, admitted.novelty, admitted.edges, top_words, retired_ids, profiles
        )

    def infer(
        self, words: Bags, users: Sequence[str | None] | None = None, *, must_label: bool = False
    ) -> Labels:
        """Label texts and change nothing. With `must_label`, even unknown words get a topic."""
        texts = self._as_texts(words, users)
        return self._with_ids(
            self.labeller.label_texts(texts, self.slots.ids > 0, must_label=must_label)
        )

    def mixtures(self, words: Bags, users: Sequence[str | None] | None = None) -> Array:
        """Each text's probability of every open slot, as (texts, slots)."""
        texts = self._as_texts(words, users)
        return self.labeller.label_texts(texts, self.slots.is_open > 0, dense=True).dense

    def _as_texts(self, words: Bags, users: Sequence[str | None] | None) -> Texts:
        rows = self.window.words.find(words.terms)[words.ids]
        return Texts(words.starts, rows, self.window.users.find(users or [None] * words.posts))

    def _with_ids(self, mixtures: SlotMixtures) -> Labels:
        ids = np.where(mixtures.slots >= 0, self.slots.ids[mixtures.slots], 0)
        probabilities = mixtures.probabilities
        if np.count_nonzero(ids) < np.count_nonzero(mixtures.slots >= 0):
            # A slot that has led no post has no id to report, so the later ones move up.
            order = (ids == 0).argsort(axis=1, kind="stable")
            probabilities = np.take_along_axis(np.where(ids > 0, probabilities, 0), order, 1)
            ids = np.take_along_axis(ids, order, 1)
        return Labels(ids, probabilities, mixtures.word_topic_share)

    def _append(self, batch: Batch) -> tuple[Array, list[Edge]]:
        """Put posts in the window with nothing assigned. Returns their novelty and edges."""
        first = len(self.window)
        if self.tracker:
            self.tracker.clock.advance()
        self.window.append(batch)
        if self.tracker:
            self.window.posts.timely[first:] = self.tracker.clock.timely(first)
        novelty = (
            self.spam_filter.screen(batch) if self.spam_filter else np.ones(batch.size, np.float32)
        )
        self.sampler.admit(first)
        edges = [*batch.edges, *hashtag_edges(self.window, first)]
        if self.user_graph:
            self.user_graph.connect((batch.users[edge[0]], *edge[1:]) for edge in edges)
        return novelty, edges

    def _drop_oldest(self, posts: int) -> None:
        self.counts.withdraw(np.arange(posts))
        if self.tracker:
            self.tracker.before_dropping(posts)
        if self.user_graph:
            self.user_graph.before_dropping(posts)
        self.window.drop(posts)
        self.top_words.drop_unused_words()

    def _event_slots(self) -> Array:
        return self.tracker.event_slots() if self.tracker else np.zeros(self.slots.width, np.bool_)

    def _start_topics(self, first: int) -> list[int]:
        """Returns the ids that retired to make room."""
        return self._apply_endings(self.tracker.start_topics(first)) if self.tracker else []

    def _apply_endings(self, endings: Sequence[Ending]) -> list[int]:
        for ending in endings:
            if not ending.words_before_drift:
                self.labeller.clear(ending.slot)
        return [ending.topic_id for ending in endings if ending.topic_id]

    def _merge_slots(self, wanted: int) -> list[int]:
        """Returns the ids that merged into another."""
        ids = self.slots.ids
        mergeable = (self.slots.is_open > 0) & ~self._event_slots()
        overlap = self.refit_config.duplicate_overlap
        targets = merge_targets(self.counts.word_topic_count, mergeable, wanted, overlap)
        merged_ids = []
        for slot in (targets != np.arange(len(targets))).nonzero()[0].tolist():
            if ids[slot] and ids[targets[slot]]:
                merged_ids.append(int(ids[slot]))
            elif ids[slot]:
                ids[targets[slot]] = ids[slot]
            ids[slot] = 0
            self.slots.close_if_surplus(slot)
            if self.tracker:
                self.tracker.clear(slot)
        self.counts.merge(targets)
        return merged_ids

    def digest(self) -> int:
        """Changes if a replay strays from the first run."""
        parts = (self.counts.topic_count, self.slots.ids, self.random.cell)
        return crc32(b"".join(part.tobytes() for part in parts))

    def _parts(self) -> dict[str, Saved | None]:
        """The window is first, since other parts keep columns beside its vocabularies."""
        return {
            "window": self.window,
            "slots": self.slots,
            "random": self.random,
            "planner": self.planner,
            "labeller": self.labeller,
            "top_words": self.top_words,
            "tracker": self.tracker,
            "spam_filter": self.spam_filter,
            "user_graph": self.user_graph,
        }

    def state(self) -> State:
        return state_of(self._parts())

    def restore(self, state: State) -> None:
        restore_parts(self._parts(), state)
        self.counts.add(np.arange(len(self.window)))
