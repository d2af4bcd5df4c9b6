"""The life of a topic: born of an event, and retired when it fades or drifts."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ..arrays.bags import Array, State
from ..arrays.saving import Saved, restore_parts, state_of
from .activity import ActivityConfig, TopicActivity
from .bursts import Burst, BurstConfig, BurstDetector
from .changes import ChangeKind, TopicChange, WordWeights
from .clock import StreamClock
from .counts import TopicCounts
from .randomness import RandomState
from .semantics import Semantics
from .slots import TopicSlots
from .top_words import TopWords
from .window import NO_SLOT, Window

_NOT_AN_EVENT = -1


class TrackerConfig(NamedTuple):
    established_posts: int = 30
    """With this many posts, a topic's top words are steady enough to say what it means."""
    defining_words: int = 5
    """A burst of one of a topic's first words is that topic, and no new one."""
    same_meaning_overlap: float = 0.3
    """A topic has drifted once its top words share less of their weight with its early ones..."""
    same_meaning_cosine: float = 0.3
    """...unless the word vectors still place those this near to it."""
    review_posts: int = 250
    """Posts between two checks for fading and drift, which would slow a trickle of single posts."""
    bursts: BurstConfig = BurstConfig()
    activity: ActivityConfig = ActivityConfig()


class Ending(NamedTuple):
    """A slot has lost its topic, or been taken for a new one."""

    slot: int
    change: TopicChange
    """Its `topic_id` is 0 if the slot had none."""
    words_before_drift: WordWeights | None = None
    """Given if the slot keeps its counts, and carries on under a new id."""


