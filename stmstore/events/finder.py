"""Find events: words that several authors take up at once, joined where their posts overlap."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from math import log
from typing import NamedTuple

import numpy as np

from ..arrays.bags import Array
from .event import QUIET_DAYS, Event, Findings, KeyWord
from .naming import are_related, describe
from .surprise import Surge, SurgeConfig, first_by_each_author, surge_of, surprise
from .timeline import DatedPosts, Timeline


class EventConfig(NamedTuple):
    founding_surprise: float = 10
    """A weaker burst can join an event, but starts none."""
    joining_share: float = 0.3
    """A burst joins an event if this share of its voices use one of its leading keys."""
    merging_share: float = 0.14
    """The same for one event to merge with another. It has more voices, so less is needed."""
    least_merging_voices: int = 2
    """One person may just list the day's news."""
    merging_posts: int = 300
    """An event is compared with others by this many of its latest posts."""
    telling_rise: float = 3
    """A key brings in posts while it is this many times its usual rate, so most are the story's."""
    least_live_authors: int = 3
    """An event goes on while this many have lately used its leading keys..."""
    least_live_share: float = 0.003
    """...or this share of the recent posts, in a busy stream."""
    earlier_days: int = 7
    """How far before its burst a key's posts may belong to the event."""
    renaming_growth: float = 1.1
    """An event's words are chosen again when it has grown by this factor."""
    surge: SurgeConfig = SurgeConfig()


class _Burst(NamedTuple):
    word: str
    row: int
    posts: Array
    usual_rate: float
    surge: Surge


