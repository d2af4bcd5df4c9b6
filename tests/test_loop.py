import gzip
import signal
import sqlite3
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from apscheduler.schedulers.background import BackgroundScheduler

from stmstore import BacklogFullError, Inbox, Post, SqlSource, Store, StoreError
from stmstore.storage import staging
from stmstore.text import keywords

from helpers import POSTS, cli, column, json_lines, labelled, python, wait_until


def test_submits_from_many_threads_reach_the_callback_once(store):
    heard = []

    def on_batch(batch):
        heard.extend(post.post_id for post in batch if post.topic_id)
        store.infer("火锅")

    with store.follow(every=0.02, on_batch=on_batch), ThreadPoolExecutor(8) as pool:
        assert sum(report.accepted for report in pool.map(store.submit, POSTS[:300] * 2)) == 300
        labelled(store, 300)
    assert sorted(heard) == sorted(post.id for post in POSTS[:300])


def test_submit_does_not_wait_for_labelling_and_a_callback_cannot_reenter(store):
    entered, release, refused = threading.Event(), threading.Event(), []

    def on_batch(_):
        entered.set()
        release.wait(60)
        try:
            store.relabel()
        except StoreError as error:
            refused.append(str(error))
        raise ZeroDivisionError

    store.submit("火锅")
    with store.follow(every=0.02, on_batch=on_batch):
        entered.wait(60)
        store.submit("烧烤")
        assert store.status().pending == 1
        release.set()
        labelled(store, 2)
    assert "callback" in refused[0]
    assert "ZeroDivisionError" in store.status().sources["submitted posts"]["callback_error"]


def test_the_backlog_has_a_limit(tmp_path):
    with Store.open(tmp_path, max_backlog=3) as store:
        store.submit(POSTS[:2])
        with pytest.raises(BacklogFullError, match="room for 1 more"):
            store.submit(POSTS[2:4])
        assert column(store, "SELECT status FROM posts") == ["pending"] * 2


def test_a_failing_source_is_retried_and_its_cursor_outlives_the_store(tmp_path):
    broken, asked = [True], []

    def source(cursor):
        if broken:
            raise ConnectionError("no route")
        asked.append(cursor)
        start = cursor or 0
        return POSTS[:100][start : start + 30], min(start + 30, 100)

    with Store.open(tmp_path) as store, store.follow(source, every=0.01):
        wait_until(lambda: store.status().sources.get("source", {}).get("failures", 0) >= 2)
        assert store.status().sources["source"]["error"] == "ConnectionError: no route"
        broken.clear()
        labelled(store, 100)
        assert store.status().sources["source"]["error"] is None
    asked.clear()
    with Store.open(tmp_path) as store, store.follow(source, every=0.01):
        wait_until(lambda: asked)
    assert set(asked) == {100}


def test_a_post_that_breaks_processing_is_set_aside(filled, monkeypatch):
    clean = keywords.clean

    def fragile(texts, **options):
        if "poison" in texts:
            raise IndexError("a fault in the cleaner")
        return clean(texts, **options)

    with monkeypatch.context() as patch:
        patch.setattr(keywords, "clean", fragile)
        report = filled.ingest([*["火锅"] * 20, {"id": "bad", "text": "poison"}, *["烧烤"] * 20])
    assert (report.failed, filled.status().failed, filled.status().pending) == (1, 1, 0)
    assert filled.sql("SELECT * FROM failed_posts") == [
        ("bad", "IndexError: a fault in the cleaner")
    ]
    assert (filled.retry_failed(), filled.status().failed, filled.check().ok) == (1, 0, True)


def test_a_growing_file_with_half_lines_and_rotation(store, tmp_path):
    feed = tmp_path / "feed.jsonl"
    content = json_lines(POSTS[:10]).encode()
    feed.write_bytes(content[:-30])

    def append(path, data):
        with path.open("ab") as file:
            file.write(data)

    with store.follow(feed, every=0.02):
        labelled(store, 9)
        append(feed, content[-30:] + b"not json\n")
        labelled(store, 10)
    append(feed, json_lines(POSTS[10:20]).encode())
    (tmp_path / "feed.jsonl.1.gz").write_bytes(gzip.compress(feed.read_bytes()))
    feed.write_text(json_lines(POSTS[20:60]), encoding="utf-8")
    with store.follow(feed, every=0.02):
        labelled(store, 60)
    health = store.status().sources[str(feed)]
    assert (health["rejected"], health["last_rejection"].split(": ")[0]) == (1, f"{feed}:11")


