"""Long and large runs: growth, a million users, a wide model, a soak, and reopening.

python tools/scale.py DATA growth users wide soak reopening

Each part runs in a process of its own, so that its peak memory is its own. Linux only.
"""

import multiprocessing
import os
import resource
import sqlite3
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import closing
from functools import wraps
from itertools import islice, product
from pathlib import Path

import numpy as np

from stmstore import Store
from stmstore.synthetic import SUBJECTS

import corpora
from corpora import seconds

FORK = multiprocessing.get_context("fork")
CHINESE = np.array([word for words in SUBJECTS.values() for word in words.split()])
SYLLABLES = ["".join(letters) for letters in product("bcdfgklmnprstvz", "aeiou")]


def isolated(part):
    @wraps(part)
    def run(options):
        ours, theirs = FORK.Pipe()

        def work():
            with tempfile.TemporaryDirectory() as folder:
                theirs.send(list(part(options, Path(folder))))

        child = FORK.Process(target=work)
        child.start()
        theirs.close()
        rows = ours.recv()
        child.join()
        return [["Measure", "Result"], *rows]

    return run


def peak_memory():
    return ["peak memory", f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:,.0f} MB"]


def disk_beyond_text(folder):
    size = sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())
    with closing(sqlite3.connect(folder / "store.db")) as plain:
        text, posts = plain.execute(
            "SELECT sum(length(CAST(text AS BLOB))), count(*) FROM posts"
        ).fetchone()
    return ["disk beyond the text", f"{(size - text) / posts:.0f} bytes a post"]


def memory_now():
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() / 2**20


