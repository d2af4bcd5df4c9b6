"""The last stage of a batch: tag it, and write it in one transaction with its entry in the log."""

from collections.abc import Callable
from typing import NamedTuple

from ..core.engine import Engine
from ..core.learning import LearnedBatch
from ..core.posts import PostColumns
from ..core.schedule import Growth, TrainingSchedule
from ..core.tagging import TaggedBatch, tag
from ..core.worker import BackgroundWorker
from ..events.event import Findings
from ..inputs.posts import Dating
from ..models.batch import Fit
from ..models.changes import ChangeKind, TopicChange
from ..storage import checkpoints, labels, log, topics, users
from ..storage.database import Database, Transaction
from . import event_stage


class CommittedBatch(NamedTuple):
    engine: Engine
    number: int
    arrived: list[int]
    """The sequence numbers of the posts that were pending."""
    changed_topics: int
    """How many posts have a topic other than before."""
    has_checkpoint: bool


def commit(
    database: Database, batch: LearnedBatch, find_events: Callable[[], Findings]
) -> CommittedBatch:
    """It may run while the model is on the next batch, so of the engine it uses only the tagger."""
    planned = batch.planned
    tagged = tag(batch)
    posts = tagged.posts
    arrived = [
        seq for seq, is_pending in zip(posts.seqs, posts.is_pending, strict=True) if is_pending
    ]
    with database.read_through_writer() as tx:
        last_number = log.progress(tx).batch
    number = last_number + 1 if arrived else last_number

    checkpoint = None
    if planned.text_state:
        state = planned.engine.state(planned.text_state, batch.model_state)
        checkpoint = checkpoints.write(database.folder, number, state)
    found: list[Findings] = []
    with BackgroundWorker("events", found.append) as finder:
        # Finding events needs the GIL, and writing the rows mostly does not.
        finder.start(find_events, planned.tokenized.size)
        with database.write() as tx:
            if planned.warm_start:
                log.start_epoch(tx)
            _save_rows(tx, batch, tagged)
            finder.finish()
            event_stage.save(tx, found[0])
            _save_in_log(tx, batch, number, arrived)
            # In the batch's own transaction, so that a warm start never has to be replayed.
            if checkpoint:
                log.name_checkpoint(tx, checkpoint)

    moved = (tagged.labels.topic_ids[:, 0] != posts.topic_ids) & tagged.has_new_label
    return CommittedBatch(planned.engine, number, arrived, int(moved.sum()), checkpoint is not None)


def _save_rows(tx: Transaction, batch: LearnedBatch, tagged: TaggedBatch) -> None:
    start, result = batch.planned.warm_start, batch.result
    if not (start and start.fit is Fit.RESTORE):
        labels.save_labels(tx, tagged)
    now = _latest_time(tagged.posts)
    if result:
        topics.save_words(tx, result.top_words)
        topics.save_early_words(tx, result.early_words)
        topics.record_births(tx, result.born_ids, now)
        topics.retire(tx, result.changes, now)
        users.save_profiles(tx, result.profiles)
    elif start:
        changes = [TopicChange(topic_id, ChangeKind.RETIREMENT) for topic_id in start.live_ids]
        topics.retire(tx, changes, now)


def _latest_time(posts: PostColumns) -> str | None:
    """Of the posts that move the stream's clock, if any does."""
    on_clock = (
        at
        for at, dating in zip(posts.times, posts.datings, strict=True)
        if dating <= Dating.ARRIVAL
    )
    return max(on_clock, default=None) or max(posts.times, default=None)


def _save_in_log(tx: Transaction, batch: LearnedBatch, number: int, arrived: list[int]) -> None:
    planned, start = batch.planned, batch.planned.warm_start
    if arrived:
        unlearned = [
            planned.tokenized.posts.seqs[position] for position in batch.unlearned.tolist()
        ]
        log.append(tx, log.LoggedBatch(number, arrived, planned.last_seq, batch.digest), unlearned)
    before = log.progress(tx)
    if start and not batch.result:
        # With nothing left to learn from, the store is young again.
        growth = Growth()
    else:
        refitted = start is not None and start.fit is Fit.REFIT
        schedule = TrainingSchedule.of(planned.engine.settings)
        growth = schedule.after_batch(before.growth, len(arrived), refitted=refitted)
    log.save_progress(
        tx, before._replace(growth=growth, next_topic=batch.next_topic_id, batch=number)
    )
