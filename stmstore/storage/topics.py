"""Topics: their words, names and sizes."""

from collections import Counter
from collections.abc import Mapping, Sequence

import orjson
from sqlalchemy import delete, select, update

from ..results import Results, Topic
from . import bulk
from .database import Transaction, listed, to_json
from .schema import ALL_TOPICS, topic, topic_day, topics_view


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


def retire(tx: Transaction, ids: Sequence[int]) -> None:
    """A topic that leaves no post and has no name is deleted."""
    if ids:
        tx.run(update(topic).where(topic.c.id.in_(listed(ids))).values(retired=1))
        tx.run(
            delete(topic).where(topic.c.retired == 1, topic.c.posts == 0, topic.c.name.is_(None))
        )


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
