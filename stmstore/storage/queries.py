"""Read-only questions about topics, users and the store itself."""

import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import date, datetime, timedelta
from itertools import chain, count
from operator import itemgetter
from typing import Any

import orjson
from sqlalchemy.exc import DBAPIError

from ..errors import QueryError, SettingsError
from ..posts import Dating
from ..results import LabelledPost, Neighbour, Results, Status, Tag, Topic
from ..times import place_in_time
from . import clock, log, sources
from .database import Database, Parameters, Session, to_json
from .staging import AUTHOR

TAG_HISTORY = (
    "SELECT day, tag, topic_id, weight, posts FROM user_tag_history WHERE user_id = ? ORDER BY day, weight DESC"
)
_LAST = "(SELECT seq, post_id, extra FROM post WHERE state IN (1, 2) ORDER BY seq DESC LIMIT ?)"
LAST_POSTS = f"SELECT posts.*, extra FROM {_LAST} CROSS JOIN posts USING (post_id) ORDER BY seq"
LAST_MIXTURES = f"SELECT post_id, topic_id, probability FROM {_LAST} CROSS JOIN post_topics USING (post_id)"

_SIMILARITY_ERAS = 3


class Row(tuple[Any, ...]):
    """A tuple whose cells also answer to their column's name, as a key or an attribute."""

    __slots__ = ()
    _fields: tuple[str, ...] = ()

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, str):
            if key not in self._fields:
                raise KeyError(key)
            key = self._fields.index(key)
        return super().__getitem__(key)

    def __getattr__(self, name: str) -> Any:
        if name not in self._fields:
            raise AttributeError(name)
        return self[name]

    def __reduce__(self) -> Any:
        return tuple, (tuple(self),)

    def keys(self) -> tuple[str, ...]:
        return self._fields


def row_type(columns: Iterable[str]) -> type[Row]:
    names = tuple(columns)
    members: dict[str, Any] = {"_fields": names, "__slots__": ()}
    # A tuple's own methods would hide these columns.
    members |= {name: property(itemgetter(name)) for name in ("count", "index") if name in names}
    return type("Row", (Row,), members)


def _distinct(names: Iterable[str]) -> list[str]:
    """A name that comes again gains a number, as it would in a view: id, id:1."""
    found: dict[str, None] = {}
    for name in names:
        spellings = chain([name], (f"{name}:{number}" for number in count(1)))
        found[next(spelling for spelling in spellings if spelling not in found)] = None
    return list(found)


def _bindable(value: Any) -> Any:
    """NumPy scalars would silently bind as blobs, and times must look like the stored ones."""
    if isinstance(value, datetime):
        return place_in_time(value, None)[0]
    if isinstance(value, date):
        return value.isoformat()
    return value.item() if type(value).__module__ == "numpy" else value


@contextmanager
def stream_sql(
    database: Database, sql: str, parameters: Parameters | None
) -> Iterator[tuple[list[str], Iterator[Any]]]:
    """A caller's own statement: its column names, and its rows as they come."""
    if parameters is None:
        parameters = ()
    if not isinstance(sql, str):
        raise QueryError(f"a statement is text, not a {type(sql).__name__}")
    if isinstance(parameters, str) or not isinstance(parameters, Iterable):
        raise QueryError("parameters must be a list or a mapping, such as ['alice']")
    if isinstance(parameters, Mapping):
        bound: Any = {name: _bindable(value) for name, value in parameters.items()}
    else:
        bound = tuple(map(_bindable, parameters))
    with database.read(guest=True) as session:
        cursor = session.connection.connection.cursor()
        try:
            cursor.execute(sql, bound)
            yield _distinct(column[0] for column in cursor.description or ()), iter(cursor)  # type: ignore[call-overload]
        except (DBAPIError, sqlite3.Error, sqlite3.Warning, OverflowError, UnicodeEncodeError) as error:
            writes = any(sign in str(error) for sign in ("readonly", "authoriz", "is a view", "within a transaction"))
            raise QueryError(f"sql only reads: {error}" if writes else f"SQL error: {error}") from None
        finally:
            cursor.close()


def run_sql(database: Database, sql: str, parameters: Parameters | None) -> Results[Row]:
    with stream_sql(database, sql, parameters) as (columns, rows):
        return Results(columns, map(row_type(columns), rows))


def topics(session: Session, *, retired: bool) -> Results[Topic]:
    rows = session.rows("SELECT * FROM topics WHERE ? OR NOT retired ORDER BY posts DESC, topic_id", retired)
    found = (Topic(i, name, orjson.loads(words), size, a, b, bool(over)) for i, name, words, size, a, b, over in rows)
    return Results(Topic._fields, found)


def rename_topic(session: Session, topic: int, name: str | None) -> bool:
    return session.run("UPDATE topic SET name = ? WHERE id = ?", name, topic) > 0


