"""Check the database against itself."""

from sqlalchemy import ColumnElement, delete, exists, func, insert, literal, select, update

from .database import Transaction
from .schema import ALL_TOPICS, post, state_count, topic, topic_day

_LABELLED = post.c.topic.is_not(None)
_POSTS_BY_DAY = (
    select(post.c.topic, post.c.day, func.count().label("posts"))
    .where(_LABELLED)
    .group_by(post.c.topic, post.c.day)
    .union_all(
        select(literal(ALL_TOPICS), post.c.day, func.count()).where(_LABELLED).group_by(post.c.day)
    )
    .subquery()
)
_POSTS_IN_STATE = select(func.count()).where(post.c.state == state_count.c.state).scalar_subquery()
_POSTS_IN_TOPIC = (
    select(func.coalesce(func.sum(topic_day.c.posts), 0))
    .where(topic_day.c.topic == topic.c.id)
    .scalar_subquery()
)


def _is_unpruned(day: ColumnElement[str]) -> ColumnElement[bool]:
    """Days that prune has touched count more posts than remain, and cannot be checked."""
    last_pruned = select(func.date(func.max(topic.c.pruned_last_at), "+1 day")).scalar_subquery()
    return day > func.coalesce(last_pruned, "")


def damage(tx: Transaction) -> list[str]:
    found = tx.connection.exec_driver_sql("PRAGMA integrity_check(5)").scalars()
    return [f"the database is damaged ({line}); restore a backup" for line in found if line != "ok"]


def miscounts(tx: Transaction) -> list[str]:
    recounted = select(_POSTS_BY_DAY).where(_is_unpruned(_POSTS_BY_DAY.c.day))
    stored = select(topic_day).where(_is_unpruned(topic_day.c.day))
    faults = {
        "the number of posts in each status": select(state_count)
        .where(state_count.c.posts != _POSTS_IN_STATE)
        .exists(),
        "the topics' posts by day": exists(recounted.except_(stored))
        | exists(stored.except_(recounted)),
        "the topics' sizes": select(topic).where(topic.c.posts != _POSTS_IN_TOPIC).exists(),
    }
    return [
        f"{what}: a recount differs" for what, fault in faults.items() if tx.value(select(fault))
    ]


def recount(tx: Transaction) -> None:
    tx.run(update(state_count).values(posts=_POSTS_IN_STATE))
    tx.run(delete(topic_day).where(_is_unpruned(topic_day.c.day)))
    tx.run(
        insert(topic_day)
        .prefix_with("OR IGNORE")
        .from_select(["topic", "day", "posts"], select(_POSTS_BY_DAY))
    )
    tx.run(update(topic).values(posts=_POSTS_IN_TOPIC))
