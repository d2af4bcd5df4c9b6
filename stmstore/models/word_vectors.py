"""Word vectors from the window itself: a word is known by the nouns and authors that it is with.

A vector's length is how much its word says of a post's subject, so a post's vector is their sum.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..arrays.bags import Array, offsets, spans
from ..arrays.compiled import kernel
from ..arrays.vectors import dot_rows, lengths_of, sum_groups, sum_runs, unit_rows
from .positive_pmi import PmiConfig, Runs, reduced_pmi
from .window import NOBODY

_FIRST_HAN, _LAST_HAN = ord("\u4e00"), ord("\u9fff")
# Of uses by different authors, so that a word is not yet someone's own after two or three uses.
_PRIOR_PAIRS = 5


class VectorConfig(NamedTuple):
    least_words: int = 200
    """Words with a vector. A smaller vocabulary is learned well enough by the samplers alone."""
    least_uses: int = 2
    """A word that has come once says nothing of any other post."""
    noun_contexts: int = 2000
    """The commonest nouns. Verbs and adjectives would group words by mood, and not by subject."""
    author_contexts: int = 1000
    """The busiest authors, since most keep to a few subjects."""
    least_author_posts: int = 5
    """Fewer show no habit."""
    common_share: float = 0.003
    """A word that is in this share of the posts has half its weight."""
    half_evidence_uses: float = 2
    """A word with this many uses has half its weight."""
    other_word_weight: float = 0.3
    """For a word that is no noun."""
    agreement_prior_uses: float = 5
    """A word's agreement with its posts starts at the mean, as if from this many uses."""
    least_agreement: float = 0.05
    """Of the mean, so that no word's vector is turned round."""
    character_posts: int = 20_000
    """With fewer posts most words are rare, and borrow from their Chinese characters."""
    pmi: PmiConfig = PmiConfig()


class Corpus(NamedTuple):
    """Post d has `words[starts[d]:starts[d + 1]]`."""

    starts: Array
    words: Array
    authors: Array
    """(posts,), or all NOBODY if authors are to be left out."""
    names: Sequence[str]
    is_noun: Array
    """(names,)"""


def learn_vectors(
    corpus: Corpus, config: VectorConfig, generator: np.random.Generator
) -> Array | None:
    """(names, dimensions), or None if too few words recur."""
    word_count = len(corpus.names)
    uses = np.bincount(corpus.words, minlength=word_count)
    if np.count_nonzero(uses >= config.least_uses) < config.least_words:
        return None

    posts = Runs(corpus.starts, corpus.words, np.ones(len(corpus.words), np.float32))
    if len(corpus.authors) > config.character_posts:
        vectors = _feature_vectors(posts, corpus.is_noun, corpus.authors, config, generator)
    else:
        parts = _words_with_characters(corpus.names)
        entries = spans(parts.starts, corpus.words)
        starts = offsets(np.diff(parts.starts)[corpus.words])[corpus.starts]
        features = Runs(starts, parts.column[entries], parts.weight[entries])
        may_be_context = np.ones(parts.column.max() + 1, np.bool_)
        may_be_context[:word_count] = corpus.is_noun
        of_parts = _feature_vectors(features, may_be_context, corpus.authors, config, generator)
        vectors = sum_groups(of_parts[parts.column], parts.weight, parts.row, word_count)

    vectors[~corpus.is_noun] *= np.float32(config.other_word_weight)
    vectors *= _agreement(vectors, corpus, uses, config)[:, None]
    return vectors


def ownership(corpus: Corpus) -> Array:
    """For each word, the chance that two of its uses are by one author."""
    word_count = len(corpus.names)
    signed = (corpus.authors != NOBODY).nonzero()[0]
    by_author = signed[corpus.authors[signed].argsort(kind="stable")]
    last_author, own_uses = np.full((2, word_count), NOBODY, np.int32)
    pairs = np.zeros(word_count)
    _count_own_pairs(
        by_author, corpus.authors, corpus.starts, corpus.words, last_author, own_uses, pairs
    )
    uses = np.bincount(corpus.words, minlength=word_count)
    shares: Array = pairs / (uses * (uses - 1) / 2 + _PRIOR_PAIRS)
    return shares.astype(np.float32)


def _words_with_characters(names: Sequence[str]) -> Runs:
    """Each word's features: itself, and its Chinese characters at 1 / sqrt(its length)."""
    lengths = np.fromiter(map(len, names), np.int64, len(names))
    codes = np.frombuffer("".join(names).encode("utf-32-le", "surrogatepass"), np.uint32)
    is_han = (codes >= _FIRST_HAN) & (codes <= _LAST_HAN)
    words = np.arange(len(names), dtype=np.int32)
    owners = words.repeat(lengths)[is_han]
    characters = np.unique(codes[is_han], return_inverse=True)[1].astype(np.int32) + len(names)
    weights = (1 / np.sqrt(lengths[owners])).astype(np.float32)
    firsts = offsets(np.bincount(owners, minlength=len(names)))
    return Runs(
        firsts + np.arange(len(firsts)),
        np.insert(characters, firsts[:-1], words),
        np.insert(weights, firsts[:-1], 1),
    )


