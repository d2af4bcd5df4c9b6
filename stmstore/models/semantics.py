"""Place the posts and topics among the word vectors, so that they can be matched by meaning.

A topic's centroid is the mean direction of its posts. Each refresh turns the space, so centroids
are always found again from the posts, and a slot keeps its meaning.
"""

from collections.abc import Mapping, Sequence
from math import sqrt
from typing import NamedTuple

import numpy as np

from ..arrays.bags import Array, State, offsets
from ..arrays.vectors import dot_products, lengths_of, sum_runs, unit_rows
from ..limits import CROWD
from .changes import WordWeights
from .clusters import ClusterConfig, Points, find_centroids, group_sums, nearest
from .leaning import LeanConfig, lean_to_recent
from .randomness import RandomState
from .slots import TopicSlots
from .synonyms import find_synonyms
from .window import MUTED, NO_SLOT, NOBODY, Window
from .word_vectors import Corpus, VectorConfig, learn_vectors, ownership


class SemanticConfig(NamedTuple):
    least_posts: int = 200
    """A smaller window has no vectors."""
    turnover: float = 0.12
    """The vectors are refreshed once this share of the window is new to them."""
    import_turnover: float = 0.5
    """The same during an import, when the refreshes would otherwise take most of the time."""
    import_posts: int = 2000
    """A batch of this many is part of an import."""
    full_length: float = 3
    """A post's weight in a centroid grows with its vector's length, up to that of a few nouns."""
    owned_discount: float = 0.5
    """A word that only one of many authors uses loses this much, or it would make them a topic."""
    encoder_share: float = 0.6
    """Of a cosine, if the post has an encoding. An encoder knows more words than a small file."""
    encoder_length: float = 6
    """What an encoding adds to the length of a post's vector, which is its evidence."""
    least_home_cosine: float = 0.3
    """A post that is further from every centroid has no home."""
    half_sure_uses: float = 2
    """A word with this many uses has half its cosine as its score among related words."""
    lean: LeanConfig = LeanConfig()
    vectors: VectorConfig = VectorConfig()
    clusters: ClusterConfig = ClusterConfig()


class Space(NamedTuple):
    word_vectors: Array
    """(words, dimensions). A word that is newer than the last refresh has zeros."""
    mean_encoding: Array
    """(the encoder's dimensions,), or empty."""


class Meanings(NamedTuple):
    cosines: Array
    """(posts, slots)"""
    lengths: Array
    """(posts,): of each post's vector, which is how much its words say."""
    has_centroid: Array
    """(slots,). A topic that is newer than the last refresh has none."""


class Survey(NamedTuple):
    """The window in a new space."""

    space: Space
    points: Points
    ownership: Array
    """(words,)"""


