import json
import math
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import date, datetime

import numpy as np
import pytest

from stmstore import (
    Inbox,
    InputError,
    Post,
    QueryError,
    SettingsError,
    Store,
    StoreError,
    StoreLockedError,
)

from helpers import POSTS, ROOT, cli, column, planted, python, write
from views import VIEWS, dump


def test_every_accepted_post_has_a_row_and_bad_ones_are_named(store):
    texts = [
        "火锅",
        "火锅" * 500,
        "",
        "的了吗",
        "转发微博",
        666,
        None,
        float("nan"),
        "好吃\ud83d\0",
        "x" * 100_001,
    ]
    report = store.ingest(
        [*({"id": n, "text": text} for n, text in enumerate(texts)), {"text": "a", "time": "昨天"}]
    )
    assert [rejection.place for rejection in report.rejections] == [
        "post 7",
        "post 8",
        "post 10",
        "post 11",
    ]
    assert (report.accepted, report.rejected) == (7, 4)
    rows = store.sql("SELECT status, probability, keywords FROM posts ORDER BY post_id")
    assert [row.status for row in rows] == ["labelled"] * 2 + ["no_keywords"] * 4 + ["labelled"]
    assert all(0 < row.probability <= 1 for row in rows if row.status == "labelled")
    assert json.loads(rows[-1].keywords) == ["好吃"]


def test_posts_without_keywords_leave_the_model_untouched(filled):
    before = filled.infer([post.text for post in POSTS[:50]])
    filled.ingest(["", "的了吗", "转发微博"])
    assert filled.infer([post.text for post in POSTS[:50]]) == before


def test_ids_and_duplicates(store):
    first = store.ingest(
        [Post("火锅", id="4900000000000002\t"), Post("烧烤", id="4.9E+15"), Post("烧烤", id=4.9e17)]
    )
    assert column(store, "SELECT post_id FROM posts") == ["4900000000000002"]
    assert all("spreadsheet" in rejection.reason for rejection in first.rejections)
    assert first.rejected == 2
    second = store.ingest(
        [Post("火锅", id=4900000000000002), Post("烧烤", id=np.int64(4900000000000002))]
    )
    assert (second.accepted, second.duplicates, second.edits) == (0, 1, 1)
    assert [conflict.place for conflict in second.conflicts] == ["post 2"]
    assert column(store, "SELECT text FROM posts") == ["火锅"]


def test_a_post_without_an_id_is_new_unless_it_has_a_time(store):
    posts = ["火锅", Post("火锅", time="2024-05-01")]
    assert (store.ingest(posts).accepted, store.ingest(posts).accepted) == (2, 1)


def test_posts_before_a_failure_of_the_input_are_kept(store):
    def posts():
        yield "火锅"
        raise KeyError("the caller's own fault")

    with pytest.raises(KeyError):
        store.ingest(posts())
    assert store.status().posts == 1


def test_an_error_in_the_progress_callback_is_not_blamed_on_a_post(store):
    def fragile(stage, done, total):
        return 1 / (stage == "reading" or not done)

    with pytest.raises(ZeroDivisionError):
        store.ingest(["火锅"] * 4, on_progress=fragile)
    assert (store.status().labelled, store.status().failed) == (4, 0)


@pytest.mark.parametrize("name", ["crawl/posts.csv", "posts.ndjson", "POSTS.ODS", "posts.jsonl.gz"])
def test_a_file_name_is_not_taken_for_a_post(store, name):
    with pytest.raises(InputError, match="read_posts"):
        store.ingest(name)
    assert store.ingest([name]).accepted == 1


def test_a_dict_may_name_its_fields_as_a_file_does(store):
    row = {"id": 1, "text": "火锅", "user_id": 7, "created_at": "2020-01-02 03:04", "likes": 5}
    assert store.ingest([row, {**row, "id": 2, "created_at": "soon"}]).rejected == 1
    assert store.sql("SELECT post_id, user_id, posted_at FROM posts") == [
        ("1", "7", "2020-01-02T03:04:00Z")
    ]


