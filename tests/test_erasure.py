"""`forget` leaves nothing of its posts, and all of everyone else's. All data here is synthetic."""

import json
import sqlite3
from contextlib import closing

import pytest

from stmstore import Inbox, Post, StorageError, Store

from helpers import POSTS, cli, column, files_holding, labelled, planted, wait_until, write


@pytest.mark.parametrize("model", ["joint", "ugtm"])
@pytest.mark.parametrize(
    ("text", "author", "by"),
    [
        (
            "#zzsecrettag zzsecretword 火锅",
            {"user": "zzsecretuser", "user_name": "zzsecretname"},
            "user",
        ),
        (
            "#zzsecrettag zzsecretword 火锅",
            {"user": "zzsecretuser", "user_name": "zzsecretname"},
            "post_ids",
        ),
        (
            "https://example.com/zzsecret",
            {"user": "zzsecretuser", "user_name": "zzsecretname"},
            "post_ids",
        ),
        ("zzsecretword zzsecretother", {"user_name": "zzsecretuser"}, "user"),
        ("zzsecretword zzsecretother", {}, "post_ids"),
    ],
)
def test_pruned_posts_are_forgotten_too(tmp_path, model, text, author, by):
    secrets = [Post(text, f"zzsecretid{n}", time="2023-12-30", **author) for n in range(60)]
    with Store.open(tmp_path, topics=8, window=500, model=model) as store:
        store.ingest(secrets + POSTS[::5])
        assert store.prune(before="2024-01-01") == 60
        store.forget(**{by: "zzsecretuser" if by == "user" else [post.id for post in secrets]})
        assert files_holding(tmp_path, "zzsecret") == []
        assert (store.ingest(secrets).accepted, store.check().ok) == (0, True)


def test_a_forgotten_user_shapes_nobody(tmp_path):
    with Store.open(tmp_path, topics=8, model="ugtm") as store:
        store.ingest(
            [*POSTS[:300], Post("相机", user="zzsecret", user_name="Victim", time="2024-01-10")]
        )
        store.ingest(
            [Post("镜头 @Victim", user="bob", reply_to_user="zzsecret", time="2024-01-11")]
        )
        assert "zzsecret" in dict(store.influences("bob"))
        store.forget(user="zzsecret")
        store.relabel()
        assert (store.influences("bob"), files_holding(tmp_path, "zzsecret")) == (
            [("bob", 1.0)],
            [],
        )
        assert column(store, "SELECT text FROM posts WHERE user_id = 'bob'") == ["镜头 @Victim"]


def test_topics_keep_the_words_of_other_peoples_pruned_posts(tmp_path):
    with Store.open(tmp_path, topics=4, window=400) as store:
        store.ingest([*planted("a", 400), *planted("bc", 1200, first=400, day="2024-06-01")])
        store.prune(before="2024-02-01")
        before = [
            topic
            for topic in store.topics(retired=True)
            if topic.first_at < "2024-02" and topic.retired
        ]
        store.forget(user="u7")
        assert before
        assert all(topic.words in [t.words for t in store.topics(retired=True)] for topic in before)


def test_a_reader_makes_forget_fail_until_it_is_done(filled_path):
    with Store.open(filled_path) as store:
        store.ingest([Post("zzsecret", user="alice")])
    with closing(sqlite3.connect(filled_path / "store.db")) as notebook:
        rows = notebook.execute("SELECT * FROM posts")
        rows.fetchone()
        failed = cli("forget", filled_path, "--user", "alice", check=False)
        assert (failed.returncode, "reader" in failed.stderr) == (1, True)
        with Store.open(filled_path, readonly=True) as reader:
            assert (reader.status().erasing, reader.check().ok) == (True, False)
        rows.close()
        cli("forget", filled_path, "--user", "alice")
        assert files_holding(filled_path, "zzsecret") == []


def test_the_inbox_reports_success_only_once_the_files_are_clear(filled):
    filled.ingest([Post("zzsecret", user="alice")])
    with filled.follow(every=0.02):
        with filled.stream_sql("SELECT * FROM posts") as (_, rows):
            next(rows)
            assert not Inbox(filled.path).forget(user="alice", wait=1.5)
        assert Inbox(filled.path).forget(user="alice")
        assert files_holding(filled.path, "zzsecret") == []


