"""Write what the models made of a batch: labels, topics, tags and links."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np
import orjson

from ..bags import Array, Bags, Terms
from ..times import day_number
from .arrivals import Rows, save_links
from .database import ERA_BITS, INTEREST_ERA_BITS, LABELLED, NO_KEYWORDS, PENDING, Session, to_json

_STRAY_GAP_DAYS = 30
_MOST_STRAYS = 20


class Outcome(NamedTuple):
    """Arrays and lists here have an entry for each post of the batch."""

    keywords: Bags
    changed: Array
    topics: Array
    shares: Array
    tags: Array
    tag_weights: Array
    links: Sequence[tuple[int, str, str, float]]
    """A post's position, the other user, the relation and its weight."""


def _pack_words(keywords: Bags) -> list[str]:
    """The form that `post.words` has in the schema."""
    # Indented JSON has one term on each line, so one call escapes them all.
    escaped = orjson.dumps(keywords.terms, option=orjson.OPT_INDENT_2).decode()[5:-3].split('",\n  "')
    return list(map("\t".join, keywords._replace(terms=Terms(escaped)).lists()))


def save_labels(session: Session, rows: Rows, outcome: Outcome) -> None:
    changed = outcome.changed.nonzero()[0]
    picked = changed.tolist()
    seqs, topics = np.array(rows.seqs, np.int64)[changed], outcome.topics[changed].astype(np.int64)
    leading = topics[:, 0]
    shares = np.maximum((outcome.shares[changed] * 10000).astype(np.int64), 1)
    states = np.where(leading > 0, LABELLED, NO_KEYWORDS).tolist()
    packed = ((topics << 14 | shares) * (topics > 0)).T.tolist()
    session.run_on(
        "UPDATE post SET state = column2, words = nullif(column3, ''), topic = nullif(column4 >> 14, 0), "
        "share1 = column4, share2 = column5, share3 = column6, share4 = column7, share5 = column8 "
        "FROM ({rows}) WHERE seq = column1",
        list(zip(seqs.tolist(), states, _pack_words(outcome.keywords.take(changed)), *packed, strict=True)),
    )
    before = Counter(rows.states[i] for i in picked)
    session.count({s: states.count(s) - before[s] for s in (PENDING, LABELLED, NO_KEYWORDS)})
    days = [rows.days[i] for i in picked]
    moves = Counter(zip(leading.tolist(), days, strict=True))
    if before[LABELLED]:
        moves.subtract(zip((rows.topics[i] for i in picked), days, strict=True))
    count_topic_posts(session, moves)
    if any(rows.users):
        _save_interests(session, rows, outcome, picked)
        _save_links(session, rows, outcome.links)


def _save_interests(session: Session, rows: Rows, outcome: Outcome, picked: list[int]) -> None:
    def key(index: int) -> tuple[int, str | None, int]:
        return rows.seqs[index] >> INTEREST_ERA_BITS, rows.users[index], rows.seqs[index]

    leading = outcome.topics[:, 0].tolist()
    roots = np.ceil(np.sqrt(np.minimum(outcome.tag_weights, 1)) * 4095).astype(np.int64)
    weights = (roots << 12 * np.arange(roots.shape[1])).sum(axis=1).tolist()
    tags = np.where(roots > 0, outcome.tags, "").tolist()
    signed = [i for i in picked if rows.users[i]]
    session.run_on(
        "INSERT OR REPLACE INTO interest {rows}",
        [(*key(i), day_number(rows.days[i]), leading[i], weights[i], *tags[i]) for i in signed if leading[i]],
    )
    session.run_on(
        "DELETE FROM interest WHERE (era, user_id, post) IN (SELECT * FROM ({rows}))",
        [key(i) for i in signed if rows.topics[i] and not leading[i]],
    )


def _save_links(session: Session, rows: Rows, links: Sequence[tuple[int, str, str, float]]) -> None:
    """Links are written once, when their post first arrives."""
    seqs, users, states = rows.seqs, rows.users, rows.states
    save_links(
        session,
        [
            (seqs[post] >> ERA_BITS, users[post], seqs[post], other, relation, weight)
            for post, other, relation, weight in links
            if states[post] == PENDING and relation != "follow"
        ],
    )


def count_topic_posts(session: Session, moves: Mapping[tuple[int, str], int]) -> None:
    """Apply changes in the number of posts of each (topic, day)."""
    by_day = Counter({key: posts for key, posts in moves.items() if key[0] and posts})
    by_topic: Counter[int] = Counter()
    for (topic, day), posts in list(by_day.items()):
        by_day[0, day] += posts
        by_topic[topic] += posts
    add = "ON CONFLICT DO UPDATE SET posts = posts + excluded.posts"
    session.run_on(f"INSERT INTO topic_day {{rows}} {add}", [(*key, posts) for key, posts in by_day.items()])
    session.run_on(f"INSERT INTO topic (id, posts) {{rows}} {add}", list(by_topic.items()))
    if min(by_day.values(), default=1) <= 0:
        session.run("DELETE FROM topic_day WHERE posts = 0")
    _set_clock(session)


def _set_clock(session: Session) -> None:
    """Now is the latest day, unless a few strays or days yet to come lie far beyond the rest."""
    total = session.value("SELECT sum(posts) FROM topic") or 0
    tomorrow = day_number(datetime.now(UTC).date().isoformat()) + 1
    today = later = 0
    sql = "SELECT day, posts FROM topic_day WHERE topic = 0 ORDER BY day DESC"
    with session.connection.exec_driver_sql(sql) as days:
        previous = None
        for written, posts in days:
            day = day_number(written)
            if previous is None or previous - day > _STRAY_GAP_DAYS:
                today = day
            previous, later = day, later + posts
            few = later <= min(max(1, total // 200), _MOST_STRAYS)
            if 2 * later >= total or not (few or day > tomorrow + _STRAY_GAP_DAYS):
                break
    session.run("UPDATE clock SET today = ?1 WHERE today != ?1", today)


def save_topics(session: Session, words: Mapping[int, Sequence[tuple[str, float]]], retired: Iterable[int]) -> None:
    session.run_on(
        "INSERT INTO topic (id, words, weights) {rows} "
        "ON CONFLICT DO UPDATE SET words = excluded.words, weights = excluded.weights",
        [
            (topic, to_json([word for word, _ in pairs]), to_json([weight for _, weight in pairs]))
            for topic, pairs in words.items()
            if pairs
        ],
    )
    if session.run_on("UPDATE topic SET retired = 1 FROM ({rows}) WHERE id = column1", [(t,) for t in retired]):
        session.run("DELETE FROM topic WHERE retired AND posts = 0 AND name IS NULL")


def save_profiles(session: Session, profiles: Mapping[str, Sequence[object]]) -> None:
    rows = [(user, *map(to_json, profile)) for user, profile in profiles.items()]
    session.run_on("INSERT OR REPLACE INTO profile {rows}", rows)
