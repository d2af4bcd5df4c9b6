"""The online topic model: it holds the parts, and takes a batch through them.

Learning has three steps, so that the long middle one can run on another thread. `admit` or
`warm_start` puts the posts in the window, `sample` runs the Gibbs sweeps without the GIL, and
`finish` names and describes the topics. Each step hands the next all that it needs.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple
from zlib import crc32

import numpy as np

from ..arrays.bags import Array, Bags, State
from ..arrays.saving import Saved, restore_parts, state_of
from .batch import Batch, BatchResult, Edge, Fit, Labels, WarmStart
from .changes import ChangeKind, TopicChange, WordWeights
from .clock import NEVER
from .counts import TopicCounts
from .hashtag_edges import hashtag_edges
from .labellers.base import Labeller, SlotMixtures, Texts
from .randomness import RandomState
from .refitting import Refitter, Refresh
from .samplers.base import Sampler
from .semantics import Semantics
from .slots import TopicSlots
from .spam import SpamFilter
from .sweeps import SweepPlanner
from .top_words import TopWords
from .tracker import Ending, TopicTracker
from .user_graph import UserGraph
from .window import NO_SLOT, Window

# With more tokens than this, it pays to rank each distinct word only once.
_TOKENS_WORTH_SORTING = 500


class AdmittedBatch(NamedTuple):
    first: int
    """Where the batch starts in the window. After a warm start it is the whole window."""
    novelty: Array
    edges: Sequence[Edge]
    endings: Sequence[Ending]
    keeps_label: Array
    """(posts,)"""
    next_id: int
    """The first id that this batch may give."""
    fit: Fit | None = None
    """The kind of warm start, if this is one."""
    old_posts: int = 0
    """In a warm start, how many of the first posts were learned before."""


class SampledBatch(NamedTuple):
    admitted: AdmittedBatch
    mixtures: SlotMixtures
    endings: Sequence[Ending] = ()
    refresh: Refresh | None = None
    """It is taken up in `finish`, since `infer` may be reading the model during `sample`."""


@dataclass(frozen=True)
class OnlineTopicModel:
    """`core/assembly.py` chooses the parts. Any of the last four may be left out."""

    window_size: int
    window: Window
    slots: TopicSlots
    counts: TopicCounts
    random: RandomState
    sampler: Sampler
    planner: SweepPlanner
    labeller: Labeller
    top_words: TopWords
    refitter: Refitter
    semantics: Semantics | None = None
    tracker: TopicTracker | None = None
    spam_filter: SpamFilter | None = None
    user_graph: UserGraph | None = None

    @property
    def today(self) -> int:
        return self.tracker.clock.today if self.tracker else NEVER

    @property
    def synonyms(self) -> Mapping[str, str]:
        return self.semantics.synonyms if self.semantics else {}

    def learnable(self, batch: Batch) -> Array:
        """Marks the posts that may enter the window. The rest are only to be labelled."""
        if self.tracker:
            return self.tracker.clock.learnable(batch, self.window_size)
        return np.ones(batch.size, np.bool_)

    def admit(self, batch: Batch) -> AdmittedBatch:
        """Add posts to the window, in place of its oldest if it is full."""
        leaving = min(len(self.window), len(self.window) + batch.size - self.window_size)
        if leaving > 0:
            self._drop_oldest(leaving)
        first = len(self.window)
        novelty, edges = self._append(batch)
        endings = self._start_topics(first)
        return AdmittedBatch(
            first, novelty, edges, endings, np.zeros(batch.size, np.bool_), self.slots.next_id
        )

    def warm_start(self, batch: Batch, start: WarmStart) -> AdmittedBatch:
        """Fill an empty model with posts, of which the first already have topics."""
        known = start.topic_ids
        carried_ids = sorted(set(start.live_ids).intersection(known.tolist()))[: self.slots.width]
        endings = [
            Ending(NO_SLOT, TopicChange(topic_id, ChangeKind.RETIREMENT))
            for topic_id in sorted(set(start.live_ids).difference(carried_ids))
        ]
        carried_slots = self.slots.adopt(carried_ids, start.next_id)

        old = np.arange(len(known))
        novelty, edges = self._append(batch.take(old))
        homes = self.slots.slots_of(known)
        has_retired = (homes == NO_SLOT) & (known > 0)
        self.window.posts.home_slot[:] = homes
        self.window.posts.counted[has_retired] = 0
        if self.tracker:
            self.tracker.catch_up(start.early_words)
        self.counts.assign(old, homes, self.random)

        new = np.arange(len(known), batch.size)
        if len(new):
            new_novelty, new_edges = self._append(batch.take(new))
            novelty = np.concatenate([novelty, new_novelty])
            edges += [(edge[0] + len(old), *edge[1:]) for edge in new_edges]
            if len(old):
                every_word = np.arange(len(self.window.words.names), dtype=np.int32)
                self.top_words.rank(every_word, carried_slots)
                endings += self._start_topics(len(old))

        keeps_label = np.zeros(batch.size, np.bool_)
        keeps_label[old] = (known > 0) & (self.slots.slots_of(known) == NO_SLOT)
        keeps_label[old] |= start.fit is Fit.RESTORE
        return AdmittedBatch(
            0, novelty, edges, endings, keeps_label, start.next_id, start.fit, len(old)
        )

    def sample(self, admitted: AdmittedBatch) -> SampledBatch:
        """Run the sweeps and label the posts. Counts change in place, and no array moves."""
        if admitted.fit:
            return self._fit(admitted, admitted.fit)
        self.sampler.run(self.planner.for_arrivals(admitted.first))
        mixtures = self.labeller.label_arrivals(admitted.first, self._usable_slots())
        self.window.posts.home_slot[admitted.first :] = mixtures.slots[:, 0]
        is_stale = self.semantics and self.semantics.is_stale(len(mixtures.slots))
        refresh = self.refitter.find_refresh() if is_stale else None
        return SampledBatch(admitted, mixtures, refresh=refresh)

    def _fit(self, admitted: AdmittedBatch, fit: Fit) -> SampledBatch:
        """Nobody else can reach a model that is being warm started."""
        endings = self.refitter.fit(fit, admitted.old_posts)
        mixtures = self.labeller.label_arrivals(0, self._usable_slots(), hold=fit is Fit.RELABEL)
        has_new_label = ~admitted.keeps_label
        self.window.posts.home_slot[has_new_label] = mixtures.slots[has_new_label, 0]
        return SampledBatch(admitted, mixtures, endings)

    def _usable_slots(self) -> Array:
        usable: Array = (self.slots.ids > 0) | self._event_slots() | self.counts.substantial()
        if self.semantics and self.semantics.has_vectors:
            usable |= self.slots.is_open > 0
        return usable

    def finish(self, sampled: SampledBatch) -> BatchResult:
        window, admitted, mixtures = self.window, sampled.admitted, sampled.mixtures
        first, tracker = admitted.first, self.tracker
        is_whole_window = first == 0
        mixtures.slots[admitted.keeps_label] = -1
        mixtures.probabilities[admitted.keeps_label] = 0
        leaders = mixtures.slots[:, 0]
        leading_slots = np.bincount(leaders[leaders >= 0]).nonzero()[0]
        self.slots.give_ids(leading_slots)

        described = self.slots.ids.nonzero()[0] if is_whole_window else leading_slots
        words = window.tokens.word[window.tokens_from(first)]
        by_slot = self._describe(described, words)
        endings = [*admitted.endings, *sampled.endings]
        early_words = {}
        is_reviewed = tracker is not None and (is_whole_window or tracker.is_review_due())
        # Before the posts get their ids, so that they go to the topics that they are about.
        if tracker and is_reviewed:
            if admitted.fit in (None, Fit.REFIT):
                endings += tracker.retire_drifted(by_slot)
            early_words = tracker.note_early_words(by_slot)
        labels = self._with_ids(mixtures)
        top_words = {int(self.slots.ids[slot]): words for slot, words in by_slot.items()}

        if tracker:
            tracker.note_labels(first)
        if sampled.refresh:
            endings += self.refitter.take_up(sampled.refresh)
            if sampled.refresh.survey:
                by_slot = self._describe(self.slots.is_open.nonzero()[0], window.tokens.word)
                top_words |= {int(self.slots.ids[slot]): words for slot, words in by_slot.items()}
                top_words.pop(0, None)
        if tracker and is_reviewed:
            endings += self._forget_slots(tracker.retire_faded())
        for ending in endings:
            if ending.words_before_drift:
                top_words[ending.change.topic_id] = ending.words_before_drift
        return BatchResult(
            labels=labels,
            keeps_label=admitted.keeps_label,
            novelty=admitted.novelty,
            edges=admitted.edges,
            top_words=top_words,
            early_words=early_words,
            born_ids=range(admitted.next_id, self.slots.next_id),
            changes=[ending.change for ending in endings if ending.change.topic_id],
            profiles=self.user_graph.profiles(window.posts.author[first:])
            if self.user_graph
            else {},
        )

    def _describe(self, slots: Array, words: Array) -> dict[int, WordWeights]:
        """Rank the slots' top words again, with these as candidates."""
        if len(words) > _TOKENS_WORTH_SORTING:
            words = np.bincount(words).nonzero()[0].astype(np.int32)
        self.top_words.rank(words, slots)
        return {slot: self.top_words.of(slot) for slot in slots.tolist()}

    def infer(
        self, words: Bags, users: Sequence[str | None] | None = None, encodings: Array | None = None
    ) -> Labels:
        """Label texts and change nothing."""
        texts = self._as_texts(words, users)._replace(encodings=encodings)
        return self._with_ids(self.labeller.label_texts(texts, self.slots.ids > 0))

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
        if self.user_graph:
            self.user_graph.before_dropping(posts)
        self.window.drop(posts)
        self.top_words.drop_unused_words()

    def _event_slots(self) -> Array:
        return self.tracker.event_slots() if self.tracker else np.zeros(self.slots.width, np.bool_)

    def _start_topics(self, first: int) -> list[Ending]:
        """Returns the topics that retired to make room."""
        return self._forget_slots(self.tracker.start_topics(first)) if self.tracker else []

    def _forget_slots(self, endings: list[Ending]) -> list[Ending]:
        for ending in endings:
            self.labeller.clear(ending.slot)
        if self.semantics:
            self.semantics.clear([ending.slot for ending in endings])
        return endings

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
            "semantics": self.semantics,
            "tracker": self.tracker,
            "spam_filter": self.spam_filter,
            "user_graph": self.user_graph,
        }

    def state(self) -> State:
        return state_of(self._parts())

    def restore(self, state: State) -> None:
        restore_parts(self._parts(), state)
        self.counts.add(np.arange(len(self.window)))