def test_a_request_spares_the_posts_that_come_after_it(store):
    inbox = Inbox(store.path)
    store.submit(Post("火锅", id="stored before", user="alice"))
    inbox.submit(Post("火锅", id="left before", user="alice"))
    inbox.forget(user="alice", wait=0)
    inbox.submit(Post("相机", id="left after", user="alice"))
    store.submit(Post("相机", id="stored after", user="alice"))
    store.ingest([])
    assert column(store, "SELECT post_id FROM posts ORDER BY 1") == ["left after", "stored after"]


def test_a_notice_to_delete_may_overtake_its_post(store):
    assert store.forget(post_ids=[77]) == 0
    assert store.ingest([Post("zzsecret", id=77)]).accepted == 0


def test_rejected_rows_and_later_edits_are_forgotten_too(store, tmp_path):
    good = {"id": 1, "user": "alice", "time": "2024-05-01", "text": "zzsecret"}
    rows = [good, {**good, "text": "zzsecret 2"}, {**good, "id": 2, "time": "soon"}]
    lines = [*map(json.dumps, rows), json.dumps(good)[:-1], '{"user": "bob", "text": 1e']
    feed = write(tmp_path / "feed.jsonl", "\n".join(lines) + "\n")
    with store.follow(feed, every=0.02):
        labelled(store, 1)
        assert store.status().rejected == 4
        store.forget(user="alice")
        write(
            feed,
            "\n".join([*lines, json.dumps({**good, "text": "zzsecret 3"}), '{"text": "火锅"}']),
        )
        wait_until(lambda: store.status().labelled == 1)
    assert column(store, "SELECT record FROM rejections") == [lines[-1]]
    assert files_holding(store.path, "zzsecret") == []


def test_a_rewrite_that_fails_is_told_and_does_not_lock_the_store(filled_path, monkeypatch):
    def full(_):
        raise StorageError("no room")

    with monkeypatch.context() as patch:
        patch.setattr("stmstore.storage.database.Database.vacuum", full)
        with Store.open(filled_path) as store, pytest.raises(StorageError):
            store.forget(user="用户01")
        with Store.open(filled_path) as store:
            assert (store.ingest(["火锅"]).accepted, store.status().erasing) == (1, True)
    with Store.open(filled_path) as store:
        assert not store.status().erasing


def test_a_paper_store_goes_on_after_all_its_posts_are_pruned(tmp_path):
    with Store.open(tmp_path, preset="paper", topics=3, effort=0.02) as store:
        store.ingest(POSTS[:5])
        store.prune(before="2100-01-01")
        store.ingest(POSTS[5:60])
        assert store.check().problems == []


def test_the_paper_presets_tags_are_forgotten(tmp_path):
    secrets = [
        Post(f"{post.text} zzsecret", f"s{post.id}", "ann", time=post.time) for post in POSTS[:90]
    ]
    with Store.open(tmp_path, topics=4, preset="paper", effort=0.01) as store:
        store.ingest(POSTS[:200] + secrets)
        assert store.forget(user="ann") == 90
        assert files_holding(tmp_path, "zzsecret") == []


def test_every_copy_of_a_platforms_post_is_forgotten_for_good(store, tmp_path):
    post_id = "4912345678901234"
    crawls = [
        write(tmp_path / f"{n}.csv", f"id,user,text\n{post_id},ann,zzsecret {ending}\n")
        for n, ending in enumerate(["...", "in full", "again"])
    ]
    store.ingest(crawls[0])
    store.ingest(crawls[1])
    store.forget(post_ids=[post_id])
    store.ingest(crawls[2])
    assert files_holding(tmp_path / "store", "zzsecret") == []


def test_a_broken_row_in_an_authors_own_file_is_forgotten(store, tmp_path):
    rows = "微博id,微博正文,头条文章url\n1,火锅,\n2,zzsecret,with,commas\n"
    with store.follow(write(tmp_path / "77123.csv", rows), every=0.01):
        wait_until(lambda: store.status().rejected)
    store.forget(user="77123")
    assert files_holding(tmp_path / "store", "zzsecret") == []
