"""Hand-written SQL, for the statements that move a whole batch's rows. All others use Core.

The driver gives up the GIL for each row of an `executemany` or a result, and then waits to get it
back from the thread that is tokenizing. So these take or give thousands of rows in one step.
"""

from collections.abc import Sequence
from functools import lru_cache
from itertools import chain
from typing import Any

import orjson

from .database import Transaction, to_json
from .schema import PROBABILITY_BITS, SUPPLIED_ERA, PostState

Rows = Sequence[Sequence[Any]]

# Statements are padded to one of these lengths, so that their prepared forms stay cached. SQLite
# takes 32,766 parameters, and the widest row has 11.
_ROWS_PER_STATEMENT = (1, 8, 64, 256, 2048)


@lru_cache(maxsize=128)
def _with_given(statement: str, columns: str, rows: int) -> str:
    names = columns.split()
    selected = ", ".join(f"column{number} AS {name}" for number, name in enumerate(names, 1))
    values = ",".join([f"({','.join('?' * len(names))})"] * rows)
    # A planner that reads a bare parameter in LIMIT would prepare the statement for each value.
    return statement.format(
        given=f"(SELECT {selected} FROM (VALUES {values}) LIMIT ? + 0) AS given"
    )


def _write(tx: Transaction, statement: str, columns: str, rows: Rows) -> int:
    """Run a statement in which `{given}` is a table of the rows, with these `columns`."""
    changed = 0
    for start in range(0, len(rows), _ROWS_PER_STATEMENT[-1]):
        group = rows[start : start + _ROWS_PER_STATEMENT[-1]]
        padded = next(length for length in _ROWS_PER_STATEMENT if length >= len(group))
        padding = [0] * ((padded - len(group)) * len(group[0]))
        cells = (*chain.from_iterable(group), *padding, len(group))
        changed += tx.connection.exec_driver_sql(
            _with_given(statement, columns, padded), cells
        ).rowcount
    return changed


def _read_json(tx: Transaction, statement: str, *parameters: Any) -> Any:
    """The JSON in a statement's one cell."""
    return orjson.loads(tx.connection.exec_driver_sql(statement, parameters).scalar_one())


def insert_posts(tx: Transaction, era: int, via_inbox: bool, rows: Rows) -> int:
    """Returns how many had a free id. Empty text and origin 0 are null, which is slow to bind."""
    return _write(
        tx,
        "INSERT OR IGNORE INTO post "
        "(era, via_inbox, post_id, user_id, posted_at, local_day, text, extra, dating, origin) "
        f"SELECT {era:d}, {via_inbox:d}, post_id, nullif(user_id, ''), posted_at, "
        "nullif(day, substr(posted_at, 1, 10)), text, nullif(extra, ''), dating, nullif(origin, 0) "
        "FROM {given}",
        "post_id user_id posted_at day text extra dating origin",
        rows,
    )


def insert_aliases(tx: Transaction, rows: Rows) -> int:
    """Returns how many names were new."""
    statement = "INSERT OR IGNORE INTO alias (name, user_id, since) SELECT * FROM {given}"
    return _write(tx, statement, "name user_id since", rows)


def update_labels(tx: Transaction, rows: Rows) -> None:
    _write(
        tx,
        "UPDATE post SET state = given.state, words = nullif(given.words, ''), "
        f"topic = nullif(given.share1 >> {PROBABILITY_BITS}, 0), "
        "share1 = given.share1, share2 = given.share2, share3 = given.share3, "
        "share4 = given.share4, share5 = given.share5 FROM {given} WHERE post.seq = given.seq",
        "seq state words share1 share2 share3 share4 share5",
        rows,
    )


def upsert_interests(tx: Transaction, rows: Rows) -> None:
    """A post with no time keeps the day that it was first given, unless the new one is earlier."""
    _write(
        tx,
        "INSERT INTO interest (era, user_id, post, day, topic, weights, tag1, tag2, tag3, tag4, "
        "tag5) "
        "SELECT * FROM {given} WHERE true ON CONFLICT DO UPDATE SET day = min(day, excluded.day), "
        "topic = excluded.topic, weights = excluded.weights, tag1 = excluded.tag1, "
        "tag2 = excluded.tag2, tag3 = excluded.tag3, tag4 = excluded.tag4, tag5 = excluded.tag5",
        "era user_id post day topic weights tag1 tag2 tag3 tag4 tag5",
        rows,
    )


