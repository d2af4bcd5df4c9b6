"""What `forget` and `prune` share: choosing posts, and deleting them so that no import undoes it."""

from ..identity import Fingerprint
from .database import Session
from .staging import AUTHOR, id_hash

CHOSEN = "(SELECT seq FROM temp.chosen)"
"""In SQL: the sequence numbers of the posts to remove."""

_ROWS_AT_A_TIME = 20_000


def choose(session: Session, condition: str, *parameters: object) -> None:
    session.run("CREATE TEMP TABLE IF NOT EXISTS chosen (seq INTEGER PRIMARY KEY)")
    session.run("DELETE FROM temp.chosen")
    session.run(f"INSERT INTO temp.chosen SELECT seq FROM post WHERE {condition}", *parameters)


def remove_chosen(session: Session) -> int:
    """Delete the posts, and keep what recognises each of them in `gone`."""
    last = 0
    while rows := session.rows(
        f"SELECT seq, post_id, text, {AUTHOR}, posted_at, dating, origin "
        "FROM temp.chosen CROSS JOIN post USING (seq) WHERE seq > ? ORDER BY seq LIMIT ?",
        last,
        _ROWS_AT_A_TIME,
    ):
        session.run_on(
            "INSERT OR REPLACE INTO gone "
            "(id_hash, post, text_hash, author_hash, posted_at, author, dating, origin) {rows}",
            [
                (id_hash(post_id), seq, *Fingerprint.of(post_id, text, author, time), author, dating, origin)
                for seq, post_id, text, author, time, dating, origin in rows
            ],
        )
        last = rows[-1][0]
    by_state = session.rows(f"SELECT state, -count(*) FROM post WHERE seq IN {CHOSEN} GROUP BY state")
    session.count(dict(by_state))
    session.run(f"DELETE FROM failure WHERE post IN {CHOSEN}")
    return session.run(f"DELETE FROM post WHERE seq IN {CHOSEN}")
