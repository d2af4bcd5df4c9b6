"""Topics on real social posts and on small files, with defaults but for the number of topics.

python tools/social.py DATA subjects steadiness small --peers
"""

import csv
import json
from collections import Counter, defaultdict
from itertools import combinations, groupby

import numpy as np

from stmstore.evaluation import nmi

import corpora
from quality import scratch

SINCE = "2019-07-01"
SURE = 0.7
ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


def weibo(options):
    return [p for p in corpora.load(options.data, "weibo_timelines") if p["time"] >= SINCE]


def table(options, name):
    with (options.data / f"{name}.tsv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, delimiter="\t"))


def by_day(posts):
    return [list(day) for _, day in groupby(posts, lambda post: post["time"][:10])]


def first_labels(store, calls):
    """Each post's (topic, probability), as it was when its call returned."""
    sql = "SELECT post_id, topic_id, probability FROM json_each(?) JOIN posts ON post_id = value"
    labels = {}
    for posts in calls:
        store.ingest(posts)
        rows = store.sql(sql, [json.dumps([post["id"] for post in posts])])
        labels |= {post_id: (topic, probability) for post_id, topic, probability in rows}
    return labels


def fits(subjects, topics):
    """For each post: 1 if its subject is the commonest among its topic's others. Ties share it."""
    tally = defaultdict(Counter)
    for subject, topic in zip(subjects, topics, strict=True):
        tally[topic][subject] += subject != "none" and topic is not None

    def fit(subject, topic):
        others = tally[topic] - Counter([subject])
        most = max(others.values(), default=0)
        return 1 / list(others.values()).count(most) if most and others[subject] == most else 0

    return np.array(list(map(fit, subjects, topics, strict=True)))


def subject_scores(sample, labels):
    subjects = [row["subject"] for row in sample]
    topics, probabilities = zip(*(labels[row["post_id"]] for row in sample), strict=True)
    fit = fits(subjects, topics)
    precision = fit.sum() / sum(topic is not None for topic in topics)
    recall = fit.sum() / sum(subject != "none" for subject in subjects)
    is_sure = np.array([(probability or 0) >= SURE for probability in probabilities])
    given = [probability for topic, probability in labels.values() if topic is not None]
    return [
        precision,
        recall,
        2 * precision * recall / (precision + recall),
        1 - len(given) / len(labels),
        np.mean(np.array(given) >= SURE),
        fit[is_sure].mean(),
    ]


def subjects(options):
    yield ["Run", "Precision", "Recall", "Subject F", "No topic", "Sure labels", "Of which fit"]
    posts, sample = weibo(options), table(options, "weibo_subjects")
    for name, calls, model in (
        ("file", [posts], "joint"),
        ("live", by_day(posts), "joint"),
        ("file, ugtm", [posts], "ugtm"),
    ):
        runs = []
        for seed in options.seeds:
            with scratch(seed=seed, model=model) as store:
                runs.append(subject_scores(sample, first_labels(store, calls)))
        yield [name, *np.mean(runs, axis=0).tolist()]
    if options.peers:
        import peers

        runs = []
        for seed in options.seeds:
            mixtures = peers.tomotopy_pipeline([post["text"] for post in posts], 50, seed)
            labels = {
                post["id"]: (row.argmax(), row.max()) if row.any() else (None, None)
                for post, row in zip(posts, mixtures, strict=True)
            }
            runs.append(subject_scores(sample, labels))
        yield ["tomotopy", *np.mean(runs, axis=0).tolist()]


def steadiness(options):
    yield ["A first relabel moves", "A second moves", "NMI between seeds"]
    posts, runs, moved = weibo(options), [], []
    for seed in options.seeds:
        with scratch(seed=seed) as store:
            labels = first_labels(store, [posts])
            runs.append([labels[post["id"]][0] for post in posts])
            moved.append([store.relabel() / len(posts) for _ in range(2)])
    agreement = np.mean([nmi(first, second) for first, second in combinations(runs, 2)])
    yield [*np.mean(moved, axis=0).tolist(), float(agreement)]


class RememberedEncoder:
    """Spares each seed the minutes that encoding takes."""

    def __init__(self):
        from sentence_transformers import SentenceTransformer

        self._model, self._known = SentenceTransformer(ENCODER), {}

    def encode(self, texts):
        new = [text for text in texts if text not in self._known]
        self._known.update(zip(new, self._model.encode(new), strict=True))
        return [self._known[text] for text in texts]


def small(options):
    yield ["Corpus", "Posts", "NMI", *(["With the encoder"] if options.encoder else [])]
    encoders = [None, RememberedEncoder()] if options.encoder else [None]
    for size in (2000, 10_000):
        for name in ("zh_thucnews", "zh_nlpcc2017"):
            posts = corpora.load(options.data, name)[-size:]
            row = [name, size]
            for encoder in encoders:
                runs = []
                for seed in options.seeds:
                    with scratch(seed=seed, topics=40, encoder=encoder) as store:
                        labels = first_labels(store, [posts])
                    topics = [labels[post["id"]][0] for post in posts]
                    runs.append(nmi([post["label"] for post in posts], topics))
                row.append(float(np.mean(runs)))
            yield row


if __name__ == "__main__":
    parser = corpora.parser(__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--peers", action="store_true", help="add tomotopy's row")
    parser.add_argument("--encoder", action="store_true", help="needs the semantic extra")
    corpora.run(parser, (subjects, steadiness, small))
