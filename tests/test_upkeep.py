import ast
import json
import shutil
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from stmstore import Post, Store, StoreError

from helpers import POSTS, ROOT, column, files_holding, python
from views import dump

SECRETS = [
    Post(
        f"#zzsecrettag zzsecretword zzsecret{n} @用户01",
        f"zzsecretid{n}",
        "zzsecretuser",
        "zzsecretname",
        "2024-06-28",
    )
    for n in range(40)
]


@pytest.mark.parametrize("model", ["joint", "ugtm"])
@pytest.mark.parametrize(
    "whom", [{"user": "zzsecretuser"}, {"post_ids": [post.id for post in SECRETS]}]
)
def test_forget_leaves_no_trace_and_an_import_does_not_undo_it(tmp_path, model, whom):
    with Store.open(tmp_path, topics=8, window=500, model=model) as store:
        store.ingest(POSTS[::5])
        store.ingest(SECRETS[:-1])
        store.submit(SECRETS[-1])
        assert store.forget(**whom) == 40
        assert files_holding(tmp_path, "zzsecret") == []
        assert store.infer("zzsecretword")[0].topic_id is None
        assert store.ingest(SECRETS).duplicates == 40
        assert (store.status().posts, store.check().ok) == (1000, True)


def test_a_reader_lets_go_of_a_forgotten_model(filled):
    filled.ingest(SECRETS)
    with Store.open(filled.path, readonly=True) as reader:
        assert reader.infer("zzsecretword")[0].topic_id is not None
        filled.forget(user="zzsecretuser")
        assert reader.infer("zzsecretword")[0].topic_id is None


@pytest.mark.parametrize("before", ["2024-02-01", "2024-06-01"])
def test_prune_keeps_history_and_counts_nothing_twice(filled, before):
    views = dump(filled)
    assert filled.prune(before=before) == sum(post.time.isoformat() < before for post in POSTS)
    assert filled.ingest(POSTS).accepted == 0
    assert column(filled, "SELECT min(day) FROM posts") == [before]
    after = dump(filled)
    assert all(
        after[view] == views[view] for view in ("topic_days", "user_tag_history", "user_tags")
    )
    assert sorted(row[3:6] for row in after["topics"]) == sorted(
        row[3:6] for row in views["topics"]
    )
    assert filled.check().ok
    filled.forget(user="用户01")
    assert filled.user_tag_history("用户01") == []


def test_backup_while_following(filled, tmp_path):
    with filled.follow(every=0.01):
        filled.submit(["火锅"] * 500)
        filled.backup(tmp_path / "copy")
    with Store.open(tmp_path / "copy") as copy:
        copy.ingest([])
        assert (copy.status().labelled, copy.check().ok) == (len(POSTS) + 500, True)
    with pytest.raises(StoreError, match="already exists"):
        filled.backup(tmp_path / "copy")


def test_check_finds_and_repairs_wrong_counts_and_checkpoints(filled_path):
    with closing(sqlite3.connect(filled_path / "store.db")) as database, database:
        database.execute("UPDATE topic_day SET posts = posts + 1 WHERE day = '2024-03-03'")
    for index in filled_path.glob("checkpoints/*/state.json"):
        index.write_text("{}")
    with Store.open(filled_path, readonly=True) as reader:
        problems = " ".join(reader.check().problems)
        assert "recount" in problems
        assert "state.json is damaged" in problems
        assert "镜头" in reader.infer("相机")[0].words
    with Store.open(filled_path) as store:
        assert store.check(repair=True).repaired
        assert store.check().ok


def test_the_wal_shrinks_once_a_long_reader_is_done(filled):
    wal = filled.path / "store.db-wal"
    with filled.stream_sql("SELECT * FROM posts") as (_, rows):
        next(rows)
        filled.submit(Post("。" * 30_000) for _ in range(500))
        swollen = wal.stat().st_size
    for _ in range(3):
        filled.submit("火锅")
    assert wal.stat().st_size <= 32 << 20 < swollen


@pytest.mark.skipif(sys.platform != "linux", reason="the drills fork")
@pytest.mark.parametrize(
    ("drill", "runs", "model"),
    [
        ("kill", 20, "joint"),
        ("kill", 10, "ugtm"),
        ("power", 12, "joint"),
        ("damage", 6, "joint"),
        ("disk", 4, "joint"),
    ],
)
def test_drill(drill, runs, model):
    told = python(ROOT / "tools/drills.py", drill, "--runs", runs, "--model", model).stdout
    faults = ast.literal_eval(told.partition("passed:")[2].strip())
    if drill == "power":
        del faults["upgrade"]  # It is one SQLite transaction, with no file of its own to sync.
    assert min(faults.values()) > 0


