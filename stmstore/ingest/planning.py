"""The first stage of a batch: choose its stored posts, and tokenize them."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from ..core.engine import Engine
from ..core.learning import PlannedBatch
from ..core.posts import PostColumns
from ..core.schedule import TrainingSchedule
from ..core.tokenizing import TokenizedBatch
from ..errors import NOT_THE_POSTS_FAULT, StoreError
from ..limits import YOUNG_POSTS
from ..models.batch import Fit, WarmStart
from ..settings import Settings
from ..storage import bulk, encodings, log, posts, topics
from ..storage.database import Database
from ..storage.users import OpenTransaction, StoredUsers
from .encoding import StoreEncoder
from .loaded import LoadedModel

# Reopening replays at most this much, which takes a few seconds.
CHECKPOINT_POSTS = 32_000
_CHECKPOINT_BATCHES = 1_000


class TextError(StoreError):
    """The text stage failed, perhaps for one of these posts."""

    def __init__(self, columns: PostColumns, cause: Exception) -> None:
        super().__init__(f"finding keywords failed, and no post is lost: {cause!r}")
        self.posts = columns


def plan_pending(
    database: Database, loaded: LoadedModel, encoder: StoreEncoder, stop: Callable[[], bool]
) -> Iterator[PlannedBatch]:
    """Batches of the pending posts in time order. It runs ahead of what has been committed."""
    engine = loaded.engine
    schedule = TrainingSchedule.of(engine.settings)
    unsaved_posts, unsaved_batches = loaded.unsaved_posts, loaded.unsaved_batches
    with database.read_through_writer() as tx:
        growth = log.progress(tx).growth
    after_time, after_seq = "", 0
    is_first = True
    while True:
        # After the first batch, the connection that writes may be busy with an earlier one.
        transaction: OpenTransaction = database.read_through_writer if is_first else database.read
        size = schedule.batch_size(growth)
        with transaction() as tx:
            offered = bulk.next_pending(tx, after_time, after_seq, size)
            refit = schedule.needs_refit(growth, len(offered))
            seqs = offered if refit else posts.limit_by_characters(tx, offered)
            last_seq = posts.last_seq(tx)
        # A refit starts from committed labels, so it waits until no batch is in flight.
        if not seqs or (refit and not is_first):
            return

        encoder.encode_stored(seqs)
        if refit:
            planned = plan_warm_start(database, engine.settings, Fit.REFIT, pending=seqs)
            engine = planned.engine
        else:
            planned = plan_batch(transaction, engine, seqs, last_seq)
        unsaved_posts += len(seqs)
        unsaved_batches += 1
        if refit or unsaved_posts >= CHECKPOINT_POSTS or unsaved_batches >= _CHECKPOINT_BATCHES:
            planned = planned._replace(text_state=engine.text.state())
            unsaved_posts = unsaved_batches = 0
        yield planned

        took_all = len(seqs) == len(offered) < size
        if took_all or stop():
            return
        growth = schedule.after_batch(growth, len(seqs), refitted=refit)
        after_time, after_seq = planned.tokenized.posts.times[-1], seqs[-1]
        is_first = False


def plan_batch(
    transaction: OpenTransaction, engine: Engine, seqs: Sequence[int], last_seq: int
) -> PlannedBatch:
    """Tokenize stored posts, knowing users' names as they were at post `last_seq`."""
    with transaction() as tx:
        columns = posts.read(tx, seqs)
        encoded = encodings.read(tx, columns.seqs) if engine.settings.encoder else None
    try:
        tokenized = engine.text.tokenize(columns, StoredUsers(transaction, last_seq))
    except NOT_THE_POSTS_FAULT:
        raise
    except Exception as error:
        raise TextError(columns, error) from error
    return PlannedBatch(engine, tokenized._replace(encodings=encoded), last_seq=last_seq)


def plan_warm_start(
    database: Database, settings: Settings, fit: Fit, pending: Sequence[int] = ()
) -> PlannedBatch:
    """A new engine, with one batch of the window's posts and some `pending` ones."""
    transaction = database.read_through_writer
    with transaction() as tx:
        known = posts.in_time_order(
            tx, log.latest_posts(tx, max(settings.window - len(pending), 0))
        )
        early_words = topics.early_words(tx)
        next_id = log.progress(tx).next_topic
        last_seq = posts.last_seq(tx)
    engine = Engine(settings)
    # Even if no post has a word, so that the model never starts, its ids must not be used again.
    engine.model.slots.next_id = next_id

    # The texts are read a part at a time, and only their keywords are held.
    remaining = [*known, *pending]
    parts: list[TokenizedBatch] = []
    while remaining or not parts:
        with transaction() as tx:
            seqs = posts.limit_by_characters(tx, remaining[:YOUNG_POSTS])
        parts.append(plan_batch(transaction, engine, seqs, last_seq).tokenized)
        remaining = remaining[len(seqs) :]
    tokenized = TokenizedBatch.join(parts)

    with_words = tokenized.with_words()
    topic_ids = np.array(tokenized.posts.topic_ids, np.int32)[with_words[with_words < len(known)]]
    start = WarmStart(fit, topic_ids, list(early_words), next_id, early_words)
    return PlannedBatch(engine, tokenized, start, last_seq=last_seq)
