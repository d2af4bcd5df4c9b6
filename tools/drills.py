"""Fault drills on real processes and files: kills, power cuts, damaged checkpoints, a full disk.

python tools/drills.py kill --runs 500
"""

import argparse
import errno
import json
import multiprocessing
import os
import random
import resource
import shutil
import sqlite3
import tempfile
import time
from collections import Counter
from itertools import count, takewhile
from pathlib import Path

from sqlalchemy import Engine, event

from stmstore import Post, StorageError, Store, synthetic
from stmstore.core import worker
from stmstore.ingest import planning

from views import dump


def with_stories(posts):
    """Twice, twelve authors take up a word on one day, so that there are events and alerts."""
    for first, word in ((700, "地震"), (1300, "洪水")):
        for at in range(first, first + 12):
            text, user = f"{word} {posts[at].text}", f"用户{at - first + 1:02d}"
            posts[at] = Post(text, posts[at].id, user, time=posts[first].time)
    return posts


POSTS = with_stories(list(synthetic.stream(1500, users=20)))
FORGOTTEN, PRUNED_BEFORE = "用户03", "2024-05-20"
FIRST_RELEASE = Path(__file__).parent.parent / "tests/fixtures/store-0.1.0.zip"
# A forked child starts at once, so that kills land in the work and not in the imports.
FORK = multiprocessing.get_context("fork")


def views_at(path):
    with Store.open(path, readonly=True) as store:
        return dump(store)


def post_ids(path):
    return {row[0] for row in views_at(path)["posts"]}


class Drill:
    """Each operation, and what must hold once it has been cut short and run again."""

    def __init__(self, folder, model):
        self.folder, self.store = Path(folder), Path(folder, "store")
        self.settings = {"topics": 8, "window": 400, "model": model}
        self.acknowledged, self.copy = self.folder / "acknowledged", self.folder / "copy"
        self.alerted = self.folder / "alerted"
        self.feed = self.folder / "feed.jsonl"
        lines = (
            {"id": p.id, "text": p.text, "user": p.user, "time": p.time.isoformat()}
            for p in POSTS[:900]
        )
        self.feed.write_text("".join(json.dumps(line) + "\n" for line in lines))
        self.ingest()
        self.unbroken = views_at(self.store)
        assert {alert["kind"] for alert in self.unbroken["alerts"]} == {"event", "watch"}
        self.full = self.store.rename(self.folder / "full")
        self.old = self.folder / "old"
        shutil.unpack_archive(FIRST_RELEASE, self.old)

    def create(self):
        Store.open(self.store, **self.settings).close()

    def ingest(self):
        with Store.open(self.store, **self.settings) as store:
            store.watch("disasters", ["地震", "洪水"])
            store.ingest(POSTS)

    def upgrade(self):
        Store.open(self.store).close()

    def checkpoint(self):
        """Opening with another effort, and closing after a post, each write a checkpoint."""
        for effort in (2, 1):
            with Store.open(self.store, effort=effort) as store:
                store.ingest([{"id": "extra", "text": "火锅和烧烤", "time": "2024-06-28"}])

    def follow(self):
        with (
            Store.open(self.store, **self.settings) as store,
            self.alerted.open("a", buffering=1) as alerted,
            self.acknowledged.open("a", buffering=1) as log,
            store.follow(self.feed, every=0.01, on_alert=lambda a: print(a.alert_id, file=alerted)),
        ):
            for start in range(900, len(POSTS), 10):
                store.submit(POSTS[start : start + 10])
                log.writelines(f"{post.id}\n" for post in POSTS[start : start + 10])
            deadline = time.monotonic() + 60
            while store.status().labelled < len(POSTS) or self.lost_alerts(store):
                assert time.monotonic() < deadline, "a post or an alert never came"
                time.sleep(0.01)
            assert store.alerts()

    def lost_alerts(self, store):
        delivered = set(map(int, self.alerted.read_text().split()))
        return {alert.alert_id for alert in store.alerts()} - delivered

    def relabel(self):
        with Store.open(self.store) as store:
            store.relabel()

    def forget(self):
        with Store.open(self.store) as store:
            store.forget(user=FORGOTTEN)

    def prune(self):
        with Store.open(self.store) as store:
            store.prune(before=PRUNED_BEFORE)

    def backup(self):
        if not self.copy.exists():
            with Store.open(self.store) as store:
                store.backup(self.copy)

    def prepare(self, operation):
        for stale in (self.store, self.copy):
            shutil.rmtree(stale, ignore_errors=True)
        self.acknowledged.write_text("")
        self.alerted.write_text("")
        if operation == "upgrade":
            shutil.copytree(self.old / "store", self.store)
        elif operation not in ("create", "ingest", "follow"):
            shutil.copytree(self.full, self.store)

    def verify_upgrade(self):
        frozen = json.loads((self.old / "views.json").read_text(encoding="utf-8"))
        views = views_at(self.store)
        for view in (
            "posts",
            "post_topics",
            "topics",
            "topic_words",
            "user_tag_history",
            "user_links",
        ):
            columns = len(frozen[view][0])
            assert [list(row[:columns]) for row in views[view]] == frozen[view], (
                f"the upgrade changed {view}"
            )
        with Store.open(self.store) as store:
            assert_ids_keep_meaning(store)
            assert store.check().problems == []

    def rerun_and_verify(self, operation):
        if promised := set(self.acknowledged.read_text().split("\n")[:-1]):
            assert promised <= post_ids(self.store), "an acknowledged post was lost"
        getattr(self, operation)()
        if operation == "upgrade":
            self.verify_upgrade()
            return
        kept = {
            "create": [],
            "forget": [post for post in POSTS if post.user != FORGOTTEN],
            "prune": [post for post in POSTS if post.time.isoformat() >= PRUNED_BEFORE],
        }.get(operation, POSTS)
        path = self.copy if operation == "backup" else self.store
        views, extra = views_at(path), {"extra"} if operation == "checkpoint" else set()
        assert Counter(row[0] for row in views["posts"]) == Counter(
            {post.id for post in kept} | extra
        )
        counted = self.unbroken if operation == "prune" else views
        history = sum(row["status"] == "labelled" for row in counted["posts"])
        assert {row["status"] for row in views["posts"]} <= {"labelled", "no_topic"}
        assert sum(row["posts"] for row in views["topics"]) == history, (
            "a post counts twice, or not at all"
        )
        if operation in ("ingest", "backup"):
            assert views == self.unbroken, "the result differs from an unbroken run's"
        if operation == "prune":
            for view in ("user_tag_history", "events"):
                assert views[view] == self.unbroken[view]
        if operation == "forget":
            traces = [
                post.id.encode() + post.user.encode() for post in POSTS if post.user == FORGOTTEN
            ]
            stored = b"".join(file.read_bytes() for file in path.rglob("*") if file.is_file())
            assert not any(trace in stored for trace in traces), "a forgotten post is still on disk"
        with Store.open(path) as store:
            assert store.check().problems == []
            if kept:
                assert_ids_keep_meaning(store)


