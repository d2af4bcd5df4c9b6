"""What must hold for every model. Add a new prior, sampler or feature to MODELS."""

import numpy as np
import pytest

from stmstore.core.assembly import NO_FEATURES, Features, build_model
from stmstore.settings import Settings

from helpers import batch_of, fitted, learn, planted

WINDOW, BATCH = 400, 100
MODELS = {
    "joint": ({}, Features()),
    "ugtm": ({"model": "ugtm"}, Features()),
    "paper": ({"preset": "paper", "effort": 0.001}, NO_FEATURES),
    "plain joint": ({}, NO_FEATURES),
    "plain ugtm": ({"model": "ugtm"}, NO_FEATURES),
    **{f"no {name}": ({}, Features(**{name: False})) for name in Features._fields},
}


@pytest.fixture(params=MODELS)
def build(request):
    options, features = MODELS[request.param]
    return lambda: build_model(Settings(topics=4, window=WINDOW, **options), features)


def turn(number):
    """Subjects, users and hashtags come and go, days pass, and some posts are copies."""
    era = number // 3
    posts = list(planted([f"s{era}a", f"s{era + 1}a", f"s{era}b"], BATCH, seed=number))
    for index, post in enumerate(posts):
        post["user"] += f"-{era}"
        post["text"] = posts[0]["text"] if index % 10 == 9 else f"{post['text']} #t{era}"
    return batch_of(posts, day=5 * number)


def plain(value):
    if isinstance(value, dict):
        return {key: plain(part) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return list(map(plain, value))
    return value.tolist() if isinstance(value, np.ndarray) else value


def cells(state):
    if isinstance(state, dict):
        return sum(map(cells, state.values()))
    return sum(map(cells, state)) if isinstance(state, list) else 1


def test_counts_equal_a_recount(build):
    model = fitted(build(), turn(0))
    assert model.counts.equal_a_recount()
    for number in range(1, 25):
        learn(model, turn(number))
        assert model.counts.equal_a_recount()


def test_every_post_gets_a_topic_and_a_mixture_of_at_most_one(build):
    model = fitted(build(), turn(0))
    for number in range(1, 12):
        labels = learn(model, turn(number)).labels
        assert labels.topic_ids[:, 0].all()
        assert (labels.probabilities.sum(axis=1) <= 1.001).all()


def test_infer_changes_nothing(build):
    model, asked = fitted(build(), turn(0)), turn(4)
    before = plain(model.state()), model.digest()
    first = model.infer(asked.words, asked.users)
    model.mixtures(asked.words, asked.users)
    assert plain(model.infer(asked.words, asked.users)) == plain(first)
    assert (plain(model.state()), model.digest()) == before


def test_a_restored_model_continues_identically(build):
    model = fitted(build(), turn(0))
    for number in range(1, 14):
        restored = build()
        restored.restore(model.state())
        assert plain(learn(restored, turn(number))) == plain(learn(model, turn(number)))
        assert restored.digest() == model.digest()


def test_memory_is_bounded_by_the_window(build):
    model = fitted(build(), turn(0))
    sizes = []
    for number in range(1, 61):
        learn(model, turn(number))
        if number % 30 == 0:
            state = model.state()
            # A sketch has a fixed size, but is saved as its used rows.
            state.pop("spam_filter", None)
            sizes.append(cells(plain(state)))
    assert len(model.window) == WINDOW
    assert len(model.window.words.names) < 400
    assert len(model.window.users.names) < 300
    assert sizes[1] < 1.1 * sizes[0]
