"""Watches, the posts that they match, and the alerts that they and events raise."""

from collections.abc import Mapping, Sequence

import orjson
from sqlalchemy import delete, func, insert, literal, select, update

from ..days import LONG_AGO
from ..events.event import Findings
from ..results import Alert, Results
from ..text.matching import Watch
from . import meta
from .database import Transaction, listed, to_json
from .schema import POST_FULL_TEXT, alert, alerts_view, post, watch, watch_post

_ALL = select(watch.c.id, watch.c.words, watch.c.excluded).order_by(watch.c.id)
_POSTS_AT_A_TIME = 20_000


def all_watches(tx: Transaction) -> list[Watch]:
    return [Watch(row[0], orjson.loads(row[1]), orjson.loads(row[2])) for row in tx.rows(_ALL)]


def last_surges(tx: Transaction) -> dict[int, int]:
    query = select(watch.c.id, func.coalesce(watch.c.surged_on, LONG_AGO))
    return dict(tx.rows(query.order_by(watch.c.id)))


def match(tx: Transaction, watches: Sequence[Watch], seqs: Sequence[int]) -> dict[int, list[int]]:
    """For each watch, those of the posts that it matches."""
    if not watches:
        return {}
    query = select(func.json_group_array(post.c.seq), func.json_group_array(POST_FULL_TEXT))
    ((found, texts),) = tx.rows(query.where(post.c.seq.in_(listed(seqs))))
    found, texts = orjson.loads(found), orjson.loads(texts)
    return {each.id: each.matches(found, texts) for each in watches}


def match_stored(tx: Transaction, new: Watch, last_seq: int) -> list[int]:
    matched = []
    for first in range(1, last_seq + 1, _POSTS_AT_A_TIME):
        matched += match(tx, [new], range(first, first + _POSTS_AT_A_TIME))[new.id]
    return matched


def add(tx: Transaction, name: str, new: Watch, seqs: list[int]) -> None:
    """It replaces any watch of that name, under a new id."""
    surged_on = None
    for words, day in tx.rows(select(watch.c.words, watch.c.surged_on).where(watch.c.name == name)):
        # Adding a word during a surge should not announce that surge again.
        if set(orjson.loads(words)) & set(new.words):
            surged_on = day
    remove(tx, name)
    row = {"name": name, "words": to_json(new.words), "excluded": to_json(new.excluded)}
    watch_id = tx.value(insert(watch).values(**row, surged_on=surged_on).returning(watch.c.id))
    _add_posts(tx, {watch_id: seqs})


def remove(tx: Transaction, name: str) -> bool:
    """False if there is no such watch."""
    its_id = select(watch.c.id).where(watch.c.name == name)
    tx.run(delete(watch_post).where(watch_post.c.watch.in_(its_id)))
    return tx.run(delete(watch).where(watch.c.name == name)) > 0


def _add_posts(tx: Transaction, watched: Mapping[int, Sequence[int]]) -> None:
    for watch_id, seqs in watched.items():
        if seqs:
            rows = listed(seqs).add_columns(literal(watch_id))
            tx.run(insert(watch_post).prefix_with("OR IGNORE").from_select(["post", "watch"], rows))


def matched_among(tx: Transaction, seqs: Sequence[int]) -> dict[int, Sequence[int]]:
    query = select(watch_post.c.post).where(watch_post.c.post.between(min(seqs), max(seqs)))
    return {
        each.id: tx.column(query.where(watch_post.c.watch == each.id)) for each in all_watches(tx)
    }


def save(tx: Transaction, found: Findings) -> None:
    """Matches and alerts. An alert is dated by the post that raised it."""
    _add_posts(tx, found.watched)
    for watch_id, day in found.surging_on.items():
        tx.run(update(watch).where(watch.c.id == watch_id).values(surged_on=day))

    causes = [(seq, 0, event_id) for event_id, seq in found.detected_by.items()]
    causes += [(seq, watch_id, 0) for watch_id, seq in found.surges]
    if not causes:
        return
    of_causes = post.c.seq.in_(listed(seq for seq, _, _ in causes))
    times = dict(tx.rows(select(post.c.seq, post.c.posted_at).where(of_causes)))
    names = dict(tx.rows(select(watch.c.id, watch.c.name)))
    rows = [
        {"watch_name": names.get(watch_id), "event": event_id or None, "raised_at": times[seq]}
        for seq, watch_id, event_id in causes
    ]
    tx.run_for_each(insert(alert), sorted(rows, key=lambda row: str(row["raised_at"])))


def alerts_after(tx: Transaction, alert_id: int) -> Results[Alert]:
    query = select(alerts_view).where(alerts_view.c.alert_id > alert_id)
    return Results(Alert._fields, map(Alert._make, tx.rows(query.order_by(alerts_view.c.alert_id))))


def undelivered(tx: Transaction, follower: str) -> Results[Alert]:
    return alerts_after(tx, meta.get(tx, f"alerted {follower}", 0))


def note_delivered(tx: Transaction, follower: str, alert_id: int) -> None:
    meta.put(tx, f"alerted {follower}", alert_id)
