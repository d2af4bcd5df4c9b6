"""Measures of topic quality, on plain lists and arrays."""

from collections.abc import Hashable, Iterable, Sequence
from itertools import combinations
from typing import Any

import numpy as np
from scipy.sparse import csr_array
from sklearn.metrics import normalized_mutual_info_score
from sklearn.metrics.cluster import contingency_matrix

from ..arrays.bags import Array, Bags

_H_SCORE_SAMPLE = 2000


def _codes(values: Iterable[Hashable]) -> list[int]:
    """None, the mark of an unlabelled post, is one more value."""
    codes: dict[Hashable, int] = {}
    return [codes.setdefault(value, len(codes)) for value in values]


def purity(classes: Iterable[Hashable], clusters: Iterable[Hashable]) -> float:
    """The share of posts that are of their cluster's commonest class."""
    table = contingency_matrix(_codes(classes), _codes(clusters), sparse=True)
    return float(table.max(axis=0).sum() / table.sum())


def nmi(classes: Iterable[Hashable], clusters: Iterable[Hashable]) -> float:
    return float(normalized_mutual_info_score(_codes(classes), _codes(clusters)))


def svm_accuracy(mixtures: Any, classes: Iterable[Hashable], folds: int = 5) -> float:
    """Cross-validated accuracy of a linear SVM. Classes too small for every fold are left out."""
    from sklearn.model_selection import cross_val_score
    from sklearn.svm import LinearSVC

    codes = np.array(_codes(classes))
    kept = (np.bincount(codes)[codes] >= folds).nonzero()[0]
    if len(set(codes[kept])) < 2:
        return float("nan")
    return float(
        cross_val_score(LinearSVC(random_state=0), mixtures[kept], codes[kept], cv=folds).mean()
    )


def h_score(mixtures: Any, classes: Iterable[Hashable]) -> float:
    """Mean Jensen-Shannon divergence within classes over that between them. Lower is better."""
    from scipy.spatial.distance import pdist

    codes = np.array(_codes(classes))
    usable = np.asarray(mixtures.sum(axis=1)).ravel().nonzero()[0]
    sample = np.random.default_rng(0).permutation(usable)[:_H_SCORE_SAMPLE]
    divergences = np.nan_to_num(pdist(csr_array(mixtures[sample]).toarray(), "jensenshannon")) ** 2
    same = pdist(codes[sample, None], "hamming") == 0
    if same.all() or not same.any():
        return float("nan")
    return float(divergences[same].mean() / divergences[~same].mean())


def coherence(
    topics: Sequence[Sequence[str]], documents: Iterable[Sequence[str]], top: int = 10
) -> tuple[float, float]:
    """Mean PMI and NPMI over pairs of each topic's top words, by the documents that hold them.

    PMI adds one to each pair's count. A pair that never occurs has an NPMI of -1.
    """
    words = {
        word: column
        for column, word in enumerate({word: None for topic in topics for word in topic[:top]})
    }
    bags = Bags.of(
        [word for word in dict.fromkeys(document) if word in words] for document in documents
    )
    columns = np.array([words[term] for term in bags.terms], np.int32)[bags.ids]
    held = csr_array((np.ones(len(columns)), columns, bags.starts), shape=(bags.posts, len(words)))
    pairs = [
        pair for topic in topics for pair in combinations([words[word] for word in topic[:top]], 2)
    ]
    if not pairs or not bags.posts:
        return float("nan"), float("nan")
    left, right = np.array(pairs).T
    alone, together = np.maximum(held.sum(axis=0), 1), (held.T @ held).tocsr()[left, right]
    by_chance = alone[left] * alone[right] / bags.posts
    seen: Array = np.maximum(together, 1)
    normalised = np.log(seen / by_chance) / np.maximum(-np.log(seen / bags.posts), 1e-12)
    normalised[together == bags.posts] = 1
    return float(np.log((together + 1) / by_chance).mean()), float(
        np.where(together > 0, normalised, -1).mean()
    )


def diversity(topics: Sequence[Sequence[str]], top: int = 10) -> float:
    """The share of the topics' top words that are distinct."""
    words = [word for topic in topics for word in topic[:top]]
    return len(set(words)) / len(words) if words else float("nan")


def precision_at(
    n: int, topic_words: Iterable[Sequence[str]], documents: Iterable[Sequence[str]]
) -> float:
    """The share of each post's topic's top `n` words that are in the post."""
    shares = [
        len(set(words[:n]).intersection(post)) / n
        for words, post in zip(topic_words, documents, strict=True)
    ]
    return float(np.mean(shares)) if shares else float("nan")
