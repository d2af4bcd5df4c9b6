"""The two topic models as transformers."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np
from scipy.sparse import csr_array, issparse
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, check_non_negative, validate_data

from .. import arguments
from ..arrays.bags import Array, Bags
from ..core.posts import PostColumns
from ..errors import InputError
from ..inputs.posts import Checked
from ..models.online import OnlineTopicModel
from ..settings import Settings
from .samples import is_matrix, posts_of, tokens_of_rows
from .training import Training

Links = Iterable[Sequence[Any]]


class JointTopicModel(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Extended LDA and IBTM over a sliding window. The parameters are the store's settings.

    `X` is texts, lists of keywords, posts, a data frame of posts, or a document-term matrix.
    `users` gives each text's author, and `links` adds edges such as follows.
    """

    _model_name: ClassVar[str] = "joint"

    def __init__(
        self,
        topics: int = 50,
        *,
        window: int = 100_000,
        effort: float = 1.0,
        alpha: float | None = None,
        beta: float | None = None,
        keywords: str = "content",
        segmenter: str = "rjieba",
        stop_words: Any = None,
        user_words: Any = None,
        random_state: Any = None,
    ) -> None:
        self.topics = topics
        self.window = window
        self.effort = effort
        self.alpha = alpha
        self.beta = beta
        self.keywords = keywords
        self.segmenter = segmenter
        self.stop_words = stop_words
        self.user_words = user_words
        self.random_state = random_state

    def _settings(self) -> Settings:
        given = self.get_params()
        seed = given.pop("random_state")
        if seed is not None and not isinstance(seed, int):
            seed = check_random_state(seed).randint(2**31 - 1)
        return Settings.create({**given, "seed": seed, "model": self._model_name})

    def _samples(
        self, X: Any, users: Any, *, first: bool
    ) -> tuple[list[Checked], list[list[str]] | None]:
        """The posts and, for a matrix, their words."""
        if not is_matrix(X):
            return posts_of(X, users), None
        counts = csr_array(validate_data(self, X, accept_sparse="csr", reset=first), copy=True)
        check_non_negative(counts, type(self).__name__)
        counts.sum_duplicates()
        return posts_of([""] * counts.shape[0], users), tokens_of_rows(counts)

    def fit(self, X: Any, y: Any = None, *, users: Any = None, links: Links = ()) -> Self:
        for learned in [
            name for name in vars(self) if name.endswith("_") and not name.startswith("_")
        ]:
            delattr(self, learned)
        return self.partial_fit(X, users=users, links=links)

    def partial_fit(self, X: Any, y: Any = None, *, users: Any = None, links: Links = ()) -> Self:
        first = not hasattr(self, "training_")
        posts, tokens = self._samples(X, users, first=first)
        follows = [
            (user, other, "follow", weight) for user, other, weight in arguments.links(links)
        ]
        training = Training(self._settings()) if first else self.training_
        training.learn(posts, tokens, follows)
        if not len(training.columns):
            raise InputError("none of the texts has a keyword to learn from")
        self.training_: Training = training
        return self

    @property
    def _model(self) -> OnlineTopicModel:
        return self.training_.engine.model

    def _words(self, X: Any, users: Any) -> tuple[Bags, Sequence[str | None]]:
        check_is_fitted(self)
        posts, tokens = self._samples(X, users, first=False)
        columns = PostColumns.of(posts)
        if tokens is not None:
            return Bags.of(tokens), columns.users
        return self.training_.engine.text.keywords(columns).for_models(), columns.users

    def _as_shares(self, by_slot: Array) -> Array:
        """Rows over the output's columns that sum to 1. A row of zeros gets equal shares."""
        weights = by_slot[:, self.training_.columns].astype(np.float64)
        weights[~weights.any(axis=1)] = 1
        shares: Array = weights / weights.sum(axis=1, keepdims=True)
        return shares

    def _counts_of(self, rows: Array) -> Array:
        """(words, topics) for rows of the vocabulary, with zeros for -1."""
        counts = self._model.counts.word_topic_count[rows][:, self.training_.columns]
        return np.where((rows >= 0)[:, None], counts, 0)

    def transform(self, X: Any, *, users: Any = None) -> Array:
        """Each text's share of each topic. A text with no known word has equal shares."""
        words, authors = self._words(X, users)
        return self._as_shares(self._model.mixtures(words, authors))

    def fit_transform(
        self, X: Any, y: Any = None, *, users: Any = None, links: Links = ()
    ) -> Array:
        can_be_read_twice = hasattr(X, "__len__") or hasattr(X, "__array__") or issparse(X)
        samples = X if can_be_read_twice else list(X)
        return self.fit(samples, users=users, links=links).transform(samples, users=users)

    def score(self, X: Any, y: Any = None) -> float:
        """The mean log-probability of neighbouring keywords in `X`, for a search to maximise."""
        words, _ = self._words(X, None)
        vocabulary, beta = self._model.window.words, self._model.sampler.beta
        rows = vocabulary.find(words.terms)[words.ids]
        totals = self._model.counts.topic_count[self.training_.columns]
        phi = (self._counts_of(rows) + beta) / (totals + beta * (len(vocabulary) + 1))
        has_next = np.setdiff1d(np.arange(len(rows)), words.starts[1:] - 1)
        probabilities = (phi[has_next] * phi[has_next + 1]) @ (totals / totals.sum())
        return float(np.log(probabilities).mean()) if len(has_next) else 0.0

    @property
    def _n_features_out(self) -> int:
        return len(self.training_.columns)

    @property
    def vocabulary_(self) -> Mapping[str, int]:
        """Each word's column in `components_`. After a matrix, the words are its column numbers."""
        words = sorted(filter(None, self._model.window.words.names))
        if hasattr(self, "n_features_in_"):
            words = [str(column) for column in range(self.n_features_in_)]
        return {word: column for column, word in enumerate(words)}

    @property
    def components_(self) -> Array:
        """Topics by words: counts plus beta. Divide a row by its sum for probabilities."""
        rows = self._model.window.words.find(list(self.vocabulary_))
        return self._counts_of(rows).T.astype(np.float64) + self._model.sampler.beta

    def top_words(self, count: int = 10) -> list[list[str]]:
        """The `count` likeliest words of each topic."""
        words = list(self.vocabulary_)
        ranked = np.argsort(-self.components_, axis=1, kind="stable")[:, :count]
        return [[words[column] for column in row] for row in ranked]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.positive_only = True
        return tags


class UserGraphTopicModel(JointTopicModel):
    """The user graph topic model. `relations` says what links users together."""

    _model_name = "ugtm"

    def __init__(
        self,
        topics: int = 50,
        *,
        relations: Any = None,
        window: int = 100_000,
        effort: float = 1.0,
        alpha: float | None = None,
        beta: float | None = None,
        keywords: str = "content",
        segmenter: str = "rjieba",
        stop_words: Any = None,
        user_words: Any = None,
        random_state: Any = None,
    ) -> None:
        super().__init__(
            topics,
            window=window,
            effort=effort,
            alpha=alpha,
            beta=beta,
            keywords=keywords,
            segmenter=segmenter,
            stop_words=stop_words,
            user_words=user_words,
            random_state=random_state,
        )
        self.relations = relations

    def user_topics(self, users: Sequence[str]) -> Array:
        """Each user's share of each topic. A user with no post in the window has equal shares."""
        check_is_fitted(self)
        graph = self._model.user_graph
        assert graph is not None
        rows = self._model.window.users.find([arguments.user(user) for user in users])
        return self._as_shares(np.where((rows >= 0)[:, None], graph.interests(rows), 0))
