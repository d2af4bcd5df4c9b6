"""Erase posts and users from every row. The writer then clears the files."""

import json
import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

import orjson

from ..identity import short_hash
from . import arrivals, clock, log, sources
from .database import ERA_BITS, FAILED, INTEREST_ERA_BITS, PENDING, Session, to_json
from .removal import CHOSEN, choose, remove_chosen
from .staging import AUTHOR, id_hash
from .topic_counts import count_topic_posts

_LISTED = "(SELECT value FROM json_each(?))"


class Request(NamedTuple):
    user: str | None
    post_ids: Sequence[str]
    until: int | None = None
    """The last post that was stored when the request was left in the inbox."""


def forget(session: Session, request: Request) -> int:
    """Returns how many stored posts were erased. Pruned ones do not count."""
    if request.until is None:
        request = request._replace(until=arrivals.horizon(session))
    _choose_posts(session, request)
    words = _column(session, f"SELECT value FROM post, json_each(keywords) WHERE seq IN {CHOSEN}")
    names = _column(session, f"SELECT json_extract(extra, '$.user_name') FROM post WHERE seq IN {CHOSEN}")
    post_ids = _column(session, f"SELECT post_id FROM post WHERE seq IN {CHOSEN}") | set(request.post_ids)
    _uncount_chosen(session)
    removed = remove_chosen(session)
    authors = _mark_forgotten(session, request)
    words |= _erase_history(session)
    if request.user:
        names |= _column(session, "SELECT name FROM alias WHERE user_id = ?", request.user)
        _erase_references(session, request, {request.user, *names})
        authors.add(request.user)
    _erase_authors(session, authors, names)
    _erase_topic_words(session, words)
    _erase_rejections(session, request, names, post_ids)
    # Even if no row was left, an earlier prune leaves text in free pages and in checkpoints.
    log.start_epoch(session)
    log.set_cleanup(session, log.Cleanup.VACUUM)
    return removed


def _column(session: Session, sql: str, *parameters: object) -> set[str]:
    return {value for (value,) in session.rows(sql, *parameters) if value}


def _choose_posts(session: Session, request: Request) -> None:
    # The inbox is taken in order, so what has come through it came before the request.
    choose(
        session,
        f"post_id IN {_LISTED} OR ({AUTHOR} = ? AND (seq <= ? OR via_inbox))",
        to_json(request.post_ids),
        request.user,
        request.until,
    )


def _uncount_chosen(session: Session) -> None:
    by_topic = session.rows(f"SELECT topic, day, -count(*) FROM post WHERE seq IN {CHOSEN} AND topic GROUP BY 1, 2")
    count_topic_posts(session, Counter({(topic, day): posts for topic, day, posts in by_topic}))
    by_day = session.rows(
        f"SELECT day, dating, -count(*) FROM post WHERE seq IN {CHOSEN} AND state NOT IN (?, ?) GROUP BY 1, 2",
        PENDING,
        FAILED,
    )
    clock.count_posts(session, {(day, dating): posts for day, dating, posts in by_day})


def _mark_forgotten(session: Session, request: Request) -> set[str]:
    """Add the pruned posts to the chosen ones, and return the authors of them all."""
    hashes = to_json([id_hash(post_id) for post_id in request.post_ids])
    # A notice to delete a post may overtake the post.
    session.run("INSERT OR IGNORE INTO gone (id_hash, post, forgotten) SELECT value, 0, 1 FROM json_each(?)", hashes)
    session.run(
        f"INSERT OR IGNORE INTO temp.chosen SELECT post FROM gone WHERE post AND (author = ? OR id_hash IN {_LISTED})",
        request.user,
        hashes,
    )
    authors = _column(session, f"SELECT author FROM gone WHERE post IN {CHOSEN}")
    session.run(f"UPDATE gone SET author = NULL, forgotten = 1 WHERE post IN {CHOSEN}")
    return authors


def _erase_history(session: Session) -> set[str]:
    """Delete the tags and links that the chosen posts made, and return the words among them."""
    tagged = f"era IN (SELECT seq >> {INTEREST_ERA_BITS} FROM temp.chosen) AND post IN {CHOSEN}"
    tags = session.rows(f"SELECT tag1, tag2, tag3, tag4, tag5 FROM interest WHERE {tagged}")
    words = {tag for row in tags for tag in row}
    words |= _column(session, f"SELECT word FROM pruned_word WHERE post IN {CHOSEN}")
    session.run(f"DELETE FROM interest WHERE {tagged}")
    session.run(f"DELETE FROM link WHERE era IN (SELECT seq >> {ERA_BITS} FROM temp.chosen) AND post IN {CHOSEN}")
    session.run(f"DELETE FROM pruned_word WHERE post IN {CHOSEN}")
    return words


