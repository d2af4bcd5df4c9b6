"""The batch log: which posts the model learned, in what order, and where it was checkpointed."""

import zlib
from array import array
from collections.abc import Sequence
from enum import StrEnum
from itertools import accumulate, pairwise
from typing import NamedTuple

import orjson

from .database import Session, to_json

_CHECKPOINTS_KEPT = 2


class Logged(NamedTuple):
    id: int
    seqs: list[int]
    horizon: int
    digest: int


class Checkpoint(NamedTuple):
    batch: int
    folder: str
    checksums: dict[str, int]


class Progress(NamedTuple):
    """Where the model stands. An epoch ends whenever earlier checkpoints stop being true."""

    seen: int = 0
    settled: int = 0
    """How many posts there were at the last refit."""
    next_topic: int = 1
    batch: int = 0
    epoch: int = 0
    mature: bool = False
    """Whether the refits of a young store are over. A larger window does not bring them back."""


def progress(session: Session) -> Progress:
    return Progress(**session.get("progress", {}))


def save_progress(session: Session, now: Progress) -> None:
    session.put("progress", now._asdict())


class Cleanup(StrEnum):
    """The next step of a `forget` or `prune` that has not finished."""

    REBUILD_MODEL = "rebuild"
    VACUUM = "rewrite"
    TRUNCATE_WAL = "empty the WAL"


def cleanup(session: Session) -> Cleanup | None:
    step = session.get("erasing")
    return Cleanup(step) if step else None


def set_cleanup(session: Session, step: Cleanup | None) -> None:
    session.put("erasing", step)


def _pack(seqs: Sequence[int]) -> bytes:
    return zlib.compress(orjson.dumps([b - a for a, b in pairwise([0, *seqs])]), 1)


def _unpack(packed: bytes) -> list[int]:
    return list(accumulate(orjson.loads(zlib.decompress(packed))))


def append(session: Session, batch: Logged, unlearned: Sequence[int]) -> None:
    """`unlearned` are the batch's posts that were labelled but kept out of the window."""
    session.run(
        "INSERT INTO batch (id, posts, horizon, digest, unlearned) VALUES (?, ?, ?, ?, ?)",
        batch.id,
        _pack(batch.seqs),
        batch.horizon,
        batch.digest,
        _pack(unlearned) if unlearned else None,
    )


def batches_after(session: Session, batch: int) -> list[Logged]:
    rows = session.rows("SELECT id, posts, horizon, digest FROM batch WHERE id > ? ORDER BY id", batch)
    return [Logged(number, _unpack(posts), *rest) for number, posts, *rest in rows]


def latest_posts(session: Session, limit: int) -> list[int]:
    """The last posts learned, oldest first. Some may have been removed since."""
    seqs = array("q")
    with session.connection.exec_driver_sql("SELECT posts, unlearned FROM batch ORDER BY id DESC") as batches:
        for posts, unlearned in batches:
            left_out = set(_unpack(unlearned)) if unlearned else ()
            seqs.extend(seq for seq in reversed(_unpack(posts)) if seq not in left_out)
            if len(seqs) >= limit:
                break
    return seqs[:limit].tolist()[::-1]


def live_topics(session: Session) -> list[int]:
    return [topic for (topic,) in session.rows("SELECT id FROM topic WHERE NOT retired")]


def checkpoints(session: Session) -> list[Checkpoint]:
    """Newest first."""
    rows = session.rows("SELECT batch, folder, checksums FROM checkpoint ORDER BY id DESC")
    return [Checkpoint(batch, folder, orjson.loads(sums)) for batch, folder, sums in rows]


def name_checkpoint(session: Session, checkpoint: Checkpoint) -> None:
    sql = "INSERT INTO checkpoint (batch, folder, checksums) VALUES (?, ?, ?)"
    session.run(sql, checkpoint.batch, checkpoint.folder, to_json(checkpoint.checksums))
    sql = "DELETE FROM checkpoint WHERE id NOT IN (SELECT id FROM checkpoint ORDER BY id DESC LIMIT ?)"
    session.run(sql, _CHECKPOINTS_KEPT)


def start_epoch(session: Session) -> None:
    session.run("DELETE FROM checkpoint")
    now = progress(session)
    save_progress(session, now._replace(epoch=now.epoch + 1))
