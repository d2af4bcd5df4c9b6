"""Read what scikit-learn passes as `X`: posts in any form, or a document-term matrix."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any
from zlib import crc32

import numpy as np
from scipy.sparse import issparse

from .. import arguments
from ..errors import InputError
from ..inputs.checking import checked_for_inference
from ..inputs.posts import Checked, Post
from ..text.keywords import MOST_KEYWORDS


def is_matrix(X: Any) -> bool:
    if issparse(X) or hasattr(X, "columns"):
        return issparse(X) or not any(
            isinstance(cell, str) for cell in np.asarray(X[:5], object).ravel()
        )
    if hasattr(X, "__array__"):
        cells = np.asarray(X)
        is_one_column = cells.ndim == 1 or cells.shape[1:] == (1,)
        return not (
            is_one_column
            and any(isinstance(cell, str | list | Mapping | Post) for cell in cells.flat)
        )
    return isinstance(X, Sequence) and any(
        isinstance(row, list | tuple) and row and not isinstance(row[0], str) for row in X[:5]
    )


def posts_of(X: Any, users: Any = None) -> list[Checked]:
    """One row for each sample: a missing text is an empty post, and any other fault is an error."""
    if isinstance(X, str):
        raise InputError("expected a list of texts, and got one string")
    if hasattr(X, "columns") and len(X.columns) == 1:
        X = X[X.columns[0]]
    elif hasattr(X, "columns"):
        from ..inputs.readers import read_posts

        X = read_posts(X)
    elif isinstance(X, np.ndarray) and X.shape[1:] == (1,):
        X = X[:, 0]
    return arguments.with_authors(checked_for_inference(X), users)


def tokens_of_rows(counts: Any) -> list[list[str]]:
    """Each row's column numbers, each as often as it is counted. A long row is thinned evenly."""
    documents = []
    for start, end in pairwise(counts.indptr):
        columns = counts.indices[start:end]
        uses = np.ceil(counts.data[start:end])
        if uses.sum() > MOST_KEYWORDS:
            # Rows start at different points, so that no column is always passed over.
            offset = (
                crc32(columns.astype(np.int64).tobytes() + uses.astype(np.float64).tobytes())
                / 2**32
            )
            reached = np.floor(uses.cumsum() / uses.sum() * MOST_KEYWORDS + offset)
            uses = np.diff(reached, prepend=0)
        documents.append(list(map(str, columns.repeat(uses.astype(np.int64)))))
    return documents
