"""Drop old posts, and keep the history that they made."""

from collections import defaultdict

import orjson
from sqlalchemy import exists, func, insert, select, update

from . import events, log, topics
from .database import Transaction, listed
from .erasure.quotes import note_pruned_quotes
from .removal import CHOSEN, choose, remove_chosen
from .schema import POST_AUTHOR, PROCESSED, post, pruned_word, topic

# A word stays in its topics until all of its witnesses are forgotten, so this many are plenty.
_WITNESSES = 20


def prune(tx: Transaction, before: str, *, by_day: bool, window: int) -> int:
    """Posts that still await a label are kept, since they have made no history yet."""
    when = post.c.day if by_day else post.c.posted_at
    is_processed = post.c.state.in_(PROCESSED)
    choose(tx, select(post.c.seq).where(when < before, is_processed))
    _note_spans(tx)
    described = topics.all_words(tx) | events.all_words(tx)
    _note_witnesses(tx, described)
    note_pruned_quotes(tx, described)
    events.keep_topics_of(tx, CHOSEN)
    removed = remove_chosen(tx)
    if removed and _model_needs_chosen(tx, window):
        log.start_epoch(tx)
        log.set_cleanup(tx, log.Cleanup.VACUUM if log.is_erasing(tx) else log.Cleanup.REBUILD_MODEL)
    return removed


def _note_spans(tx: Transaction) -> None:
    first, last = (
        func.min(post.c.posted_at).label("first"),
        func.max(post.c.posted_at).label("last"),
    )
    spans = (
        select(post.c.topic, first, last)
        .where(post.c.seq.in_(CHOSEN))
        .group_by(post.c.topic)
        .subquery()
    )
    earliest = func.min(func.coalesce(topic.c.pruned_first_at, spans.c.first), spans.c.first)
    latest = func.max(func.coalesce(topic.c.pruned_last_at, spans.c.last), spans.c.last)
    tx.run(
        update(topic)
        .where(topic.c.id == spans.c.topic)
        .values(pruned_first_at=earliest, pruned_last_at=latest)
    )


def _note_witnesses(tx: Transaction, described: set[str]) -> None:
    """For each topic's and event's words, some pruned posts, so `forget` knows whose they are."""
    wanted = set(described)
    witnesses: defaultdict[str, dict[str | int, int]] = defaultdict(dict)
    repeats: defaultdict[str, list[int]] = defaultdict(list)
    with tx.stream(
        select(post.c.seq, POST_AUTHOR, post.c.keywords).where(post.c.seq.in_(CHOSEN))
    ) as posts:
        for seq, author, keywords in posts:
            for word in wanted.intersection(orjson.loads(keywords)):
                is_new_voice = witnesses[word].setdefault(author or seq, seq) == seq
                if not is_new_voice and len(repeats[word]) < _WITNESSES:
                    repeats[word].append(seq)
                if len(witnesses[word]) == _WITNESSES:
                    wanted.remove(word)
    rows = [
        {"word": word, "post": seq}
        for word, by_author in witnesses.items()
        for seq in [*by_author.values(), *repeats[word]][:_WITNESSES]
    ]
    tx.run_for_each(insert(pruned_word).prefix_with("OR IGNORE"), rows)


def _model_needs_chosen(tx: Transaction, window: int) -> bool:
    """Whether a chosen post is in the window of a checkpoint, or in a batch that follows one."""
    named = log.checkpoints(tx)
    batches = log.batches_after(tx, named[-1].batch) if named else []
    to_replay = [seq for batch in batches for seq in batch.seqs]
    needed = listed([*to_replay, *log.latest_posts(tx, window + len(to_replay))]).subquery()
    return bool(tx.value(select(exists().where(needed.c.value.in_(CHOSEN)))))
