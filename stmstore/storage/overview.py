"""The queries behind the report."""

from collections.abc import Sequence
from typing import Any

from .database import Session

_CANDIDATES = 60


def topic_weights(session: Session) -> dict[int, str]:
    return dict(session.rows("SELECT id, weights FROM topic"))


def topic_days(session: Session, today: str) -> Sequence[tuple[int, str, int]]:
    return session.rows("SELECT topic_id, day, posts FROM topic_days WHERE day <= ? ORDER BY day", today)


def surest_posts(session: Session, topic: int) -> Sequence[Any]:
    """(text, user, day, keywords, probability) of the posts that most clearly belong to a topic."""
    return session.rows(
        "SELECT substr(text, 1, 280), user_id, day, keywords, (share1 & 16383) / 10000.0 FROM post WHERE seq IN ("
        "  SELECT seq FROM post WHERE topic = ? ORDER BY length(words) > 12 DESC, share1 DESC LIMIT ?)",
        topic,
        _CANDIDATES,
    )


def busiest_users(session: Session, limit: int) -> Sequence[tuple[str, int]]:
    sql = "SELECT user_id, count(*) FROM post WHERE user_id IS NOT NULL GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT ?"
    return session.rows(sql, limit)


def user_count(session: Session) -> int:
    return int(session.value("SELECT count(DISTINCT user_id) FROM post WHERE user_id IS NOT NULL"))


def posts_by(session: Session, user: str) -> int:
    return int(session.value("SELECT count(*) FROM post WHERE user_id = ?", user))


def display_name(session: Session, user: str) -> str:
    sql = "SELECT json_extract(extra, '$.user_name') FROM post WHERE user_id = ? LIMIT 1"
    return str(session.value(sql, user) or user)


def tag_days(session: Session, user: str) -> Sequence[tuple[str, str, float, int]]:
    return session.rows("SELECT tag, day, weight, posts FROM user_tag_history WHERE user_id = ?", user)


def neighbours(session: Session, user: str, limit: int) -> Sequence[tuple[str, str, float]]:
    sql = (
        "SELECT other_user_id, group_concat(relation, ', '), sum(weight) FROM user_links "
        "WHERE user_id = ? GROUP BY 1 ORDER BY 3 DESC, 1 LIMIT ?"
    )
    return session.rows(sql, user, limit)
