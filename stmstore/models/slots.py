"""Which columns of the counts are in use, and which topic id each stands for."""

from collections.abc import Sequence

import numpy as np

from ..arrays.bags import Array, State
from ..arrays.simd import padded


class TopicSlots:
    """A slot is a column of the counts. It gets a topic id with the first post that it leads."""

    def __init__(self, topics: int, spare: int) -> None:
        """`topics` slots are open. The `spare` ones, and the padding, are kept for events."""
        self.topics = topics
        self.width = padded(topics + spare)
        self.is_open = (np.arange(self.width) < topics).astype(np.float32)
        """1 for the slots that a draw may choose, as floats so that it scales their weights."""
        self.allowed = np.ones((2, self.width), np.float32)
        """The slots that words may ever take, and those that biterms may."""
        self.least_open = topics
        """An emptied slot stays open to make up this number, and the sampler fills it again."""
        self.ids = np.zeros(self.width, np.int32)
        self.next_id = 1
        self._ids_follow_slots = False

    @classmethod
    def two_models(cls, topics: int) -> TopicSlots:
        """Words take the first `topics` slots and biterms the next, so that they never meet."""
        slots = cls(topics, spare=topics)
        slots.is_open[: 2 * topics] = 1
        slots.allowed[0, topics:] = 0
        slots.allowed[1, :topics] = 0
        # An id is then its slot plus one, which keeps it with its own model.
        slots._ids_follow_slots = True
        return slots

    def slots_of(self, ids: Array) -> Array:
        """The slot of each id, or -1 for one that is retired."""
        order = self.ids.argsort()
        ranks = np.minimum(self.ids.searchsorted(ids, sorter=order), self.width - 1)
        slots = order[ranks]
        return np.where((self.ids[slots] == ids) & (ids > 0), slots, -1)

    def give_ids(self, slots: Array) -> None:
        """Those of the slots that have no id get a new one. No id is ever used twice."""
        for slot in slots[self.ids[slots] == 0].tolist():
            if self._ids_follow_slots:
                self.ids[slot] = slot + 1
            else:
                self.ids[slot] = self.next_id
                self.next_id += 1

    def adopt(self, ids: Sequence[int], next_id: int) -> Array:
        """Open a slot for each topic of an earlier model, and return those slots."""
        slots = np.array(ids, np.int64) - 1 if self._ids_follow_slots else np.arange(len(ids))
        self.ids[slots] = ids
        self.is_open[slots] = 1
        self.next_id = next_id
        return slots

    def close_if_surplus(self, slot: int) -> None:
        self.is_open[slot] = 1 if self.is_open.sum() <= self.least_open else 0

    def keep_open(self, in_use: Array, least: int) -> None:
        """Open the slots that `in_use` marks, and others only to make up `least`."""
        self.least_open = least
        self.is_open[:] = in_use
        missing = max(least - np.count_nonzero(in_use), 0)
        self.is_open[(~in_use).nonzero()[0][:missing]] = 1

    def state(self) -> State:
        return {
            "is_open": self.is_open.copy(),
            "ids": self.ids.copy(),
            "next_id": self.next_id,
            "least_open": self.least_open,
        }

    def restore(self, state: State) -> None:
        self.is_open[:] = state["is_open"]
        self.ids[:] = state["ids"]
        self.next_id = state["next_id"]
        self.least_open = state["least_open"]
