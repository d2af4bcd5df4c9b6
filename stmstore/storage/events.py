"""Events, and the posts that belong to them."""

import orjson
from sqlalchemy import Integer, delete, exists, func, select, update
from sqlalchemy.dialects.sqlite import insert

from ..days import day_number
from ..events.event import QUIET_DAYS, Event, Findings, KeyWord, name_from
from ..results import Results, Story
from . import meta
from .database import Query, Transaction, to_json
from .schema import POST_AUTHOR, alert, event, event_post, events_view, post

_NEXT_ID_KEY = "next event"

_SAVED = ("name", "words", "key_words", "first_day", "last_day", "named_at_posts")
_UPSERT = insert(event).on_conflict_do_update(
    set_={name: insert(event).excluded[name] for name in _SAVED}
)


def next_id(tx: Transaction) -> int:
    return int(meta.get(tx, _NEXT_ID_KEY, 1))


def open_from(tx: Transaction, first_day: int, last_day: int | None = None) -> list[Event]:
    """Those that are open on any of these days, oldest first."""
    query = select(event).where(event.c.last_day >= first_day - QUIET_DAYS)
    if last_day is not None:
        query = query.where(event.c.first_day <= last_day)
    return _read(tx, query)


def _read(tx: Transaction, query: Query) -> list[Event]:
    found = []
    for event_id, name, words, keys, _, first_day, last_day, size, _ in sorted(tx.rows(query)):
        key_words = {word: KeyWord(*key) for word, key in orjson.loads(keys).items()}
        found.append(
            Event(event_id, first_day, last_day, key_words, name, orjson.loads(words), size)
        )
    return found


def save(tx: Transaction, found: Findings) -> None:
    for merged, kept in found.merged.items():
        tx.run(update(event_post).where(event_post.c.event == merged).values(event=kept))
        tx.run(update(alert).where(alert.c.event == merged).values(event=kept))
        tx.run(delete(event).where(event.c.id == merged))
    _write(tx, list(found.changed.values()))
    for event_id, seq in found.detected_by.items():
        detected_at = select(post.c.posted_at).where(post.c.seq == seq).scalar_subquery()
        tx.run(update(event).where(event.c.id == event_id).values(detected_at=detected_at))
    if found.next_id:
        meta.put(tx, _NEXT_ID_KEY, found.next_id)
    if found.members:
        given = func.json_each(to_json(found.members)).table_valued("key", "value")
        rows = select(post.c.seq, given.c.value, post.c.day, post.c.posted_at, POST_AUTHOR)
        rows = rows.join_from(given, post, post.c.seq == given.c.key.cast(Integer))
        tx.run(insert(event_post).prefix_with("OR REPLACE").from_select(event_post.c.keys(), rows))


def _write(tx: Transaction, events: list[Event]) -> None:
    rows = [
        {
            "id": each.id,
            "name": each.name,
            "words": to_json(each.words),
            "key_words": to_json({word: tuple(key) for word, key in each.keys.items()}),
            "first_day": each.first_day,
            "last_day": each.last_day,
            "named_at_posts": each.named_at_posts,
        }
        for each in events
    ]
    tx.run_for_each(_UPSERT, rows)


def described(tx: Transaction, since: str | None, until: str | None) -> Results[Story]:
    """Those that began by `until` and have a post from `since` on, in order of their start."""
    view = events_view.c
    running = select(event.c.id)
    if until:
        running = running.where(event.c.first_day <= day_number(until))
    if since:
        running = running.where(event.c.last_day >= day_number(since) - QUIET_DAYS)
        later = select(event_post).where(
            event_post.c.event == event.c.id, event_post.c.day >= since
        )
        running = running.where(later.exists())
    query = select(events_view).where(view.event_id.in_(running))
    rows = tx.rows(query.order_by(view.started_at, view.event_id))
    stories = (Story(row[0], row[1], orjson.loads(row[2]), *row[3:]) for row in rows)
    return Results(Story._fields, stories)


def drop_empty(tx: Transaction) -> None:
    """An event whose posts have all been forgotten goes, with its alerts."""
    tx.run(delete(event).where(~exists().where(event_post.c.event == event.c.id)))
    is_of_event = alert.c.event.is_not(None)
    tx.run(delete(alert).where(is_of_event, alert.c.event.not_in(select(event.c.id))))


def all_words(tx: Transaction) -> set[str]:
    return {word for each in _read(tx, select(event)) for word in (*each.words, *each.keys)}


def erase_words(tx: Transaction, words: set[str]) -> None:
    touched = [each for each in _read(tx, select(event)) if words & {*each.words, *each.keys}]
    for each in touched:
        each.set_keys({word: key for word, key in each.keys.items() if word not in words})
        each.words = [word for word in each.words if word not in words]
        each.name = name_from(each.words)
    _write(tx, touched)


def keep_topics_of(tx: Transaction, seqs: Query) -> None:
    """The events of posts that are about to be pruned could not work out their topics later."""
    topic_id = select(events_view.c.topic_id).where(events_view.c.event_id == event.c.id)
    touched = select(event_post.c.event).where(event_post.c.post.in_(seqs))
    tx.run(
        update(event).where(event.c.id.in_(touched)).values(pruned_topic=topic_id.scalar_subquery())
    )
