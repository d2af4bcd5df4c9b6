"""Start a topic for each event, and end those that merge, fade or drift."""

import numpy as np

from .bursts import EVENT_POSTS, Burst, BurstDetector
from .clock import StreamClock
from .counting import CountedWindow
from .merging import merge_slots
from .terms import Lesson, Recipe
from .topics import Topics

_DEFINING_WORDS = 5


class LifeCycle(CountedWindow):
    def __init__(self, recipe: Recipe, slots: int | None) -> None:
        super().__init__(recipe, slots)
        self.topics = Topics(self.width, recipe.topics)
        self._bursts = BurstDetector(self.window)
        self.clock = StreamClock(self.window)
        self._events_carried = 0
        self._recent = np.zeros(self.width, np.float32)
        """Each slot's share of the latest posts."""
        self._kept = np.zeros(0, np.int32)
        """In a fresh start, the topic that each post must keep, or 0."""
        self._lesson = Lesson()

    def _greet_events(self, first: int) -> None:
        if not self.recipe.adaptive:
            return
        for burst in self._bursts.scan(first):
            if not self._is_known(burst):
                self._start_topic(burst)

    def _is_known(self, burst: Burst) -> bool:
        topics = self.topics
        return bool((topics.top[topics.established(), :_DEFINING_WORDS] == burst.word).any())

    def _start_topic(self, burst: Burst) -> None:
        topics, now = self.topics, self.window.posts.head + burst.at
        newborn = (topics.born_at >= 0) & ((now - topics.born_at < EVENT_POSTS) | (topics.ids == 0))
        slot = topics.slot_for_event(self.open, self.totals, ~newborn)
        if slot < 0:
            return
        self._clear(slot)
        self.open[slot], topics.born_at[slot] = 1, now
        topics.busy_on[slot] = self.window.posts["day"][burst.at]
        posts = burst.posts[self.window.posts["counted"][burst.posts] > 0]
        self._assign(posts, np.full(len(posts), slot))

    def _clear(self, slot: int) -> None:
        """Retire a slot's topic. Its posts stop counting, so that they seep into no other."""
        window, topic = self.window, int(self.topics.ids[slot])
        if topic:
            self._lesson.retired.append(topic)
            posts = (window.posts["label"] == topic).nonzero()[0]
            self._count(posts, -1)
            window.posts["counted"][posts] = 0
            self._kept[posts[posts < len(self._kept)]] = topic
        if self.totals[slot]:
            self._unassign(slot)
        self.topics.end(slot)
        self.topics.top[slot], self._recent[slot] = -1, 0

    def _review(self) -> None:
        topics, lesson = self.topics, self._lesson
        self.clock.advance()
        for slot in topics.faded(self.clock.today).tolist():
            self._clear(slot)
            self.open[slot] = self.open.sum() <= self.recipe.topics
        for slot in topics.ids.nonzero()[0].tolist():
            topic = int(topics.ids[slot])
            if topic in lesson.words and topics.has_drifted(slot, lesson.words[topic]):
                lesson.words[topic] = topics.anchors[slot]
                lesson.retired.append(topic)
                topics.end(slot)

    def _merge(self) -> None:
        topics, events = self.topics, self.topics.born_at >= 0
        homes = merge_slots(
            self.counts[: len(self.window.words.names)], self.open, self.recipe.topics + self._events_carried, events
        )
        for slot in (homes != np.arange(self.width)).nonzero()[0].tolist():
            if topics.ids[slot] and not topics.ids[homes[slot]]:
                topics.ids[homes[slot]] = topics.ids[slot]
            elif topics.ids[slot]:
                self._lesson.retired.append(int(topics.ids[slot]))
            topics.end(slot)
            self.open[slot] = self.open.sum() <= self.recipe.topics
        self._move_slots(homes)

    def _evict(self, posts: int) -> None:
        if posts > 0:
            self._count(np.arange(posts), -1)
            slots = self.topics.slots_of(self.window.posts["label"][:posts])
            np.subtract.at(self.topics.members, slots[slots >= 0], 1)
            self.window.drop(posts)
            self.topics.drop_unused_words(self.window.words["uses"])
