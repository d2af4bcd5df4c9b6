"""scikit-learn estimators on the store's own text and model code, with no database."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from typing import Any, ClassVar, Self
from zlib import crc32

import numpy as np
from scipy.sparse import csr_array, issparse
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, check_non_negative, validate_data

from . import arguments
from .bags import WORD, Array, Bags
from .checking import checked_for_inference
from .errors import InputError
from .ingest.batches import GROWTH
from .ingest.engine import YOUNG_POSTS, Engine
from .ingest.rows import as_rows, directory_of
from .models.terms import Fit, Past
from .models.user_graph import UserGraphModel
from .posts import Checked, Post
from .settings import Settings
from .text.keywords import MOST_KEYWORDS

_EXTRACT_CHUNK = 16_000


def _is_matrix(X: Any) -> bool:
    if issparse(X) or hasattr(X, "columns"):
        return issparse(X) or not any(isinstance(cell, str) for cell in np.asarray(X[:5], object).ravel())
    if hasattr(X, "__array__"):
        cells = np.asarray(X)
        is_one_column = cells.ndim == 1 or cells.shape[1:] == (1,)
        return not (is_one_column and any(isinstance(cell, str | list | Mapping | Post) for cell in cells.flat))
    return isinstance(X, Sequence) and any(
        isinstance(row, list | tuple) and row and not isinstance(row[0], str) for row in X[:5]
    )


def _check_posts(X: Any, users: Any = None) -> list[Checked]:
    """One row for each sample: a missing text is an empty post, and any other fault is an error."""
    if isinstance(X, str):
        raise InputError("expected a list of texts, and got one string")
    if hasattr(X, "columns") and len(X.columns) == 1:
        X = X[X.columns[0]]
    elif hasattr(X, "columns"):
        from .readers import read_posts

        X = read_posts(X)
    elif isinstance(X, np.ndarray) and X.shape[1:] == (1,):
        X = X[:, 0]
    return arguments.with_authors(checked_for_inference(X), users)


def _tokens_of_rows(counts: Any) -> list[list[str]]:
    """Each row's column numbers, each as often as it is counted. A long row is thinned evenly."""
    documents = []
    for start, end in pairwise(counts.indptr):
        columns, uses = counts.indices[start:end], np.ceil(counts.data[start:end])
        if uses.sum() > MOST_KEYWORDS:
            # Rows start at different points, so that no column is always passed over.
            offset = crc32(columns.astype(np.int64).tobytes() + uses.astype(np.float64).tobytes()) / 2**32
            reached = np.floor(uses.cumsum() / uses.sum() * MOST_KEYWORDS + offset)
            uses = np.diff(reached, prepend=0)
        documents.append(list(map(str, columns.repeat(uses.astype(np.int64)))))
    return documents


class KeywordExtractor(TransformerMixin, BaseEstimator, auto_wrap_output_keys=None):  # type: ignore[misc, call-arg]
    """Texts to lists of keywords. `fit` learns the names and phrases that recur in them."""

    def __init__(
        self, keywords: str = "content", *, segmenter: str = "rjieba", stop_words: Any = None, user_words: Any = None,
        slang: Any = None, min_keywords: int = 1,
    ) -> None:  # fmt: skip
        self.keywords = keywords
        self.segmenter = segmenter
        self.stop_words = stop_words
        self.user_words = user_words
        self.slang = slang
        self.min_keywords = min_keywords

    def fit(self, X: Any, y: Any = None) -> Self:
        self.engine_ = Engine(Settings.create(self.get_params()))
        return self.partial_fit(X)

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        self.engine_ = getattr(self, "engine_", None) or Engine(Settings.create(self.get_params()))
        texts = [post.text for post in _check_posts(X)]
        for start in range(0, len(texts), _EXTRACT_CHUNK):
            self.engine_.extractor.extract(texts[start : start + _EXTRACT_CHUNK], learn=True)
        return self

    def transform(self, X: Any) -> list[list[str]]:
        engine = getattr(self, "engine_", None) or Engine(Settings.create(self.get_params()))
        return engine.extract_rows(as_rows(_check_posts(X))).keywords.lists()

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        return np.array(["keywords"], object)

    def set_output(self, *, transform: str | None = None) -> Self:
        """Lists of keywords fit no frame, so this only lets a pipeline set its other steps."""
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array, tags.requires_fit = True, False, False
        return tags


