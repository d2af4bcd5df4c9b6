"""The learn step, which the store, its replay and the estimators all go through."""

from collections import deque
from collections.abc import Generator, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, closing, nullcontext
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np

from ..arrays.bags import Array, State
from ..models.batch import BatchResult, Labels, UserEdge, WarmStart
from ..models.online import AdmittedBatch, SampledBatch
from .engine import Engine
from .tokenizing import TokenizedBatch
from .worker import BackgroundWorker

ModelLock = AbstractContextManager[object]
"""Held while the model's arrays may move. Sampling only changes counts in place, and needs none."""

NO_LOCK: ModelLock = nullcontext()

# The first fit of an import takes about as long as tokenizing this many batches.
_READ_AHEAD = 10


class PlannedBatch(NamedTuple):
    engine: Engine
    tokenized: TokenizedBatch
    warm_start: WarmStart | None = None
    """Given if the engine is new, and the batch is its whole window."""
    follows: Sequence[UserEdge] = ()
    """Edges to add to the user graph once the batch's authors are in the window."""
    text_state: State | None = None
    """The text stage's state after this batch, if a checkpoint is to follow it."""
    last_seq: int = 0
    """The store's last post when the batch was tokenized, which a replay must know."""


class LearnedBatch(NamedTuple):
    """It shares nothing with the model, which may already be on the next batch."""

    planned: PlannedBatch
    learned: Array
    """The positions of the posts that entered the window."""
    result: BatchResult | None
    """For those posts, if there are any."""
    unlearned: Array
    """The positions of the posts that have words, but were only labelled."""
    unlearned_labels: Labels | None
    today: int
    digest: int
    next_topic_id: int
    model_state: State | None
    synonyms: Mapping[str, str]


class _Begun(NamedTuple):
    learned: Array
    unlearned: Array
    admitted: AdmittedBatch | None


def learn(batches: Iterable[PlannedBatch], lock: ModelLock = NO_LOCK) -> Generator[LearnedBatch]:
    """Each batch once the model has finished it, by when another thread is sampling the next.

    The calling thread draws on `batches` meanwhile. The order of work is fixed, so the result does
    not depend on how the threads interleave.
    """
    upcoming = iter(batches)
    ready = deque(islice(upcoming, 1))
    sampled: list[SampledBatch] = []
    finished: LearnedBatch | None = None
    with closing(BackgroundWorker("sampler", sampled.append)) as sampler:
        while ready:
            planned = ready.popleft()
            with lock:
                begun = _begin(planned)
            if begun.admitted:
                sampler.start(
                    partial(planned.engine.model.sample, begun.admitted), planned.tokenized.size
                )
            if finished:
                yield finished
            while not ready or (sampler.is_busy and len(ready) < _READ_AHEAD):
                if (following := next(upcoming, None)) is None:
                    break
                ready.append(following)
            sampler.finish()
            with lock:
                finished = _finish(planned, begun, sampled.pop() if sampled else None)
    if finished:
        yield finished


def learn_one(planned: PlannedBatch, lock: ModelLock = NO_LOCK) -> LearnedBatch:
    (learned,) = learn([planned], lock)
    return learned


def _begin(planned: PlannedBatch) -> _Begun:
    model = planned.engine.model
    positions = planned.tokenized.with_words()
    nothing = np.zeros(0, np.int64)
    if not len(positions):
        return _Begun(nothing, nothing, None)
    batch = planned.tokenized.for_model(positions)
    if planned.warm_start:
        begun = _Begun(positions, nothing, model.warm_start(batch, planned.warm_start))
    else:
        learnable = model.learnable(batch)
        admitted = model.admit(batch.take(learnable.nonzero()[0])) if learnable.any() else None
        begun = _Begun(positions[learnable], positions[~learnable], admitted)
    if model.user_graph:
        model.user_graph.connect(planned.follows)
    return begun


def _finish(planned: PlannedBatch, begun: _Begun, sampled: SampledBatch | None) -> LearnedBatch:
    model = planned.engine.model
    result = model.finish(sampled) if sampled else None
    unlearned_labels = None
    if len(begun.unlearned):
        batch = planned.tokenized.for_model(begun.unlearned)
        unlearned_labels = model.infer(batch.words, batch.users, batch.encodings)
    return LearnedBatch(
        planned=planned,
        learned=begun.learned,
        result=result,
        unlearned=begun.unlearned,
        unlearned_labels=unlearned_labels,
        today=model.today,
        digest=model.digest(),
        next_topic_id=model.slots.next_id,
        model_state=model.state() if planned.text_state else None,
        synonyms=model.synonyms,
    )