class TopicTracker:
    def __init__(
        self,
        config: TrackerConfig,
        window: Window,
        slots: TopicSlots,
        counts: TopicCounts,
        top_words: TopWords,
        semantics: Semantics | None,
        random: RandomState,
    ) -> None:
        self.config = config
        self.clock = StreamClock(window)
        self._window = window
        self._slots = slots
        self._counts = counts
        self._top_words = top_words
        self._semantics = semantics
        self._random = random
        self._bursts = BurstDetector(config.bursts, window)
        self._activity = TopicActivity(config.activity, slots)
        self._born_at = np.full(slots.width, _NOT_AN_EVENT, np.int64)
        """The number in the stream of the post at which an event took each slot."""
        self._early_words: list[WordWeights] = [[] for _ in range(slots.width)]
        self._reviewed_at = 0

    def event_slots(self) -> Array:
        marks: Array = self._born_at != _NOT_AN_EVENT
        return marks

    def newborn_slots(self, position: int) -> Array:
        """Marks the slots that an event took shortly before this post of the window."""
        age = self._window.posts.head + position - self._born_at
        is_new = (age < self.config.bursts.event_posts) | (self._slots.ids == 0)
        marks: Array = self.event_slots() & is_new
        return marks

    def catch_up(self, early_words: Mapping[int, WordWeights]) -> None:
        """Take in a window of posts that already have their topics, and start no topic for them."""
        self._early_words = [early_words.get(topic, []) for topic in self._slots.ids.tolist()]
        self._note_posts(0)
        self._bursts.scan(0)

    def start_topics(self, first: int) -> list[Ending]:
        """Give a slot to each new event among the window's posts from `first` on."""
        endings = []
        for burst in self._bursts.scan(first):
            slot = None if self._is_known(burst) else self._slot_for(burst)
            if slot is not None:
                endings.append(self._empty(slot))
                self._start_topic(burst, slot)
        return endings

    def _established(self) -> Array:
        has_posts = self._window.posts_by_home(self._slots.width) >= self.config.established_posts
        marks: Array = (self._slots.ids > 0) & has_posts
        return marks

    def _is_known(self, burst: Burst) -> bool:
        defining = self._top_words.rows[self._established(), : self.config.defining_words]
        return bool((defining == burst.word).any())

    def _slot_for(self, burst: Burst) -> int | None:
        """An unused open slot, else a quiet topic's, else a spare one, else the idlest topic's."""
        is_home = self._window.posts_by_home(self._slots.width) > 0
        unnamed = (self._slots.ids == 0) & ~is_home
        newborn = self.newborn_slots(burst.at)
        for choice in (
            unnamed & (self._slots.is_open > 0),
            self._activity.quiet(),
            unnamed,
            ~newborn,
        ):
            slots = (choice & ~newborn).nonzero()[0]
            if len(slots):
                sizes, activity = (
                    self._counts.topic_count[slots],
                    self._activity.recent_share[slots],
                )
                return int(slots[np.lexsort((sizes, activity))[0]])
        return None

    def _start_topic(self, burst: Burst, slot: int) -> None:
        posts = self._window.posts
        self._slots.is_open[slot] = 1
        self._born_at[slot] = posts.head + burst.at
        self._activity.last_busy_day[slot] = posts.day[burst.at]
        members = burst.posts[posts.counted[burst.posts] > 0]
        posts.home_slot[members] = slot
        self._counts.assign(members, np.full(len(members), slot), self._random)

    def _empty(self, slot: int) -> Ending:
        """Retire a slot's topic. Its posts stop counting, so that they seep into no other."""
        topic_id = int(self._slots.ids[slot])
        posts = self._window.posts
        members = (posts.home_slot == slot).nonzero()[0]
        posts.home_slot[members] = NO_SLOT
        if topic_id:
            self._counts.withdraw(members)
            posts.counted[members] = 0
        if self._counts.topic_count[slot]:
            self._counts.clear(slot)
        self._top_words.clear(slot)
        self._slots.ids[slot] = 0
        self.clear(slot)
        return Ending(slot, TopicChange(topic_id, ChangeKind.RETIREMENT))

    def clear(self, slot: int) -> None:
        """Forget the past of a slot whose topic has ended."""
        self._activity.clear(slot)
        self._born_at[slot] = _NOT_AN_EVENT
        self._early_words[slot] = []

    def note_labels(self, first: int) -> None:
        """The window's posts from `first` on have their topics."""
        # An event that led no post has come to nothing.
        self._born_at[self._slots.ids == 0] = _NOT_AN_EVENT
        if first == 0:
            self._activity.forget_posts()
        self._note_posts(first)

    def _note_posts(self, first: int) -> None:
        posts = self._window.posts
        self._activity.add(posts.home_slot[first:], posts.day[first:], posts.timely[first:])

    def is_review_due(self) -> bool:
        return self._window.posts.tail - self._reviewed_at >= self.config.review_posts

    def retire_faded(self) -> list[Ending]:
        """Retire the topics that have been quiet for weeks, or have no post left in the window."""
        self._reviewed_at = self._window.posts.tail
        self.clock.advance()
        is_empty = self._window.posts_by_home(self._slots.width) == 0
        is_over = (self._slots.ids > 0) & (self._activity.faded(self.clock.today) | is_empty)
        endings = []
        for slot in is_over.nonzero()[0].tolist():
            endings.append(self._empty(slot))
            self._slots.close_if_surplus(slot)
        return endings

    def retire_drifted(self, top_words: Mapping[int, WordWeights]) -> list[Ending]:
        """Give a new id to each slot that has drifted to these `top_words`, which are by slot."""
        ids = self._slots.ids
        endings = []
        for slot, words in top_words.items():
            early_words = self._early_words[slot]
            if ids[slot] and early_words and not self._mean_the_same(slot, early_words, words):
                former_id = int(ids[slot])
                ids[slot] = 0
                self._slots.give_ids(np.array([slot]))
                self._early_words[slot] = []
                change = TopicChange(former_id, ChangeKind.DRIFT, int(ids[slot]))
                endings.append(Ending(slot, change, early_words))
        return endings

    def _mean_the_same(self, slot: int, early_words: WordWeights, words: WordWeights) -> bool:
        if _overlap(early_words, words) >= self.config.same_meaning_overlap:
            return True
        nearness = self._semantics.nearness(early_words, slot) if self._semantics else 0
        return nearness >= self.config.same_meaning_cosine

    def note_early_words(self, top_words: Mapping[int, WordWeights]) -> dict[int, WordWeights]:
        """Fix the meaning of the topics that have become established, and return it by id."""
        established = self._established()
        noted = {}
        for slot, words in top_words.items():
            if established[slot] and not self._early_words[slot]:
                self._early_words[slot] = noted[int(self._slots.ids[slot])] = words
        return noted

    def _parts(self) -> dict[str, Saved]:
        return {"clock": self.clock, "bursts": self._bursts, "activity": self._activity}

    def state(self) -> State:
        return {
            **state_of(self._parts()),
            "born_at": self._born_at.copy(),
            "early_words": list(self._early_words),
            "reviewed_at": self._reviewed_at,
        }

    def restore(self, state: State) -> None:
        restore_parts(self._parts(), state)
        self._born_at[:] = state["born_at"]
        self._early_words = [
            [(word, weight) for word, weight in words] for words in state["early_words"]
        ]
        self._reviewed_at = state["reviewed_at"]


def _overlap(first: WordWeights, second: WordWeights) -> float:
    """The weight that two lists share, from 0 to 1."""
    shares = _normalised(second)
    return sum(min(share, shares.get(word, 0)) for word, share in _normalised(first).items())


def _normalised(words: WordWeights) -> dict[str, float]:
    total = sum(weight for _, weight in words)
    return {word: weight / total for word, weight in words}
