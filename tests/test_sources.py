"""No followed row is skipped. All data here is synthetic."""

import gzip
import json
import os
import sqlite3
from contextlib import closing
from datetime import datetime
from functools import partial
from secrets import token_hex

import pytest
import sqlalchemy
from hypothesis import given, settings
from hypothesis import strategies as st

from stmstore import InputError, JsonLinesSource, Post, SqlSource
from stmstore.sources import growing, tables

from helpers import column, labelled, wait_until, write


def lines(prefix, first, end, **fields):
    posts = (
        {"id": f"{prefix}{n}", "text": f"火锅 {prefix}{n}", **fields} for n in range(first, end)
    )
    return "".join(json.dumps(post, ensure_ascii=False) + "\n" for post in posts)


def follow_until(store, source, posts):
    with store.follow(source, every=0.01):
        labelled(store, posts)


def fetch(feed, cursor):
    return [{"id": f"{feed}{n}", "text": "火锅"} for n in range(cursor or 0, 5)], 5


class Feed:
    def __init__(self, feed):
        self.feed = feed

    def poll(self, cursor):
        return fetch(self.feed, cursor)


class Search:
    def __init__(self, feed):
        self.parameters = {"q": feed}

    def poll(self, cursor):
        return fetch(self.parameters["q"], cursor)


def closure_of_a_dict(feed):
    parameters = {"q": feed}

    def source(cursor):
        return fetch(parameters["q"], cursor)

    return source


def closure(feed):
    def source(cursor):
        return fetch(feed, cursor)

    return source


@pytest.mark.parametrize(
    "make",
    [
        lambda f: partial(fetch, f),
        lambda f: lambda c: fetch(f, c),
        lambda f: Feed(f).poll,
        closure,
        lambda f: Search(f).poll,
        closure_of_a_dict,
    ],
)
def test_functions_of_one_name_keep_their_own_cursors(store, make):
    follow_until(store, make("a"), 5)
    follow_until(store, make("b"), 10)


def test_a_cursor_comes_back_as_it_was_given(store):
    asked = []

    def source(cursor):
        asked.append(cursor)
        return [], {"since": datetime(2024, 5, 1)}

    with store.follow(source, every=0.01):
        wait_until(lambda: len(asked) > 1)
    assert asked[1] == {"since": datetime(2024, 5, 1)}


@pytest.mark.parametrize(
    "name", ["posts-2024-05-01.jsonl", "posts_20240501.jsonl", "posts.jsonl.old", "yesterday"]
)
def test_a_rotated_file_is_finished_under_any_name(store, tmp_path, name):
    feed = write(tmp_path / "feeds/posts.jsonl", lines("a", 0, 10))
    write(feed.with_name("posts_2.jsonl"), lines("unrelated", 0, 3))
    follow_until(store, feed, 10)
    write(feed.with_name(name), lines("a", 0, 20))
    write(feed, lines("b", 0, 10))
    follow_until(store, feed, 30)


@pytest.mark.parametrize(
    ("after", "posts"),
    [
        (lines("a", 100, 150) + lines("b", 150, 160) + lines("a", 160, 200), 110),
        ("\0" * 5000 + lines("b", 0, 5), 105),
        (lines("a", 100, 200) + '{"id": "x", "te' + lines("b", 0, 5), 105),
    ],
    ids=["rewritten in the middle", "truncated under its writer", "cut in mid-line"],
)
def test_a_file_that_changes_oddly(store, tmp_path, after, posts):
    feed = write(tmp_path / "posts.jsonl", lines("a", 100, 200))
    follow_until(store, feed, 100)
    follow_until(store, write(feed, after), posts)


def test_repeats_without_ids_survive_rotation(store, tmp_path):
    feed = write(tmp_path / "posts.jsonl", lines("a", 0, 1) + '{"text": "好评"}\n' * 3)
    follow_until(store, feed, 4)
    feed.rename(tmp_path / "posts.jsonl.1")
    follow_until(store, write(feed, lines("b", 0, 1) + '{"text": "好评"}\n' * 2), 7)


def test_a_folder_is_read_as_ingest_reads_it(store, tmp_path):
    write(
        tmp_path / "a.csv",
        "id,text,time\n1,今天的火锅真好吃,03/04/2021\n2,周末去吃烧烤,25/04/2021\n".encode("gbk"),
    )
    write(
        tmp_path / "b.json", json.dumps([{"id": 1, "text": "相机", "hashtags": ["数码"]}], indent=1)
    )
    write(tmp_path / "c.jsonl", lines("c", 0, 2).encode("utf-16"))
    write(tmp_path / "d.csv", "foo,bar\n1,2\n")
    write(tmp_path / ".hidden/e.jsonl", lines("e", 0, 2))
    follow_until(store, tmp_path, 5)
    assert "--text-column" in column(store, "SELECT reason FROM rejections")[0]
    assert (store.ingest(tmp_path).accepted, store.status().rejected) == (0, 1)


