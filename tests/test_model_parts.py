"""Each part of a model, on planted topics. The samplers have a file of their own."""

import numpy as np
import pytest

from stmstore.arrays.bags import Bags
from stmstore.core.assembly import NO_FEATURES, Features, build_model
from stmstore.core.schedule import Growth, TrainingSchedule
from stmstore.models.batch import Batch
from stmstore.models.bursts import BurstConfig, BurstDetector
from stmstore.models.merging import merge_targets
from stmstore.models.slots import TopicSlots
from stmstore.models.window import BITERMS, WORDS, Window
from stmstore.settings import Settings

from helpers import batch_of, fitted, learn, planted


def model_of(subjects, features=NO_FEATURES, **settings):
    model = build_model(Settings(**{"topics": len(subjects), **settings}), features)
    return fitted(model, batch_of(planted(subjects, 1500)))


def topic_of(model, subject):
    return int(model.infer(Bags.of([[f"{subject}w1", f"{subject}w2"]])).topic_ids[0, 0])


def event(posts, users=50):
    chance = np.random.default_rng(0)
    for post in planted("e", posts, length=3, users=users):
        own = chance.choice(["rescue", "shock", "rubble", "relief"], 3, replace=False)
        yield {**post, "text": f"quake {post['text']} {' '.join(own)}"}


def test_counts_hold_each_token_once_and_each_biterm_twice():
    model = build_model(Settings(topics=2), NO_FEATURES)
    model.admit(Batch.of(Bags.of(["abc", "ab"])))
    counts, both = model.counts, np.arange(2)
    counts.assign(both, np.array([0, 1]), model.random)
    assert counts.word_topic_count[:, :2].tolist() == [[3, 2], [3, 2], [3, 0]]
    assert counts.topic_biterm_count[:2].tolist() == [3, 1]
    counts.merge(np.zeros(model.slots.width, np.int64))
    assert counts.topic_count[:2].tolist() == [13, 0]
    counts.clear(0)
    assert counts.equal_a_recount()
    assert not counts.word_topic_count.any()


def test_no_topic_id_is_used_twice():
    slots = TopicSlots(3, spare=1)
    slots.give_ids(np.array([2, 0]))
    slots.ids[2] = 0
    slots.give_ids(np.array([0, 2]))
    assert slots.slots_of(np.array([0, 1, 2, 3])).tolist() == [-1, -1, 0, 2]


@pytest.mark.parametrize(("wanted", "targets"), [(4, [0, 0, 2, 3]), (2, [0, 0, 2, 2])])
def test_twins_always_merge_and_others_only_to_make_the_number(wanted, targets):
    counts = np.array([[90, 40, 0, 0], [90, 50, 0, 0], [0, 0, 90, 1], [0, 0, 0, 9]], np.float32)
    assert merge_targets(counts, np.ones(4, np.bool_), wanted, 0.7).tolist() == targets


def test_rejuvenation_carries_on_where_it_stopped():
    model = model_of("ab")
    first, second = (model.planner.for_arrivals(len(model.window) - 10) for _ in range(2))
    assert [sweep.unit for sweep in first] == [WORDS, BITERMS] * 2
    assert second[2].first_post == first[2].first_post + first[2].posts == 120


@pytest.mark.parametrize("settings", [{}, {"model": "ugtm"}, {"preset": "paper", "topics": 8}])
def test_a_labeller_tells_subjects_apart_and_admits_ignorance(settings):
    model = model_of("abc", **settings)
    assert len({topic_of(model, subject) for subject in "abc"} - {0}) == 3
    assert topic_of(model, "unknown") == 0


def test_a_mixed_post_has_both_its_topics():
    model = model_of("abc")
    labels = model.infer(Bags.of([["aw1", "aw2", "bw1", "bw2"]]))
    assert set(labels.topic_ids[0, :2]) == {topic_of(model, "a"), topic_of(model, "b")}


@pytest.mark.parametrize(("users", "is_event"), [(50, True), (2, False)])
def test_a_burst_needs_several_authors(users, is_event):
    window = Window()
    detector = BurstDetector(BurstConfig(), window)
    window.append(batch_of(planted("ab", 1500)))
    assert detector.scan(0) == []
    window.append(batch_of(event(60, users)))
    bursts = detector.scan(1500)
    assert len(bursts) == int(is_event)
    assert all(burst.posts.min() >= 1500 for burst in bursts)


def test_the_tracker_starts_a_topic_for_an_event_and_retires_it():
    model = model_of("ab", Features(), window=2000)
    known = {topic_of(model, "a"), topic_of(model, "b")}
    (born,) = set(learn(model, batch_of(event(80))).labels.topic_ids[:, 0].tolist())
    assert born not in known
    retired = []
    for day in range(1, 9):
        changes = learn(model, batch_of(planted("ab", 400, seed=day), 10 * day)).changes
        retired += [change.topic_id for change in changes]
    assert retired == [born]


def test_a_few_wrong_dates_do_not_move_the_models_clock():
    model = model_of("ab", Features())
    learn(model, batch_of(planted("ab", 20), day=900))
    learn(model, batch_of(planted("ab", 300, seed=1)))
    assert model.today == 0


@pytest.mark.parametrize("is_on", [True, False])
def test_the_spam_filter_keeps_copies_out_of_the_counts(is_on):
    model = model_of("ab", NO_FEATURES._replace(spam_filter=is_on))
    copies = ({"text": "win a free phone now", "user": f"bot{n}"} for n in range(500))
    learn(model, batch_of(copies))
    counted = np.count_nonzero(model.window.posts.counted[-500:])
    assert 4 <= counted < 50 if is_on else counted == 500


def test_a_young_model_refits_as_it_grows_and_then_never():
    schedule, growth, refits = TrainingSchedule(window=1000), Growth(), []
    for _ in range(30):
        refit = schedule.needs_refit(growth, 100)
        growth = schedule.after_batch(growth, 100, refitted=refit)
        if refit:
            refits.append(growth.seen)
    assert refits == [100, 200, 300, 400, 500, 700, 900, 1000]
    assert schedule.batch_size(growth) == 250
    assert not TrainingSchedule(window=50_000).needs_refit(growth, 100)