def assert_ids_keep_meaning(store):
    latest = store.sql("SELECT text, topic_id FROM posts ORDER BY posted_at DESC LIMIT 100")
    agreed = sum(
        r.topic_id == row["topic_id"]
        for r, row in zip(store.infer([row["text"] for row in latest]), latest, strict=True)
    )
    assert agreed >= 80, f"the model gives only {agreed} of 100 posts their stored topic"


def in_child(work, kill_after=None):
    child = FORK.Process(target=work)
    child.start()
    child.join(kill_after)
    child.kill()
    child.join()
    return child.exitcode


OPERATIONS = (
    "ingest",
    "follow",
    "create",
    "checkpoint",
    "relabel",
    "forget",
    "prune",
    "backup",
    "upgrade",
)


def kill(drill, runs, chance):
    durations, kills = {}, Counter()
    for operation in OPERATIONS:
        drill.prepare(operation)
        started = time.monotonic()
        assert in_child(getattr(drill, operation)) == 0
        durations[operation] = time.monotonic() - started
    while kills.total() < runs:
        operation = (*OPERATIONS, "ingest", "follow")[kills.total() % (len(OPERATIONS) + 2)]
        drill.prepare(operation)
        outcome = in_child(getattr(drill, operation), chance.uniform(0, durations[operation]))
        assert outcome in (0, -9)
        kills[operation] += outcome == -9
        drill.rerun_and_verify(operation)
    return dict(kills)


def spoil(path, chance):
    content = path.read_bytes()
    cut = chance.randrange(len(content) + 1)
    path.write_bytes(content[:cut] + chance.choice([b"", chance.randbytes(len(content) - cut)]))


