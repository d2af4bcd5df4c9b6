"""Write what the models made of a batch: labels, topics, tags and links."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import orjson

from ..bags import Array, Bags, Terms
from ..posts import Dating
from ..times import day_number
from . import clock
from .arrivals import Rows, save_links
from .database import ERA_BITS, INTEREST_ERA_BITS, LABELLED, NO_KEYWORDS, PENDING, Session, to_json
from .topic_counts import count_topic_posts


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
    dated = zip(rows.days, rows.datings, rows.states, strict=True)
    clock.count_posts(session, Counter((day, dating) for day, dating, state in dated if state == PENDING))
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
    days = list(map(day_number, rows.days))
    untimed = [i for i in signed if rows.datings[i] == Dating.MISSING]
    for index, day in zip(untimed, clock.likely_days(session, [rows.seqs[i] for i in untimed]), strict=True):
        days[index] = min(days[index], day)
    session.run_on(
        "INSERT INTO interest {rows} ON CONFLICT DO UPDATE SET day = min(day, excluded.day), "
        "(topic, weights, tag1, tag2, tag3, tag4, tag5) = (excluded.topic, excluded.weights, "
        "excluded.tag1, excluded.tag2, excluded.tag3, excluded.tag4, excluded.tag5)",
        [(*key(i), days[i], leading[i], weights[i], *tags[i]) for i in signed if leading[i]],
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


def save_topics(session: Session, words: Mapping[int, Sequence[tuple[str, float]]], retired: Iterable[int]) -> None:
    session.run_on(
        "INSERT INTO topic (id, words, weights) {rows} "
        # Under the paper preset, an id whose posts were all removed comes back into use.
        "ON CONFLICT DO UPDATE SET words = excluded.words, weights = excluded.weights, retired = 0",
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
