"""Topic and hashtag quality on the benchmark corpora, with defaults but for the number of topics.

python tools/quality.py DATA steady young drift others timelines hashtags --peers
"""

import json
import tempfile
from collections import Counter, defaultdict
from contextlib import contextmanager

import numpy as np

from stmstore import Store
from stmstore.evaluation import nmi, purity, svm_accuracy
from stmstore.text.cleaning import clean

import corpora

SCORED = 10_000


@contextmanager
def scratch(**settings):
    with tempfile.TemporaryDirectory() as folder, Store.open(folder, **settings) as store:
        yield store


def mixtures_of(store, posts):
    sql = (
        "SELECT post_id, topic_id, probability "
        "FROM json_each(?) CROSS JOIN post_topics ON post_id = value"
    )
    found = defaultdict(dict)
    for post_id, topic, probability in store.sql(
        f"{sql} ORDER BY rank", [json.dumps([post["id"] for post in posts])]
    ):
        found[post_id][topic] = probability
    return [found[post["id"]] for post in posts]


def scores(posts, mixtures):
    """NMI, purity and accuracy. A mixture is a row of shares, or a mapping with the best first."""
    if isinstance(mixtures, list):
        clusters = [next(iter(mixture), None) for mixture in mixtures]
        topics = sorted({topic for mixture in mixtures for topic in mixture})
        mixtures = np.array([[mixture.get(topic, 0) for topic in topics] for mixture in mixtures])
    else:
        clusters = np.where(mixtures.any(axis=1), mixtures.argmax(axis=1), -1).tolist()
    classes = [post["label"] for post in posts]
    # With hundreds of classes, the SVM would take hours on tomotopy's dense mixtures.
    accuracy = svm_accuracy(mixtures, classes) if len(set(classes)) < 100 else np.nan
    return [nmi(classes, clusters), purity(classes, clusters), accuracy]


def ours(posts, seeds, scored=None, call=None, **settings):
    """Mean scores and topic ids. With `call`, posts come that many at a time, as first labelled."""
    runs, last = [], slice(-scored if scored else None, None)
    for seed in seeds:
        with scratch(seed=seed, **settings) as store:
            mixtures = []
            for start in range(0, len(posts), call or len(posts)):
                part = posts[start : start + (call or len(posts))]
                store.ingest(part)
                mixtures += mixtures_of(store, part)
            ids = {next(iter(mixture), 0) for mixture in mixtures} | {
                t.id for t in store.topics(retired=True)
            }
            runs.append([*scores(posts[last], mixtures[last]), len(ids - {0})])
    *means, ids = np.mean(runs, axis=0).tolist()
    return [*means, round(ids)]


def tomotopy(posts, options, topics, scored=None):
    import peers

    last, texts = slice(-scored if scored else None, None), [post["text"] for post in posts]
    runs = [
        scores(posts[last], peers.tomotopy_pipeline(texts, topics, seed)[last])
        for seed in options.seeds
    ]
    return [*np.mean(runs, axis=0).tolist(), topics]


HEADER = ["Corpus", "Run", "NMI", "Purity", "Accuracy", "Topic ids"]