def test_nobody_is_forgotten_by_name(store):
    store.ingest([Post("火锅", user="7", user_name="Alice")])
    for forget in (store.forget, Inbox(store.path).forget):
        with pytest.raises(SettingsError, match="whose id is 7"):
            forget(user="alice")
    store.ingest([Post("", user="alice")])
    assert store.forget(user="alice") == 1
    assert store.user_tags("@Alice")


def test_a_report_refuses_an_unknown_user_or_folder(filled, tmp_path):
    with pytest.raises(SettingsError, match="no posts by nobody"):
        filled.report(users=["nobody"])
    with pytest.raises(StoreError, match="cannot write"):
        filled.report(tmp_path / "missing" / "report.html")


def test_tokenised_posts_keep_their_tokens(store):
    store.ingest([["的", "New York"], Post(tokens=["火锅 店", "的"])])
    assert column(store, "SELECT keywords FROM posts") == ['["的","New York"]', '["火锅 店","的"]']
    assert store.infer([["New York"]])[0].topic_id is not None


@pytest.mark.parametrize(
    ("timezone", "time", "posted_at", "day"),
    [
        (None, "2024-05-01T01:30+08:00", "2024-04-30T17:30:00Z", "2024-05-01"),
        (None, "2024-05-01 01:30", "2024-05-01T01:30:00Z", "2024-05-01"),
        ("Asia/Shanghai", "2024-05-01 01:30", "2024-04-30T17:30:00Z", "2024-05-01"),
        ("Asia/Shanghai", "2024-04-30T17:30Z", "2024-04-30T17:30:00Z", "2024-05-01"),
        ("-05:00", date(2024, 5, 1), "2024-05-01T05:00:00Z", "2024-05-01"),
    ],
)
def test_times_and_days(tmp_path, timezone, time, posted_at, day):
    with Store.open(tmp_path, timezone=timezone) as store:
        store.ingest([Post("火锅", time=time)])
        assert store.sql("SELECT posted_at, day FROM posts") == [(posted_at, day)]


def test_infer_knows_nothing_at_first(store):
    assert store.infer(["火锅", None]) == [(None, {}, [], ["火锅"]), (None, {}, [], [])]


