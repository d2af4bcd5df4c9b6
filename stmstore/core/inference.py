"""Ask an engine about texts. Nothing is learned."""

from collections.abc import Callable, Sequence

import numpy as np

from ..arrays.bags import Array
from ..inputs.checking import checked_for_inference
from ..inputs.posts import Checked
from ..models import hashtags
from ..models.batch import Labels
from ..models.changes import WordWeights
from ..models.online import OnlineTopicModel
from ..results import Inference, RelatedWord, Results, Suggestion
from ..text.cleaning import normalise
from .engine import Engine
from .learning import ModelLock
from .posts import PostColumns

Encode = Callable[[PostColumns], Array | None]
"""Gives the posts' encodings, or None if there is no encoder."""

# Few enough that a writer does not wait long for the lock.
_POSTS_AT_A_TIME = 4000
_SHOWN_WORDS = 10


def infer(
    engine: Engine, lock: ModelLock, posts: Sequence[Checked], encode: Encode
) -> Results[Inference]:
    results: Results[Inference] = Results(Inference._fields)
    for start in range(0, len(posts), _POSTS_AT_A_TIME):
        columns = PostColumns.of(posts[start : start + _POSTS_AT_A_TIME])
        keywords = engine.text.keywords(columns)
        encodings = encode(columns)
        with lock:
            labels = engine.model.infer(keywords.for_models(), columns.users, encodings)
            top_words = top_words_of(engine.model, labels)
        shown = {
            topic: [word for word, _ in words[:_SHOWN_WORDS]] for topic, words in top_words.items()
        }
        rows = zip(
            labels.topic_ids.tolist(),
            labels.probabilities.astype(np.float64).round(4).tolist(),
            keywords.bags.lists(),
            strict=True,
        )
        for ids, probabilities, own_keywords in rows:
            mixture = dict(zip(ids, probabilities, strict=True))
            mixture.pop(0, None)
            results.append(
                Inference(ids[0] or None, mixture, list(shown.get(ids[0], ())), own_keywords)
            )
    return results


def top_words_of(model: OnlineTopicModel, labels: Labels) -> dict[int, WordWeights]:
    """The words of each topic that leads a post."""
    ids = model.slots.ids.tolist()
    leading = set(labels.topic_ids[:, 0].tolist()) - {0}
    return {topic_id: model.top_words.of(ids.index(topic_id)) for topic_id in leading}


def suggest_hashtags(
    engine: Engine, lock: ModelLock, post: Checked, limit: int
) -> Results[Suggestion]:
    words = engine.text.keywords(PostColumns.of([post])).for_models()
    with lock:
        found = hashtags.suggest(engine.model.window, words, post.user_id or None, limit)
    return Results(Suggestion._fields, map(Suggestion._make, found))


def related_words(
    engine: Engine, lock: ModelLock, given: Sequence[str], limit: int
) -> Results[RelatedWord]:
    """A phrase that is no word of the window stands for its keywords."""
    spelt = normalise(given)
    parts = engine.text.keywords(PostColumns.of(checked_for_inference(given))).for_models().lists()
    semantics, found = engine.model.semantics, []
    with lock:
        is_known = engine.model.window.words.find(spelt) >= 0
        words = [
            word
            for whole, its_parts, is_word in zip(spelt, parts, is_known, strict=True)
            for word in ([whole] if is_word else its_parts)
        ]
        if semantics:
            found = semantics.nearest_words(words, limit)
    return Results(RelatedWord._fields, map(RelatedWord._make, found))
