"""Remove posts: `forget` leaves no trace of them, and `prune` keeps the history that they made."""

from collections import Counter
from collections.abc import Sequence

import orjson

from . import log
from .arrivals import id_hash
from .database import ERA_BITS, FAILED, INTEREST_ERA_BITS, PENDING, Session, to_json
from .labels import count_topic_posts

_DOOMED = "(SELECT seq FROM temp.doomed)"


def _choose(session: Session, condition: str, *parameters: object) -> None:
    session.run("CREATE TEMP TABLE IF NOT EXISTS doomed (seq INTEGER PRIMARY KEY)")
    session.run("DELETE FROM temp.doomed")
    session.run(f"INSERT INTO temp.doomed SELECT seq FROM post WHERE {condition}", *parameters)


def _remove(session: Session) -> int:
    """Delete the chosen posts, keeping hashes of their ids so that no import brings them back."""
    driver = session.connection.connection.driver_connection
    assert driver is not None
    driver.create_function("id_hash", 1, id_hash)
    session.run(f"INSERT OR REPLACE INTO gone SELECT id_hash(post_id), seq FROM post WHERE seq IN {_DOOMED}")
    session.count(dict(session.rows(f"SELECT state, -count(*) FROM post WHERE seq IN {_DOOMED} GROUP BY state")))
    session.run(f"DELETE FROM failure WHERE post IN {_DOOMED}")
    return session.run(f"DELETE FROM post WHERE seq IN {_DOOMED}")


def forget(session: Session, user: str | None, post_ids: Sequence[str]) -> int:
    ids = to_json(post_ids)
    _choose(
        session,
        "seq IN (SELECT seq FROM post WHERE user_id = ? "
        "UNION SELECT seq FROM post WHERE post_id IN (SELECT value FROM json_each(?)))",
        user,
        ids,
    )
    days = session.rows(f"SELECT topic, day, -count(*) FROM post WHERE seq IN {_DOOMED} AND topic GROUP BY 1, 2")
    words = {
        word for (word,) in session.rows(f"SELECT DISTINCT value FROM post, json_each(keywords) WHERE seq IN {_DOOMED}")
    }
    authors = to_json(
        [author for (author,) in session.rows(f"SELECT DISTINCT user_id FROM post WHERE seq IN {_DOOMED}")]
    )
    removed = _remove(session)
    # Posts that were pruned earlier still have their tags.
    pruned = "SELECT post FROM json_each(?) CROSS JOIN gone ON id_hash = value"
    session.run(f"INSERT OR IGNORE INTO temp.doomed {pruned}", to_json([id_hash(post_id) for post_id in post_ids]))
    traces = 0
    for table, bits in (("interest", INTEREST_ERA_BITS), ("link", ERA_BITS)):
        chosen = f"era IN (SELECT seq >> {bits} FROM temp.doomed) AND post IN {_DOOMED}"
        if table == "interest":
            tags = session.rows(
                f"SELECT tag1, tag2, tag3, tag4, tag5 FROM interest WHERE {chosen} OR user_id = ?", user
            )
            words.update(tag for row in tags for tag in row)
        traces += session.run(f"DELETE FROM {table} WHERE {chosen}")
        traces += session.run(f"DELETE FROM {table} WHERE user_id = ?", user)
    traces += session.run("DELETE FROM link WHERE other = ?", user)
    if not removed and not traces:
        return 0
    _forget_authors(session, authors, user)
    count_topic_posts(session, Counter({(topic, day): posts for topic, day, posts in days}))
    _forget_topic_words(session, words)
    log.start_epoch(session)
    session.put(log.ERASING, "rewrite")
    return removed


def _forget_authors(session: Session, authors: str, user: str | None) -> None:
    """Names and profiles go for anyone who has no post left."""
    sql = "SELECT value FROM json_each(?) WHERE NOT EXISTS (SELECT 1 FROM post WHERE user_id = value)"
    gone = to_json([user, *(author for (author,) in session.rows(sql, authors))])
    for table in ("alias", "profile"):
        session.run(f"DELETE FROM {table} WHERE user_id IN (SELECT value FROM json_each(?))", gone)
    session.run(
        "UPDATE profile SET influences = "
        "(SELECT json_group_object(key, value) FROM json_each(influences) WHERE key != ?1) "
        "WHERE EXISTS (SELECT 1 FROM json_each(influences) WHERE key = ?1)",
        user,
    )


def _forget_topic_words(session: Session, words: set[str]) -> None:
    """A topic keeps one of the forgotten posts' words only if a post that it still has uses it."""
    in_use = "SELECT 1 FROM post WHERE topic = ? AND instr(keywords, ?) LIMIT 1"
    for topic, *columns in session.rows("SELECT id, words, weights FROM topic"):
        pairs = list(zip(*map(orjson.loads, columns), strict=True))
        kept = [p for p in pairs if p[0] not in words or session.value(in_use, topic, to_json(p[0]))]
        if len(kept) < len(pairs):
            sql = "UPDATE topic SET words = ?, weights = ? WHERE id = ?"
            session.run(sql, to_json([p[0] for p in kept]), to_json([p[1] for p in kept]), topic)
    session.run("DELETE FROM topic WHERE posts = 0 AND name IS NULL")


def prune(session: Session, before: str, *, by_day: bool, window: int) -> int:
    """Posts that still await a label are kept, since they have made no history yet."""
    _choose(session, f"{'day' if by_day else 'posted_at'} < ? AND state NOT IN (?, ?)", before, PENDING, FAILED)
    session.run(
        "UPDATE topic SET pruned_first_at = min(coalesce(pruned_first_at, first), first), "
        "pruned_last_at = max(coalesce(pruned_last_at, last), last) FROM ("
        "  SELECT topic AS pruned, min(posted_at) AS first, max(posted_at) AS last "
        f"  FROM post WHERE seq IN {_DOOMED} GROUP BY 1"
        ") WHERE id = pruned"
    )
    removed = _remove(session)
    replayable = len(
        [seq for c in log.checkpoints(session)[-1:] for b in log.batches_after(session, c.batch) for seq in b.seqs]
    )
    needed = to_json(log.latest_posts(session, window + replayable))
    if session.value(f"SELECT 1 FROM json_each(?) WHERE value IN {_DOOMED} LIMIT 1", needed):
        log.start_epoch(session)
        session.put(log.ERASING, "rewrite" if session.get(log.ERASING) else "rebuild")
    return removed