def test_a_half_written_row_of_a_table_waits(tmp_path, monkeypatch):
    monkeypatch.setattr(growing, "POSTS_PER_POLL", 2)
    file = write(tmp_path / "a.csv", "id,text\n1,a\n2,b\n3,c\n4,hal")
    source, cursor, texts = JsonLinesSource(file), None, []
    for content in (None, None, None, "id,text\n1,a\n2,b\n3,c\n4,half\n", None):
        if content:
            write(file, content)
        posts, cursor = source(json.loads(json.dumps(cursor)))
        texts += [post.text for post in posts]
    assert texts == ["a", "b", "c", "half"]


def test_a_poll_that_was_not_stored_is_read_again(tmp_path):
    source = JsonLinesSource(write(tmp_path / "a.jsonl", lines("a", 0, 2)))
    _, cursor = source(None)
    write(tmp_path / "a.jsonl", lines("a", 0, 3))
    assert [[post.id for post in source(cursor)[0]] for _ in range(2)] == [["a2"], ["a2"]]


def test_a_followed_file_takes_a_date_order_and_shows_its_encoding_late(store, tmp_path):
    feed = write(tmp_path / "a.jsonl", '{"text": "pot", "time": "03/04/2021"}\n')
    with store.follow(JsonLinesSource(feed, date_order="dmy"), every=0.01):
        labelled(store, 1)
        with feed.open("ab") as file:
            file.write(
                '{"text": "新出的相机夜景很强，镜头也不错", "time": "04/04/2021"}\n'.encode("gbk")
            )
        labelled(store, 2)
    assert store.sql("SELECT day, substr(text, 1, 3) FROM posts") == [
        ("2021-04-03", "pot"),
        ("2021-04-04", "新出的"),
    ]


@pytest.fixture
def app(tmp_path):
    with closing(sqlite3.connect(tmp_path / "app.db", isolation_level=None)) as connection:
        connection.execute("PRAGMA synchronous = OFF")
        yield connection


def table_source(tmp_path, table, **options):
    return SqlSource(f"sqlite:///{tmp_path}/app.db", table, **options)


def test_two_tables_with_the_same_ids(store, app, tmp_path):
    for posts, table in ((2, "posts"), (4, "comments")):
        app.execute(f"CREATE TABLE {table} (id INTEGER PRIMARY KEY, text)")
        app.execute(f"INSERT INTO {table} (text) VALUES ('火锅 {table}'), ('相机 {table}')")
        follow_until(store, table_source(tmp_path, table), posts)


def test_odd_values_and_a_key_that_is_text(store, app, tmp_path):
    app.execute(
        "CREATE TABLE t (id VARCHAR PRIMARY KEY, text, created_at TIMESTAMP, edited DATETIME, "
        "note TEXT)"
    )
    app.execute(
        "INSERT INTO t VALUES ('b', '火锅', 1700000000, '', CAST(x'ff' AS TEXT)), ('a', '相机', "
        "'soon', 5, '')"
    )
    follow_until(store, table_source(tmp_path, "t"), 1)
    assert json.loads(column(store, "SELECT record FROM rejections")[0])["text"] == "相机"


def test_a_mistyped_database_is_not_created(tmp_path):
    with pytest.raises(InputError, match="no database"):
        table_source(tmp_path, "t")(None)
    assert not (tmp_path / "app.db").exists()


@settings(max_examples=60)
@given(
    st.lists(st.tuples(st.lists(st.integers(0, 30), max_size=12), st.integers(0, 40)), max_size=6)
)
def test_every_row_is_read_whatever_its_key(tmp_path_factory, monkeypatch, steps):
    """Keys come late, repeat, and are used again after the newest rows are deleted."""
    monkeypatch.setattr(tables, "_ROWS_PER_RANGE", 3)
    monkeypatch.setattr(tables, "POSTS_PER_POLL", 5)
    folder = tmp_path_factory.mktemp("table")
    with closing(sqlite3.connect(folder / "app.db", isolation_level=None)) as app:
        app.execute("PRAGMA synchronous = OFF")
        app.execute("CREATE TABLE t (n INTEGER, text)")
        source, cursor, read = table_source(folder, "t", key="n"), None, set()
        for step, (keys, deleted_from) in enumerate(steps):
            app.execute("DELETE FROM t WHERE n >= ?", [deleted_from])
            app.executemany(
                "INSERT INTO t VALUES (?, ?)",
                [(key, f"{step} {row}") for row, key in enumerate(keys)],
            )
            for _ in range(20):
                posts, cursor = source(json.loads(json.dumps(cursor)))
                read.update(post.text for post in posts)
            assert posts == []
            assert read >= {text for (text,) in app.execute("SELECT text FROM t")}


