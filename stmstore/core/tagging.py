"""The last stage of a batch: tag its posts, and line up all that is to be stored of each."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ..arrays.bags import Array, Bags, spans
from ..inputs.posts import Dating
from ..interests.tagger import Authors, ModelView, Tagger, Tags, topic_word_tags
from ..models.batch import TOPICS_PER_POST, Edge, Labels
from ..models.changes import WordWeights
from ..models.clock import NEVER
from ..text.keywords import Keywords
from .engine import Engine
from .inference import top_words_of
from .learning import LearnedBatch
from .posts import PostColumns
from .tokenizing import day_numbers


class TaggedBatch(NamedTuple):
    """Each array has a row for every post of the batch."""

    posts: PostColumns
    keywords: Bags
    labels: Labels
    tags: Tags
    has_new_label: Array
    """False for a post that a warm start left in its topic."""
    edges: list[Edge]


def tag(batch: LearnedBatch) -> TaggedBatch:
    """The tagger learns from the batch, so this too is done once for each, and in order."""
    engine, tokenized, result = batch.planned.engine, batch.planned.tokenized, batch.result
    posts = tokenized.posts
    labels = _blank_labels(tokenized.keywords)
    novelty = np.ones(tokenized.size, np.float32)
    has_new_label = np.ones(tokenized.size, np.bool_)
    if result:
        _fill(labels, tokenized.keywords, batch.learned, result.labels)
        novelty[batch.learned] = result.novelty
        has_new_label[batch.learned] = ~result.keeps_label
    if batch.unlearned_labels:
        _fill(labels, tokenized.keywords, batch.unlearned, batch.unlearned_labels)

    if engine.settings.preset:
        tags = _paper_tags(labels, result.top_words if result else {})
    else:
        authors = _authors(posts, batch.today)
        view = ModelView(labels.word_topic_share, novelty, batch.synonyms)
        tags = engine.tagger.tag(tokenized.keywords, view, authors)
    return TaggedBatch(posts, tokenized.keywords.bags, labels, tags, has_new_label, _edges(batch))


def tag_without_learning(engine: Engine, tagger: Tagger, posts: PostColumns) -> TaggedBatch:
    """Keywords and labels as `infer` gives them, and tags. Only the given `tagger` changes."""
    keywords = engine.text.keywords(posts)
    everyone = np.arange(len(posts.seqs))
    labels = _blank_labels(keywords)
    _fill(labels, keywords, everyone, engine.model.infer(keywords.for_models(), posts.users))
    if engine.settings.preset:
        tags = _paper_tags(labels, top_words_of(engine.model, labels))
    else:
        novelty = np.ones(len(everyone), np.float32)
        view = ModelView(labels.word_topic_share, novelty, engine.model.synonyms)
        tags = tagger.tag(keywords, view, _authors(posts, engine.model.today))
    return TaggedBatch(posts, keywords.bags, labels, tags, np.ones(len(everyone), np.bool_), [])


def _blank_labels(keywords: Keywords) -> Labels:
    shape = (keywords.bags.posts, TOPICS_PER_POST)
    return Labels(
        np.zeros(shape, np.int32),
        np.zeros(shape, np.float32),
        np.ones(len(keywords.kinds), np.float32),
    )


def _fill(labels: Labels, keywords: Keywords, positions: Array, theirs: Labels) -> None:
    """Copy in the labels of the posts at `positions`, whose phrases the model did not see."""
    labels.topic_ids[positions] = theirs.topic_ids
    labels.probabilities[positions] = theirs.probabilities
    entries = spans(keywords.bags.starts, positions)
    labels.word_topic_share[entries[keywords.seen_by_models()[entries]]] = theirs.word_topic_share


def _authors(posts: PostColumns, today: int) -> Authors:
    days = day_numbers(posts)
    if today != NEVER:
        # A wild day would make every interest look long-standing.
        days[np.isin(posts.datings, (Dating.MISSING, Dating.FUTURE))] = today
    names = [extra.get("user_name") if extra else None for extra in posts.extras]
    return Authors(posts.users, names, days)


def _paper_tags(labels: Labels, top_words: Mapping[int, WordWeights]) -> Tags:
    leading = labels.topic_ids[:, 0].tolist()
    words = [[word for word, _ in top_words.get(topic_id, ())] for topic_id in leading]
    return topic_word_tags(words, labels.probabilities[:, 0])


def _edges(batch: LearnedBatch) -> list[Edge]:
    """The model adds hashtags' edges to those of the posts that it learned."""
    tokenized = batch.planned.tokenized
    edges = list(batch.result.edges) if batch.result else []
    if len(batch.learned) == tokenized.size:
        return edges
    positions = batch.learned.tolist()
    learned = set(positions)
    edges = [(positions[post], other, relation, weight) for post, other, relation, weight in edges]
    return edges + [edge for edge in tokenized.edges if edge[0] not in learned]
