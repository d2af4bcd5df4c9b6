"""Write what became of each post of a batch: its keywords, topics, tags and edges."""

import re
from collections import Counter

import numpy as np
import orjson
from sqlalchemy import bindparam, delete

from ..arrays.bags import Array, Bags, Terms
from ..core.tagging import TaggedBatch
from ..days import day_number
from ..inputs.posts import Dating
from . import bulk, clock, posts, topics
from .database import Transaction
from .schema import (
    ERA_BITS,
    INTEREST_ERA_BITS,
    PROBABILITY_BITS,
    PROBABILITY_SCALE,
    PROCESSED,
    TAG_WEIGHT_BITS,
    TAG_WEIGHT_SCALE,
    PostState,
    interest,
)

_NEEDS_ESCAPING = re.compile(r'["\\\x00-\x1f]')
_DELETE_INTEREST = delete(interest).where(
    interest.c.era == bindparam("its_era"),
    interest.c.user_id == bindparam("user"),
    interest.c.post == bindparam("seq"),
)


def save_labels(tx: Transaction, batch: TaggedBatch) -> None:
    changed = batch.has_new_label.nonzero()[0]
    states = np.where(batch.keywords.sizes > 0, PostState.NO_TOPIC, PostState.NO_KEYWORDS)
    states[batch.labels.topic_ids[:, 0] > 0] = PostState.LABELLED
    _count_posts(tx, batch, changed.tolist(), states[changed])
    _save_posts(tx, batch, changed, states[changed])
    if any(batch.posts.users):
        _save_interests(tx, batch, changed.tolist())
        _save_edges(tx, batch)


def _save_posts(tx: Transaction, batch: TaggedBatch, changed: Array, states: Array) -> None:
    topic_ids = batch.labels.topic_ids[changed].astype(np.int64)
    shares = _pack_shares(topic_ids, batch.labels.probabilities[changed])
    columns = (
        np.array(batch.posts.seqs, np.int64)[changed].tolist(),
        states.tolist(),
        _pack_words(batch.keywords.take(changed)),
        *shares.T.tolist(),
    )
    bulk.update_labels(tx, list(zip(*columns, strict=True)))


def _pack_shares(topic_ids: Array, probabilities: Array) -> Array:
    scaled = np.maximum((probabilities * PROBABILITY_SCALE).astype(np.int64), 1)
    return np.where(topic_ids > 0, topic_ids << PROBABILITY_BITS | scaled, 0)


def _pack_words(keywords: Bags) -> list[str]:
    """The form that `post.words` has."""
    escaped = keywords.terms
    if _NEEDS_ESCAPING.search("".join(escaped)):
        escaped = Terms(orjson.dumps(term).decode()[1:-1] for term in escaped)
    return ["\t".join(words) for words in keywords._replace(terms=escaped).each()]


def _pack_tag_weights(weights: Array) -> tuple[Array, Array]:
    """Each tag's scaled root, and each post's `interest.weights`."""
    roots = np.ceil(np.sqrt(np.minimum(weights, 1)) * TAG_WEIGHT_SCALE).astype(np.int64)
    return roots, (roots << TAG_WEIGHT_BITS * np.arange(roots.shape[1])).sum(axis=1)


def _count_posts(tx: Transaction, batch: TaggedBatch, changed: list[int], states: Array) -> None:
    """It reads the posts' former states, so it comes before they are saved."""
    before = batch.posts
    leading = batch.labels.topic_ids[:, 0].tolist()
    moves = Counter((leading[post], before.days[post]) for post in changed)
    had_topic = [post for post in changed if before.topic_ids[post]]
    moves.subtract((before.topic_ids[post], before.days[post]) for post in had_topic)
    topics.count_posts(tx, moves)

    arrived = [post for post in changed if before.is_pending[post]]
    clock.count_posts(tx, Counter((before.days[post], before.datings[post]) for post in arrived))

    changes = Counter({state: int(np.count_nonzero(states == state)) for state in PROCESSED})
    changes[PostState.PENDING] = -len(arrived)
    if len(arrived) < len(changed):
        relabelled = [before.seqs[post] for post in changed if not before.is_pending[post]]
        changes.subtract(posts.count_states_of(tx, relabelled))
    posts.add_to_states(tx, changes)


def _save_interests(tx: Transaction, batch: TaggedBatch, changed: list[int]) -> None:
    seqs, users = batch.posts.seqs, batch.posts.users
    signed = [post for post in changed if users[post]]
    leading = batch.labels.topic_ids[:, 0].tolist()
    roots, packed = _pack_tag_weights(batch.tags.weights)
    weights = packed.tolist()
    spellings = np.fromiter([*batch.tags.terms, ""], object)
    tags = np.where(roots > 0, spellings[batch.tags.ids], "").T.tolist()

    days = [day_number(day) for day in batch.posts.days]
    untimed = [post for post in signed if batch.posts.datings[post] == Dating.MISSING]
    for post, day in zip(
        untimed, clock.likely_days(tx, [seqs[post] for post in untimed]), strict=True
    ):
        days[post] = min(days[post], day)

    eras = [seq >> INTEREST_ERA_BITS for seq in seqs]
    rows = list(zip(eras, users, seqs, days, leading, weights, *tags, strict=True))
    says_something = (batch.keywords.sizes > 0).tolist()
    bulk.upsert_interests(tx, [rows[post] for post in signed if says_something[post]])
    emptied = [
        post for post in signed if not (batch.posts.is_pending[post] or says_something[post])
    ]
    keys = [{"its_era": eras[post], "user": users[post], "seq": seqs[post]} for post in emptied]
    tx.run_for_each(_DELETE_INTEREST, keys)


def _save_edges(tx: Transaction, batch: TaggedBatch) -> None:
    """A post's edges are written once, when it first arrives. Follows are stored already."""
    seqs, users, is_pending = batch.posts.seqs, batch.posts.users, batch.posts.is_pending
    rows = [
        (seqs[post] >> ERA_BITS, users[post], seqs[post], other, relation, weight)
        for post, other, relation, weight in batch.edges
        if is_pending[post] and relation != "follow"
    ]
    bulk.add_edges(tx, rows)
