"""Events, on a synthetic stream of 300 posts a day in which stories are planted."""

import json
import random
import shutil
import sqlite3
from contextlib import closing
from datetime import date
from itertools import groupby, islice, pairwise
from statistics import multimode

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stmstore import Store

from helpers import ROOT, chatter, cli, column, day, files_holding, planted, story, with_story

QUAKE = with_story(story("quake", 12, 40), story("quake", 13, 20))


def members(store):
    return set(column(store, "SELECT post_id FROM event_posts"))


def ids(posts, subject):
    return {post["id"] for post in posts if post["id"].startswith(subject)}


def day_by_day(store, posts):
    for _, of_day in groupby(posts, key=lambda post: post["time"]):
        store.ingest(list(of_day))


@pytest.mark.parametrize("model", ["joint", "ugtm"])
@pytest.mark.parametrize("feed", [Store.ingest, day_by_day])
def test_a_story_is_one_dated_event_with_all_its_posts(tmp_path, model, feed):
    with Store.open(tmp_path, topics=8, model=model) as store:
        feed(store, QUAKE)
        (event,) = store.events()
        assert members(store) == ids(QUAKE, "quake")
        assert event.words[0] == "quake" == event.name.split()[0]
        dates = event.started_at, event.detected_at, event.peak_day, event.ended_at
        assert [moment[:10] for moment in dates] == [day(12), day(12), day(12), day(13)]
        assert (event.posts, event.authors) == (60, 40)
        topics = column(store, "SELECT topic_id FROM posts JOIN event_posts USING (post_id)")
        assert event.topic_id in (multimode(filter(None, topics)) or [None])
        assert store.alerts() == [(1, "event", event.name, event.event_id, event.detected_at)]


def test_events_are_chosen_by_their_days(store):
    store.ingest(with_story(story("quake", 8, 30), story("flood", 15, 30), story("fire", 19, 30)))

    def names(**days):
        return [event.words[0] for event in store.events(**days)]

    assert names() == ["quake", "flood", "fire"]
    assert names(since=day(9)) == ["flood", "fire"]
    assert names(since=day(9), until=date.fromisoformat(day(15))) == ["flood"]
    assert store.events()[-1].ended_at is None


def test_two_stories_of_one_day_stay_apart(store):
    store.ingest(with_story(story("quake", 12, 30), story("flood", 12, 30)))
    assert sorted((e.words[0], e.posts) for e in store.events()) == [("flood", 30), ("quake", 30)]


def test_a_long_story_stays_one_event(store):
    posts = with_story(*(story("quake", number, 25) for number in range(8, 20)))
    day_by_day(store, posts)
    (event,) = store.events()
    assert (event.posts, event.ended_at) == (300, None)


def test_posts_from_before_the_burst_belong_to_it(store):
    posts = with_story(story("quake", 11, 3), story("quake", 12, 30))
    day_by_day(store, posts)
    (event,) = store.events()
    assert (event.started_at[:10], event.detected_at[:10], event.posts) == (day(11), day(12), 33)


@pytest.mark.parametrize(
    "change",
    [{"user": "one account"}, {"text": "quake relief coupon click today"}],
    ids=["one account", "a bot ring"],
)
def test_one_voice_makes_no_event(store, change):
    store.ingest(with_story([post | change for post in story("quake", 12, 80)]))
    assert store.events() == store.alerts() == []


def test_posts_need_no_authors(store):
    store.ingest({"id": post["id"], "text": post["text"], "time": post["time"]} for post in QUAKE)
    assert [(event.posts, event.authors) for event in store.events()] == [(60, 0)]


def test_a_fast_stream_has_events_within_a_day(store):
    posts = [post | {"time": day(0)} for post in chatter(60)]
    posts[15_000:15_400:5] = story("quake", 0, 80)
    store.ingest(posts)
    assert [(event.words[0], event.posts) for event in store.events()] == [("quake", 80)]


def test_shuffled_dates_leave_no_event(store):
    times = random.Random(0).sample([post["time"] for post in QUAKE], len(QUAKE))
    store.ingest(post | {"time": time} for post, time in zip(QUAKE, times, strict=True))
    assert store.events() == []


def test_an_archive_that_comes_late_has_its_events_and_raises_no_alert(store):
    store.ingest(post for post in QUAKE if post["time"] > day(15))
    store.ingest(post for post in QUAKE if post["time"] <= day(15))
    assert members(store) == ids(QUAKE, "quake")
    assert (len(store.events()), store.alerts()) == (1, [])


def test_a_storys_first_day_may_come_late(store):
    store.ingest(with_story(story("quake", 12, 30), story("quake", 13, 30)))
    store.ingest(story("quake", 11, 30))
    store.relabel()
    assert [(event.started_at[:10], event.posts) for event in store.events()] == [(day(11), 90)]


