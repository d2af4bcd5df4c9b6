"""The store's summary of itself."""

from sqlalchemy import func, select

from ..results import Status
from . import clock, log, meta, posts, sources
from .database import Transaction
from .schema import PostState, checkpoint, rejections_view, topic


def status(tx: Transaction, inbox_files: int) -> Status:
    counts = posts.count_by_state(tx)
    by_retired = dict(tx.rows(select(topic.c.retired, func.count()).group_by(topic.c.retired)))
    return Status(
        posts=sum(counts.values()),
        pending=counts[PostState.PENDING],
        labelled=counts[PostState.LABELLED] + counts[PostState.NO_TOPIC],
        no_keywords=counts[PostState.NO_KEYWORDS],
        failed=counts[PostState.FAILED],
        topics=by_retired.get(0, 0),
        retired_topics=by_retired.get(1, 0),
        today=clock.today(tx),
        batches=log.progress(tx).batch,
        checkpointed_batches=tx.value(select(func.max(checkpoint.c.batch))) or 0,
        inbox_files=inbox_files,
        sources=sources.health(tx),
        settings=meta.get(tx, "settings"),
        rejected=tx.value(select(func.count()).select_from(rejections_view)),
        erasing=log.is_erasing(tx),
        no_topic=counts[PostState.NO_TOPIC],
    )
