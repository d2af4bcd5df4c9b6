"""Check the database against itself."""

from .database import Session

_TOPIC_RECOUNT = (
    "SELECT topic, day, count(*) AS posts FROM post WHERE topic GROUP BY 1, 2 "
    "UNION ALL SELECT 0, day, count(*) FROM post WHERE topic GROUP BY 2"
)
# Days that prune has touched hold more posts than remain, so they can only be checked from below.
_PRUNED = "day <= coalesce((SELECT date(max(pruned_last_at), '+1 day') FROM topic), '')"
_STATE_RECOUNT = "(SELECT count(*) FROM post WHERE post.state = status.state)"
_SIZE_RECOUNT = "(SELECT coalesce(sum(posts), 0) FROM topic_day WHERE topic_day.topic = topic.id)"


def damage(session: Session) -> list[str]:
    found = [line for (line,) in session.rows("PRAGMA integrity_check(5)") if line != "ok"]
    return [f"the database is damaged ({line}); restore a backup" for line in found]


def miscounts(session: Session) -> list[str]:
    recounted = f"SELECT * FROM ({_TOPIC_RECOUNT}) WHERE NOT {_PRUNED}"
    stored = f"SELECT * FROM topic_day WHERE NOT {_PRUNED}"
    tests = {
        "the number of posts in each status": f"SELECT 1 FROM status WHERE posts != {_STATE_RECOUNT}",
        "the topics' posts by day": f"SELECT EXISTS ({recounted} EXCEPT {stored}) "
        f"OR EXISTS ({stored} EXCEPT {recounted})",
        "the topics' sizes": f"SELECT 1 FROM topic WHERE posts != {_SIZE_RECOUNT}",
    }
    return [f"{what}: a recount differs" for what, sql in tests.items() if session.value(sql)]


def recount(session: Session) -> None:
    session.run(f"UPDATE status SET posts = {_STATE_RECOUNT}")
    session.run(f"DELETE FROM topic_day WHERE NOT {_PRUNED}")
    session.run(f"INSERT OR IGNORE INTO topic_day {_TOPIC_RECOUNT}")
    session.run(f"UPDATE topic SET posts = {_SIZE_RECOUNT}")
