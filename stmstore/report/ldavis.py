"""Export the live topics to pyLDAvis."""

from typing import Any

import numpy as np

from ..core.learning import ModelLock
from ..errors import MissingExtraError, StoreError
from ..models.online import OnlineTopicModel

_MOST_WORDS = 20_000
# pyLDAvis writes words into its page and its selectors as they stand, so these become full-width.
_NO_MARKUP = str.maketrans("<>&\"'\\", "＜＞＆＂＇＼")


def prepare(model: OnlineTopicModel, lock: ModelLock) -> Any:
    try:
        import pyLDAvis
    except ImportError:
        then = ", and then pip install --no-deps pyldavis"
        raise MissingExtraError("to_pyldavis", "ldavis", then) from None
    with lock:
        slots = ((model.slots.ids > 0) & (model.counts.topic_count > 0)).nonzero()[0]
        slots = slots[model.slots.ids[slots].argsort()]
        ids = model.slots.ids[slots]
        names = list(model.window.words.names)
        counts = model.counts.word_topic_count[:, slots].astype(np.float64)
    if len(slots) < 2:
        raise StoreError("pyLDAvis needs a store with at least two live topics")
    uses = counts.sum(axis=1)
    rows = np.argsort(-uses, kind="stable")[: min(np.count_nonzero(uses), _MOST_WORDS)]
    counts = counts[rows].T + 1e-6
    sizes = counts.sum(axis=1)
    words = [names[row].translate(_NO_MARKUP) for row in rows]
    # pyLDAvis wants documents only for the topics' sizes, so one of each topic's size stands in.
    prepared = pyLDAvis.prepare(
        counts / sizes[:, None],
        np.eye(len(slots)),
        sizes,
        words,
        uses[rows],
        mds=_place_topics,
        sort_topics=False,
        n_jobs=1,
    )
    prepared.topic_coordinates["topic_id"] = ids
    return prepared


def _place_topics(topics: Any) -> Any:
    """pyLDAvis's own placement can return complex numbers, which its page cannot hold."""
    from pyLDAvis import js_PCoA

    return np.real(js_PCoA(topics))