def each_point(runs, chance, attempt):
    """Try fault points 1, 2, ... to the operation's end, or a sample of them if `runs` is small."""
    stride = max(100 // runs, 1)
    faults = sum(1 for _ in takewhile(attempt, count(chance.randint(1, stride), stride)))
    # A short operation may end before the first point of a sample.
    return faults or int(attempt(1))


def power(drill, runs, chance):
    """At each sync, every file not yet synced is cut short or scrambled, and the process dies."""

    def cut_power_at(point, operation):
        durable = {file.stat().st_ino for file in drill.folder.rglob("*")}
        calls, sync = count(1), os.fsync

        def fsync(handle):
            if next(calls) < point:
                durable.add(os.fstat(handle).st_ino)
                return sync(handle)
            for file in [file for file in drill.folder.rglob("*") if file.is_file()]:
                if file.name.endswith("-wal"):
                    # SQLite syncs each commit itself, so only a torn tail is at risk.
                    with file.open("ab") as wal:
                        wal.write(chance.randbytes(5000))
                elif file.name.endswith("-shm") or (
                    file.stat().st_ino not in durable and file != drill.store / "store.db"
                ):
                    spoil(file, chance)
            return os._exit(9)

        os.fsync = fsync
        getattr(drill, operation)()

    def attempt(operation, point):
        drill.prepare(operation)
        outcome = in_child(lambda: cut_power_at(point, operation))
        assert outcome in (0, 9)
        drill.rerun_and_verify(operation)
        return outcome == 9

    return {
        name: each_point(runs, chance, lambda point, name=name: attempt(name, point))
        for name in OPERATIONS
        if name != "follow"
    }


def damage(drill, runs, chance):
    """Each checkpoint file damaged, each missing, and then all missing."""
    files = [file.relative_to(drill.full) for file in sorted(drill.full.glob("checkpoints/*/*"))]
    faults = [
        (file, fault) for file in files for fault in (Path.unlink, lambda path: spoil(path, chance))
    ]
    faults = [*chance.sample(faults, min(runs, len(faults))), ("checkpoints", shutil.rmtree)]
    for file, fault in faults:
        drill.prepare("damage")
        fault(drill.store / file)
        with Store.open(drill.store) as store:
            assert_ids_keep_meaning(store)
            assert store.check(repair=True).ok
        assert views_at(drill.store)["posts"] == drill.unbroken["posts"]
    return {"faults": len(faults)}


def disk(drill, runs, chance):
    """The disk fills at each write in turn: a statement that writes, a commit, or a file's sync."""

    def fill_at(point, operation):
        writes, sync = count(1), os.fsync

        def statement(connection, cursor, sql, *_):
            if not sql.startswith(("SELECT", "WITH", "PRAGMA", "BEGIN")):
                commit(connection)

        def commit(connection):
            if connection.connection.driver_connection.in_transaction and next(writes) >= point:
                raise sqlite3.OperationalError("database or disk is full")

        def fsync(handle):
            if next(writes) >= point:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            sync(handle)

        event.listen(Engine, "before_cursor_execute", statement)
        event.listen(Engine, "commit", commit)
        os.fsync = fsync
        fail_clearly(operation)

    def cap_files_at(size, operation):
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))
        fail_clearly(operation)

    def fail_clearly(operation):
        try:
            getattr(drill, operation)()
        except StorageError:
            os._exit(28)

    def attempt(operation, fault, point):
        drill.prepare(operation)
        outcome = in_child(lambda: fault(point, operation))
        assert outcome in (0, 28), f"{operation} did not fail clearly at {point}"
        drill.rerun_and_verify(operation)
        return outcome == 28

    return {
        name: each_point(runs, chance, lambda point, name=name: attempt(name, fill_at, point))
        + each_point(
            runs, chance, lambda point, name=name: attempt(name, cap_files_at, 40_000 * point)
        )
        for name in OPERATIONS
        if name != "follow"
    }


def main():
    drills = {drill.__name__: drill for drill in (kill, power, damage, disk)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("drill", choices=drills)
    parser.add_argument(
        "--runs", type=int, default=500, help="kills; the others try every point from 100 up"
    )
    parser.add_argument("--model", default="joint")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    # Frequent checkpoints, so that a short run has both them and batches to replay.
    planning.CHECKPOINT_POSTS = 300
    # Its batches are small, and must still overlap as a large import's do.
    worker.WORTH_A_THREAD = 50
    with tempfile.TemporaryDirectory() as folder:
        drill = Drill(folder, options.model)
        print(
            options.drill,
            "passed:",
            drills[options.drill](drill, options.runs, random.Random(options.seed)),
        )


if __name__ == "__main__":
    main()
