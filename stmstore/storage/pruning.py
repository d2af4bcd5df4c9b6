"""Drop old posts, and keep the history that they made."""

from collections import defaultdict

import orjson

from . import log
from .database import FAILED, PENDING, Session, to_json
from .removal import CHOSEN, choose, remove_chosen
from .staging import AUTHOR

# A word stays in its topics until all of its witnesses are forgotten, so this many are plenty.
_WITNESSES = 20


def prune(session: Session, before: str, *, by_day: bool, window: int) -> int:
    """Posts that still await a label are kept, since they have made no history yet."""
    column = "day" if by_day else "posted_at"
    choose(session, f"{column} < ? AND state NOT IN (?, ?)", before, PENDING, FAILED)
    session.run(
        "UPDATE topic SET pruned_first_at = min(coalesce(pruned_first_at, first), first), "
        "pruned_last_at = max(coalesce(pruned_last_at, last), last) FROM ("
        "  SELECT topic AS pruned, min(posted_at) AS first, max(posted_at) AS last "
        f"  FROM post WHERE seq IN {CHOSEN} GROUP BY 1"
        ") WHERE id = pruned"
    )
    _note_witnesses(session)
    removed = remove_chosen(session)
    if removed and _model_needs_chosen(session, window):
        log.start_epoch(session)
        log.set_cleanup(session, log.Cleanup.VACUUM if log.cleanup(session) else log.Cleanup.REBUILD_MODEL)
    return removed


def _note_witnesses(session: Session) -> None:
    """For each word of a topic, some pruned posts that used it, so that `forget` knows whose it is."""
    wanted = {word for (word,) in session.rows("SELECT DISTINCT word FROM topic_words")}
    witnesses: defaultdict[str, dict[str | int, int]] = defaultdict(dict)
    repeats: defaultdict[str, list[int]] = defaultdict(list)
    sql = f"SELECT seq, {AUTHOR}, keywords FROM post WHERE seq IN {CHOSEN}"
    with session.connection.exec_driver_sql(sql) as posts:
        for seq, author, keywords in posts:
            for word in wanted.intersection(orjson.loads(keywords)):
                is_new_voice = witnesses[word].setdefault(author or seq, seq) == seq
                if not is_new_voice and len(repeats[word]) < _WITNESSES:
                    repeats[word].append(seq)
                if len(witnesses[word]) == _WITNESSES:
                    wanted.remove(word)
    rows = [
        (word, seq)
        for word, by_author in witnesses.items()
        for seq in [*by_author.values(), *repeats[word]][:_WITNESSES]
    ]
    session.run_on("INSERT OR IGNORE INTO pruned_word (word, post) {rows}", rows)


def _model_needs_chosen(session: Session, window: int) -> bool:
    """Whether a chosen post is in the window of a checkpoint, or in a batch that follows one."""
    named = log.checkpoints(session)
    batches = log.batches_after(session, named[-1].batch) if named else []
    to_replay = [seq for batch in batches for seq in batch.seqs]
    needed = to_json([*to_replay, *log.latest_posts(session, window + len(to_replay))])
    return bool(session.value(f"SELECT 1 FROM json_each(?) WHERE value IN {CHOSEN} LIMIT 1", needed))