def life_post(number):
    """Ids collide, and times are blank, far ahead, or long past. Each text has its own word."""
    source, author = POSTS[40 * number], number % 7
    time = {0: None, 1: "2099-01-01", 2: "2012-01-01"}.get(number % 10, source.time.isoformat())
    text = f"{source.text.partition('@')[0]} zz{number}zz"
    return {"id": number % 40, "user": f"zzuser{author}zz", "time": time, "text": text}


class Life(RuleBasedStateMachine):
    numbers = st.lists(st.integers(0, 124), max_size=40)

    @initialize(model=st.sampled_from(["joint", "ugtm"]))
    def create(self, model):
        self.folder = Path(tempfile.mkdtemp())
        self.store = Store.open(self.folder / "0", topics=3, window=30, model=model)
        self.kept, self.pending, self.pruned, self.forgotten = set(), set(), set(), set()
        self.history = 0
        self.ids = {}

    def teardown(self):
        if hasattr(self, "store"):
            self.store.close()
            shutil.rmtree(self.folder)

    def take(self, give, numbers):
        file = self.folder / "posts.jsonl"
        file.write_text("".join(json.dumps(life_post(number)) + "\n" for number in numbers))
        report = give(file)
        new = set(numbers) - self.kept - self.pruned - self.forgotten
        assert (report.accepted, report.duplicates) == (len(new), len(numbers) - len(new))
        self.kept |= new
        self.pending |= new
        for post_id, text in self.store.sql("SELECT post_id, text FROM posts"):
            self.ids[int(text.split("zz")[1])] = post_id

    def label_all(self):
        self.history += len(self.pending)
        self.pending.clear()

    @rule(numbers=numbers)
    def ingest(self, numbers):
        self.take(self.store.ingest, numbers)
        self.label_all()

    @rule(numbers=numbers)
    def submit(self, numbers):
        self.take(self.store.submit, numbers)

    @rule()
    def reopen(self):
        self.store.close()
        self.store = Store.open(self.store.path)

    @rule()
    def relabel(self):
        self.store.relabel()
        self.label_all()

    @precondition(lambda self: self.kept or self.pruned)
    @rule(data=st.data(), by_user=st.booleans(), prune_first=st.booleans())
    def forget(self, data, by_user, prune_first):
        if prune_first:
            self.prune(7)
        number = data.draw(st.sampled_from(sorted(self.kept | self.pruned)))
        user = life_post(number)["user"]
        doomed = (
            {n for n in self.kept | self.pruned if life_post(n)["user"] == user}
            if by_user
            else {number}
        )
        removed = self.store.forget(
            **({"user": user} if by_user else {"post_ids": [self.ids[number]]})
        )
        assert removed == len(doomed & self.kept)
        self.history -= len(doomed & self.kept - self.pending)
        for known in (self.kept, self.pending, self.pruned):
            known -= doomed
        self.forgotten |= doomed
        has_posts = any(life_post(n)["user"] == user for n in self.kept | self.pruned)
        for secret in [f"zz{n}zz" for n in doomed] + ([] if has_posts else [user]):
            assert files_holding(self.store.path, secret) == []

    @rule(month=st.integers(1, 7))
    def prune(self, month):
        before = f"2024-0{month}-01"
        old = {n for n in self.kept - self.pending if (life_post(n)["time"] or "now") < before}
        assert self.store.prune(before=before) == len(old)
        self.kept -= old
        self.pruned |= old

    @rule()
    def carry_on_from_a_backup(self):
        copy = self.folder / str(int(self.store.path.name) + 1)
        self.store.backup(copy)
        self.store.close()
        self.store = Store.open(copy)

    @invariant()
    def each_post_counts_once(self):
        statuses = [
            (life_post(n)["text"], "pending" if n in self.pending else "labelled")
            for n in self.kept
        ]
        assert sorted(self.store.sql("SELECT text, status FROM posts")) == sorted(statuses)
        assert sum(topic.size for topic in self.store.topics(retired=True)) == self.history
        assert self.store.check().problems == []

    @invariant()
    def only_carried_times_move_the_clock(self):
        if any(number % 10 > 2 for number in self.kept - self.pending):
            assert self.store.status().today <= "2024-06-28"


TestLife = Life.TestCase
TestLife.settings = settings(max_examples=25, stateful_step_count=14)