class Semantics:
    def __init__(
        self, config: SemanticConfig, window: Window, slots: TopicSlots, random: RandomState
    ) -> None:
        self.config = config
        self._window = window
        self._width = slots.width
        self._random = random
        self._word_vectors = window.words.new_column(np.float32, config.vectors.pmi.dimensions)
        self._mean_encoding = np.zeros(0, np.float32)
        self._centroids = np.zeros((0, slots.width), np.float32)
        """(dimensions, slots), or empty while there are no vectors."""
        self._refreshed_at = 0
        self.synonyms: Mapping[str, str] = {}
        """The commoner form of some words. It is replaced, and never changed."""

    @property
    def has_vectors(self) -> bool:
        return len(self._centroids) > 0

    @property
    def space(self) -> Space:
        return Space(self._word_vectors.values, self._mean_encoding)

    def is_stale(self, batch_posts: int) -> bool:
        config = self.config
        turnover = config.import_turnover if batch_posts >= config.import_posts else config.turnover
        return self._window.posts.tail - self._refreshed_at >= turnover * len(self._window)

    def survey(self) -> Survey | None:
        """Learn new vectors, and change nothing. None if the window is too small for them."""
        window, config = self._window, self.config
        is_counted = window.posts.counted > 0
        if np.count_nonzero(is_counted) < config.least_posts:
            return None
        authors = window.posts.author
        if window.author_count < CROWD:
            authors = np.full_like(authors, NOBODY)
        starts, words = self._heard_words(0)
        is_learned = is_counted.repeat(np.diff(starts))
        corpus = Corpus(
            offsets(is_learned)[starts],
            words[is_learned],
            authors,
            window.words.names,
            window.is_noun.used,
        )
        vectors = learn_vectors(corpus, config.vectors, self._random.generator())
        if vectors is None:
            return None

        encodings = window.encodings_from(0)
        mean_encoding: Array = np.zeros(0, np.float32)
        if encodings is not None:
            mean_encoding = _unit_encodings(encodings[encodings.any(axis=1)]).mean(axis=0)
        owned = ownership(corpus)
        vectors *= 1 - np.float32(config.owned_discount) * owned[:, None]
        space = Space(vectors, mean_encoding)
        directions, lengths = self._directions(space, starts, words, encodings)
        weights = np.where(is_counted, np.minimum(lengths / config.full_length, 1), 0)
        return Survey(space, Points(directions, weights, authors), owned) if weights.any() else None

    def find_groups(self, survey: Survey, wanted: int) -> Array:
        """Each post's group, or NO_SLOT. The search starts from the posts' homes."""
        config = self.config
        directions = lean_to_recent(survey.points.directions, config.lean)
        points = survey.points._replace(directions=directions)
        former = self._centroids_of(points)
        centroids = find_centroids(
            points, former[former.any(axis=1)], wanted, config.clusters, self._random.generator()
        )
        groups, cosines = nearest(points.directions, centroids)
        return np.where(cosines >= config.least_home_cosine, groups, NO_SLOT)

    def adopt(self, survey: Survey | None) -> None:
        """Take up a survey's vectors, with centroids from the posts' homes."""
        self._refreshed_at = self._window.posts.tail
        if survey is None:
            self._word_vectors.used[:] = 0
            self._centroids = np.zeros((0, self._width), np.float32)
        else:
            self._word_vectors.used[:] = survey.space.word_vectors
            self._window.ownership.used[:] = survey.ownership
            self._mean_encoding = survey.space.mean_encoding
            self._centroids = np.ascontiguousarray(self._centroids_of(survey.points).T)
        words = self._window.words
        self.synonyms = find_synonyms(words.names, words.uses.used, self._word_vectors.used)

    def _centroids_of(self, points: Points) -> Array:
        homes = self._window.posts.home_slot
        return unit_rows(group_sums(points, homes, self._width, self.config.clusters))

    def of_arrivals(self, first: int) -> Meanings:
        """For the window's posts from `first` on."""
        return self.of_texts(*self._heard_words(first), self._window.encodings_from(first))

    def of_texts(self, starts: Array, words: Array, encodings: Array | None) -> Meanings:
        directions, lengths = self.directions_of(starts, words, encodings)
        cosines = dot_products(directions, self._centroids)
        if len(self._mean_encoding):
            # A text with no encoding can match only the word vectors' part of a centroid.
            own_parts = self._centroids[: self.config.vectors.pmi.dimensions].T
            is_bare = slice(None) if encodings is None else ~encodings.any(axis=1)
            cosines[is_bare] /= np.maximum(lengths_of(own_parts), np.float32(0.1))
        return Meanings(cosines, lengths, np.abs(self._centroids).sum(axis=0) > 0)

    def directions_of(
        self, starts: Array, words: Array, encodings: Array | None
    ) -> tuple[Array, Array]:
        """Each text's direction, and the length of its vector."""
        return self._directions(self.space, starts, words, encodings)

    def nearness(self, words: WordWeights, slot: int) -> float:
        """The cosine of some words with a slot's centroid, or 0 if either is unknown."""
        if not self.has_vectors:
            return 0.0
        rows = self._window.words.find([word for word, _ in words])
        weights = np.array([weight for _, weight in words], np.float32)
        vectors = unit_rows(self._word_vectors.values[rows[rows >= 0]])
        centroid = self._centroids[: vectors.shape[1], slot]
        own, theirs = unit_rows(np.stack([weights[rows >= 0] @ vectors, centroid]))
        return float(own @ theirs)

    def nearest_words(self, words: Sequence[str], limit: int) -> WordWeights:
        """Other words by their cosine with these. A rare word's is unsure, and counts less."""
        vocabulary, vectors = self._window.words, self._word_vectors.used
        rows = vocabulary.find(words)
        rows = rows[rows >= 0]
        direction = unit_rows(unit_rows(vectors[rows]).sum(axis=0, keepdims=True))[0]
        uses = vocabulary.uses.used
        scores = vectors @ direction / np.maximum(lengths_of(vectors), np.float32(1e-9))
        scores *= uses / (uses + self.config.half_sure_uses)
        scores[self._window.is_one_character.used] = scores[rows] = 0
        best = np.argsort(-scores, kind="stable")[:limit].tolist()
        return [
            (vocabulary.names[at], round(float(scores[at]), 4)) for at in best if scores[at] > 0
        ]

    def _heard_words(self, first: int) -> tuple[Array, Array]:
        """The words of the posts from `first` on, but for those that the spam filter has muted."""
        tokens, span = self._window.tokens, self._window.tokens_from(first)
        is_heard = tokens.slot[span] != MUTED
        starts = tokens.starts[first:] - tokens.starts[first]
        return offsets(is_heard)[starts], tokens.word[span][is_heard]

    def _directions(
        self, space: Space, starts: Array, words: Array, encodings: Array | None
    ) -> tuple[Array, Array]:
        sums = sum_runs(space.word_vectors, starts, words)
        lengths = lengths_of(sums)
        sums /= np.maximum(lengths, np.float32(1e-9))[:, None]
        if not len(space.mean_encoding):
            return sums, lengths

        encoded = np.zeros((len(sums), len(space.mean_encoding)), np.float32)
        if encodings is not None:
            is_encoded = encodings.any(axis=1)
            centred = _unit_encodings(encodings[is_encoded]) - space.mean_encoding
            encoded[is_encoded] = unit_rows(centred)
            lengths[is_encoded] += self.config.encoder_length
        share = self.config.encoder_share
        return unit_rows(np.hstack([sqrt(1 - share) * sums, sqrt(share) * encoded])), lengths

    def clear(self, slots: Sequence[int]) -> None:
        """Forget slots that have been emptied."""
        self._centroids[:, slots] = 0

    def state(self) -> State:
        """Most words of a window are too rare to have a vector."""
        vectors = self._word_vectors.used
        rows = np.flatnonzero(vectors.any(axis=1))
        return {
            "rows": rows,
            "word_vectors": vectors[rows],
            "mean_encoding": self._mean_encoding.copy(),
            "centroids": self._centroids.copy(),
            "refreshed_at": self._refreshed_at,
            "synonyms": list(self.synonyms.items()),
        }

    def restore(self, state: State) -> None:
        self._word_vectors.values[state["rows"]] = state["word_vectors"]
        self._mean_encoding = np.array(state["mean_encoding"])
        self._centroids = np.array(state["centroids"])
        self._refreshed_at = state["refreshed_at"]
        self.synonyms = dict(state["synonyms"])


def _unit_encodings(encodings: Array) -> Array:
    return unit_rows(encodings.astype(np.float32))
