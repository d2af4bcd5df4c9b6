"""Compare this checkout with another: do they store the same rows, and how fast?

git worktree add ../before REVISION
python tools/compare.py DATA ../before rows speed
"""

import json
import statistics
import subprocess
import sys
from pathlib import Path

import corpora

HERE = Path(__file__).resolve().parent.parent
# Each corpus, how many of its last posts, and the number of topics.
CORPORA = {
    "zh_thucnews": (None, 40),
    "zh_nlpcc2017": (None, 40),
    "en_congress2016": (None, 50),
    "weibo_timelines": (50_000, 50),
}
# The paper preset makes 100,000 draws for each post, so it gets the first few thousand.
PAPER_POSTS = 3000
# Days are left out, since a post with no time takes the day of the run.
QUERIES = [
    "SELECT post_id, keywords, topic_id, probability FROM posts",
    "SELECT * FROM post_topics",
    "SELECT topic_id, words, posts, retired FROM topics",
    "SELECT * FROM topic_words",
    "SELECT user_id, tag, topic_id, weight, posts FROM user_tag_history",
    "SELECT * FROM user_topics",
    "SELECT * FROM user_links",
    "SELECT * FROM user_influences",
]

# It runs inside either checkout, so it uses only the public interface.
RUN = """
import hashlib, json, sys, tempfile, time
from stmstore import Store
posts, settings, queries, more = json.load(sys.stdin)
with tempfile.TemporaryDirectory() as folder, Store.open(folder, **settings) as store:
    store.ingest(posts[:300])
with tempfile.TemporaryDirectory() as folder:
    started = time.perf_counter()
    with Store.open(folder, **settings) as store:
        store.ingest(posts[: len(posts) - more])
    seconds = time.perf_counter() - started
    digest = hashlib.blake2b(digest_size=6)
    with Store.open(folder) as store:
        for start in range(len(posts) - more, len(posts), 100):
            store.ingest(posts[start : start + 100])
        steps = [lambda: None, store.relabel] if queries else []
        for step in steps:
            step()
            digest.update(repr([sorted(map(repr, store.sql(query))) for query in queries]).encode())
            digest.update(repr(store.infer(posts[:500])).encode())
print(json.dumps({"seconds": seconds, "digest": digest.hexdigest()}))
"""


def posts_of(options, name):
    last, _ = CORPORA[name]
    posts = corpora.load(options.data, name)[-(last or 0) :]
    fields = ("id", "text", "user", "time")
    return [{field: post[field] for field in fields if field in post} for post in posts]


def run_in(checkout, posts, settings, queries=(), more=0):
    """The last `more` posts come in small calls, after a reopening."""
    job = json.dumps([posts, settings, queries, more])
    command = [sys.executable, "-c", RUN]
    done = subprocess.run(
        command, cwd=checkout, input=job, stdout=subprocess.PIPE, text=True, check=True
    )
    return json.loads(done.stdout)


def rows(options):
    yield ["Corpus", "Settings", "Other", "This", "Same"]
    for name, (_, topics) in CORPORA.items():
        posts = posts_of(options, name)
        cases = [
            ({"model": "joint"}, posts),
            ({"model": "ugtm"}, posts),
            ({"model": "joint", "window": 10_000}, posts[:30_000]),
            ({"model": "ugtm", "window": 10_000}, posts[:30_000]),
            ({"preset": "paper", "window": 1000, "effort": 0.1}, posts[:PAPER_POSTS]),
        ]
        for settings, part in cases:
            other, this = (
                run_in(checkout, part, {"topics": topics, **settings}, QUERIES, more=1000)["digest"]
                for checkout in (options.other, HERE)
            )
            yield [name, settings, other, this, "yes" if other == this else "NO"]


def speed(options):
    yield ["Corpus", "Model", "Other, posts/s", "This, posts/s", "Median ratio of the turns"]
    for name, (_, topics) in CORPORA.items():
        posts = posts_of(options, name)
        for model in options.models.split(","):
            settings = {"topics": topics, "model": model}
            turns = [
                [run_in(checkout, posts, settings)["seconds"] for checkout in (options.other, HERE)]
                for _ in range(options.turns)
            ]
            rates = [
                round(len(posts) / statistics.median(side)) for side in zip(*turns, strict=True)
            ]
            yield [name, model, *rates, statistics.median(other / this for other, this in turns)]


if __name__ == "__main__":
    arguments = corpora.parser(__doc__)
    arguments.add_argument("other", type=Path, help="the other checkout")
    arguments.add_argument("--turns", type=int, default=5)
    arguments.add_argument("--models", default="joint,ugtm")
    corpora.run(arguments, [rows, speed])
