"""An import of many batches reads, samples and writes at the same time."""

import signal
import sqlite3
import threading
from contextlib import closing
from itertools import count

import pytest

from stmstore import StorageError, Store
from stmstore.core import worker
from stmstore.storage import labels, staging

from helpers import POSTS, cli, column, json_lines, planted, python
from views import dump


def contents(path):
    with Store.open(path, readonly=True) as store:
        return dump(store)


def alter(path, statement):
    Store.open(path, topics=4, window=1000).close()
    with closing(sqlite3.connect(path / "store.db")) as database, database:
        database.execute(statement)


def test_threads_and_the_command_line_change_no_row(tmp_path, monkeypatch):
    file = tmp_path / "posts.jsonl"
    file.write_text(json_lines(POSTS), encoding="utf-8")
    cli("ingest", tmp_path / "command", file, "--window", 1000)
    for name, least in (("threads", 1), ("alone", 10**9)):
        monkeypatch.setattr(worker, "WORTH_A_THREAD", least)
        with Store.open(tmp_path / name, window=1000) as store:
            store.ingest(file)
    assert (
        contents(tmp_path / "command")
        == contents(tmp_path / "threads")
        == contents(tmp_path / "alone")
    )


@pytest.mark.parametrize("posts", [2, 8, 9, 65, 257, 2048, 2049])
def test_any_number_of_posts_counts_once(store, posts):
    report = store.ingest(planted("ab", posts))
    assert (report.accepted, report.duplicates) == (posts, 0)
    assert (
        column(store, "SELECT sum(posts) FROM topics UNION ALL SELECT sum(posts) FROM topic_days")
        == [posts] * 2
    )


def test_progress_comes_in_the_callers_thread_and_matches_the_rows(tmp_path):
    heard = []

    def on_progress(stage, done, _total):
        status = store.status()
        heard.append(
            (
                threading.get_ident(),
                done,
                status.labelled if stage == "labelling" else status.pending,
            )
        )

    with Store.open(tmp_path, window=1000) as store:
        store.ingest(planted("ab", 3000), on_progress=on_progress)
    assert heard == [
        (threading.get_ident(), done, done) for done in (3000, 0, *range(1000, 3001, 250))
    ]


@pytest.mark.parametrize("step", ["INSERT", "UPDATE"])
def test_a_failed_write_reaches_the_caller_and_a_rerun_finishes(tmp_path, step):
    posts = list(planted("a", 3000))
    refuse = "WHEN new.post_id = 'a-1700' BEGIN SELECT raise(ABORT, 'no room'); END"
    alter(tmp_path / "failed", f"CREATE TRIGGER refuse AFTER {step} ON post {refuse}")
    with Store.open(tmp_path / "failed") as store, pytest.raises(StorageError, match="no room"):
        store.ingest(posts)
    alter(tmp_path / "failed", "DROP TRIGGER refuse")
    for name in ("failed", "clean"):
        with Store.open(tmp_path / name, topics=4, window=1000) as store:
            store.ingest(posts)
    assert contents(tmp_path / "failed") == contents(tmp_path / "clean")


def test_a_broken_input_does_not_hide_that_its_posts_were_not_stored(tmp_path):
    def posts():
        yield from planted("a", 500)
        raise ConnectionError

    alter(
        tmp_path,
        "CREATE TRIGGER refuse AFTER INSERT ON post BEGIN SELECT raise(ABORT, 'no room'); END",
    )
    with Store.open(tmp_path) as store, pytest.raises(StorageError, match="no room"):
        store.ingest(posts())


@pytest.mark.skipif(not hasattr(signal, "pthread_kill"), reason="needs POSIX signals")
@pytest.mark.parametrize(
    ("owner", "name", "call", "presses"),
    [
        (staging, "stage", 0, 1),
        (labels, "save_labels", 3, 1),
        (labels, "save_labels", 3, 3),
        *((threading.Thread, "start", call, 1) for call in range(3)),
    ],
)
def test_ctrl_c_stops_an_import_and_changes_no_row(
    tmp_path, monkeypatch, owner, name, call, presses
):
    posts, calls, original, heard = list(planted("abcd", 3000)), count(), getattr(owner, name), []
    stopped = threading.Event()

    def interrupted(*arguments, **options):
        original(*arguments, **options)
        for _ in range(presses if next(calls) == call else 0):
            # By then the caller is waiting, and not in a finaliser, where Python would drop the
            # interrupt.
            if not stopped.wait(0.7):
                signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
                stopped.wait(0.1)

    def listen(stage, done, _total):
        heard.append(done * (stage == "labelling"))

    with Store.open(tmp_path / "clean", window=1000) as store:
        store.ingest(posts)
    with Store.open(tmp_path / "stopped", window=1000) as store:
        monkeypatch.setattr(owner, name, interrupted)
        with pytest.raises(KeyboardInterrupt):
            store.ingest(posts, on_progress=listen)
        stopped.set()
        assert store.status().labelled < len(posts)
        assert presses > 1 or store.status().labelled == max(heard, default=0)
        store.ingest(posts)
    assert contents(tmp_path / "stopped") == contents(tmp_path / "clean")


def test_posts_given_while_python_shuts_down_are_kept(tmp_path):
    script = """
import atexit, sys, stmstore
store = stmstore.Store.open(sys.argv[1], window=1000)
store.ingest("the first post")
atexit.register(store.ingest, [f"the last words {number}" for number in range(3000)])
"""
    assert "shutting down" in python("-c", script, tmp_path).stderr
    with Store.open(tmp_path) as store:
        store.ingest([])
        assert (store.status().posts, store.status().pending) == (3001, 0)


def test_posts_far_into_a_store_are_forgotten_with_their_tags_and_links(tmp_path):
    alter(tmp_path, "INSERT INTO sqlite_sequence VALUES ('post', 5 * 65536 - 100)")
    posts = [{**post, "text": post["text"] + " @friend"} for post in planted("ab", 200)]
    counts = "SELECT count(*) FROM user_tag_history UNION ALL SELECT count(*) FROM user_links"
    with Store.open(tmp_path) as store:
        store.ingest(posts)
        assert all(column(store, counts))
        store.forget(post_ids=[post["id"] for post in posts])
        assert column(store, counts) == [0, 0]
