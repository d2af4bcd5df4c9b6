"""Erase the words that only the forgotten posts used, wherever they have been copied."""

import orjson
from sqlalchemy import ColumnElement, delete, func, select, true, update

from .. import events, meta, topics
from ..database import Query, Transaction, listed, to_json
from ..schema import (
    TAG_COLUMNS,
    TAG_WEIGHT_BITS,
    TAG_WEIGHT_SCALE,
    interest,
    post,
    pruned_word,
    topic,
)


def erase_words(tx: Transaction, words: set[str]) -> None:
    # Under the paper preset a post's tags are its topic's words, and not its own.
    tags_are_copies = meta.settings(tx).preset is not None
    if not tags_are_copies:
        words = words & (topics.all_words(tx) | events.all_words(tx))
    unused = words.difference(
        tx.column(select(pruned_word.c.word).where(pruned_word.c.word.in_(listed(words))))
    )
    unused = _not_in_any(tx, unused, select(post.c.keywords))
    if tags_are_copies:
        erase_from_tags(tx, unused, true())
    else:
        # Tags speak for the posts that version 0.1.0 pruned, which left no witnesses.
        unused = _not_in_any(tx, unused, select(func.json_array(*TAG_COLUMNS)))
    _erase_from_topics(tx, unused)
    events.erase_words(tx, unused)


def _not_in_any(tx: Transaction, words: set[str], json_arrays: Query) -> set[str]:
    remaining = set(words)
    with tx.stream(json_arrays) as rows:
        for (used,) in rows:
            if not remaining:
                break
            remaining.difference_update(orjson.loads(used))
    return remaining


def erase_from_tags(tx: Transaction, words: set[str], rows: ColumnElement[bool]) -> None:
    for position, tag in enumerate(TAG_COLUMNS):
        other_weights = interest.c.weights.bitwise_and(
            ~(TAG_WEIGHT_SCALE << TAG_WEIGHT_BITS * position)
        )
        tx.run(
            update(interest)
            .where(rows, tag.in_(listed(words)))
            .values({tag: "", interest.c.weights: other_weights})
        )


def _erase_from_topics(tx: Transaction, words: set[str]) -> None:
    columns = (topic.c.id, topic.c.words, topic.c.weights, topic.c.early_words)
    for topic_id, its_words, its_weights, early_words in tx.rows(select(*columns)):
        weights = zip(orjson.loads(its_words), orjson.loads(its_weights), strict=True)
        kept = {word: weight for word, weight in weights if word not in words}
        early = [pair for pair in orjson.loads(early_words or "[]") if pair[0] not in words]
        tx.run(
            update(topic).where(topic.c.id == topic_id),
            words=to_json(list(kept)),
            weights=to_json(list(kept.values())),
            early_words=to_json(early) if early else None,
        )
    tx.run(delete(topic).where(topic.c.posts == 0, topic.c.name.is_(None)))