class EventFinder:
    def __init__(
        self, config: EventConfig, timeline: Timeline, events: Iterable[Event], next_id: int
    ) -> None:
        """`events` are the stored ones that may be open on the days to come."""
        self.config = config
        self._timeline = timeline
        self._events = {event.id: event for event in events}
        self._next_id = next_id

    def name_changed(self, found: Findings) -> None:
        """After a batch's last step. Events that ended before that were named then."""
        for event in self._events.values():
            self._name(event, found)

    def _name(self, event: Event, found: Findings) -> None:
        if event.id in found.changed:
            posts = self._posts_of(event)
            if len(posts) >= self.config.renaming_growth * event.named_at_posts:
                describe(event, self._timeline, posts)

    def look_at_step(self, found: Findings) -> None:
        timeline = self._timeline
        for event in list(self._events.values()):
            if event.last_day + QUIET_DAYS < timeline.day:
                self._name(self._events.pop(event.id), found)
        open_events = [event for event in self._events.values() if event.is_open_on(timeline.day)]

        found.changed |= {
            event.id: event for event in open_events if event.drop_quiet_keys(timeline.day)
        }

        new_keys = []
        for burst in self._bursts({word for event in open_events for word in event.keys}):
            if story := self._event_of(burst, open_events) or self._found(burst, found):
                key = KeyWord(burst.usual_rate, burst.surge.surprise, timeline.day)
                story.set_keys(story.keys | {burst.word: key})
                new_keys.append((story, burst))
                if story not in open_events:
                    open_events.append(story)

        grown = self._assign(timeline.recent if new_keys else timeline.step, open_events, found)
        for event, burst in new_keys:
            if burst.word in event.main_keys:
                self._assign_earlier(event, burst, found)
        for event_id in sorted(grown.union(event.id for event, _ in new_keys)):
            # It may just have been merged into another.
            if event_id in self._events:
                self._grow(self._events[event_id], open_events, found)

    def _grow(self, event: Event, open_events: list[Event], found: Findings) -> None:
        found.changed[event.id] = event
        posts = self._posts_of(event)
        if other := self._alike(event, posts, open_events):
            event = self._merge(event, other, open_events, found)
            posts = self._posts_of(event)
        self._update(event, posts)

    def _bursts(self, known: set[str]) -> list[_Burst]:
        """Of the step's words, the most surprising first."""
        timeline, config = self._timeline, self.config.surge
        if timeline.baseline_posts < config.least_baseline_posts:
            return []
        rows = timeline.words_in(timeline.step)
        rows = rows[timeline.recent_uses(rows) >= config.least_voices]
        expected = timeline.usual_rates(rows) * len(timeline.recent)
        names = timeline.words.names
        rows = np.unique(rows[config.is_surge(timeline.recent_uses(rows), expected)])
        rows = rows[[len(names[row]) > 1 and names[row] not in known for row in rows.tolist()]]
        if not len(rows):
            return []

        used, owners = timeline.uses_of(rows, timeline.recent)
        bursts = []
        for row, rate in zip(rows.tolist(), timeline.usual_rates(rows).tolist(), strict=True):
            posts = owners[used == row]
            if surge := surge_of(timeline, posts, rate * len(timeline.recent), config):
                bursts.append(_Burst(names[row], row, posts, rate, surge))
        return sorted(bursts, key=lambda burst: (-burst.surge.surprise, burst.word))

    def _event_of(self, burst: _Burst, open_events: list[Event]) -> Event | None:
        """The open event that the burst is part of, if any."""
        timeline, config = self._timeline, self.config
        voices = first_by_each_author(timeline, burst.posts)
        shares = self._voices_with_keys(voices, open_events) / len(voices)
        for position, event in enumerate(open_events):
            for word in event.leading_keys:
                if are_related(word, burst.word):
                    shares[position] += config.joining_share
                    break
        if shares.max(initial=0) >= config.joining_share:
            return open_events[shares.argmax()]
        # When stored posts are looked at again, they may be in an event that has gone on since.
        ((event_id, posts),) = Counter(timeline.posts.event[voices].tolist()).most_common(1)
        stored = self._events.get(event_id)
        has_gone_on = stored is not None and stored.last_day > timeline.day
        return stored if has_gone_on and 2 * posts > len(voices) else None

    def _voices_with_keys(self, posts: Array, events: list[Event]) -> Array:
        """For each event, how many of the posts' authors use one of its leading keys in them."""
        timeline = self._timeline
        event_of = {word: at for at, event in enumerate(events) for word in event.leading_keys}
        rows = timeline.words.find(list(event_of))
        used, owners = timeline.words_of(posts, among=rows)
        positions = map(dict(zip(rows.tolist(), event_of.values(), strict=True)).get, used.tolist())
        heard = set(zip(positions, timeline.voices_of(owners).tolist(), strict=True))
        return np.bincount(np.array([at for at, _ in heard], np.int64), minlength=len(events))

    def _alike(self, event: Event, posts: Array, open_events: list[Event]) -> Event | None:
        """Another open event that this one's posts show to be the same story."""
        config = self.config
        others = [other for other in open_events if other is not event]
        if not others:
            return None
        latest = posts[-config.merging_posts :]
        shared = self._voices_with_keys(latest, others)
        if shared.max() < config.least_merging_voices:
            return None
        voices = len(first_by_each_author(self._timeline, latest))
        return (
            others[int(shared.argmax())] if shared.max() >= config.merging_share * voices else None
        )

    def _merge(self, one: Event, other: Event, open_events: list[Event], found: Findings) -> Event:
        """Returns the earlier of the two, which carries on."""
        timeline = self._timeline
        kept, merged = sorted((one, other), key=lambda event: event.id)
        kept.set_keys(merged.keys | kept.keys)
        kept.first_day = min(kept.first_day, merged.first_day)
        kept.last_day = max(kept.last_day, merged.last_day)
        timeline.posts.event[timeline.posts.event == merged.id] = kept.id
        open_events.remove(self._events.pop(merged.id))
        found.changed |= {kept.id: kept, merged.id: merged}
        found.note_merge(merged.id, kept.id)
        return kept

    def _posts_of(self, event: Event) -> Array:
        timeline = self._timeline
        first, end = timeline.baseline.start, timeline.step.stop
        posts: Array = first + (timeline.posts.event[first:end] == event.id).nonzero()[0]
        return posts

    def _found(self, burst: _Burst, found: Findings) -> Event | None:
        if burst.surge.surprise < self.config.founding_surprise:
            return None
        day = self._timeline.day
        event = self._events[self._next_id] = Event(self._next_id, day, day, {})
        self._next_id = found.next_id = event.id + 1
        found.detected_by[event.id] = int(self._timeline.posts.seq[burst.surge.at])
        return event

    def _assign(self, part: range, open_events: list[Event], found: Findings) -> set[int]:
        """Give each post to the event whose keys in it weigh most. Returns those that grew."""
        timeline = self._timeline
        keys = {word: event for event in open_events for word in event.keys}
        rows = timeline.words.find(list(keys))
        if not (rows >= 0).any():
            return set()
        used, owners = timeline.uses_of(rows[rows >= 0], part)
        main_keys = {word for event in open_events for word in event.main_keys}
        weights = {row: self._weigh(row, keys, main_keys) for row in set(used.tolist())}
        scores: defaultdict[tuple[int, int], float] = defaultdict(float)
        for row, post in zip(used.tolist(), owners.tolist(), strict=True):
            event_id, weight = weights[row]
            scores[post, event_id] += weight
        # A post's best event comes last, and so stays.
        best = dict(pair for pair in sorted(scores, key=scores.__getitem__) if scores[pair] >= 1)
        return {event_id for post, event_id in best.items() if self._join(post, event_id, found)}

    def _weigh(self, row: int, events: dict[str, Event], main_keys: set[str]) -> tuple[int, float]:
        """A key's event, and its weight. It takes one main key or two others to reach 1."""
        timeline, config = self._timeline, self.config
        word = timeline.words.names[row]
        event = events[word]
        key = event.keys[word]
        uses, expected = timeline.recent_uses(np.array(row)), key.usual_rate * len(timeline.recent)
        if uses < config.telling_rise * expected:
            return event.id, 0
        # Of two stories in one post, the rarer word's is the more particular.
        return event.id, 1 - log(key.usual_rate) / 100 if word in main_keys else 0.5

    def _join(self, post: int, event_id: int, found: Findings) -> bool:
        posts = self._timeline.posts
        if posts.event[post] == event_id:
            return False
        posts.event[post] = event_id
        found.members[int(posts.seq[post])] = event_id
        return True

    def _assign_earlier(self, event: Event, burst: _Burst, found: Findings) -> None:
        """Go back a day at a time, until the word has been usual on two days in a row."""
        timeline, config = self._timeline, self.config
        end, usual_days = timeline.recent.start, 0
        for day in range(timeline.day, timeline.day - config.earlier_days - 1, -1):
            start = max(timeline.start_of(day), end - timeline.config.most_recent_posts)
            if start >= end:
                continue
            _, posts = timeline.uses_of(np.array([burst.row]), range(start, end))
            is_usual = len(posts) < config.telling_rise * burst.usual_rate * (end - start)
            usual_days = usual_days + 1 if is_usual else 0
            if usual_days == 2:
                return
            if not is_usual:
                for post in posts[timeline.posts.event[posts] == 0].tolist():
                    self._join(post, event.id, found)
            end = start

    def _update(self, event: Event, posts: Array) -> None:
        """Note whether the event goes on, and how strong each of its keys is."""
        timeline, config = self._timeline, self.config
        if not len(posts):
            return
        event.first_day = min(event.first_day, int(timeline.posts.day[posts[0]]))
        rows = timeline.words.find(list(event.keys))
        used, owners = timeline.words_of(posts[posts >= timeline.recent.start], among=rows)
        heard = set(zip(used.tolist(), timeline.voices_of(owners).tolist(), strict=True))
        users = Counter(row for row, _ in heard)
        least = max(config.least_live_authors, config.least_live_share * len(timeline.recent))

        keys = dict(event.keys)
        for (word, key), row in zip(event.keys.items(), rows.tolist(), strict=True):
            expected = key.usual_rate * len(timeline.recent)
            if users[row] >= max(least, expected):
                greatest = max(key.surprise, float(surprise(users[row], expected)))
                keys[word] = KeyWord(key.usual_rate, greatest, max(key.day, timeline.day))
        event.set_keys(keys)
        leading_rows = timeline.words.find(event.leading_keys).tolist()
        if len({voice for row, voice in heard if row in leading_rows}) >= least:
            event.last_day = max(event.last_day, timeline.day)


def join_late_posts(posts: DatedPosts, events: list[Event], found: Findings) -> None:
    """A post that has missed its place joins an event of its day by a main key."""
    by_key = defaultdict(list)
    for event in events:
        for word in event.main_keys:
            by_key[word].append(event)
    days = posts.days.tolist()
    for seq, day, words in zip(posts.seqs.tolist(), days, posts.words.each(), strict=True):
        fitting = [
            (event.keys[word].usual_rate, event.id)
            for word in words
            for event in by_key.get(word, ())
            if event.first_day <= day <= event.last_day
        ]
        if fitting:
            found.members[seq] = min(fitting)[1]
    found.late_days += days
