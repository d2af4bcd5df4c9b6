"""The store that release 0.1.0 froze goes through the real migration."""

import json
import shutil
import sqlite3
from contextlib import closing

import pytest

from stmstore import Post, Store, synthetic

from helpers import ROOT, cli, column, files_holding, write
from views import dump

FROZEN_POSTS = list(synthetic.stream(300, users=12))


@pytest.fixture
def old(tmp_path):
    shutil.unpack_archive(ROOT / "tests/fixtures/store-0.1.0.zip", tmp_path)
    return tmp_path / "store"


def revision(path):
    with closing(sqlite3.connect(path / "store.db")) as database:
        return database.execute("SELECT version_num FROM alembic_version").fetchone()[0]


@pytest.mark.parametrize("readonly", [False, True])
def test_it_opens_whole_and_continues(old, readonly):
    frozen = json.loads((old.parent / "views.json").read_text(encoding="utf-8"))
    assert revision(old) == "0001"
    with Store.open(old, readonly=readonly) as store:
        views = dump(store)
        assert (store.status().today, store.check().ok) == ("2024-06-28", True)
    assert revision(old) == "0002"
    # A tag's weight was its faded total, and the lightest tags are no longer shown.
    totals = {(user, tag): total for user, _, tag, total in frozen.pop("user_tags")}
    assert len(views["user_tags"]) > len(totals) / 3
    for user, _, tag, weight in views["user_tags"]:
        assert weight == pytest.approx(totals[user, tag] / (totals[user, tag] + 2))
    for view, rows in frozen.items():
        # SQLite's versions round the last digit of a sum differently.
        close = [
            tuple(pytest.approx(c, rel=1e-13, abs=0) if type(c) is float else c for c in row)
            for row in rows
        ]
        assert [row[: len(rows[0])] for row in views[view]] == close
    with Store.open(old) as store:
        (topic,) = column(
            store,
            "SELECT topic_id FROM topic_words WHERE word = '镜头' ORDER BY weight DESC LIMIT 1",
        )
        store.ingest([Post("相机的镜头和光圈", id="later", time="2024-07-01")])
        assert column(store, "SELECT topic_id FROM posts WHERE post_id = 'later'") == [topic]
        assert store.ingest(FROZEN_POSTS).duplicates == 300
        assert "改过的名字" in [topic.name for topic in store.topics()]
        assert store.check().ok


@pytest.mark.parametrize(
    "verb",
    [
        "topics",
        "tags 用户01",
        "infer 相机",
        "rising",
        "status",
        "check --repair",
        "relabel",
        "prune --before 2024-02-01",
    ],
)
def test_a_verb_needs_no_manual_step(old, verb):
    name, *arguments = verb.split()
    cli(name, old, *arguments)
    assert revision(old) == "0002"


def test_a_user_is_forgotten_with_the_posts_that_it_pruned(old):
    cli("forget", old, "--user", "用户03")
    with Store.open(old) as store:
        assert store.user_tag_history("用户03") == []
        mentions = column(store, "SELECT post_id FROM posts WHERE instr(text, '用户03')")
        store.forget(post_ids=mentions)
    assert files_holding(old, "用户03") == []


def test_its_derived_ids_and_inbox_files_are_still_recognised(old):
    # The id that 0.1.0 gave to 火锅 by "a" at 2024-05-01T09:30+08:00.
    row = [
        "c6753320bf6523619922e132",
        "a",
        "2024-05-01T01:30:00Z",
        "2024-05-01",
        "火锅",
        "",
        "",
        "post 1",
    ]
    with closing(sqlite3.connect(old / "store.db")) as database, database:
        database.execute(
            "INSERT INTO post (era, post_id, user_id, posted_at, text) VALUES (0, ?, ?, ?, ?)",
            [*row[:3], row[4]],
        )
        database.execute("UPDATE status SET posts = posts + 1 WHERE state = 0")
    write(old / "inbox/1-a.json", json.dumps({"posts": [row, ["left", *row[1:]]]}))
    with Store.open(old) as store:
        assert store.status().pending == 3
        for time in ("2024-05-01T09:30+08:00", "2024-05-01T01:30Z"):
            assert store.ingest([Post("火锅", user="a", time=time)]).accepted == 0