def test_misdated_posts_silence_no_alert(store):
    store.ingest(post for post in QUAKE if post["time"] < day(10))
    store.ingest(post | {"time": day(200)} for post in islice(chatter(21), 6000, 6100))
    day_by_day(store, [post for post in QUAKE if post["time"] >= day(10)])
    assert [alert.name for alert in store.alerts()] == ["quake"]


@pytest.mark.parametrize(("posts_a_call", "events"), [(500, ["quake"]), (10_000, [])])
def test_posts_without_times_have_events_as_a_stream_but_not_as_a_file(store, posts_a_call, events):
    posts = [post | {"time": None} for post in QUAKE]
    for start in range(0, len(posts), posts_a_call):
        store.ingest(posts[start : start + posts_a_call])
    assert [event.name for event in store.events()] == events


def test_a_late_post_joins_the_event_of_its_day(store):
    store.ingest(QUAKE)
    late = [{"id": number, "text": "quake aftershock", "time": day(number)} for number in (3, 12)]
    store.ingest(late)
    assert members(store) == ids(QUAKE, "quake") | {"12"}


@settings(max_examples=5)
@given(st.lists(st.integers(2500, 4500), min_size=1, max_size=4))
def test_reopening_changes_no_event(tmp_path_factory, cuts):
    edges, results = [0, *sorted(cuts), len(QUAKE)], []
    for reopens in (False, True):
        path = tmp_path_factory.mktemp("events")
        store = Store.open(path, topics=4, effort=0)
        for start, end in pairwise(edges):
            store.ingest(QUAKE[start:end])
            if reopens:
                store.close()
                store = Store.open(path)
        results.append((store.events(), store.alerts(), members(store)))
        store.close()
    assert results[0] == results[1]
    assert results[0][2] == ids(QUAKE, "quake")


def test_a_pruned_event_keeps_its_size_and_dates(store):
    store.ingest(QUAKE)
    before = store.events()
    store.prune(before=day(16))
    assert (store.events(), members(store)) == (before, set())


@pytest.mark.parametrize("is_pruned", [False, True])
def test_forgetting_reaches_events(store, is_pruned):
    store.ingest(QUAKE)
    if is_pruned:
        store.prune(before=day(16))
    store.forget(user="witness7")
    assert [(event.posts, event.authors) for event in store.events()] == [(58, 39)]
    assert files_holding(store.path, "witness7") == []
    store.forget(post_ids=ids(QUAKE, "quake"))
    assert store.events() == store.alerts() == []
    assert files_holding(store.path, "quake") == []


@pytest.mark.parametrize("request_", [{"user": "author"}, {"post_ids": ["original"]}])
def test_forgetting_reaches_the_words_that_pruned_reposts_borrowed(store, request_):
    text = "zebrafish quagmire"
    original = {"id": "original", "text": text, "user": "author", "time": day(12)}
    reposts = [
        post | {"id": f"repost{number}", "quoted": text, "reply_to_user": "author"}
        for number, post in enumerate(planted(["sa", "sb"], 30, day=day(12)))
    ]
    store.ingest(with_story([original], reposts))
    assert "zebrafish" in store.events()[0].name
    store.prune(before=day(16))
    store.forget(**request_)
    assert files_holding(store.path, "zebrafish") == []


def test_rising_answers_for_a_past_day_and_counts_authors(store):
    busy = [post | {"user": "busy"} for post in story("flood", 12, 80)]
    store.ingest(with_story(story("quake", 12, 40), busy))
    words = [surge for surge in store.rising(at=day(12), limit=50) if surge.kind == "word"]
    assert (words[0].name, words[0].posts, words[0].authors) == ("quake", 40, 40)
    assert not any("flood" in surge.name for surge in words)
    for quiet in (day(10), day(-5), None):
        assert not any("quake" in surge.name for surge in store.rising(at=quiet))


def test_the_command_line_lists_events_and_alerts(store):
    store.ingest(QUAKE)
    assert "quake" in cli("events", store.path).stdout
    (event,) = json.loads(cli("events", store.path, "--since", day(13), "--json").stdout)
    assert (event["peak_day"], event["posts"]) == (day(12), 60)
    assert "no events" in cli("events", store.path, "--until", day(5)).stderr
    assert "quake" in cli("alerts", store.path).stdout
    assert "quake" in cli("rising", store.path, "--at", day(12)).stdout


def test_an_upgrade_finds_the_events_in_the_stored_posts(tmp_path):
    shutil.unpack_archive(ROOT / "tests/fixtures/store-0.1.0.zip", tmp_path)
    with closing(sqlite3.connect(tmp_path / "store/store.db")) as database, database:
        # Its last ten posts become a story.
        database.execute(
            """UPDATE post SET words = printf('quake\town%d\tword%d', seq, seq),
                user_id = seq, posted_at = '2024-06-28T01:00:00Z'
            WHERE seq IN (SELECT seq FROM post WHERE state = 1 ORDER BY day DESC LIMIT 10)"""
        )
    with Store.open(tmp_path / "store", readonly=True) as store:
        assert (store.events()[-1].name, store.events()[-1].posts) == ("quake", 10)
        assert store.alerts() == []
