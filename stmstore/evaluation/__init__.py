"""Score a store's topics, and compare numbers of topics."""

import os
from collections.abc import Hashable, Iterable, Iterator, Mapping
from itertools import islice
from tempfile import TemporaryDirectory
from typing import Any

import orjson
from scipy.sparse import coo_array

from ..errors import InputError, StoreError
from ..inputs.posts import Post, Rejection
from ..inputs.readers import read_posts
from ..inputs.values import is_missing, read_id
from ..results import Results
from ..storage import overview
from ..storage.user_sql import row_type
from ..store import Store
from .measures import coherence, diversity, h_score, nmi, precision_at, purity, svm_accuracy

__all__ = [
    "coherence",
    "diversity",
    "evaluate",
    "h_score",
    "nmi",
    "precision_at",
    "purity",
    "read_labels",
    "svm_accuracy",
    "sweep",
]

Labels = Mapping[Any, Hashable]
_CHUNK = 10_000


def read_labels(path: str | os.PathLike[str], column: str = "label") -> dict[str, Hashable]:
    """Each post's class by its id, from the file that was ingested."""
    try:
        # The class rides in the text of a second reading, since every other field can shape an id.
        pairs = zip(read_posts(path), read_posts(path, text_column=column), strict=True)
        return {
            read_id(post.id): labelled.text
            for post, labelled in pairs
            if isinstance(post, Post)
            and isinstance(labelled, Post)
            and not is_missing(labelled.text)
        }
    except ValueError as error:
        raise InputError(str(error).replace("; it has", " for --label-column; it has")) from None


def evaluate(
    store: Store,
    *,
    labels: Labels | None = None,
    reference: Iterable[Any] | None = None,
    last: int = 100_000,
) -> dict[str, float]:
    """Score a store's topics.

    Args:
        store: An open store.
        labels: The class of each post, by its id. It adds purity, NMI, H-score and accuracy.
        reference: Texts or posts to count coherence in, in place of the store's own.
        last: How many of the last posts to arrive are scored.
    """
    with store._database.read() as tx:
        posts = overview.last_posts(tx, last)
        mixtures = overview.last_mixtures(tx, last) if labels is not None else []
    used = {post.topic_id for post in posts}
    words = {topic.id: topic.words for topic in store.topics(retired=True) if topic.id in used}
    if not words:
        raise StoreError("the store has no labelled posts to score")
    keywords = [orjson.loads(post.keywords) for post in posts]
    topics = list(words.values())
    scores = {"posts": len(posts), "topics": len(topics), "diversity": diversity(topics)}
    scores["pmi"], scores["npmi"] = coherence(
        topics, keywords if reference is None else _keywords(store, reference)
    )
    for n in (2, 5):
        scores[f"precision_at_{n}"] = precision_at(
            n, (words.get(post.topic_id, []) for post in posts), keywords
        )
    return scores if labels is None else scores | _against_classes(posts, mixtures, labels)


def _keywords(store: Store, reference: Iterable[Any]) -> Iterator[list[str]]:
    texts = (text for text in reference if not isinstance(text, Rejection))
    while chunk := list(islice(texts, _CHUNK)):
        yield from (result.keywords for result in store.infer(chunk))


def _against_classes(
    posts: Iterable[Any], mixtures: Iterable[tuple[str, int, float]], labels: Labels
) -> dict[str, float]:
    by_id = {read_id(post_id): label for post_id, label in labels.items()}
    known = [post for post in posts if post.post_id in by_id]
    if not known:
        raise InputError("none of the labels' ids is among the store's posts")
    rows = {post.post_id: row for row, post in enumerate(known)}
    classes = [by_id[post.post_id] for post in known]
    clusters = [post.topic_id for post in known]
    scores = {"purity": purity(classes, clusters), "nmi": nmi(classes, clusters)}
    entries = [
        (share, rows[post_id], topic) for post_id, topic, share in mixtures if post_id in rows
    ]
    if entries:
        shares, post_rows, topic_ids = zip(*entries, strict=True)
        matrix = coo_array(
            (shares, (post_rows, topic_ids)), shape=(len(known), max(topic_ids) + 1)
        ).toarray()
        scores |= {"h_score": h_score(matrix, classes), "accuracy": svm_accuracy(matrix, classes)}
    return scores


def sweep(
    store: Store, topics: Iterable[int], *, labels: Labels | None = None, last: int = 100_000
) -> Results[tuple[Any, ...]]:
    """Ingest the store's last posts into a scratch store for each number of topics, and score it.

    `balance` is NPMI, moved to 0..1, times diversity. The highest is a fair first choice.

    Args:
        store: An open store, whose settings the scratch stores take.
        topics: The numbers of topics to try.
        labels: As for `evaluate`.
        last: As for `evaluate`.
    """
    with store._database.read() as tx:
        posts = [
            {"id": post.post_id, "text": post.text, "user": post.user_id, "time": post.posted_at}
            | orjson.loads(post.extra or "{}")
            for post in overview.last_posts(tx, last)
        ]
    rows = []
    for count in topics:
        with (
            TemporaryDirectory() as folder,
            Store.open(folder, **{**store.settings.as_dict(), "topics": count}) as scratch,
        ):
            scratch.ingest(posts)
            scores = evaluate(scratch, labels=labels, last=last)
        balance = (scores["npmi"] + 1) / 2 * scores["diversity"]
        del scores["posts"]
        rows.append({"topics": count, "used": scores.pop("topics"), "balance": balance, **scores})
    columns = list(rows[0]) if rows else []
    return Results(columns, (row_type(columns)(row.values()) for row in rows))
