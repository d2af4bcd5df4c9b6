"""Each topic's posts, in all and by day."""

from collections import Counter
from collections.abc import Mapping

from .database import Session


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
