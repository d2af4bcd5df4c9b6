"""Stored posts, read back in the order that they are learned, and what is known of their users."""

from collections.abc import Iterable, Sequence
from itertools import accumulate, takewhile
from typing import Any, NamedTuple

import orjson

from ..checking import MOST_CHARACTERS
from ..identity import short_hash
from ..posts import Checked
from .database import FAILED, PENDING, Session, to_json

Position = tuple[str, int]
START: Position = ("", 0)


class Rows(NamedTuple):
    """Stored posts, column by column."""

    seqs: Sequence[int] = ()
    users: Sequence[str | None] = ()
    times: Sequence[str] = ()
    days: Sequence[str] = ()
    texts: Sequence[str] = ()
    extras: Sequence[dict[str, Any] | None] = ()
    states: Sequence[int] = ()
    topics: Sequence[int] = ()
    datings: Sequence[int] = ()

    def take(self, positions: Sequence[int]) -> "Rows":
        return Rows._make([column[position] for position in positions] for column in self)


def horizon(session: Session) -> int:
    """The highest sequence number given out so far."""
    return int(session.value("SELECT coalesce(max(seq), 0) FROM sqlite_sequence WHERE name = 'post'"))


def backlog(session: Session) -> int:
    return int(session.value("SELECT posts FROM status WHERE state = ?", PENDING))


def note_names(session: Session, posts: Sequence[Checked], since: int) -> None:
    """Record what mentions call each author, and point earlier mentions of that name at them."""
    names = {post.user_name: post.user_id for post in reversed(posts) if post.user_name and post.user_id}
    if not names or not session.run_on(
        "INSERT OR IGNORE INTO alias {rows}", [(*pair, since) for pair in names.items()]
    ):
        return
    edges = session.rows(
        "SELECT era, post, value, alias.user_id, other, relation, weight FROM json_each(?) "
        "CROSS JOIN alias ON name = value CROSS JOIN link ON link.user_id = value "
        "WHERE since = ? AND alias.user_id != value AND relation IN ('mention', 'reply') "
        "AND NOT EXISTS (SELECT 1 FROM post WHERE post.user_id = value)",
        to_json(list(names)),
        since,
    )
    for era, post, name, user, other, relation, weight in edges:
        sql = "DELETE FROM link WHERE (era, user_id, post, other, relation) = (?, ?, ?, ?, ?)"
        for ends in ((name, other), (other, name)):
            session.run(sql, era, ends[0], post, ends[1], relation)
        save_links(session, [(era, user, post, other, relation, weight)])


def save_links(session: Session, links: Sequence[tuple[int, str | None, int, str, str, float]]) -> None:
    """Add (era, user, post, other, relation, weight) edges, in both directions."""
    session.run_on(
        "INSERT INTO link SELECT column1, iif(n = 1, column2, column4), column3, iif(n = 1, column4, column2), "
        "column5, column6 FROM ({rows}) CROSS JOIN place WHERE n <= 2 "
        "ON CONFLICT DO UPDATE SET weight = excluded.weight + iif(era < 0, 0, weight)",
        links,
    )


def next_pending(session: Session, after: Position, limit: int) -> list[int]:
    """The sequence numbers of the next pending posts, by time and then by arrival."""
    seqs: list[int] = []
    # Two seeks, since SQLite would rescan every post that shares the last one's time.
    for condition, keys in (("posted_at = ? AND seq > ?", after), ("posted_at > ?", after[:1])):
        seqs += orjson.loads(
            session.value(
                "SELECT json_group_array(seq) FROM (SELECT seq FROM post INDEXED BY post_pending "
                f"WHERE state = 0 AND {condition} ORDER BY posted_at, seq LIMIT ?)",
                *keys,
                limit - len(seqs),
            )
        )
    return seqs


def that_fit(session: Session, seqs: list[int]) -> list[int]:
    """As many of the first posts as one batch may hold."""
    if len(seqs) < 20:
        return seqs
    sql = "SELECT json_group_array(coalesce((SELECT length(text) FROM post WHERE seq = value), 0)) FROM json_each(?)"
    before = accumulate(orjson.loads(session.value(sql, to_json(seqs))), initial=0)
    return seqs[: len(list(takewhile(MOST_CHARACTERS.__gt__, before)))]


def fetch(session: Session, seqs: Sequence[int]) -> Rows:
    """Those of the posts that still exist, in the order given. One step, so one wait for the GIL."""
    columns = ("seq", "user_id", "posted_at", "day", "text", "json(extra)", "state", "coalesce(topic, 0)", "dating")
    arrays = ", ".join(f"json_group_array({column})" for column in columns)
    (row,) = session.rows(f"SELECT {arrays} FROM json_each(?) CROSS JOIN post ON seq = value", to_json(seqs))
    return Rows(*map(orjson.loads, row))


def users_called(session: Session, names: Iterable[str], as_of: int) -> dict[str, str]:
    sql = "SELECT json_group_object(value, user_id) FROM json_each(?) CROSS JOIN alias ON name = value WHERE since <= ?"
    found: dict[str, str] = orjson.loads(session.value(sql, to_json(list(names)), as_of))
    return found


def forgotten_names(session: Session, names: Iterable[str]) -> dict[str, int]:
    """For the ids and names of forgotten users, the last post that was stored before the request."""
    if not session.value("SELECT 1 FROM forgotten_name LIMIT 1"):
        return {}
    hashes = {name: short_hash(name.lower()) for name in names}
    sql = "SELECT name_hash, until FROM json_each(?) CROSS JOIN forgotten_name ON name_hash = value"
    until = dict(session.rows(sql, to_json(list(hashes.values()))))
    return {name: until[hashed] for name, hashed in hashes.items() if hashed in until}


def in_time_order(session: Session, seqs: Sequence[int]) -> list[int]:
    """Those of the posts that still exist. Posts of one second keep their order."""
    sql = "SELECT seq FROM json_each(?) CROSS JOIN post ON seq = value ORDER BY posted_at, key"
    ordered: list[int] = orjson.loads(session.value(f"SELECT json_group_array(seq) FROM ({sql})", to_json(seqs)))
    return ordered


def supplied_links(session: Session, users: Iterable[str], each: int) -> dict[str, list[tuple[str, float]]]:
    """The strongest edges that the app has supplied for each user, in either direction."""
    links: dict[str, list[tuple[str, float]]] = {}
    if session.value("SELECT 1 FROM link WHERE era = -1 LIMIT 1"):
        sql = "SELECT other, weight FROM link WHERE era = -1 AND user_id = ? ORDER BY 2 DESC, 1 LIMIT ?"
        links = {user: list(session.rows(sql, user, each)) for user in users}
    return links


def supply_links(session: Session, links: Sequence[tuple[str, str, float]]) -> None:
    """Supplied edges belong to no post, and take era -1. Supplying one again replaces its weight."""
    save_links(session, [(-1, user, 0, other, "follow", weight) for user, other, weight in links])


def set_aside(session: Session, seq: int, cause: str) -> None:
    session.run("UPDATE post SET state = ? WHERE seq = ?", FAILED, seq)
    session.run("INSERT OR REPLACE INTO failure VALUES (?, ?)", seq, cause)
    session.count({PENDING: -1, FAILED: 1})


def retry_failed(session: Session) -> int:
    posts = session.run("UPDATE post SET state = ? WHERE seq IN (SELECT post FROM failure)", PENDING)
    session.run("DELETE FROM failure")
    session.count({PENDING: posts, FAILED: -posts})
    return posts
