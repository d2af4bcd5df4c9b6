"""What is kept of an event. The storage layer reads this too, so it imports no NumPy."""

from dataclasses import dataclass, field
from typing import NamedTuple

QUIET_DAYS = 3
"""An event is over when it has been quiet for longer. The view `events` has the same number."""

# A main key has this share of the leading key's surprise, or this much of its own. Lesser ones,
# such as 去世, may also belong to other stories.
_MAIN_KEY_SHARE = 0.25
_MAIN_KEY_SURPRISE = 25
# Were events matched by all their keys, a large one would gather story after story.
_LEADING_KEYS = 3
_NAME_WORDS = 3


class KeyWord(NamedTuple):
    """A word that has burst, and by which posts join its event."""

    usual_rate: float
    """From before the burst, since a long story would otherwise become usual."""
    surprise: float
    """The greatest that it has reached."""
    day: int
    """The last on which several of the event's authors used it."""


@dataclass(eq=False)
class Event:
    id: int
    first_day: int
    last_day: int
    """The last on which several authors wrote of it."""
    keys: dict[str, KeyWord]
    name: str = ""
    words: list[str] = field(default_factory=list)
    named_at_posts: int = 0
    """Its size when its name and words were last chosen."""
    main_keys: list[str] = field(init=False)
    """The strong ones, and those that hold one, as 圣诞礼物 holds 圣诞."""
    leading_keys: list[str] = field(init=False)
    """What the story is about, for as long as it lasts."""

    def __post_init__(self) -> None:
        self.set_keys(self.keys)

    def set_keys(self, keys: dict[str, KeyWord]) -> None:
        self.keys = keys
        ranked = sorted(keys, key=lambda word: (-keys[word].surprise, word))
        lead = keys[ranked[0]].surprise if ranked else 0
        least = min(_MAIN_KEY_SHARE * lead, _MAIN_KEY_SURPRISE)
        strong = [word for word in ranked if keys[word].surprise >= least]
        self.leading_keys = strong[:_LEADING_KEYS]
        weak = ranked[len(strong) :]
        self.main_keys = strong + [word for word in weak if any(map(word.__contains__, strong))]

    def is_open_on(self, day: int) -> bool:
        """Days before its first matter when late posts are looked at."""
        return self.first_day - QUIET_DAYS <= day <= self.last_day + QUIET_DAYS

    def drop_quiet_keys(self, day: int) -> bool:
        """The leading ones stay. Returns whether any went."""
        kept = {
            word: key
            for word, key in self.keys.items()
            if day <= key.day + QUIET_DAYS or word in self.leading_keys
        }
        if len(kept) == len(self.keys):
            return False
        self.set_keys(kept)
        return True


@dataclass
class Findings:
    """What is to be stored."""

    detected_by: dict[int, int] = field(default_factory=dict)
    """For each new event, the seq of the post that made it one."""
    changed: dict[int, Event] = field(default_factory=dict)
    members: dict[int, int] = field(default_factory=dict)
    """The event of each post that has joined one, by its seq."""
    merged: dict[int, int] = field(default_factory=dict)
    """For each event that has turned out to be part of an earlier one, that one."""
    next_id: int = 0
    """The id for the next new event, if any has been given."""
    watched: dict[int, list[int]] = field(default_factory=dict)
    """The seqs that each watch matches."""
    surges: list[tuple[int, int]] = field(default_factory=list)
    """Each watch that has begun to surge, and the seq of the post that showed it."""
    surging_on: dict[int, int] = field(default_factory=dict)
    """The last day on which each watch has been seen to surge."""
    late_days: list[int] = field(default_factory=list)
    """The day of each post that came too late to be looked at in its place."""

    def note_merge(self, merged: int, kept: int) -> None:
        del self.changed[merged]
        for ids in (self.members, self.merged):
            ids.update({key: kept for key, event_id in ids.items() if event_id == merged})
        # One that was never stored leaves no trace.
        if self.detected_by.pop(merged, None) is None:
            self.merged[merged] = kept


def name_from(words: list[str]) -> str:
    return " ".join(words[:_NAME_WORDS])