@pytest.fixture
def postgres():
    url = os.environ.get("STMSTORE_TEST_POSTGRES")
    if not url:
        pytest.skip("STMSTORE_TEST_POSTGRES names no server")
    engine, table = sqlalchemy.create_engine(url), f"posts_{token_hex(4)}"
    with engine.begin() as connection:
        columns = (
            "id serial PRIMARY KEY, text text, created_at timestamptz, author jsonb, "
            "expires timestamp"
        )
        connection.exec_driver_sql(f"CREATE TABLE {table} ({columns})")
    yield engine, table
    with engine.begin() as connection:
        connection.exec_driver_sql(f"DROP TABLE {table}")
    engine.dispose()


def test_postgres_transactions_that_commit_out_of_order(store, postgres):
    engine, table = postgres
    insert = (
        f"INSERT INTO {table} (text, created_at, author, expires) SELECT '火锅 ' || n, "
        "'2024-05-01 09:30+08', "
        """'{"id": 7}', 'infinity' FROM generate_series(1, %s) AS n"""
    )
    with (
        engine.connect() as slow,
        engine.connect() as quick,
        store.follow(SqlSource(engine, table), every=0.02),
    ):
        slow.exec_driver_sql(insert, (1200,))
        quick.exec_driver_sql(insert, (1500,))
        quick.commit()
        labelled(store, 1500)
        slow.commit()
        labelled(store, 2700)
    assert store.sql("SELECT DISTINCT user_id, posted_at FROM posts") == [
        ("7", "2024-05-01T01:30:00Z")
    ]


def test_a_function_that_forgets_its_cursor_is_told(store):
    with store.follow(lambda _: [Post("火锅"), Post("相机")], every=0.01) as follower:
        wait_until(lambda: follower.error)
        assert "(posts, next cursor)" in follower.error


@pytest.mark.parametrize(
    ("half", "rest", "text"),
    [('"first\n', 'second"\n', "first\nsecond"), ("今天[哈哈]", "火锅\n", "今天[哈哈]火锅")],
)
def test_a_half_written_row_waits(store, tmp_path, half, rest, text):
    path = write(tmp_path / "posts.csv", f"id,text\n1,相机\n2,{half}")
    source = JsonLinesSource(path)
    first, cursor = source(None)
    with path.open("a", encoding="utf-8") as file:
        file.write(rest)
    second, _ = source(cursor)
    assert [post.text for post in first + second] == ["相机", text]


@pytest.mark.parametrize("name", ["a.jsonl", "a.jsonl.gz", "a.csv.gz"])
def test_a_file_that_stays_cut_short_is_reported(store, tmp_path, name):
    content = ("id,text\n1,火锅\n" if "csv" in name else lines("a", 0, 3)).encode()
    path = write(tmp_path / name, (gzip.compress(content) if "gz" in name else content)[:-12])
    os.utime(path, (1e9, 1e9))
    with store.follow(path, every=0.01):
        wait_until(lambda: store.status().rejected)
    (reason,) = column(store, "SELECT reason FROM rejections")
    assert "cut short" in reason


def test_a_rewritten_file_without_ids_adds_only_its_new_rows(store, tmp_path):
    path = write(tmp_path / "posts.csv", "user,text\nann,火锅\nbo,相机\n")
    follow_until(store, path, 2)
    store.forget(user="ann")
    write(path, "user,text\ncy,烧烤\nann,火锅\nbo,相机\n")
    follow_until(store, path, 2)
    assert sorted(column(store, "SELECT user_id FROM posts")) == ["bo", "cy"]


def test_a_table_with_only_rowids_must_be_asked_for(tmp_path):
    with closing(sqlite3.connect(tmp_path / "a.db")) as database, database:
        database.execute("CREATE TABLE t AS SELECT '火锅' AS text")
    url = f"sqlite:///{tmp_path / 'a.db'}"
    with pytest.raises(InputError, match="VACUUM would renumber"):
        SqlSource(url, "t")(None)
    assert [post.id for post in SqlSource(url, "t", key="rowid")(None)[0]] == ["t-1"]