def _erase_references(session: Session, request: Request, names: Collection[str]) -> None:
    """Take a user out of what others' posts say of them beside their text, and out of the graph."""
    # One user's name may be another's id.
    names = {name for name in names if name == request.user or not _has_posts(session, name)}
    listed = to_json(list(names))
    later = "SELECT seq FROM post WHERE seq > ? AND NOT via_inbox"
    session.run(
        f"DELETE FROM link WHERE (user_id IN {_LISTED} OR other IN {_LISTED}) AND post NOT IN ({later})",
        listed,
        listed,
        request.until,
    )
    # A rebuilt model would otherwise find the ties again in other people's texts.
    last = session.value("SELECT max(seq) FROM post WHERE seq <= ? OR via_inbox", request.until) or 0
    session.run_on(
        "INSERT OR REPLACE INTO forgotten_name (name_hash, until) {rows}",
        [(short_hash(name.lower()), last) for name in names],
    )
    referring = session.rows(
        "SELECT seq, extra, text FROM post WHERE (seq <= ? OR via_inbox) AND extra IS NOT NULL "
        f"AND EXISTS (SELECT 1 FROM json_tree(extra) WHERE atom IN {_LISTED})",
        request.until,
        listed,
    )
    for seq, packed, text in referring:
        extra = orjson.loads(packed)
        if extra.get("reply_to_user") in names:
            del extra["reply_to_user"]
        if "mentions" in extra:
            extra["mentions"] = [name for name in extra["mentions"] if name not in names or name in text]
        session.run("UPDATE post SET extra = ? WHERE seq = ?", to_json(extra), seq)


def _has_posts(session: Session, user: str) -> bool:
    sql = "SELECT 1 FROM post WHERE user_id = ?1 UNION ALL SELECT 1 FROM interest WHERE user_id = ?1"
    return bool(session.value(sql, user))


def _erase_authors(session: Session, authors: set[str], names: set[str]) -> None:
    """An author with no post left goes altogether. The rest lose what those posts alone said."""
    affected = to_json(list(authors))
    with_pruned_posts = _column(session, f"SELECT author FROM gone WHERE author IN {_LISTED}", affected)
    departed = to_json([user for user in authors - with_pruned_posts if not _has_posts(session, user)])
    session.run(f"DELETE FROM alias WHERE user_id IN {_LISTED}", departed)
    session.run(
        f"DELETE FROM alias WHERE user_id IN {_LISTED} AND name IN {_LISTED} AND NOT EXISTS (SELECT 1 FROM post "
        "WHERE post.user_id = alias.user_id AND alias.name = json_extract(extra, '$.user_name'))",
        to_json(list(authors - with_pruned_posts)),
        to_json(list(names)),
    )
    # A shared hashtag ties a later post to the author who used it before.
    session.run(
        f"DELETE FROM link WHERE relation IN ('hashtag', 'link') AND (user_id IN {_LISTED} OR other IN {_LISTED})",
        departed,
        departed,
    )
    # The rebuilt model writes the profiles of those who still have posts in the window.
    session.run(f"DELETE FROM profile WHERE user_id IN {_LISTED}", affected)
    session.run(
        "UPDATE profile SET influences = (SELECT json_group_object(key, value) FROM json_each(influences) "
        f"WHERE key NOT IN {_LISTED}) WHERE EXISTS (SELECT 1 FROM json_each(influences) WHERE key IN {_LISTED})",
        departed,
        departed,
    )


def _erase_topic_words(session: Session, words: set[str]) -> None:
    """Topics lose the words that only the forgotten posts used."""
    unused = words & _column(session, "SELECT word FROM topic_words")
    unused -= _column(session, f"SELECT word FROM pruned_word WHERE word IN {_LISTED}", to_json(list(unused)))
    # Tags speak for the posts that version 0.1.0 pruned, which left no witnesses.
    tags = "SELECT json_array(tag1, tag2, tag3, tag4, tag5) FROM interest"
    for sql in ("SELECT keywords FROM post", tags):
        with session.connection.exec_driver_sql(sql) as rows:
            for (used,) in rows:
                if not unused:
                    break
                unused.difference_update(orjson.loads(used))
    for topic, *columns in session.rows("SELECT id, words, weights FROM topic"):
        weights = dict(zip(*map(orjson.loads, columns), strict=True))
        kept = {word: weight for word, weight in weights.items() if word not in unused}
        if len(kept) < len(weights):
            sql = "UPDATE topic SET words = ?, weights = ? WHERE id = ?"
            session.run(sql, to_json(list(kept)), to_json(list(kept.values())), topic)
    session.run("DELETE FROM topic WHERE posts = 0 AND name IS NULL")


def _erase_rejections(session: Session, request: Request, names: set[str], post_ids: set[str]) -> None:
    own_names = {request.user, *names} if request.user else set()
    names_one = finder({*own_names, *request.post_ids})
    erased = []
    for rejection, post_id, author, said in sources.rejection_owners(session):
        if post_id is None and author is None:
            # The row could not be read, so only its characters can show whose it is.
            is_theirs = names_one(said)
        elif author is None:
            is_theirs = post_id in post_ids
        else:
            is_theirs = author in own_names or post_id in request.post_ids
        if is_theirs:
            erased.append(rejection)
    sources.erase_rejections(session, erased)


def finder(values: Collection[str]) -> Callable[[str], bool]:
    """Tests whether raw JSON or CSV has one of the values as a whole cell."""
    spellings = {*values, *(json.dumps(value)[1:-1] for value in values)}
    separators = re.compile(r"""["',;|:{}\[\]\t\n]""")
    with_separators = [spelling for spelling in spellings if separators.search(spelling)]

    def holds_one(raw: str) -> bool:
        cells = (cell.strip() for cell in separators.split(raw))
        return not spellings.isdisjoint(cells) or any(spelling in raw for spelling in with_separators)

    return holds_one
