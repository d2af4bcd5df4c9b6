"""Watches, and the delivery of alerts."""

import asyncio
import json
import signal
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stmstore import SettingsError, Store, StoreError

from helpers import cli, column, day, story, wait_until, with_story, write

STORIES = with_story(story("quake", 10, 30), story("quake", 11, 30), story("flood", 18, 30))


def watched(store, name):
    query = "SELECT text FROM watch_posts JOIN posts USING (post_id) WHERE name = ?"
    return sorted(column(store, query, name))


@pytest.mark.parametrize(
    ("word", "found", "missed"),
    [
        ("华为", ["新华为民", "華為手機"], ["华 为"]),
        ("京大", ["北京大学"], ["北京"]),
        ("art", ["ART show", "看art展", "Ａｒｔ", "#art"], ["party", "artist"]),
        ("new york", ["New  York", "new\nyork"], ["newyork"]),
        ("996", ["反对996", "996.icu"], ["1996"]),
        ("華為", ["华为"], ["华"]),
        ("İstanbul", ["İstanbul", "istanbul"], ["stanbul"]),
        ("カタカナ", ["ｶﾀｶﾅ"], ["カタ"]),
        ("कम", ["कम है"], ["कमी"]),
        ("café", ["cafe\u0301"], ["cafe"]),
        ("c++", ["learn C++"], ["c"]),
        ("a%_'[b", ["a%_'[b"], ["axx'[b"]),
    ],
)
def test_a_watch_matches_past_and_future_posts(store, word, found, missed):
    store.ingest(found + missed)
    assert store.watch("w", word) == len(found)
    store.ingest(found + missed)
    assert watched(store, "w") == sorted(found * 2)


@settings(max_examples=15)
@given(st.data())
def test_chinese_words_are_found_as_instr_finds_them(tmp_path_factory, data):
    texts = data.draw(st.lists(st.text("北京大学生", min_size=1, max_size=8), min_size=1))
    word, excluded = (data.draw(st.text("北京大学生", min_size=1, max_size=2)) for _ in range(2))
    with Store.open(tmp_path_factory.mktemp("watch")) as store:
        store.watch("w", [word], exclude=[excluded])
        store.ingest(texts)
        assert watched(store, "w") == sorted(t for t in texts if word in t and excluded not in t)


def test_a_watch_is_replaced_ended_and_follows_removals(store):
    store.ingest([{"id": 1, "text": "苹果手机"}, {"id": 2, "text": "苹果很甜"}, "小米手机"])
    store.watch("手机", ["苹果", "小米"], exclude="很甜")
    assert watched(store, "手机") == ["小米手机", "苹果手机"]
    assert store.watch("手机", "苹果") == 2
    store.forget(post_ids=[2])
    assert watched(store, "手机") == ["苹果手机"]
    store.unwatch("手机")
    assert store.sql("SELECT * FROM watch_posts") == store.sql("SELECT * FROM watches") == []
    with pytest.raises(SettingsError, match="no watch called 手机"):
        store.unwatch("手机")


@pytest.mark.parametrize(
    ("name", "words"), [("", "a"), ("w", []), ("w", [" "]), ("w", [None]), ("w", 5), (None, "a")]
)
def test_a_bad_watch_is_refused(store, name, words):
    with pytest.raises(StoreError):
        store.watch(name, words)


def test_a_surge_raises_one_alert_and_a_steady_watch_none(store):
    store.watch("disasters", ["quake", "flood"])
    store.watch("steady", "saw1")
    store.ingest(STORIES)
    surges = [(a.name, a.raised_at[:10]) for a in store.alerts() if a.kind == "watch"]
    assert surges == [("disasters", day(10)), ("disasters", day(18))]
    assert store.alerts(after=3) == store.alerts()[3:]


@pytest.mark.parametrize(("words", "alerts"), [(["quake", "fire"], 1), (["fire"], 2)])
def test_a_replaced_watch_announces_only_another_surge(store, words, alerts):
    store.watch("w", "quake")
    store.ingest(with_story(story("quake", 19, 30)))
    store.watch("w", words)
    store.ingest(story("fire", 19, 30))
    assert [alert.kind for alert in store.alerts()].count("watch") == alerts


def test_related_words_are_of_the_same_subject(store):
    assert store.related_words("saw1") == []
    store.ingest(STORIES)
    related = [word for word, _ in store.related_words(["saw1", "SAW2"], limit=28)]
    assert set(related) == {f"saw{number}" for number in range(30)} - {"saw1", "saw2"}
    assert store.related_words("neverseen") == []


def test_alerts_are_delivered_in_order_until_the_callback_takes_them(tmp_path):
    taken, is_down = [], True

    def page(alert):
        if taken and is_down:
            raise RuntimeError("the pager is down")
        taken.append(alert.alert_id)

    with Store.open(tmp_path, topics=8) as store:
        store.ingest(STORIES)
        with store.follow(every=0.01, on_alert=page) as follower:
            wait_until(lambda: "the pager is down" in (follower.error or ""))
            is_down = False
            wait_until(lambda: len(taken) == 2 and not follower.error)
    with Store.open(tmp_path) as store, store.follow(every=0.01, on_alert=page):
        store.submit(story("fire", 19, 30))
        wait_until(lambda: len(taken) == 3)
    assert taken == [1, 2, 3]


def test_an_async_callback_runs_on_the_hosts_loop_and_may_ask_the_store(store):
    store.ingest(STORIES)

    async def host():
        heard = asyncio.Queue()

        async def on_alert(alert):
            await heard.put((alert.kind, len(store.events())))

        with store.follow(every=0.01, on_alert=on_alert):
            return await asyncio.wait_for(heard.get(), 60)

    assert asyncio.run(host()) == ("event", 2)


def test_the_command_line_watches_and_follow_prints_alerts(tmp_path):
    path, feed = (
        tmp_path / "store",
        write(tmp_path / "feed.jsonl", "\n".join(map(json.dumps, STORIES)) + "\n"),
    )
    Store.open(path, topics=8).close()
    cli("watch", path, "floods", "flood", "--exclude", "quake")
    assert json.loads(cli("watch", path, "--json").stdout)[0]["name"] == "floods"
    command = [sys.executable, "-m", "stmstore", "follow", path, feed]
    with subprocess.Popen(command, stdout=subprocess.PIPE, encoding="utf-8") as follower:
        lines = [follower.stdout.readline() for _ in range(3)]
        follower.send_signal(signal.SIGTERM)
    assert "quake" in lines[0]
    assert any("floods" in line for line in lines)
    assert "quakew" in cli("related-words", path, "quake").stdout
    cli("unwatch", path, "floods")
    assert "no watches" in cli("watch", path).stderr
