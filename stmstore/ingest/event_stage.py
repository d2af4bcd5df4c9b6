"""The stage of a batch that finds its events and watches' surges. It needs only the keywords."""

from typing import TYPE_CHECKING

import numpy as np

from ..arrays.bags import Array
from ..days import day_text
from ..events.event import Findings
from ..events.finder import EventConfig, EventFinder, join_late_posts
from ..events.timeline import DatedPosts, Timeline, TimelineConfig
from ..events.watching import look_at_watches
from ..inputs.posts import Dating
from ..storage import clock, events, history, log, watches
from ..storage.database import Database, Transaction
from ..storage.users import OpenTransaction

if TYPE_CHECKING:
    from ..core.learning import PlannedBatch
    from ..core.tokenizing import TokenizedBatch

# Late posts' days are looked at again once they are this share of those days' posts, so that all
# the looking costs a few times as much as looking once.
_LATE_SHARE = 0.2
# Fewer late posts than this can hardly be a story that was missed.
_LEAST_LATE_POSTS = 20
# So many posts without times come from a file, whose order may have nothing to do with time.
_UNDATED_IMPORT_POSTS = 2000
# Enough for hindsight at the start, and few enough to hold in memory.
_POSTS_AT_A_TIME = 50_000


class _Lookout:
    """A timeline with all that looks at it, made from the stored posts up to a day."""

    def __init__(self, tx: Transaction, day: int) -> None:
        self.timeline = Timeline(TimelineConfig())
        earlier = history.up_to(tx, day, self.timeline.config)
        if len(earlier.seqs):
            self.timeline.append(earlier, watches.matched_among(tx, earlier.seqs.tolist()))
            self.timeline.skip()
        self._last_surges = watches.last_surges(tx)
        self._finder = EventFinder(
            EventConfig(), self.timeline, events.open_from(tx, day - 1), events.next_id(tx)
        )

    def look_at(self, posts: DatedPosts, found: Findings) -> None:
        self.timeline.append(posts, found.watched)
        for _ in self.timeline.steps():
            self._finder.look_at_step(found)
            look_at_watches(self.timeline, self._last_surges, found)
        self._finder.name_changed(found)
        self.timeline.drop_old()


class EventStage:
    """Batches must come in order, each once the one before it has been committed."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._lookout: _Lookout | None = None
        self._valid_for: object = None
        """The epoch, the batch and the watches that the lookout has caught up with."""

    def discard(self) -> None:
        self._lookout = None

    def find(self, planned: PlannedBatch) -> Findings:
        """Nothing is written."""
        batch = planned.tokenized
        arrived = np.array(batch.posts.is_pending, np.bool_)
        posts = _as_dated(batch)
        datings = np.array(batch.posts.datings)
        says_something = arrived & (posts.words.sizes > 0)
        on_clock = arrived & (datings <= Dating.ARRIVAL)
        is_timely = says_something & on_clock
        found = Findings()

        with self._database.read() as tx:
            progress, its_watches = log.progress(tx), watches.all_watches(tx)
            found.watched = watches.match(tx, its_watches, posts.seqs[arrived].tolist())
            lookout, self._lookout = self._lookout, None
            if self._valid_for != (progress.epoch, progress.batch, its_watches):
                lookout = None
            if not clock.goes_by_carried_times(tx, int(on_clock.sum()), int(arrived.sum())):
                if arrived.sum() < _UNDATED_IMPORT_POSTS:
                    is_timely |= says_something & (datings == Dating.MISSING)
                else:
                    lookout = None
            if not _can_take(lookout, posts.days[is_timely]):
                is_timely &= posts.days >= history.present_day(tx) - 1
            if not _can_take(lookout, posts.days[is_timely]):
                lookout = _Lookout(tx, int(posts.days[is_timely].min()) + 1)
            is_dated = (datings <= Dating.ARRIVAL) | (datings == Dating.ARCHIVE)
            if (is_late := says_something & is_dated & ~is_timely).any():
                late = posts.take(is_late.nonzero()[0])
                stored = events.open_from(tx, int(late.days.min()), int(late.days.max()))
                join_late_posts(late, stored, found)

        if lookout and is_timely.any():
            lookout.look_at(posts.take(is_timely.nonzero()[0]), found)
        self._lookout = lookout
        # A warm start begins an epoch. If it takes in earlier posts, their keywords may change.
        epoch = progress.epoch + 1 if planned.warm_start and arrived.all() else progress.epoch
        self._valid_for = (epoch, progress.batch + 1, its_watches)
        return found

    def look_again(self, *, however_few: bool = False) -> None:
        """Go over the days of the late posts, if enough have come. It raises no alerts."""
        with self._database.read_through_writer() as tx:
            late = history.late_posts(tx)
            if late is None or not (however_few or _are_enough(tx, late)):
                return
        self.discard()
        find_stored_events(self._database.read, self._database.write, late)


def save(tx: Transaction, found: Findings) -> None:
    events.save(tx, found)
    watches.save(tx, found)
    history.note_late(tx, found.late_days)


def find_stored_events(
    read: OpenTransaction, write: OpenTransaction, days: history.LatePosts
) -> None:
    """Events that are known already stay, and take up what is found of them again."""
    with read() as tx:
        lookout = _Lookout(tx, days.first_day - 1)
    after = (day_text(days.first_day - 1), 0)
    while True:
        with read() as tx:
            posts = history.within(tx, days, after, _POSTS_AT_A_TIME)
            if not len(posts.seqs):
                break
            after = history.place_of(tx, int(posts.seqs[-1]))
        found = Findings()
        lookout.look_at(posts, found)
        with write() as tx:
            events.save(tx, found)
    with write() as tx:
        history.clear_late(tx)


def _are_enough(tx: Transaction, late: history.LatePosts) -> bool:
    too_many = round(late.posts / _LATE_SHARE)
    if late.posts < _LEAST_LATE_POSTS:
        return False
    return history.count(tx, late.first_day, late.last_day, too_many) < too_many


def _can_take(lookout: _Lookout | None, days: Array) -> bool:
    """Yesterday's posts still count as recent."""
    if not len(days):
        return True
    return lookout is not None and int(days.min()) >= lookout.timeline.last_day - 1


def _as_dated(batch: TokenizedBatch) -> DatedPosts:
    posts = batch.posts
    authors = [
        user or (extra and extra.get("user_name")) or None
        for user, extra in zip(posts.users, posts.extras, strict=True)
    ]
    return DatedPosts.of(posts.seqs, posts.days, authors, [0] * batch.size, batch.keywords.bags)
