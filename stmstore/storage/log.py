"""The batch log: which posts the model learned, in what order, and where it was checkpointed."""

import zlib
from array import array
from collections.abc import Sequence
from enum import StrEnum
from itertools import accumulate, pairwise
from typing import NamedTuple

import orjson
from sqlalchemy import delete, insert, select

from ..core.schedule import Growth
from . import meta
from .database import Transaction, to_json
from .schema import batch, checkpoint

# If the newest is damaged, the one before it spares a rebuild.
_CHECKPOINTS_KEPT = 2

_APPEND = insert(batch)


class LoggedBatch(NamedTuple):
    id: int
    seqs: list[int]
    last_seq: int
    """The store's last post when the batch was tokenized."""
    digest: int


class Checkpoint(NamedTuple):
    batch: int
    folder: str
    checksums: dict[str, int]


class Progress(NamedTuple):
    """Where the model stands."""

    growth: Growth = Growth()
    next_topic: int = 1
    batch: int = 0
    epoch: int = 0
    """An epoch ends whenever a change makes earlier checkpoints untrue."""


class Cleanup(StrEnum):
    """The next step of a `forget` or `prune` that has not finished."""

    REBUILD_MODEL = "rebuild"
    VACUUM = "rewrite"
    TRUNCATE_WAL = "empty the WAL"


def progress(tx: Transaction) -> Progress:
    saved = meta.get(tx, "progress")
    if saved is None:
        return Progress()
    growth = Growth(saved["seen"], saved["settled"], saved["mature"])
    return Progress(growth, saved["next_topic"], saved["batch"], saved["epoch"])


def save_progress(tx: Transaction, now: Progress) -> None:
    saved = {
        "seen": now.growth.seen,
        "settled": now.growth.seen_at_refit,
        "mature": now.growth.mature,
        "next_topic": now.next_topic,
        "batch": now.batch,
        "epoch": now.epoch,
    }
    meta.put(tx, "progress", saved)


def cleanup(tx: Transaction) -> Cleanup | None:
    step = meta.get(tx, "erasing")
    return Cleanup(step) if step else None


def set_cleanup(tx: Transaction, step: Cleanup | None) -> None:
    meta.put(tx, "erasing", step)


def is_erasing(tx: Transaction) -> bool:
    """Whether forgotten text may still be in the files."""
    return cleanup(tx) in (Cleanup.VACUUM, Cleanup.TRUNCATE_WAL)


def _pack(seqs: Sequence[int]) -> bytes:
    """The differences between neighbours are mostly 1, and compress well."""
    return zlib.compress(orjson.dumps([seq - before for before, seq in pairwise([0, *seqs])]), 1)


def _unpack(packed: bytes) -> list[int]:
    return list(accumulate(orjson.loads(zlib.decompress(packed))))


def append(tx: Transaction, logged: LoggedBatch, unlearned: Sequence[int]) -> None:
    """`unlearned` are the batch's posts that were labelled but kept out of the window."""
    tx.run(
        _APPEND,
        id=logged.id,
        posts=_pack(logged.seqs),
        last_seq=logged.last_seq,
        digest=logged.digest,
        unlearned=_pack(unlearned) if unlearned else None,
    )


def batches_after(tx: Transaction, batch_id: int) -> list[LoggedBatch]:
    query = select(batch.c.id, batch.c.posts, batch.c.last_seq, batch.c.digest)
    rows = tx.rows(query.where(batch.c.id > batch_id).order_by(batch.c.id))
    return [LoggedBatch(number, _unpack(posts), *rest) for number, posts, *rest in rows]


def latest_posts(tx: Transaction, limit: int) -> list[int]:
    """The last posts learned, oldest first. Some may have been removed since."""
    seqs = array("q")
    with tx.stream(select(batch.c.posts, batch.c.unlearned).order_by(batch.c.id.desc())) as batches:
        for posts, unlearned in batches:
            left_out = set(_unpack(unlearned)) if unlearned else ()
            seqs.extend(seq for seq in reversed(_unpack(posts)) if seq not in left_out)
            if len(seqs) >= limit:
                break
    return seqs[:limit].tolist()[::-1]


def checkpoints(tx: Transaction) -> list[Checkpoint]:
    """Newest first."""
    query = select(checkpoint.c.batch, checkpoint.c.folder, checkpoint.c.checksums)
    rows = tx.rows(query.order_by(checkpoint.c.id.desc()))
    return [
        Checkpoint(number, folder, orjson.loads(checksums)) for number, folder, checksums in rows
    ]


def name_checkpoint(tx: Transaction, new: Checkpoint) -> None:
    tx.run(insert(checkpoint), batch=new.batch, folder=new.folder, checksums=to_json(new.checksums))
    newest = select(checkpoint.c.id).order_by(checkpoint.c.id.desc()).limit(_CHECKPOINTS_KEPT)
    tx.run(delete(checkpoint).where(checkpoint.c.id.not_in(newest)))


def start_epoch(tx: Transaction) -> None:
    tx.run(delete(checkpoint))
    now = progress(tx)
    save_progress(tx, now._replace(epoch=now.epoch + 1))
