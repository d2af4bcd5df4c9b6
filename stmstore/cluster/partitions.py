"""What a worker does: label one partition with a frozen engine, and return Parquet files."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import orjson
import pyarrow
import pyarrow.parquet

from ..core.engine import Engine
from ..core.posts import PostColumns
from ..core.tagging import tag_without_learning
from ..inputs.posts import Checked

TAG_KEY = ["user_id", "day", "tag", "topic_id"]
_CHUNK = 5000


def label_partition(engine: Engine, packed: bytes) -> dict[str, bytes]:
    """Tags weigh a user's habits in this partition together with those that the store knew."""
    posts = [Checked(*post) for post in orjson.loads(packed)]
    tagger = engine.tagger.copy()
    parts = [
        _label(engine, tagger, posts[start : start + _CHUNK])
        for start in range(0, len(posts), _CHUNK)
    ]
    tables = {name: pyarrow.concat_tables(part[name] for part in parts) for name in parts[0]}
    tables["tags"] = sum_tags(tables["tags"])
    return {name: _as_parquet(table) for name, table in tables.items()}


def sum_tags(tags: Any) -> Any:
    summed = tags.group_by(TAG_KEY, use_threads=False).aggregate(
        [("weight", "sum"), ("posts", "sum")]
    )
    return summed.select([*TAG_KEY, "weight_sum", "posts_sum"]).rename_columns(
        [*TAG_KEY, "weight", "posts"]
    )


def _label(engine: Engine, tagger: Any, posts: Sequence[Checked]) -> dict[str, Any]:
    rows = PostColumns.of(posts)
    batch = tag_without_learning(engine, tagger, rows)
    keywords, labels, tags = batch.keywords, batch.labels, batch.tags
    ids, users, times, days, texts = (
        pyarrow.array(column, pyarrow.string())
        for column in (
            [post.post_id for post in posts],
            rows.users,
            rows.times,
            rows.days,
            rows.texts,
        )
    )
    topics = labels.topic_ids.astype(np.int64)
    shares = labels.probabilities.astype(np.float64).round(4)
    unlabelled = topics[:, 0] == 0
    post, rank = topics.nonzero()
    tagged, tag_rank = tags.weights.nonzero()
    no_label = np.where(keywords.sizes > 0, "no_topic", "no_keywords")
    return {
        "posts": pyarrow.table(
            {
                "post_id": ids,
                "user_id": users,
                "posted_at": times,
                "day": days,
                "text": texts,
                "keywords": [orjson.dumps(words).decode() for words in keywords.lists()],
                "status": np.where(unlabelled, no_label, "labelled").tolist(),
                "topic_id": pyarrow.array(topics[:, 0], mask=unlabelled),
                "probability": pyarrow.array(shares[:, 0], mask=unlabelled),
                "quoted": pyarrow.array(
                    [extra and extra.get("quoted") for extra in rows.extras], pyarrow.string()
                ),
            }
        ),
        "post_topics": pyarrow.table(
            {
                "post_id": ids.take(post),
                "rank": rank + 1,
                "topic_id": topics[post, rank],
                "probability": shares[post, rank],
            }
        ),
        "tags": pyarrow.table(
            {
                "user_id": users.take(tagged),
                "day": days.take(tagged),
                "tag": pyarrow.array(tags.terms, pyarrow.string()).take(tags.ids[tagged, tag_rank]),
                "topic_id": pyarrow.array(topics[tagged, 0], mask=unlabelled[tagged]),
                "weight": tags.weights[tagged, tag_rank].astype(np.float64),
                "posts": np.ones(len(tagged), np.int64),
            }
        ),
    }


def _as_parquet(table: Any) -> bytes:
    sink = pyarrow.BufferOutputStream()
    pyarrow.parquet.write_table(table, sink)
    return bytes(sink.getvalue())