def test_following_and_importing_number_repeats_alike(store, tmp_path):
    feed = tmp_path / "feeds" / "a.jsonl"
    feed.parent.mkdir()
    for lines in (2, 5):
        feed.write_text('{"text": "火锅"}\n' * lines, encoding="utf-8")
        with store.follow(feed.parent, every=0.02):
            labelled(store, lines)
    assert store.ingest(feed).duplicates == 5


def test_a_table_on_the_hosts_scheduler_with_a_late_commit(store, tmp_path):
    scheduler = BackgroundScheduler(timezone="UTC")
    scheduler.start()
    with closing(sqlite3.connect(tmp_path / "app.db", isolation_level=None)) as app:
        app.execute("CREATE TABLE notes (n INTEGER PRIMARY KEY, words TEXT)")
        app.execute("INSERT INTO notes VALUES (1, '火锅'), (3, '火锅')")
        with store.follow(
            SqlSource(f"sqlite:///{tmp_path}/app.db", "notes", text_column="words"),
            every=0.02,
            scheduler=scheduler,
        ):
            labelled(store, 2)
            app.execute("INSERT INTO notes VALUES (2, '烧烤'), (4, '饺子')")
            labelled(store, 4)
    assert (scheduler.running, scheduler.get_jobs()) == (True, [])
    scheduler.shutdown()


def test_other_processes_hand_over_posts_and_forget(store):
    script = (
        "import sys, stmstore; inbox = stmstore.Inbox(sys.argv[1])\n"
        "for _ in range(20): inbox.submit({'text': '火锅', 'user': sys.argv[2]})"
    )
    with store.follow(every=0.02), ThreadPoolExecutor() as pool:
        list(pool.map(lambda user: python("-c", script, store.path, user), "abc"))
        labelled(store, 60)
        cli("forget", store.path, "--user", "a")
        assert sorted(set(column(store, "SELECT user_id FROM posts"))) == ["b", "c"]


def test_a_request_to_forget_waits_for_the_writer(filled_path):
    assert not Inbox(filled_path).forget(user="用户01", wait=0)
    with Store.open(filled_path) as store:
        assert store.user_tags("用户01") == []


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_signals_stop_follow_cleanly(filled_path, tmp_path, stop):
    (tmp_path / "feed.jsonl").write_text('{"text": "火锅"}\n', encoding="utf-8")
    command = [sys.executable, "-m", "stmstore", "follow", filled_path, tmp_path / "feed.jsonl"]
    with (
        subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process,
        Store.open(filled_path, readonly=True) as reader,
    ):
        try:
            labelled(reader, len(POSTS) + 1)
        finally:
            process.send_signal(stop)
        assert "Traceback" not in process.communicate(timeout=30)[1]
        assert process.returncode == 0
        assert reader.status().checkpointed_batches == reader.status().batches


def test_the_library_is_a_quiet_guest_even_when_left_running(tmp_path):
    script = """
import logging, random, signal, sys, time
import numpy
def host():
    root = logging.getLogger()
    chance = random.getstate(), numpy.random.get_state()[1].tolist()
    return root.handlers[:], root.level, signal.getsignal(signal.SIGTERM), chance
before = host()
from stmstore import Store
def slow(cursor):
    time.sleep(0.05)
    return ["火锅"], 1
store = Store.open(sys.argv[1], segmenter="jieba")
store.follow(slow, every=0.005)
while not store.status().labelled:
    time.sleep(0.05)
assert host() == before
"""
    done = python("-c", script, tmp_path, env={"TZ": "CST-8"})
    assert (done.stdout, done.stderr) == ("", "")


def test_threads_that_share_a_commit_each_get_their_own_counts(store, monkeypatch):
    stage, group_sizes = staging.stage, []

    def noting(tx, calls):
        group_sizes.append(len(calls))
        stage(tx, calls)

    monkeypatch.setattr(staging, "stage", noting)

    def submit(number):
        return store.submit(
            [Post("火锅", id=f"own{number}"), Post("相机", id=f"shared{number // 8}")]
        )

    with ThreadPoolExecutor(8) as pool:
        reports = list(pool.map(submit, range(400)))
    assert {(report.accepted, report.duplicates) for report in reports} == {(2, 0), (1, 1)}
    assert sum(report.accepted for report in reports) == store.status().posts == 450
    assert max(group_sizes) > 1
