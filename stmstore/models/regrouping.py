"""Fit new groups of posts to the slots, so that a topic that is found again keeps its id."""

from math import sqrt
from typing import NamedTuple

import numpy as np

from ..arrays.bags import Array
from .window import NO_SLOT


class RegroupConfig(NamedTuple):
    posts_per_topic: float = 80
    """A window has room for a topic for each so many posts..."""
    topics_per_root: float = 0.5
    """...or, if that is more, for this many times the root of its posts: 5 for 100."""
    same_topic_share: float = 0.2
    """A group is a former topic if they share this much of their posts, by Dice's coefficient."""
    merged_share: float = 0.5
    """Otherwise, a topic has merged into the group that takes this much of it."""

    def topics_for(self, posts: int, most: int) -> int:
        room = max(posts / self.posts_per_topic, self.topics_per_root * sqrt(posts))
        return max(1, min(most, round(room)))


class Regrouping(NamedTuple):
    homes: Array
    """(posts,): each post's new home slot."""
    ended: dict[int, int]
    """The slots whose topics are over, and the slot that each merged into, or NO_SLOT."""


def fit_to_slots(
    homes: Array, groups: Array, may_change: Array, config: RegroupConfig
) -> Regrouping:
    """`homes` and `groups` are (posts,). Slots that `may_change` does not mark keep their posts."""
    width, group_count = len(may_change), int(groups.max()) + 1
    stays = (homes != NO_SLOT) & ~may_change[homes]
    in_both = (homes != NO_SLOT) & (groups != NO_SLOT) & ~stays
    pairs = homes[in_both].astype(np.int64) * group_count + groups[in_both]
    shared = np.bincount(pairs, minlength=width * group_count).reshape(width, group_count)
    slot_sizes, group_sizes = shared.sum(axis=1), shared.sum(axis=0)
    dice = 2 * shared / np.maximum(slot_sizes[:, None] + group_sizes, 1)

    slot_of_group = np.full(group_count, NO_SLOT)
    while dice.max(initial=0) >= config.same_topic_share:
        slot, group = divmod(int(dice.argmax()), group_count)
        slot_of_group[group] = slot
        dice[slot] = dice[:, group] = 0

    is_free = may_change.copy()
    is_free[slot_of_group[slot_of_group != NO_SLOT]] = False
    free_slots = is_free.nonzero()[0]
    # A group that mostly stays where it is would leave only a scrap.
    is_grouped = groups != NO_SLOT
    is_free_to_move = np.bincount(groups[is_grouped], np.where(stays, -1, 1)[is_grouped]) > 0
    new_groups = ((slot_of_group == NO_SLOT) & is_free_to_move).nonzero()[0][: len(free_slots)]
    slot_of_group[new_groups] = free_slots[: len(new_groups)]

    ended = {}
    for slot in free_slots.tolist():
        has_merged = shared[slot].max(initial=0) > config.merged_share * slot_sizes[slot]
        ended[slot] = int(slot_of_group[shared[slot].argmax()]) if has_merged else NO_SLOT
    new_homes = np.append(slot_of_group, NO_SLOT)[groups]
    return Regrouping(np.where(stays, homes, new_homes), ended)
