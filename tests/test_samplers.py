"""Long-run frequencies against posteriors that are small enough to enumerate."""

from collections import Counter
from itertools import pairwise, product
from math import exp, lgamma

import numpy as np
import pytest

from stmstore import Store
from stmstore.arrays.bags import Bags
from stmstore.core.assembly import NO_FEATURES, build_model
from stmstore.evaluation import nmi
from stmstore.models.batch import Batch
from stmstore.models.samplers.base import Sweep
from stmstore.models.samplers.joint import SizeCap
from stmstore.models.window import BITERMS, WORDS
from stmstore.settings import Settings

from helpers import planted, python, subjects_and_topics

ALPHA, BETA = 0.4, 0.3


def log_polya(items, priors):
    """The log chance of a sequence under a Dirichlet-multinomial with a prior for each value."""
    counts, total = Counter(items), sum(priors)
    return (
        lgamma(total)
        - lgamma(total + len(items))
        + sum(lgamma(priors[v] + n) - lgamma(priors[v]) for v, n in counts.items())
    )


def log_words(assigned, topics, vocabulary):
    return sum(
        log_polya([word for word, slot in assigned if slot == k], [BETA] * vocabulary)
        for k in range(topics)
    )


def distance(model, plan, observe, states, log_chance, sweeps=40_000):
    exact = {state: exp(log_chance(state)) for state in states}
    seen = Counter()
    for _ in range(sweeps):
        model.sampler.run(plan)
        seen[observe()] += 1
    assert seen.keys() <= exact.keys()
    total = sum(exact.values())
    return sum(abs(seen[state] / sweeps - chance / total) for state, chance in exact.items()) / 2


def joint_model(documents, topics, features=NO_FEATURES):
    model = build_model(Settings(topics=topics, alpha=ALPHA, beta=BETA), features)
    model.admit(Batch.of(Bags.of(documents)))
    return model


@pytest.mark.parametrize(
    ("documents", "topics", "parts"),
    [
        (["ab", "bc", "a"], 2, [WORDS]),
        (["a", "a"], 19, [WORDS]),
        (["abc", "ab"], 3, [BITERMS]),
        (["ab", "bc"], 2, [WORDS, BITERMS]),
    ],
)
def test_joint_sampler_matches_the_exact_posterior(documents, topics, parts):
    model = joint_model(documents, topics)
    tokens, biterms, size = model.window.tokens, model.window.biterms, len(documents)
    bounds = tokens.starts.tolist()
    firsts = np.repeat(bounds[:-1], np.diff(biterms.starts))
    lefts, rights = tokens.word[firsts + biterms.left], tokens.word[firsts + biterms.right]
    words = tokens.word.tolist() if WORDS in parts else []
    pairs = list(zip(lefts, rights, strict=True)) if BITERMS in parts else []

    def log_chance(state):
        of_words, of_pairs = state[: len(words)], state[len(words) :]
        assigned = [
            *zip(words, of_words, strict=True),
            *((w, k) for pair, k in zip(pairs, of_pairs, strict=True) for w in pair),
        ]
        posts = sum(log_polya(of_words[a:b], [ALPHA] * topics) for a, b in pairwise(bounds))
        return (
            posts
            + log_polya(of_pairs, [ALPHA] * topics)
            + log_words(assigned, topics, len(model.window.words))
        )

    def observe():
        return (*tokens.slot.tolist()[: len(words)], *biterms.slot.tolist()[: len(pairs)])

    states = product(range(topics), repeat=len(words) + len(pairs))
    plan = [Sweep(part, 0, size, BETA) for part in parts] * 3
    assert distance(model, plan, observe, states, log_chance) < (0.05 if topics > 3 else 0.025)


