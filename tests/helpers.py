import json
import os
import random
import subprocess
import sys
import time
from datetime import date, timedelta
from itertools import chain
from pathlib import Path

from stmstore import synthetic
from stmstore.arrays.bags import Bags
from stmstore.models.batch import Batch, Fit, WarmStart

ROOT = Path(__file__).parent.parent
POSTS = list(synthetic.stream(5000, users=40))


def column(store, sql, *parameters):
    return [row[0] for row in store.sql(sql, parameters)]


def python(*arguments, check=True, env=(), timeout=300, **options):
    done = subprocess.run(
        [sys.executable, *map(str, arguments)],
        capture_output=True,
        encoding="utf-8",
        timeout=timeout,
        env={**os.environ, "PYTHONUTF8": "1", **dict(env)},
        check=False,
        **options,
    )
    assert not check or done.returncode == 0, done.stdout + done.stderr
    return done


def cli(*arguments, **options):
    return python("-m", "stmstore", *arguments, **options)


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)


def json_lines(posts):
    records = (
        {"id": p.id, "text": p.text, "user": p.user, "time": p.time.isoformat()} for p in posts
    )
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)


def planted(subjects, posts, seed=0, length=6, first=0, day="2024-01-01", users=50):
    """Synthetic posts, each with words of one subject: subject "ab" has words abw0 to abw29."""
    chance = random.Random(seed)
    for number in range(first, first + posts):
        subject = chance.choice(subjects)
        text = " ".join(f"{subject}w{word}" for word in chance.sample(range(30), length))
        yield {
            "id": f"{subject}-{number}",
            "text": text,
            "time": day,
            "user": f"u{chance.randrange(users)}",
        }


def subjects_and_topics(store):
    rows = store.sql("SELECT post_id, topic_id FROM posts")
    return [post_id.split("-")[0] for post_id, _ in rows], [topic for _, topic in rows]


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def files_holding(folder, secret):
    """Checkpoints spell small arrays in hex, and keywords are in lower case."""
    spellings = {secret.encode(), secret.lower().encode(), secret.encode().hex().encode()}
    files = (path for path in folder.rglob("*") if path.is_file())
    return [
        path.name for path in files if any(spelling in path.read_bytes() for spelling in spellings)
    ]


def labelled(store, posts):
    """Wait until exactly this many posts have labels."""
    wait_until(lambda: store.status().labelled >= posts)
    assert store.status().posts == posts


def batch_of(posts, day=0):
    """Posts from `planted` as a model takes them. A word that starts with # is also a hashtag."""
    posts = list(posts)
    words = [post["text"].split() for post in posts]
    batch = Batch.of(Bags.of(words), [post["user"] for post in posts])
    hashtags = Bags.of([[word for word in post if word.startswith("#")] for post in words])
    return batch._replace(days=batch.days + day, hashtags=hashtags)


def learn(model, batch):
    return model.finish(model.sample(model.admit(batch)))


def fitted(model, batch):
    model.finish(model.sample(model.warm_start(batch, WarmStart(Fit.REFIT))))
    return model


def day(number):
    return str(date(2024, 3, 1) + timedelta(number))


def chatter(days):
    """300 synthetic posts a day, in which nothing happens."""
    subjects = [f"s{letter}" for letter in "abcdefgh"]
    for number in range(days):
        yield from planted(subjects, 300, seed=number, first=300 * number, day=day(number))


def story(word, day_number, posts):
    """Synthetic posts with one word in common, each in its own author's own words."""
    return [
        post | {"text": f"{word} {post['text']}", "user": f"witness{number}"}
        for number, post in enumerate(
            planted([word], posts, day_number, 3, 1000 * day_number, day(day_number))
        )
    ]


def with_story(*stories):
    """20 days of chatter, with these posts spread among those of their days."""
    posts = [*chatter(20), *chain(*stories)]
    random.Random(0).shuffle(posts)
    return sorted(posts, key=lambda post: post["time"])