def test_infer_changes_nothing_and_always_agrees(filled_path):
    with Store.open(filled_path) as store:
        before, alone = dump(store), store.infer("相机的镜头")
        assert "镜头" in alone[0].words
        assert store.infer(["火锅", "相机的镜头", "okapi"])[1:] == [
            *alone,
            (None, {}, [], ["okapi"]),
        ]
        assert dump(store) == before
    for readonly in (False, True):
        with Store.open(filled_path, readonly=readonly) as store:
            assert store.infer([Post("相机的镜头")]) == alone
            with pytest.raises(InputError, match="one user for each"):
                store.infer(["a"], users=["x", "y"])


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"window": 300},
        {"window": 300, "model": "ugtm"},
        {"preset": "paper", "effort": 0.01, "window": 50},
    ],
)
def test_closing_between_calls_changes_no_row(tmp_path, settings):
    posts = POSTS[::25] if "preset" in settings else POSTS[::3]
    parts = [posts[: len(posts) // 2], posts[len(posts) // 2 : -10], posts[-10:]]
    with Store.open(tmp_path / "open", topics=6, **settings) as store:
        for part in parts:
            store.ingest(part)
        expected = dump(store)
    for part in parts:
        with Store.open(tmp_path / "closed", topics=6, **settings) as store:
            store.ingest(part)
            found = dump(store)
            assert store.check().ok
    assert found == expected


def test_hash_order_and_core_count_change_no_row(tmp_path):
    script = (
        "import os, sys; from stmstore import Store, synthetic\n"
        "if sys.argv[2] == '1' and hasattr(os, 'sched_setaffinity'):\n"
        "    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])\n"
        "with Store.open(sys.argv[1], topics=6, window=1000, seed=0, model='ugtm') as s:\n"
        "    s.ingest(synthetic.stream(3000)); "
        f"print([s.sql('SELECT * FROM ' + v) for v in {VIEWS}])"
    )
    first, second = (python("-c", script, tmp_path / n, n, env={"PYTHONHASHSEED": n}) for n in "12")
    assert first.stdout == second.stdout
    assert first.stderr == ""


def test_the_paper_preset_has_two_sets_of_ids_and_topic_words_for_tags(tmp_path):
    with Store.open(tmp_path, preset="paper", topics=8, effort=0.02) as store:
        store.ingest(POSTS[:300])
        assert (store.settings.segmenter, store.settings.keywords, store.settings.window) == (
            "jieba",
            "combined",
            10_000,
        )
        ids = column(store, "SELECT topic_id FROM posts")
        assert 1 <= min(ids) <= 8 < max(ids) <= 16
        store.ingest([Post("火锅和烧烤", user="new", id="last")])
        (topic,) = column(store, "SELECT topic_id FROM posts WHERE post_id = 'last'")
        assert (
            store.user_tags("new")[0].tag
            == next(t for t in store.topics() if t.id == topic).words[0]
        )
        store.relabel()
        assert store.check().ok


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"topics": 0}, "topics must be a whole number from 1 to 2,000, not 0"),
        ({"topics": "5"}, "whole number"),
        ({"topic": 5}, "did you mean topics"),
        ({"timezone": "Mars/Base"}, "Asia/Shanghai"),
        ({"effort": float("nan")}, "effort"),
        ({"stop_words": "the"}, "list"),
        ({"relations": "friend"}, "hashtag"),
        ({"preset": "paper", "model": "ugtm"}, "joint"),
    ],
)
def test_a_bad_setting_creates_nothing(tmp_path, settings, message):
    with pytest.raises(SettingsError, match=message):
        Store.open(tmp_path / "new", **settings)
    assert not (tmp_path / "new").exists()


def test_fixed_settings_stay_and_others_apply_from_the_next_batch(filled_path):
    with pytest.raises(SettingsError, match=r"fixed at 8 .* become 9"):
        Store.open(filled_path, topics=9)
    Store.open(filled_path, topics=8, stop_words=["火锅"], window=500).close()
    with Store.open(filled_path) as store:
        store.ingest([Post("火锅和烧烤", id="new", time="2024-06-29")])
        assert column(store, "SELECT keywords FROM posts WHERE post_id = 'new'") == ['["烧烤"]']
        assert len(store._models().load_engine().model.window) == 500
        assert store.check().ok


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("kind", ["notes", "garbage", "other database", "newer"])
def test_what_is_not_this_versions_store_is_refused_untouched(filled_path, kind):
    if kind != "newer":
        shutil.rmtree(filled_path)
        filled_path.mkdir()
    if kind in ("notes", "garbage"):
        (filled_path / ("notes.txt" if kind == "notes" else "store.db")).write_text("hello" * 100)
    else:
        with closing(sqlite3.connect(filled_path / "store.db")) as database, database:
            database.execute(
                "UPDATE alembic_version SET version_num = '9999'"
                if kind == "newer"
                else "CREATE TABLE t (x)"
            )
    before = snapshot(filled_path)
    with pytest.raises(StoreError, match="newer" if kind == "newer" else "not a store"):
        Store.open(filled_path)
    assert snapshot(filled_path) == before


def test_one_writer_and_any_readers(store):
    with pytest.raises(StoreLockedError, match="readonly=True"):
        Store.open(store.path)
    with Store.open(store.path, readonly=True) as reader:
        assert reader.infer("火锅")[0].topic_id is None
        for part in (POSTS[:400], POSTS[400:420]):
            store.ingest(part)
            assert reader.status() == store.status()
            assert reader.infer("火锅") == store.infer("火锅")
        with pytest.raises(StoreError, match="read-only"):
            reader.ingest(["火锅"])
    with pytest.raises(StoreError, match="closed"):
        reader.topics()


