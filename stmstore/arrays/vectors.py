"""Sums and cosines of dense vectors.

These are kernels, since a BLAS product would fight the other threads for the cores.
"""

import numpy as np

from .bags import Array
from .compiled import helper, kernel


def lengths_of(vectors: Array) -> Array:
    lengths: Array = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
    return lengths


def unit_rows(vectors: Array) -> Array:
    """A row of zeros stays as it is."""
    units: Array = vectors / np.maximum(lengths_of(vectors), np.float32(1e-9))[:, None]
    return units


def dot_products(rows: Array, columns: Array) -> Array:
    """`rows` (n, dimensions) times `columns` (dimensions, m), in float32."""
    products = np.zeros((len(rows), columns.shape[1]), np.float32)
    _multiply(rows, np.ascontiguousarray(columns), products)
    return products


def sum_runs(vectors: Array, starts: Array, rows: Array) -> Array:
    """For each run `rows[starts[i]:starts[i + 1]]`, the sum of those vectors. -1 is no row."""
    sums = np.zeros((len(starts) - 1, vectors.shape[1]), np.float32)
    _sum_runs(vectors, starts, rows, sums)
    return sums


def sum_groups(vectors: Array, weights: Array, groups: Array, count: int) -> Array:
    """The weighted sum of the vectors in each of `count` groups. -1 is no group."""
    sums = np.zeros((count, vectors.shape[1]), np.float32)
    _sum_groups(vectors, weights.astype(np.float32), groups.astype(np.int64), sums)
    return sums


@helper
def add_row(sums: Array, into: int, vectors: Array, row: int, weight: np.float32) -> None:
    """sums[into] += weight · vectors[row]"""
    for dimension in range(sums.shape[1]):
        sums[into, dimension] += weight * vectors[row, dimension]


@helper
def dot_rows(left: Array, left_row: int, right: Array, right_row: int) -> np.float32:
    """The rows' length is even. Two running sums halve the wait for each addition."""
    even = odd = np.float32(0)
    for at in range(0, left.shape[1], 2):
        even += left[left_row, at] * right[right_row, at]
        odd += left[left_row, at + 1] * right[right_row, at + 1]
    return even + odd


@kernel
def _multiply(rows: Array, columns: Array, products: Array) -> None:
    whole_fours = len(columns) - len(columns) % 4
    for row in range(len(rows)):
        # Four dimensions at a time, so that each product is read and written a quarter as often.
        for at in range(0, whole_fours, 4):
            a, b, c, d = rows[row, at], rows[row, at + 1], rows[row, at + 2], rows[row, at + 3]
            for column in range(columns.shape[1]):
                first_two = a * columns[at, column] + b * columns[at + 1, column]
                last_two = c * columns[at + 2, column] + d * columns[at + 3, column]
                products[row, column] += first_two + last_two
        for at in range(whole_fours, len(columns)):
            add_row(products, row, columns, at, rows[row, at])


@kernel
def _sum_runs(vectors: Array, starts: Array, rows: Array, sums: Array) -> None:
    for run in range(len(sums)):
        for entry in range(starts[run], starts[run + 1]):
            if rows[entry] >= 0:
                add_row(sums, run, vectors, rows[entry], np.float32(1))


@kernel
def _sum_groups(vectors: Array, weights: Array, groups: Array, sums: Array) -> None:
    for row in range(len(groups)):
        if groups[row] >= 0:
            add_row(sums, groups[row], vectors, row, weights[row])
