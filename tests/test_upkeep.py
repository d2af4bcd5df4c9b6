import shutil
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

from stmstore import Post, Store, StoreError

from helpers import POSTS, ROOT, column, python
from views import dump

SECRETS = [
    Post(
        f"#zzsecrettag zzsecretword zzsecret{n} @用户01", f"zzsecretid{n}", "zzsecretuser", "zzsecretname", "2024-06-28"
    )
    for n in range(40)
]


def holds_a_secret(folder):
    spellings = (b"zzsecret", b"zzsecret".hex().encode())
    return [
        path.name for path in folder.rglob("*") if path.is_file() and any(s in path.read_bytes() for s in spellings)
    ]


@pytest.mark.parametrize("model", ["joint", "ugtm"])
@pytest.mark.parametrize("whom", [{"user": "zzsecretuser"}, {"post_ids": [post.id for post in SECRETS]}])
def test_forget_leaves_no_trace_and_an_import_does_not_undo_it(tmp_path, model, whom):
    with Store.open(tmp_path, topics=8, window=500, model=model) as store:
        store.ingest(POSTS[::5])
        store.ingest(SECRETS[:-1])
        store.submit(SECRETS[-1])
        assert store.forget(**whom) == 40
        assert holds_a_secret(tmp_path) == []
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
    assert all(after[view] == views[view] for view in ("topic_days", "user_tag_history", "user_tags"))
    assert sorted(row[3:6] for row in after["topics"]) == sorted(row[3:6] for row in views["topics"])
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
    [("kill", 20, "joint"), ("kill", 10, "ugtm"), ("power", 12, "joint"), ("damage", 6, "joint"), ("disk", 4, "joint")],
)
def test_drill(drill, runs, model):
    assert "passed" in python(ROOT / "tools/drills.py", drill, "--runs", runs, "--model", model).stdout


class Life(RuleBasedStateMachine):
    posts = st.lists(st.integers(0, 124).map(lambda n: POSTS[40 * n]), max_size=40)

    @initialize(model=st.sampled_from(["joint", "ugtm"]))
    def create(self, model):
        self.folder = Path(tempfile.mkdtemp())
        self.store = Store.open(self.folder / "0", topics=3, window=30, model=model)
        self.kept, self.pending, self.gone, self.pruned = {}, set(), set(), 0

    def teardown(self):
        if hasattr(self, "store"):
            self.store.close()
            shutil.rmtree(self.folder)

    def take(self, report, posts):
        new = {post.id: post for post in posts if post.id not in self.kept and post.id not in self.gone}
        assert (report.accepted, report.duplicates) == (len(new), len(posts) - len(new))
        self.kept |= new
        self.pending |= new.keys()

    def drop(self, removed, ids):
        assert removed == len(ids)
        self.kept = {post_id: post for post_id, post in self.kept.items() if post_id not in ids}
        self.pending -= ids
        self.gone |= ids

    @rule(posts=posts)
    def ingest(self, posts):
        self.take(self.store.ingest(posts), posts)
        self.pending.clear()

    @rule(posts=posts)
    def submit(self, posts):
        self.take(self.store.submit(posts), posts)

    @rule()
    def reopen(self):
        self.store.close()
        self.store = Store.open(self.store.path)

    @rule()
    def relabel(self):
        self.store.relabel()
        self.pending.clear()

    @rule(post=st.integers(0, 124).map(lambda n: POSTS[40 * n]), by_user=st.booleans())
    def forget(self, post, by_user):
        ids = {p.id for p in self.kept.values() if (p.user == post.user if by_user else p.id == post.id)}
        self.drop(self.store.forget(**({"user": post.user} if by_user else {"post_ids": [post.id]})), ids)

    @rule(month=st.integers(1, 7))
    def prune(self, month):
        ids = {post.id for post in self.kept.values() if post.time.month < month} - self.pending
        self.drop(self.store.prune(before=f"2024-0{month}-01"), ids)
        self.pruned += len(ids)

    @rule()
    def carry_on_from_a_backup(self):
        copy = self.folder / str(int(self.store.path.name) + 1)
        self.store.backup(copy)
        self.store.close()
        self.store = Store.open(copy)

    @invariant()
    def each_post_counts_once(self):
        statuses = {post_id: "pending" if post_id in self.pending else "labelled" for post_id in self.kept}
        assert dict(map(tuple, self.store.sql("SELECT post_id, status FROM posts"))) == statuses
        assert (
            sum(topic.size for topic in self.store.topics(retired=True))
            == len(self.kept) - len(self.pending) + self.pruned
        )
        assert self.store.check().problems == []


TestLife = Life.TestCase
TestLife.settings = settings(max_examples=25, stateful_step_count=14)
