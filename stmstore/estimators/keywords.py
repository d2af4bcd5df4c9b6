"""The text stage as a transformer."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin

from ..arrays.bags import Array
from ..core.posts import PostColumns, UsersOfPosts
from ..core.tokenizing import TextStage
from ..limits import YOUNG_POSTS
from ..settings import Settings
from .samples import posts_of


class KeywordExtractor(TransformerMixin, BaseEstimator, auto_wrap_output_keys=None):  # type: ignore[misc, call-arg]
    """Texts to lists of keywords. `fit` learns the names and phrases that recur in them.

    The parameters are the store's settings of the same names. `X` is texts, posts or a frame.
    """

    def __init__(
        self,
        keywords: str = "content",
        *,
        segmenter: str = "rjieba",
        stop_words: Any = None,
        user_words: Any = None,
        slang: Any = None,
        min_keywords: int = 1,
    ) -> None:
        self.keywords = keywords
        self.segmenter = segmenter
        self.stop_words = stop_words
        self.user_words = user_words
        self.slang = slang
        self.min_keywords = min_keywords

    def _new_stage(self) -> TextStage:
        return TextStage(Settings.create(self.get_params()))

    def fit(self, X: Any, y: Any = None) -> Self:
        self.text_stage_ = self._new_stage()
        return self.partial_fit(X)

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        if not hasattr(self, "text_stage_"):
            self.text_stage_ = self._new_stage()
        posts = posts_of(X)
        # In the parts that a store's first fit takes.
        for start in range(0, len(posts), YOUNG_POSTS):
            self.text_stage_.tokenize(
                PostColumns.of(posts[start : start + YOUNG_POSTS]), UsersOfPosts()
            )
        return self

    def transform(self, X: Any) -> list[list[str]]:
        stage = self.text_stage_ if hasattr(self, "text_stage_") else self._new_stage()
        return stage.keywords(PostColumns.of(posts_of(X))).bags.lists()

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        return np.array(["keywords"], object)

    def set_output(self, *, transform: str | None = None) -> Self:
        """Lists of keywords fit no frame, so this only lets a pipeline set its other steps."""
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = True
        tags.input_tags.two_d_array = False
        tags.requires_fit = False
        return tags