def spell(number):
    return "q" + "".join(SYLLABLES[number // 75**place % 75] for place in range(4))


def synthetic(posts, user_of=None):
    """Posts of nine words on 64 subjects, 5,000 a day. New words and users never stop coming."""
    chance = np.random.default_rng(0)
    for start in range(0, posts, 10_000):
        subjects = chance.integers(64, size=10_000)
        own = (subjects[:, None] * 2000 + chance.zipf(1.3, (10_000, 6)) % 2000).tolist()
        fresh = (200_000 + start // 4 + chance.integers(20_000, size=10_000)).tolist()
        chinese = CHINESE[
            subjects[:, None] % 8 * 14 + chance.integers(14, size=(10_000, 2))
        ].tolist()
        authors = (
            (chance.random(10_000) ** 2 * (1000 + start // 10) // 64 * 64 + subjects)
            .astype(int)
            .tolist()
        )
        for row in range(10_000):
            number = start + row
            post = {
                "id": str(4 * 10**15 + number),
                "user": f"user{authors[row]}",
                "time": 1.5e9 + number * 17.28,
            }
            post["text"] = (
                "的".join(chinese[row]) + "，" + " ".join(map(spell, [*own[row], fresh[row]]))
            )
            yield user_of(number, post) if user_of else post


def in_tenths(store, posts, total):
    """The rate of each tenth. Posts are made beforehand, 50,000 at a time, which is not timed."""
    rates = []
    for _ in range(10):
        spent = 0
        for done in range(0, total // 10, 50_000):
            spent += seconds(store.ingest, list(islice(posts, min(50_000, total // 10 - done))))
        rates.append(total / 10 / spent)
    return [
        "posts/s: second tenth, last tenth",
        f"{rates[1]:,.0f}, {rates[-1]:,.0f} ({rates[-1] / rates[1]:.0%})",
    ]


@isolated
def growth(options, folder):
    with Store.open(folder) as store:
        yield in_tenths(store, synthetic(options.posts), options.posts)
        yield peak_memory()
        topic = store.topics()[0].id
    with closing(sqlite3.connect(folder / "store.db")) as plain:
        (users,) = plain.execute("SELECT count(DISTINCT user_id) FROM posts").fetchone()
        yield ["posts, users", f"{options.posts:,}, {users:,}"]
        yield disk_beyond_text(folder)
        queries = {
            "a topic's latest posts": f"posts WHERE topic_id = {topic} "
            "ORDER BY posted_at DESC LIMIT 20",
            "the topic list": "topics",
            "a topic's trend": f"topic_days WHERE topic_id = {topic}",
        }
        # The lower the number, the busier the user: user1 is among the very busiest.
        for user in ("user1", "user257", "user10001"):
            posts = plain.execute(
                "SELECT count(*) FROM posts WHERE user_id = ?", [user]
            ).fetchone()[0]
            if not posts:
                continue
            queries[f"tag history, user with {posts:,} posts"] = (
                f"user_tag_history WHERE user_id = '{user}'"
            )
            queries[f"tags, user with {posts:,} posts"] = f"user_tags WHERE user_id = '{user}'"
        for name, query in queries.items():
            times = []
            for _ in range(5):
                started = time.perf_counter()
                rows = plain.execute(f"SELECT * FROM {query}").fetchall()
                times.append(1000 * (time.perf_counter() - started))
            assert rows
            yield [
                f"{name} ({len(rows):,} rows)",
                f"{np.median(times):.1f} ms; {times[0]:.1f} the first time",
            ]


@isolated
def users(options, folder):
    def one_each(number, post):
        return {
            **post,
            "user": f"user{number}",
            "text": post["text"] + " #shared" * (number % 10 == 0),
        }

    with Store.open(folder, model="ugtm") as store:
        yield in_tenths(store, synthetic(1_000_000, one_each), 1_000_000)
    yield peak_memory()


@isolated
def wide(options, folder):
    with Store.open(folder, topics=500, window=1_000_000) as store:
        yield in_tenths(store, synthetic(1_100_000), 1_100_000)
        window = store._models().load_engine().model.window
        yield ["words in the window", f"{len(window.words):,}"]
    yield peak_memory()


def read_until(path, stop, tally):
    with Store.open(path, readonly=True) as store:
        while not stop.wait(0.02):
            assert store.topics()
            assert store.infer("火锅")
            store.user_tags("user1")
            with tally.get_lock():
                tally.value += 1


@isolated
def soak(options, folder):
    """8 threads submit 1,000 posts a second singly to a full window, while 2 processes read."""
    posts = synthetic(110_000 + 1000 * options.seconds)
    with Store.open(folder) as store:
        store.ingest(islice(posts, 110_000))
    stop, tally, due, delays, errors, memory = FORK.Event(), FORK.Value("i"), {}, [], [], []
    readers = [FORK.Process(target=read_until, args=(folder, stop, tally)) for _ in range(2)]
    for reader in readers:
        reader.start()
    waiting = list(islice(posts, 1000 * options.seconds))

    def submit(first):
        for number in range(first, len(waiting), 8):
            # A delay counts from when the post was due, so falling behind cannot hide.
            due[waiting[number]["id"]] = moment = started + number / 1000
            time.sleep(max(moment - time.monotonic(), 0))
            try:
                store.submit(waiting[number])
            except Exception as error:
                errors.append(error)

    def on_batch(batch):
        delays.extend(time.monotonic() - due.pop(post.post_id) for post in batch)
        memory.append(memory_now())

    with Store.open(folder) as store, store.follow(on_batch=on_batch):
        store.infer("火锅")
        started, threads = (
            time.monotonic(),
            [threading.Thread(target=submit, args=(n,)) for n in range(8)],
        )
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        while store.status().pending:
            time.sleep(0.1)
    stop.set()
    for reader in readers:
        reader.join()
    yield [
        "posts labelled, errors",
        f"{len(delays):,}, {len(errors) + sum(reader.exitcode != 0 for reader in readers)}",
    ]
    yield ["rounds of reading", f"{tally.value:,}"]
    yield [
        "seconds to a label: median, 99th percentile",
        "{:.2f}, {:.2f}".format(*np.percentile(delays, [50, 99])),
    ]
    yield [
        "memory in each fifth, MB",
        ", ".join(f"{np.median(part):.0f}" for part in np.array_split(memory, 5)),
    ]


@isolated
def reopening(options, folder):
    """From starting Python to the first label, on Weibo posts. A kill leaves most to replay."""
    posts = corpora.load(options.data, "weibo_timelines")
    script = "import os, sys, stmstore; stmstore.Store.open(sys.argv[1]).infer('火锅'); os._exit(0)"

    def reopen():
        return (
            f"{seconds(subprocess.run, [sys.executable, '-c', script, folder], check=True):.2f} s"
        )

    def ingest_and_die():
        from stmstore.ingest.planning import CHECKPOINT_POSTS

        Store.open(folder).ingest(posts[500_000 : 500_000 + CHECKPOINT_POSTS - 1])
        os._exit(9)

    with Store.open(folder) as store:
        store.ingest(posts[:500_000])
    yield disk_beyond_text(folder)
    yield ["500,000 posts, after a clean close", reopen()]
    child = FORK.Process(target=ingest_and_die)
    child.start()
    child.join()
    yield ["after a kill", reopen()]


if __name__ == "__main__":
    parser = corpora.parser(__doc__)
    parser.add_argument("--posts", type=int, default=5_000_000, help="for growth")
    parser.add_argument("--seconds", type=int, default=300, help="for soak")
    corpora.run(parser, (growth, users, wide, soak, reopening))
