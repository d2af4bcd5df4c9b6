"""The queries behind the report and the evaluation."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Subquery, func, select

from .database import Transaction
from .schema import (
    POST_USER_NAME,
    PROCESSED,
    post,
    post_topics_view,
    posts_view,
    topic,
    topic_days_view,
    user_links_view,
)

# Enough to leave a few once near copies are dropped.
_CANDIDATE_POSTS = 60
# A post with fewer characters of keywords than this is sure of its topic for lack of others.
_TELLING_KEYWORD_CHARACTERS = 12
_SHOWN_CHARACTERS = 280


def topic_weights(tx: Transaction) -> dict[int, str]:
    return dict(tx.rows(select(topic.c.id, topic.c.weights)))


def topic_days(tx: Transaction, today: str) -> Sequence[tuple[int, str, int]]:
    view = topic_days_view.c
    return tx.rows(
        select(view.topic_id, view.day, view.posts).where(view.day <= today).order_by(view.day)
    )


def surest_posts(tx: Transaction, topic_id: int) -> Sequence[Any]:
    """The text, user_id, day, keywords and probability of the posts most clearly in a topic."""
    is_telling = func.length(post.c.words) > _TELLING_KEYWORD_CHARACTERS
    surest = (
        select(post.c.post_id)
        .where(post.c.topic == topic_id)
        .order_by(is_telling.desc(), post.c.share1.desc())
    )
    view = posts_view.c
    text = func.substr(view.text, 1, _SHOWN_CHARACTERS).label("text")
    query = select(text, view.user_id, view.day, view.keywords, view.probability)
    return tx.rows(query.where(view.post_id.in_(surest.limit(_CANDIDATE_POSTS))))


def busiest_users(tx: Transaction, limit: int) -> Sequence[tuple[str, int]]:
    query = (
        select(post.c.user_id, func.count())
        .where(post.c.user_id.is_not(None))
        .group_by(post.c.user_id)
    )
    return tx.rows(query.order_by(func.count().desc(), post.c.user_id).limit(limit))


def user_count(tx: Transaction) -> int:
    return int(
        tx.value(select(func.count(post.c.user_id.distinct())).where(post.c.user_id.is_not(None)))
    )


def posts_by(tx: Transaction, user: str) -> int:
    return int(tx.value(select(func.count()).where(post.c.user_id == user)))


def display_name(tx: Transaction, user: str) -> str:
    return str(tx.value(select(POST_USER_NAME).where(post.c.user_id == user).limit(1)) or user)


def neighbours(tx: Transaction, user: str, limit: int) -> Sequence[tuple[str, str, float]]:
    """(other user, their relations, weight), strongest first."""
    view = user_links_view.c
    weight = func.sum(view.weight)
    query = select(view.other_user_id, func.group_concat(view.relation, ", "), weight).where(
        view.user_id == user
    )
    return tx.rows(
        query.group_by(view.other_user_id).order_by(weight.desc(), view.other_user_id).limit(limit)
    )


def _last_processed(limit: int) -> Subquery:
    is_processed = post.c.state.in_(PROCESSED)
    query = select(post.c.seq, post.c.post_id, post.c.extra).where(is_processed)
    return query.order_by(post.c.seq.desc()).limit(limit).subquery()


def last_posts(tx: Transaction, limit: int) -> Sequence[Any]:
    """The rows of `posts`, with `extra`, for the last posts to arrive, oldest first."""
    last = _last_processed(limit)
    query = select(posts_view, last.c.extra).join_from(
        last, posts_view, last.c.post_id == posts_view.c.post_id
    )
    return tx.rows(query.order_by(last.c.seq))


def last_mixtures(tx: Transaction, limit: int) -> Sequence[tuple[str, int, float]]:
    """(post id, topic id, probability) for the same posts."""
    view = post_topics_view.c
    is_last = view.post_id.in_(select(_last_processed(limit).c.post_id))
    return tx.rows(select(view.post_id, view.topic_id, view.probability).where(is_last))
