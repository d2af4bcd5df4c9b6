"""Positive pointwise mutual information of features with contexts, reduced to few dimensions.

The whole matrix would take more memory than the model, so each row is made, reduced and let go.
"""

from typing import NamedTuple

import numpy as np

from ..arrays.bags import Array, offsets
from ..arrays.compiled import helper, kernel
from ..arrays.vectors import add_row, unit_rows


class PmiConfig(NamedTuple):
    dimensions: int = 64
    """Fewer run subjects together, and more keep mostly noise."""
    context_power: float = 0.75
    """Flattens the contexts' shares, or the rare ones would get the highest PMI."""
    least_lift: float = 1.4
    """A pair counts by how far it passes this many times its chance rate."""
    basis_features: int = 2000
    """The commonest features, whose rows choose the dimensions."""
    power_iterations: int = 2
    """Towards the leading singular vectors. Only their span matters, and it comes quickly."""


class Runs(NamedTuple):
    """A sparse matrix. Row i has `weight` at `column`, for entries `starts[i]` to the next."""

    starts: Array
    column: Array
    weight: Array

    @property
    def row(self) -> Array:
        """Of each entry."""
        return np.arange(len(self.starts) - 1, dtype=np.int32).repeat(np.diff(self.starts))

    def where(self, kept: Array) -> Runs:
        return Runs(offsets(kept)[self.starts], self.column[kept], self.weight[kept])

    def transposed(self, columns: int) -> Runs:
        starts = offsets(np.bincount(self.column, minlength=columns))
        turned = Runs(starts, np.empty_like(self.column), np.empty_like(self.weight))
        _transpose(self, starts.copy(), turned)
        return turned


class _Pairs(NamedTuple):
    posts_of_feature: Runs
    contexts_of_post: Runs
    threshold: Array
    """(contexts,): the share of a feature's pairs past which the context counts."""
    counts: Array
    """(contexts,): scratch, all zeros between rows."""
    met: Array
    """(contexts + 1,): scratch, for the contexts that the feature in hand has."""


def reduced_pmi(
    features: Runs, contexts: Runs, config: PmiConfig, generator: np.random.Generator
) -> Array:
    """(features, dimensions), with rows of length 1.

    Both matrices have a row for each post. Features are numbered from the commonest.
    """
    feature_count, context_count = features.column.max() + 1, contexts.column.max() + 1
    mass_of_post = np.bincount(features.row, features.weight, len(features.starts) - 1)
    shares = np.bincount(contexts.column, contexts.weight * mass_of_post[contexts.row])
    shares = np.power(shares, config.context_power)
    pairs = _Pairs(
        features.transposed(feature_count),
        contexts,
        threshold=(config.least_lift * shares / shares.sum()).astype(np.float32),
        counts=np.zeros(context_count, np.float32),
        met=np.zeros(context_count + 1, np.int32),
    )

    commonest = np.zeros((min(config.basis_features, feature_count), context_count), np.float32)
    _write_rows(pairs, commonest)
    basis = _leading_directions(unit_rows(commonest), config, generator)
    reduced = np.zeros((feature_count, basis.shape[1]), np.float32)
    _reduce_rows(pairs, basis, reduced)
    return unit_rows(reduced)


def _leading_directions(matrix: Array, config: PmiConfig, generator: np.random.Generator) -> Array:
    """(columns, dimensions): about the span of the leading right singular vectors."""
    basis = generator.standard_normal((matrix.shape[1], config.dimensions), np.float32)
    for _ in range(config.power_iterations):
        basis = matrix.T @ (matrix @ basis)
        # Whitening by the small Gram matrix is several times quicker than a QR decomposition.
        squares, axes = np.linalg.eigh(basis.T.astype(np.float64) @ basis)
        basis = (basis @ axes / np.sqrt(np.maximum(squares, 1e-9 * squares[-1] + 1e-30))).astype(
            np.float32
        )
    return basis


@kernel
def _transpose(matrix: Runs, next_entry: Array, turned: Runs) -> None:
    for row in range(len(matrix.starts) - 1):
        for entry in range(matrix.starts[row], matrix.starts[row + 1]):
            column = matrix.column[entry]
            turned.column[next_entry[column]] = row
            turned.weight[next_entry[column]] = matrix.weight[entry]
            next_entry[column] += 1


@helper
def _count_pairs(feature: int, pairs: _Pairs) -> tuple[int, np.float32]:
    """Fill `pairs.counts` and `pairs.met`. Returns how many contexts were met, and their total."""
    posts, contexts, _, counts, met = pairs
    distinct = 0
    total = np.float32(0)
    for use in range(posts.starts[feature], posts.starts[feature + 1]):
        post = posts.column[use]
        for entry in range(contexts.starts[post], contexts.starts[post + 1]):
            context = contexts.column[entry]
            met[distinct] = context
            distinct += 1 if counts[context] == 0 else 0
            weight = posts.weight[use] * contexts.weight[entry]
            counts[context] += weight
            total += weight
    return distinct, total


@helper
def _take_pmi(context: int, total: np.float32, pairs: _Pairs) -> np.float32:
    """max(0, log(p(context | feature) / threshold)). It clears the context's count."""
    lift = pairs.counts[context] / (total * pairs.threshold[context])
    pairs.counts[context] = 0
    return np.float32(np.log(lift)) if lift > 1 else np.float32(0)


@kernel
def _write_rows(pairs: _Pairs, rows: Array) -> None:
    """Fill `rows` (the first features, contexts)."""
    for feature in range(len(rows)):
        distinct, total = _count_pairs(feature, pairs)
        for context in pairs.met[:distinct]:
            rows[feature, context] = _take_pmi(context, total, pairs)


@kernel
def _reduce_rows(pairs: _Pairs, basis: Array, reduced: Array) -> None:
    """Fill `reduced` (features, dimensions) with each row times `basis` (contexts, dimensions)."""
    for feature in range(len(reduced)):
        distinct, total = _count_pairs(feature, pairs)
        for context in pairs.met[:distinct]:
            pmi = _take_pmi(context, total, pairs)
            if pmi > 0:
                add_row(reduced, feature, basis, context, pmi)