def _feature_vectors(
    posts: Runs,
    may_be_context: Array,
    authors: Array,
    config: VectorConfig,
    generator: np.random.Generator,
) -> Array:
    """A vector for each feature, of which `may_be_context` has one mark each."""
    uses = np.bincount(posts.column, minlength=len(may_be_context))
    kept = _commonest(uses, config.least_uses)
    features = _renumbered(posts, kept, len(uses))
    contexts = _contexts(features, may_be_context[kept], authors, config)
    directions = reduced_pmi(features, contexts, config.pmi, generator)

    kept_uses = uses[kept]
    rarity = config.common_share / (config.common_share + kept_uses / len(authors))
    weights = (rarity * kept_uses / (kept_uses + config.half_evidence_uses)).astype(np.float32)
    # What all words share says nothing of any post.
    mass = weights * kept_uses
    directions -= sum_groups(directions, mass / mass.sum(), np.zeros(len(kept)), 1)
    vectors = np.zeros((len(uses), directions.shape[1]), np.float32)
    vectors[kept] = unit_rows(directions) * weights[:, None]
    return vectors


def _commonest(uses: Array, least: int) -> Array:
    enough = (uses >= least).nonzero()[0]
    ranked: Array = enough[np.argsort(-uses[enough], kind="stable")]
    return ranked


def _renumbered(matrix: Runs, kept: Array, columns: int) -> Runs:
    """With only the `kept` columns, in that order."""
    numbers = np.full(columns, -1, np.int32)
    numbers[kept] = np.arange(len(kept))
    renumbered = matrix._replace(column=numbers[matrix.column])
    return renumbered.where(renumbered.column >= 0)


def _contexts(features: Runs, may_be_context: Array, authors: Array, config: VectorConfig) -> Runs:
    """Each post's common nouns, and its author if busy."""
    # With next to no nouns, any word has to do.
    if np.count_nonzero(may_be_context) < config.pmi.dimensions:
        may_be_context = np.ones_like(may_be_context)
    nouns = may_be_context.nonzero()[0][: config.noun_contexts]
    contexts = _renumbered(features, nouns, len(may_be_context))

    is_signed = authors != NOBODY
    by_author = Runs(offsets(is_signed), authors[is_signed], np.ones(is_signed.sum(), np.float32))
    posts_by_author = np.bincount(by_author.column)
    busy = _commonest(posts_by_author, config.least_author_posts)[: config.author_contexts]
    by_author = _renumbered(by_author, busy, len(posts_by_author))
    ends = contexts.starts[by_author.row + 1]
    contexts = Runs(
        contexts.starts + by_author.starts,
        np.insert(contexts.column, ends, by_author.column + len(nouns)),
        np.insert(contexts.weight, ends, by_author.weight),
    )

    # A long post would otherwise make most of the pairs.
    lengths = np.maximum(np.diff(features.starts), 1).astype(np.float32)
    return contexts._replace(weight=contexts.weight / lengths.repeat(np.diff(contexts.starts)))


def _agreement(vectors: Array, corpus: Corpus, uses: Array, config: VectorConfig) -> Array:
    """How well each word points the way of the rest of its posts, with the mean as 1."""
    post_vectors = sum_runs(vectors, corpus.starts, corpus.words)
    totals = np.zeros(len(vectors), np.float32)
    _add_agreements(
        corpus.starts,
        corpus.words,
        vectors,
        lengths_of(vectors),
        post_vectors,
        lengths_of(post_vectors),
        totals,
    )
    mean = max(float(totals.sum()) / len(corpus.words), 1e-3)
    prior_uses = config.agreement_prior_uses
    agreement = (totals / mean + prior_uses) / (uses + prior_uses)
    weights: Array = np.maximum(agreement, config.least_agreement).astype(np.float32)
    return weights


@kernel
def _add_agreements(
    starts: Array,
    words: Array,
    vectors: Array,
    lengths: Array,
    post_vectors: Array,
    post_lengths: Array,
    totals: Array,
) -> None:
    """totals[w] += cos(v_w, v_post - v_w), at each use of w."""
    for post in range(len(post_vectors)):
        for word in words[starts[post] : starts[post + 1]]:
            if lengths[word] == 0:
                continue
            product = dot_rows(vectors, word, post_vectors, post)
            own_square = lengths[word] * lengths[word]
            rest_square = post_lengths[post] * post_lengths[post] - 2 * product + own_square
            rest_length = np.sqrt(max(rest_square, 1e-4))
            totals[word] += (product - own_square) / (lengths[word] * rest_length)


@kernel
def _count_own_pairs(
    posts: Array,
    authors: Array,
    starts: Array,
    words: Array,
    last_author: Array,
    own_uses: Array,
    pairs: Array,
) -> None:
    """Fill `pairs` (words,), from `posts` in order of author. The two before it are scratch."""
    for post in posts:
        for word in words[starts[post] : starts[post + 1]]:
            if last_author[word] != authors[post]:
                last_author[word] = authors[post]
                own_uses[word] = 0
            pairs[word] += own_uses[word]
            own_uses[word] += 1