def steady(options):
    yield HEADER
    for name in ("zh_thucnews", "zh_nlpcc2017"):
        posts = corpora.load(options.data, name)
        yield [name, "file", *ours(posts, options.seeds, SCORED, topics=40)]
        yield [name, "live", *ours(posts, options.seeds, SCORED, 200, topics=40)]
        yield [
            name,
            "live, window of a quarter",
            *ours(posts, options.seeds, SCORED, 200, topics=40, window=len(posts) // 4),
        ]
        if options.peers:
            yield [name, "tomotopy", *tomotopy(posts, options, 40, SCORED)]


def young(options):
    yield HEADER
    posts = corpora.load(options.data, "zh_thucnews")
    yield ["first 10,000", "file", *ours(posts[:10_000], options.seeds, topics=40)]
    if options.peers:
        yield ["first 10,000", "tomotopy", *tomotopy(posts[:10_000], options, 40)]
    yield ["first 2,000", "file", *ours(posts[:2000], options.seeds, topics=40)]
    runs = []
    for seed in options.seeds:
        with tempfile.TemporaryDirectory() as folder:
            for start in range(0, 2000, 100):
                with Store.open(folder, topics=40, seed=seed) as store:
                    for post in posts[start : start + 100]:
                        store.ingest([post])
                    mixtures, ids = (
                        mixtures_of(store, posts[:2000]),
                        len(store.topics(retired=True)),
                    )
            runs.append([*scores(posts[:2000], mixtures), ids])
    *means, ids = np.mean(runs, axis=0).tolist()
    yield ["first 2,000", "one at a time, 20 restarts", *means, round(ids)]


def drift(options):
    yield HEADER
    posts = corpora.load(options.data, "en_crisislex26")
    yield ["en_crisislex26", "file", *ours(posts, options.seeds)]
    yield ["en_crisislex26", "live", *ours(posts, options.seeds, call=200)]
    if options.peers:
        yield ["en_crisislex26", "tomotopy", *tomotopy(posts, options, 50)]


def others(options):
    yield HEADER
    for name, topics in (
        ("mstream_tweets_t", 50),
        ("mstream_tweets_t", 300),
        ("sttm_searchsnippets", 50),
    ):
        posts = corpora.load(options.data, name)
        yield [name, f"file, {topics} topics", *ours(posts, options.seeds, topics=topics)]
        if options.peers:
            yield [name, "tomotopy", *tomotopy(posts, options, topics)]


def timelines(options):
    """Births when whole timelines arrive one user after another."""
    yield ["Order", "Users", "Posts", "Topic ids"]
    by_user = defaultdict(list)
    for post in corpora.load(options.data, "weibo_timelines"):
        by_user[post["user"]].append(post)
    users = sorted(by_user)[::3]
    for order, parts in (
        ("by time", [[p for user in users for p in by_user[user]]]),
        ("user after user", map(by_user.get, users)),
    ):
        with scratch() as store:
            for part in parts:
                store.ingest(part)
            yield [order, len(users), store.status().posts, len(store.topics(retired=True))]


def hashtags(options):
    """Each of the last tenth of posts that has hashtags is asked about, without them, unseen."""
    yield ["Corpus", "Suggestions", "Right in 1", "Right in 5"]
    for name, size in (("en_congress2016", 0), ("weibo_timelines", 150_000)):
        posts = corpora.load(options.data, name)[-size:]
        cleaned, first = clean([post["text"] for post in posts]), len(posts) * 9 // 10
        by_user, right, asked = defaultdict(Counter), defaultdict(Counter), 0
        with scratch() as store:
            for start, end in [
                (0, first),
                *((at, at + 1000) for at in range(first, len(posts), 1000)),
            ]:
                lately = Counter(
                    tag for tags in cleaned.hashtags[max(start - 2000, 0) : start] for tag in tags
                )
                for index, post in enumerate(posts[start:end] if start else (), start):
                    text, truth = cleaned.texts[index], cleaned.hashtags[index]
                    if truth:
                        for tag in sorted(truth, key=len, reverse=True):
                            text = text.replace(f"#{tag}", " ").replace(f"\x03{tag}\x03", " ")
                        asked += 1
                        for method, offered in {
                            "stmstore": store.suggest_hashtags(text, user=post["user"]),
                            "the user's commonest": by_user[post["user"]].most_common(5),
                            "the commonest now": lately.most_common(5),
                        }.items():
                            for top in (1, 5):
                                right[method][top] += any(tag in truth for tag, _ in offered[:top])
                store.ingest(posts[start:end])
                for post, tags in zip(posts[start:end], cleaned.hashtags[start:end], strict=True):
                    by_user[post["user"]].update(tags)
        yield from (
            [name, method, hits[1] / asked, hits[5] / asked] for method, hits in right.items()
        )


if __name__ == "__main__":
    parser = corpora.parser(__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--peers", action="store_true", help="add tomotopy's rows")
    corpora.run(parser, (steady, young, drift, others, timelines, hashtags))