def test_odd_paths(tmp_path):
    with Store.open(tmp_path / "微博 100%41?x=1#") as store:
        store.ingest(["火锅"])
        store.backup(tmp_path / "备份 %?")
    with Store.open(tmp_path / "备份 %?", readonly=True) as copy:
        assert copy.infer("火锅")[0].topic_id == 1


@pytest.mark.parametrize(
    "statement",
    [
        "DELETE FROM post",
        "DELETE FROM posts",
        "CREATE TEMP TABLE t (x)",
        "ATTACH 'x.db' AS x",
        "VACUUM INTO 'x.db'",
        "PRAGMA query_only = OFF",
        "SELECT 1; SELECT 2",
        "SELEC",
    ],
)
def test_sql_only_reads(store, statement, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(QueryError):
        store.sql(statement)
    assert not (tmp_path / "x.db").exists()


def test_sql_binds_what_people_pass(store):
    (row,) = store.sql(
        "SELECT :n AS n, :day AS day, :at AS at",
        {"n": np.int64(3), "day": date(2024, 5, 1), "at": datetime(2024, 5, 1)},
    )
    assert row == (3, "2024-05-01", "2024-05-01T00:00:00Z")
    assert (row.n, row["day"], dict(row)["n"]) == (3, "2024-05-01", 3)


def test_the_views_agree_in_a_plain_sqlite_client(filled):
    with closing(sqlite3.connect(filled.path / "store.db")) as plain:
        assert {
            view: sorted(plain.execute(f"SELECT * FROM {view}"), key=repr) for view in VIEWS
        } == dump(filled)
    for by_posts, by_summary in [
        (
            "topic_id, count(*), min(posted_at), max(posted_at) FROM posts GROUP BY 1",
            "topic_id, posts, first_at, last_at FROM topics",
        ),
        (
            "topic_id, day, count(*) FROM posts GROUP BY 1, 2",
            "topic_id, day, posts FROM topic_days",
        ),
        (
            "post_id, topic_id, probability FROM posts",
            "post_id, topic_id, probability FROM post_topics WHERE rank = 1",
        ),
    ]:
        assert sorted(filled.sql(f"SELECT {by_posts}")) == sorted(
            filled.sql(f"SELECT {by_summary}")
        )
    for shares in ("topic_days GROUP BY day", "user_topics GROUP BY user_id"):
        assert all(
            math.isclose(total, 1) for total in column(filled, f"SELECT sum(share) FROM {shares}")
        )


@pytest.mark.parametrize(
    "query",
    [
        *(
            f"SELECT * FROM {view} WHERE user_id = 'x'"
            for view in ("user_tags", "user_tag_history", "user_topics", "user_links", "posts")
        ),
        "SELECT * FROM posts WHERE topic_id = 1 ORDER BY posted_at DESC LIMIT 20",
        "SELECT * FROM post_topics WHERE post_id = 'x'",
        "SELECT * FROM topic_days WHERE topic_id = 1",
        "SELECT * FROM topics",
    ],
)
def test_common_queries_scan_no_large_table(store, query):
    steps = [row["detail"].split() for row in store.sql(f"EXPLAIN QUERY PLAN {query}")]
    assert not [
        step
        for step in steps
        if step[0] == "SCAN" and step[1] in ("post", "interest", "link", "part")
    ]


def test_results_become_frames_and_safe_html(filled):
    assert list(filled.topics().to_pandas().columns[:4]) == ["id", "name", "words", "size"]
    assert filled.infer(["火锅", "okapi"]).to_polars()["keywords"].to_list() == [
        ["火锅"],
        ["okapi"],
    ]
    assert "<td>&lt;b&gt;</td>" in filled.sql("SELECT '<b>'")._repr_html_()


def test_a_topics_words_leave_with_their_posts(tmp_path):
    with Store.open(tmp_path, topics=4, window=1000) as store:
        early = [
            {**p, "text": p["text"] + " earlyword" * (p["id"][0] == "a")}
            for p in planted("abc", 500)
        ]
        store.ingest([*early, *planted("abc", 500, first=500)])
        assert "earlyword" in store.infer("aw1 aw2")[0].words
        store.ingest(planted("bc", 520, first=1000))
        store.ingest([Post("bw1 bw2 unrelated", time="2024-01-01")])
        assert all(word.startswith("aw") for word in store.infer("aw1 aw2")[0].words)


def test_check_does_not_disturb_infer(filled):
    expected = filled.infer("相机的镜头")
    with ThreadPoolExecutor(1) as pool:
        checks = pool.submit(lambda: [filled.check().ok for _ in range(8)])
        while not checks.done():
            assert filled.infer("相机的镜头") == expected
    assert all(checks.result())


def test_a_larger_window_does_not_make_a_store_young_again(tmp_path):
    with Store.open(tmp_path, topics=12, window=200) as store:
        store.ingest(POSTS[::5])
        before = store.sql("SELECT post_id, topic_id, probability FROM posts")
    with Store.open(tmp_path, window=20_000) as store:
        store.ingest([Post("火锅", time="2024-06-29")])
        assert store.sql("SELECT post_id, topic_id, probability FROM posts")[:-1] == before


@pytest.mark.parametrize(
    "post",
    [
        {"content": "相机的镜头"},
        {"正文": "火锅", "话题": "相机"},
        Post("火锅", hashtags=["相机"]),
        Post(tokens=["6.02e+23"]),
    ],
)
def test_infer_and_ingest_read_a_post_alike(store, post):
    store.ingest([post])
    (keywords,) = column(store, "SELECT keywords FROM posts")
    assert store.infer([post])[0].keywords == json.loads(keywords) != []


def test_odd_arguments_and_columns(filled):
    (row,) = filled.sql("SELECT 1 AS count, 2 AS a, 3 AS a", None)
    assert (row.count, dict(row)) == (1, {"count": 1, "a": 2, "a:1": 3})
    assert "用户40" in filled.report(users="用户40")
    for call in (lambda: filled.sql("SELECT ?", 5), lambda: filled.add_links(None)):
        with pytest.raises(StoreError):
            call()


@pytest.mark.parametrize("name", ["store.db", "store.db-wal", "writer.lock", "inbox/page.json"])
def test_no_output_overwrites_a_store(filled, name):
    with pytest.raises(StoreError, match="overwrite"):
        filled.report(filled.path / name)
    assert (
        "overwrite"
        in cli(
            "sql", filled.path, "SELECT 1", "--format", "csv", "-o", filled.path / name, check=False
        ).stderr
    )


def test_numbers_on_the_command_line_are_numbers(filled_path):
    statement = "SELECT 0.7 > ? AS a, -2 < ? AS b, ? AS id"
    found = json.loads(cli("sql", filled_path, statement, "0.5", "-1", "007", "--json").stdout)
    assert found == [{"a": 1, "b": 1, "id": "007"}]
    assert json.loads(cli("sql", filled_path, "SELECT 0.7 < ? AS a", ".5", "--json").stdout) == [
        {"a": 0}
    ]


def test_a_changed_helper_is_compiled_again(tmp_path):
    package = shutil.copytree(
        ROOT / "stmstore", tmp_path / "stmstore", ignore=shutil.ignore_patterns("__pycache__")
    )
    write(
        package / "outer.py",
        "from .arrays.compiled import kernel\nfrom .inner import one\n"
        "@kernel\ndef f():\n return one()",
    )
    for value in (1, 22):
        write(
            package / "inner.py",
            f"from .arrays.compiled import helper\n@helper\ndef one():\n return {value}",
        )
        assert (
            python("-c", "from stmstore.outer import f; print(f())", cwd=tmp_path).stdout
            == f"{value}\n"
        )