def user_id(session: Session, user: str) -> str:
    """An author's id, given either that or the name that mentions use."""
    sql = (
        "SELECT user_id FROM alias WHERE name = ltrim(?1, '@') AND NOT EXISTS "
        "(SELECT 1 FROM interest WHERE user_id = ?1 UNION ALL SELECT 1 FROM post WHERE user_id = ?1)"
    )
    return str(session.value(sql, user) or user)


def insist_on_id(session: Session, user: str | None) -> None:
    """Names change hands, so nobody is erased by name."""
    if not user or (known := user_id(session, user)) == user:
        return
    if not session.value(f"SELECT 1 FROM post WHERE {AUTHOR} = ? LIMIT 1", user):
        raise SettingsError(f"forget takes an id, and {user} is the name of the user whose id is {known}")


def user_tags(session: Session, user: str, day: int | None, limit: int) -> Results[Tag]:
    wanted = "SELECT tag, weight FROM {} WHERE user_id = ? AND rank <= ? ORDER BY rank"
    if day is None:
        rows = session.rows(wanted.format("user_tags"), user, limit)
    else:
        # The view's own text, reading a clock that is set to that day.
        view = session.value("SELECT sql FROM sqlite_master WHERE name = 'user_tags'").partition(" AS\n")[2]
        clock = "WITH clock (today, horizon) AS (VALUES (?, ?)) "
        rows = session.rows(clock + wanted.format(f"({view})"), day, day, user, limit)
    return Results(Tag._fields, map(Tag._make, rows))


def influences(session: Session, user: str) -> Results[Neighbour]:
    sql = "SELECT other_user_id, share FROM user_influences WHERE user_id = ? ORDER BY 2 DESC, 1"
    return Results(Neighbour._fields, map(Neighbour._make, session.rows(sql, user)))


def recent_interests(session: Session, user: str) -> Sequence[tuple[str, int, str, str, float]]:
    """(user, topic, two leading tags, fading) for the latest posts, and for all of this user's."""
    era = (session.value("SELECT max(era) FROM interest") or 0) - _SIMILARITY_ERAS
    select = "SELECT user_id, topic, tag1, tag2, factor FROM faded_interest WHERE"
    return session.rows(f"{select} era >= ?1 UNION ALL {select} +era < ?1 AND user_id = ?2", era, user)


def latest_labelled(session: Session, limit: int) -> Sequence[tuple[str, int, str, str | None]]:
    """(day, topic, keywords, user) of the stream's latest posts by time, oldest first."""
    today = clock.today(session)
    if today is None:
        return []
    by_carried_times, _ = clock.goes_by_carried_times(session)
    last_dating = Dating.ARRIVAL if by_carried_times else Dating.FUTURE
    between = (
        "FROM post WHERE topic IN (SELECT id FROM topic) AND posted_at BETWEEN ? AND ? AND day <= ? AND dating <= ?"
    )
    end = session.value(
        "SELECT max((SELECT max(posted_at) FROM post WHERE topic = topic.id AND posted_at < date(?, '+2 days'))) "
        "FROM topic",
        today,
    )
    if end is None:
        return []
    # No index has posts by time alone, so the span doubles until it holds enough of them.
    span = timedelta(minutes=1)
    while True:
        start = place_in_time(datetime.fromisoformat(end) - span, None)[0]
        bounds = (start, end, today, int(last_dating), limit)
        if start < "1900" or session.value(f"SELECT count(*) FROM (SELECT 1 {between} LIMIT ?)", *bounds) == limit:
            break
        span *= 2
    sql = f"SELECT day, topic, keywords, user_id {between} ORDER BY posted_at DESC, seq DESC LIMIT ?"
    return session.rows(sql, *bounds)[::-1]


def labelled_posts(session: Session, seqs: Sequence[int]) -> Results[LabelledPost]:
    rows = session.rows(
        "SELECT post_id, posts.user_id, status, topic_id, probability, posts.keywords "
        "FROM json_each(?) CROSS JOIN post ON seq = value CROSS JOIN posts USING (post_id)",
        to_json(seqs),
    )
    return Results(LabelledPost._fields, (LabelledPost._make([*row[:5], orjson.loads(row[5])]) for row in rows))


def status(session: Session, inbox_files: int) -> Status:
    counts = [posts for (posts,) in session.rows("SELECT posts FROM status ORDER BY state")]
    by_retired = dict(session.rows("SELECT retired, count(*) FROM topic GROUP BY 1"))
    pending, labelled, no_keywords, failed = counts
    return Status(
        posts=sum(counts),
        pending=pending,
        labelled=labelled,
        no_keywords=no_keywords,
        failed=failed,
        topics=by_retired.get(0, 0),
        retired_topics=by_retired.get(1, 0),
        today=clock.today(session),
        batches=log.progress(session).batch,
        checkpointed_batches=session.value("SELECT coalesce(max(batch), 0) FROM checkpoint"),
        inbox_files=inbox_files,
        sources=sources.health(session),
        settings=session.get("settings"),
        rejected=session.value("SELECT count(*) FROM rejections"),
        erasing=log.cleanup(session) in (log.Cleanup.VACUUM, log.Cleanup.TRUNCATE_WAL),
    )
