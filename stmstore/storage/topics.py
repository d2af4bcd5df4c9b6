"""Topics: their words, names and sizes."""

from collections import Counter
from collections.abc import Mapping, Sequence

import orjson
from sqlalchemy import delete, func, insert, select, update

from ..models.changes import ChangeKind, TopicChange, WordWeights
from ..results import Results, Topic
from . import bulk
from .database import Transaction, listed, to_json
from .schema import ALL_TOPICS, post, topic, topic_change, topic_day, topic_words_view, topics_view


def count_posts(tx: Transaction, changes: Mapping[tuple[int, str], int]) -> None:
    """Apply changes in the number of posts of each (topic, day). Topic 0 stands for none."""
    by_day: Counter[tuple[int, str]] = Counter()
    by_topic: Counter[int] = Counter()
    for (topic_id, day), posts in changes.items():
        if topic_id and posts:
            by_day[topic_id, day] += posts
            by_day[ALL_TOPICS, day] += posts
            by_topic[topic_id] += posts
    bulk.add_to_topic_days(tx, [(*key, posts) for key, posts in by_day.items()])
    bulk.add_to_topics(tx, list(by_topic.items()))
    if any(posts <= 0 for posts in by_day.values()):
        tx.run(delete(topic_day).where(topic_day.c.posts == 0))


def save_words(tx: Transaction, top_words: Mapping[int, Sequence[tuple[str, float]]]) -> None:
    rows = [
        (topic_id, to_json([word for word, _ in words]), to_json([weight for _, weight in words]))
        for topic_id, words in top_words.items()
        if words
    ]
    bulk.upsert_topic_words(tx, rows)


def save_early_words(tx: Transaction, early_words: Mapping[int, WordWeights]) -> None:
    for topic_id, words in early_words.items():
        tx.run(update(topic).where(topic.c.id == topic_id).values(early_words=to_json(words)))


def early_words(tx: Transaction) -> dict[int, WordWeights]:
    """Of each live topic. One that is not yet established has its present words."""
    columns = (topic.c.id, topic.c.early_words, topic.c.words, topic.c.weights)
    found = {}
    for topic_id, early, words, weights in tx.rows(select(*columns).where(topic.c.retired == 0)):
        present = zip(orjson.loads(words), orjson.loads(weights), strict=True)
        found[topic_id] = [
            (word, weight) for word, weight in (orjson.loads(early) if early else present)
        ]
    return found


def all_words(tx: Transaction) -> set[str]:
    """Every word that is stored with a topic."""
    early = {word for words in early_words(tx).values() for word, _ in words}
    return early.union(tx.column(select(topic_words_view.c.word)))


def record_births(tx: Transaction, ids: range, now: str | None) -> None:
    """Each is dated by its first post, if it has one yet."""
    for topic_id in ids:
        first_at = tx.value(select(func.min(post.c.posted_at)).where(post.c.topic == topic_id))
        birth = {"topic": topic_id, "kind": ChangeKind.BIRTH.value, "changed_at": first_at or now}
        tx.run(insert(topic_change).values(birth))


def retire(tx: Transaction, changes: Sequence[TopicChange], now: str | None) -> None:
    """A topic that leaves no post and has no name is deleted, and only its changes tell of it."""
    if not changes:
        return
    rows = [
        {"topic": topic_id, "kind": kind.value, "other_topic": other_id, "changed_at": now}
        for topic_id, kind, other_id in changes
    ]
    tx.run_for_each(insert(topic_change), rows)
    ids = [change.topic_id for change in changes]
    tx.run(update(topic).where(topic.c.id.in_(listed(ids))).values(retired=1, early_words=None))
    tx.run(delete(topic).where(topic.c.retired == 1, topic.c.posts == 0, topic.c.name.is_(None)))


def live_ids(tx: Transaction) -> Sequence[int]:
    return tx.column(select(topic.c.id).where(topic.c.retired == 0))


def described(tx: Transaction, *, retired: bool) -> Results[Topic]:
    """Largest first. With `retired`, those are included."""
    query = select(topics_view).order_by(topics_view.c.posts.desc(), topics_view.c.topic_id)
    if not retired:
        query = query.where(topics_view.c.retired == 0)
    topics = (
        Topic(topic_id, name, orjson.loads(words), size, first_at, last_at, bool(is_retired))
        for topic_id, name, words, size, first_at, last_at, is_retired in tx.rows(query)
    )
    return Results(Topic._fields, topics)


def rename(tx: Transaction, topic_id: int, name: str | None) -> bool:
    """False if there is no such topic."""
    return tx.run(update(topic).where(topic.c.id == topic_id).values(name=name)) > 0