def add_edges(tx: Transaction, rows: Rows) -> None:
    """In both directions. A post's edges add up, and a supplied one replaces the last."""
    _write(
        tx,
        "INSERT INTO link (era, user_id, post, other, relation, weight) "
        "SELECT era, iif(n = 1, user_id, other), post, iif(n = 1, other, user_id), relation, "
        "weight "
        "FROM {given} CROSS JOIN place WHERE n <= 2 ON CONFLICT DO UPDATE "
        f"SET weight = excluded.weight + iif(era = {SUPPLIED_ERA}, 0, weight)",
        "era user_id post other relation weight",
        rows,
    )


def upsert_profiles(tx: Transaction, rows: Rows) -> None:
    statement = "INSERT OR REPLACE INTO profile (user_id, topics, influences) SELECT * FROM {given}"
    _write(tx, statement, "user_id topics influences", rows)


def upsert_topic_words(tx: Transaction, rows: Rows) -> None:
    """Under the paper preset, an id whose posts were all removed comes back into use."""
    _write(
        tx,
        "INSERT INTO topic (id, words, weights) SELECT * FROM {given} WHERE true "
        "ON CONFLICT DO UPDATE SET words = excluded.words, weights = excluded.weights, retired = 0",
        "id words weights",
        rows,
    )


def add_to_topics(tx: Transaction, rows: Rows) -> None:
    _write(
        tx,
        "INSERT INTO topic (id, posts) SELECT * FROM {given} WHERE true "
        "ON CONFLICT DO UPDATE SET posts = posts + excluded.posts",
        "id posts",
        rows,
    )


def add_to_topic_days(tx: Transaction, rows: Rows) -> None:
    _write(
        tx,
        "INSERT INTO topic_day (topic, day, posts) SELECT * FROM {given} WHERE true "
        "ON CONFLICT DO UPDATE SET posts = posts + excluded.posts",
        "topic day posts",
        rows,
    )


def add_to_calendar(tx: Transaction, rows: Rows) -> None:
    _write(
        tx,
        "INSERT INTO calendar (day, on_clock, off_clock) SELECT * FROM {given} WHERE true "
        "ON CONFLICT DO UPDATE SET on_clock = max(on_clock + excluded.on_clock, 0), "
        "off_clock = max(off_clock + excluded.off_clock, 0)",
        "day on_clock off_clock",
        rows,
    )


def add_to_states(tx: Transaction, rows: Rows) -> None:
    statement = (
        "UPDATE status SET posts = posts + change FROM {given} WHERE status.state = given.state"
    )
    _write(tx, statement, "state change", rows)


def next_pending(tx: Transaction, after_time: str, after_seq: int, limit: int) -> list[int]:
    """The sequence numbers of the next pending posts, by time and then by arrival."""

    def seek(condition: str, *parameters: Any) -> list[int]:
        seqs: list[int] = _read_json(
            tx,
            "SELECT json_group_array(seq) FROM (SELECT seq FROM post INDEXED BY post_pending "
            f"WHERE state = {PostState.PENDING:d} AND {condition} ORDER BY posted_at, seq LIMIT ?)",
            *parameters,
        )
        return seqs

    # Two seeks, since with one SQLite would rescan every post that shares the last one's time.
    seqs = seek("posted_at = ? AND seq > ?", after_time, after_seq, limit)
    return seqs + seek("posted_at > ?", after_time, limit - len(seqs))


def text_lengths(tx: Transaction, seqs: Sequence[int]) -> list[int]:
    """0 for a post that no longer exists."""
    lengths: list[int] = _read_json(
        tx,
        "SELECT json_group_array(coalesce((SELECT length(text) FROM post WHERE seq = value), 0)) "
        "FROM json_each(?)",
        to_json(seqs),
    )
    return lengths


def read_posts(tx: Transaction, seqs: Sequence[int]) -> list[list[Any]]:
    """The fields of `PostColumns`, for those of the posts that still exist, in the order given."""
    columns = (
        "seq",
        "user_id",
        "posted_at",
        "day",
        "dating",
        "text",
        "json(extra)",
        f"state = {PostState.PENDING:d}",
        "coalesce(topic, 0)",
    )
    arrays = ", ".join(f"json_group_array({column})" for column in columns)
    statement = f"SELECT {arrays} FROM json_each(?) CROSS JOIN post ON seq = value"
    cells = tx.connection.exec_driver_sql(statement, (to_json(seqs),)).one()
    return [orjson.loads(cell) for cell in cells]


def ids_by_name(tx: Transaction, names: Sequence[str], last_seq: int) -> dict[str, str]:
    """Names match in any letter case."""
    ids: dict[str, str] = _read_json(
        tx,
        "SELECT json_group_object(value, user_id) FROM json_each(?) "
        "CROSS JOIN alias ON name = value WHERE since <= ?",
        to_json(names),
        last_seq,
    )
    return ids
