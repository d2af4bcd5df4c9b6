"""Each post's vector from the store's encoder, kept so that a replay never needs the encoder."""

from collections.abc import Sequence

import numpy as np
from sqlalchemy import insert, select

from ..arrays.bags import Array
from . import meta
from .database import Transaction, listed
from .schema import encoding


def missing(tx: Transaction, seqs: Sequence[int]) -> list[int]:
    encoded = set(tx.column(select(encoding.c.post).where(encoding.c.post.in_(listed(seqs)))))
    return [seq for seq in seqs if seq not in encoded]


def save(tx: Transaction, seqs: Sequence[int], vectors: Array) -> None:
    rows = [{"post": seq, "vector": row.tobytes()} for seq, row in zip(seqs, vectors, strict=True)]
    tx.run_for_each(insert(encoding).prefix_with("OR REPLACE"), rows)


def read(tx: Transaction, seqs: Sequence[int]) -> Array:
    """(posts, dimensions) as int8, with zeros for a post that has none."""
    stored = dict(tx.rows(select(encoding).where(encoding.c.post.in_(listed(seqs)))))
    blank = bytes(len(meta.get(tx, "encoder")))
    joined = b"".join(stored.get(seq, blank) for seq in seqs)
    return np.frombuffer(joined, np.int8).reshape(len(seqs), len(blank))
