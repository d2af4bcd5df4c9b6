"""Score a store's topics, and compare numbers of topics."""

import os
from collections.abc import Hashable, Iterable, Iterator, Mapping
from itertools import islice
from tempfile import TemporaryDirectory
from typing import Any

import orjson
from scipy.sparse import coo_array

from ..errors import InputError, StoreError
from ..posts import Post, Rejection
from ..readers import read_posts
from ..results import Results
from ..storage import queries
from ..store import Store
from ..values import is_missing, read_id
from .measures import coherence, diversity, h_score, nmi, precision_at, purity, svm_accuracy

__all__ = [
    "coherence", "diversity", "evaluate", "h_score", "nmi", "precision_at", "purity",
    "read_labels", "svm_accuracy", "sweep",
]  # fmt: skip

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
            if isinstance(post, Post) and isinstance(labelled, Post) and not is_missing(labelled.text)
        }
    except ValueError as error:
        raise InputError(str(error).replace("; it has", " for --label-column; it has")) from None


def evaluate(
    store: Store, *, labels: Labels | None = None, reference: Iterable[Any] | None = None, last: int = 100_000
) -> dict[str, float]:
    """Score the `last` posts to arrive. `labels` maps post ids to classes.

    Coherence is counted in `reference`, texts or posts, or else in those same posts.
    """
    posts = store.sql(queries.LAST_POSTS, [last])
    used = {post["topic_id"] for post in posts}
    words = {topic.id: topic.words for topic in store.topics(retired=True) if topic.id in used}
    if not words:
        raise StoreError("the store has no labelled posts to score")
    keywords = [orjson.loads(post["keywords"]) for post in posts]
    topics = list(words.values())
    scores = {"posts": len(posts), "topics": len(topics), "diversity": diversity(topics)}
    scores["pmi"], scores["npmi"] = coherence(topics, keywords if reference is None else _keywords(store, reference))
    for n in (2, 5):
        scores[f"precision_at_{n}"] = precision_at(n, (words.get(post["topic_id"], []) for post in posts), keywords)
    return scores if labels is None else scores | _against_classes(store, posts, labels, last)


def _keywords(store: Store, reference: Iterable[Any]) -> Iterator[list[str]]:
    texts = (text for text in reference if not isinstance(text, Rejection))
    while chunk := list(islice(texts, _CHUNK)):
        yield from (result.keywords for result in store.infer(chunk))


def _against_classes(store: Store, posts: Iterable[Any], labels: Labels, last: int) -> dict[str, float]:
    by_id = {read_id(post_id): label for post_id, label in labels.items()}
    known = [post for post in posts if post["post_id"] in by_id]
    if not known:
        raise InputError("none of the labels' ids is among the store's posts")
    rows = {post["post_id"]: row for row, post in enumerate(known)}
    shares = [
        (share, rows[post], topic) for post, topic, share in store.sql(queries.LAST_MIXTURES, [last]) if post in rows
    ]
    classes, clusters = ([by_id[post["post_id"]] for post in known], [post["topic_id"] for post in known])
    scores = {"purity": purity(classes, clusters), "nmi": nmi(classes, clusters)}
    if shares:
        values, *places = zip(*shares, strict=True)
        mixtures = coo_array((values, places), shape=(len(known), max(places[1]) + 1)).toarray()
        scores |= {"h_score": h_score(mixtures, classes), "accuracy": svm_accuracy(mixtures, classes)}
    return scores


def sweep(
    store: Store, topics: Iterable[int], *, labels: Labels | None = None, last: int = 100_000
) -> Results[tuple[Any, ...]]:
    """Ingest the store's last posts into a scratch store for each number of topics, and score it.

    `balance` is NPMI, moved to 0..1, times diversity. The highest is a fair first choice.
    """
    posts = [
        {
            "id": p["post_id"],
            "text": p["text"],
            "user": p["user_id"],
            "time": p["posted_at"],
            **orjson.loads(p["extra"] or "{}"),
        }
        for p in store.sql(queries.LAST_POSTS, [last])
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
    return Results(
        list(rows[0]) if rows else [], map(queries.row_type(rows[0] if rows else ()), map(dict.values, rows))
    )
