"""A pretrained sentence encoder, whose vector for each post joins the word vectors."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from ..arrays.bags import Array
from ..errors import MissingExtraError, SettingsError

# Encoders read a few hundred tokens at most, and some fail on a longer text.
_LONGEST_TEXT = 2000
_MOST_DIMENSIONS = 8192
_PROBE = "今天的天气很好。 The match was played in the rain."
# Rounding and hardware move a model's vectors by far less.
_SAME_MODEL_COSINE = 0.98


class Encoder:
    def __init__(self, source: Any) -> None:
        """`source` is a sentence-transformers model's name or folder, or has `encode`."""
        self._source = source

    @cached_property
    def _model(self) -> Any:
        if not isinstance(self._source, str):
            return self._source
        try:
            from sentence_transformers import SentenceTransformer
        except ImportError:
            raise MissingExtraError("encoder", "semantic") from None
        try:
            return SentenceTransformer(self._source)
        except (OSError, ValueError) as error:
            cause = str(error).partition("\n")[0]
            raise SettingsError(f"the encoder {self._source} cannot be loaded: {cause}") from error

    def encode(self, texts: Sequence[str]) -> Array:
        """(texts, dimensions) as int8. Only directions matter, so each row fills the range."""
        vectors = np.asarray(self._model.encode([text[:_LONGEST_TEXT] for text in texts]), "f4")
        has_shape = vectors.ndim == 2 and len(vectors) == len(texts)
        if not (has_shape and 0 < vectors.shape[1] <= _MOST_DIMENSIONS):
            raise SettingsError(
                f"the encoder must give one vector of up to {_MOST_DIMENSIONS:,} numbers for each "
                f"text, and gave the shape {vectors.shape} for {len(texts)} texts"
            )
        vectors = np.nan_to_num(vectors, posinf=0, neginf=0)
        largest = np.maximum(np.abs(vectors).max(axis=1, keepdims=True), 1e-30)
        encodings: Array = np.rint(127 * (vectors / largest)).astype(np.int8)
        return encodings

    def fingerprint(self) -> list[int]:
        """Its encoding of a fixed sentence."""
        return list(self.encode([_PROBE])[0].tolist())

    def insist_on(self, fingerprint: Sequence[int]) -> None:
        """Two models' vectors have nothing in common, and would scramble the topics."""
        own, kept = np.array(self.fingerprint(), float), np.array(fingerprint, float)
        lengths = np.linalg.norm(own) * np.linalg.norm(kept)
        if len(own) != len(kept) or own @ kept < _SAME_MODEL_COSINE * lengths:
            raise SettingsError(
                "the encoder is not the model that this store was created with; "
                "give that one, or create a new store"
            )