@pytest.mark.parametrize("cap", [0.55, 1.0])
def test_a_draw_under_the_size_cap_has_the_stated_chances(cap):
    """The cap lags behind the counts, so there is no posterior to match, but each draw is exact."""
    model = joint_model(["ab", "ab", "ab", "a", "a"], 2, NO_FEATURES._replace(size_cap=True))
    model.sampler.config = model.sampler.config._replace(size_cap=SizeCap(0, cap))
    slots, start = model.window.tokens.slot, [0, 0, 0, 0, 0, 0, 1, 0]
    draws, moved = 8000, 0
    for _ in range(draws):
        slots[:] = start
        model.counts.recount()
        model.sampler.run([Sweep(WORDS, 4, 1, BETA)])
        moved += int(slots[-1])
    penalty = min((cap * 8 + 1) / (7 + 1), 1) ** 2
    stay = penalty * (3 + BETA) / (6 + 2 * BETA)
    move = (1 + BETA) / (1 + 2 * BETA)
    assert moved / draws == pytest.approx(move / (move + stay), abs=0.02)


def test_user_graph_sampler_matches_the_exact_posterior():
    settings = Settings(topics=2, alpha=ALPHA, beta=BETA, model="ugtm", relations={"mention": 1})
    model = build_model(settings, NO_FEATURES)
    batch = Batch.of(Bags.of(["ab", "b"]), ["x", "y"])
    model.admit(batch._replace(edges=[(0, "y", "mention", 1.0)]))
    tokens, config = model.window.tokens, model.user_graph.config
    authors = [0, 0, 1]
    gamma = [config.author_gamma, config.neighbours_gamma]

    def log_chance(state):
        slots, vias = state[:3], state[3:]
        latent = [author ^ via for author, via in zip(authors, vias, strict=True)]
        psi = log_polya(vias[:2], gamma) + log_polya(vias[2:], gamma)
        theta = sum(
            log_polya([k for u, k in zip(latent, slots, strict=True) if u == user], [ALPHA] * 2)
            for user in (0, 1)
        )
        return psi + theta + log_words(list(zip([0, 1, 1], slots, strict=True)), 2, 2)

    def observe():
        return (*tokens.slot.tolist(), *tokens.latent_user.tolist())

    assert (
        distance(model, [Sweep(WORDS, 0, 6, BETA)], observe, product((0, 1), repeat=6), log_chance)
        < 0.025
    )


@pytest.mark.parametrize("size", [2, 3, 4, 7, 8, 9, 16, 40, 200])
def test_biterms_are_distinct_pairs_that_cover_the_post(size):
    biterms = joint_model([[f"w{n}" for n in range(size)]], 2).window.biterms
    pairs = [
        frozenset(pair) for pair in zip(biterms.left.tolist(), biterms.right.tolist(), strict=True)
    ]
    assert len(set(pairs)) == len(pairs) == min(size * (size - 1) // 2, max(21, 3 * size // 2))
    assert set(map(len, pairs)) == {2}
    assert frozenset.union(*pairs) == set(range(size))


@pytest.mark.parametrize("seed", [0, 1, 2])
@pytest.mark.parametrize("topics", [10, 50])
def test_planted_topics_are_recovered(tmp_path, seed, topics):
    with Store.open(tmp_path, topics=topics, seed=seed) as store:
        store.ingest(planted(list("abcdefghij"), 3000, seed))
        assert nmi(*subjects_and_topics(store)) > 0.97


def test_a_cpu_without_wide_vectors_gives_the_same_rows(tmp_path):
    script = (
        "import sys; from stmstore import Store, synthetic\n"
        "with Store.open(sys.argv[1], topics=20, window=300) as s:\n"
        "    s.ingest(synthetic.stream(600)); print(s.sql('SELECT * FROM post_topics'))"
    )
    plain = {
        "NUMBA_CPU_NAME": "generic",
        "NUMBA_CPU_FEATURES": "",
        "NUMBA_CACHE_DIR": str(tmp_path / "cache"),
    }
    assert (
        python("-c", script, tmp_path / "a", env=plain).stdout
        == python("-c", script, tmp_path / "b").stdout
    )