class _TopicModel(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Takes texts, lists of keywords, posts, a data frame of posts, or a document-term matrix."""

    _model: ClassVar[str]
    random_state: Any

    def _settings(self) -> Settings:
        given = self.get_params()
        seed = given.pop("random_state")
        seed = seed if isinstance(seed, int) else check_random_state(seed).randint(2**31 - 1) if seed is not None else 0
        return Settings.create({**given, "seed": seed, "model": self._model})

    def _posts(self, X: Any, users: Any, *, first: bool) -> tuple[list[Checked], list[list[str]] | None]:
        """The posts and, for a matrix, their words, which may repeat as no post's keywords do."""
        if not _is_matrix(X):
            return _check_posts(X, users), None
        counts = csr_array(validate_data(self, X, accept_sparse="csr", reset=first), copy=True)
        check_non_negative(counts, type(self).__name__)
        counts.sum_duplicates()
        return _check_posts([""] * counts.shape[0], users), _tokens_of_rows(counts)

    def fit(self, X: Any, y: Any = None, *, users: Any = None, links: Iterable[Sequence[Any]] = ()) -> Self:
        for learned in [name for name in vars(self) if name.endswith("_") and not name.startswith("_")]:
            delattr(self, learned)
        return self.partial_fit(X, users=users, links=links)

    def partial_fit(self, X: Any, y: Any = None, *, users: Any = None, links: Iterable[Sequence[Any]] = ()) -> Self:
        """`users` gives each text's author, and `links` adds edges such as follows."""
        first = not hasattr(self, "engine_")
        (posts, tokens), edges = self._posts(X, users, first=first), arguments.links(links)
        engine = Engine(self._settings(), adaptive=False) if first else self.engine_
        model, window, done = engine.model, engine.settings.window, 0
        settled = 0 if first else self.n_settled_
        while done < len(posts):
            size = min(model.batch_size if settled else 4 * YOUNG_POSTS, window)
            part = posts[done : done + size]
            reading = engine.read(as_rows(part), directory_of(part))
            if tokens is not None:
                words = Bags.of(tokens[done : done + size])
                reading = reading._replace(keywords=words, kinds=np.full(len(words.ids), WORD, np.int8))
            engine.begin(reading, None if settled else (Past(), Fit.REFIT))
            if edges and isinstance(model, UserGraphModel):
                model.connect((user, other, "follow", weight) for user, other, weight in edges)
            young = 0 < settled < YOUNG_POSTS and len(model.window) >= GROWTH * settled
            if young and len(reading.worded):
                model.shake()
            engine.sample(reading)
            engine.finish(reading)
            settled, done = len(model.window) if young or not settled else settled, done + size
        if not settled:
            raise InputError("none of the texts has a keyword to learn from")
        self.engine_: Engine = engine
        self.n_settled_: int = settled
        return self

    def _words(self, X: Any, users: Any) -> tuple[Bags, Sequence[str | None]]:
        check_is_fitted(self)
        posts, tokens = self._posts(X, users, first=False)
        rows = as_rows(posts)
        return self.engine_.extract_rows(rows).for_models() if tokens is None else Bags.of(tokens), rows.users

    def transform(self, X: Any, *, users: Any = None) -> Array:
        """Each text's share of each topic. A text with no known word has equal shares."""
        words, authors = self._words(X, users)
        mixtures = self.engine_.model.mixtures(words, authors)[:, self._slots].astype(np.float64)
        mixtures[~mixtures.any(axis=1)] = 1
        return mixtures / mixtures.sum(axis=1, keepdims=True)  # type: ignore[no-any-return]

    def fit_transform(self, X: Any, y: Any = None, *, users: Any = None, links: Iterable[Sequence[Any]] = ()) -> Array:
        X = X if hasattr(X, "__len__") or hasattr(X, "__array__") or issparse(X) else list(X)
        return self.fit(X, users=users, links=links).transform(X, users=users)

    def score(self, X: Any, y: Any = None) -> float:
        """The mean log-probability of neighbouring keywords in `X`, for a search to maximise."""
        words, _ = self._words(X, None)
        model = self.engine_.model
        rows = model.window.words.find(words.terms)[words.ids]
        totals = model.totals[self._slots]
        counts = model.counts[rows][:, self._slots] * (rows >= 0)[:, None]
        chances = (counts + model.beta) / (totals + model.beta * (len(model.window.words) + 1))
        paired = np.setdiff1d(np.arange(len(rows)), words.starts[1:] - 1)
        joint = (chances[paired] * chances[paired + 1]) @ (totals / totals.sum())
        return float(np.log(joint).mean()) if len(paired) else 0.0

    @property
    def _slots(self) -> Array:
        return self.engine_.model.open.nonzero()[0]

    @property
    def _n_features_out(self) -> int:
        return len(self._slots)

    @property
    def vocabulary_(self) -> Mapping[str, int]:
        """Each word's column in `components_`. After a matrix, the words are its column numbers."""
        names = self.engine_.model.window.words.names
        words = map(str, range(self.n_features_in_)) if hasattr(self, "n_features_in_") else sorted(filter(None, names))
        return {word: column for column, word in enumerate(words)}

    @property
    def components_(self) -> Array:
        """Topics by words: counts plus beta. Divide a row by its sum for probabilities."""
        model = self.engine_.model
        rows = model.window.words.find(list(self.vocabulary_))
        return (model.counts[rows][:, self._slots] * (rows >= 0)[:, None]).T.astype(np.float64) + model.beta

    def top_words(self, count: int = 10) -> list[list[str]]:
        words = list(self.vocabulary_)
        return [[words[column] for column in np.argsort(-row, kind="stable")[:count]] for row in self.components_]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.positive_only = True
        return tags


class JointTopicModel(_TopicModel):
    """Extended LDA and IBTM over a sliding window. The parameters are the store's settings."""

    _model = "joint"

    def __init__(
        self, topics: int = 50, *, window: int = 100_000, effort: float = 1.0, alpha: float | None = None,
        beta: float | None = None, keywords: str = "content", segmenter: str = "rjieba", stop_words: Any = None,
        user_words: Any = None, random_state: Any = None,
    ) -> None:  # fmt: skip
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


class UserGraphTopicModel(JointTopicModel):
    """The user graph topic model. `relations` says what ties users together."""

    _model = "ugtm"

    def __init__(
        self, topics: int = 50, *, relations: Any = None, window: int = 100_000, effort: float = 1.0,
        alpha: float | None = None, beta: float | None = None, keywords: str = "content", segmenter: str = "rjieba",
        stop_words: Any = None, user_words: Any = None, random_state: Any = None,
    ) -> None:  # fmt: skip
        super().__init__(
            topics, window=window, effort=effort, alpha=alpha, beta=beta, keywords=keywords, segmenter=segmenter,
            stop_words=stop_words, user_words=user_words, random_state=random_state,
        )  # fmt: skip
        self.relations = relations

    def user_topics(self, users: Sequence[str]) -> Array:
        """Each user's share of each topic. A user with no post in the window has equal shares."""
        check_is_fitted(self)
        model = self.engine_.model
        assert isinstance(model, UserGraphModel)
        rows = model.window.users.find([arguments.user(user) for user in users])
        shares = model.interests(rows)[:, self._slots].astype(np.float64)
        shares[rows < 0] = 1
        return shares / shares.sum(axis=1, keepdims=True)  # type: ignore[no-any-return]
