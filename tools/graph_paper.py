"""The user graph paper's experiment on en_congress2016, and the two models' ingest rates.

python tools/graph_paper.py DATA [clustering rates]

Tweets with exactly one of the 20 commonest hashtags take it as their class, and those hashtags are
removed from every text. Models learn from 80% of the tweets and are scored on the rest.
"""

import re
import tempfile
import time
from collections import Counter
from importlib.util import find_spec
from itertools import combinations, cycle
from pathlib import Path

import numpy as np
from sklearn.preprocessing import normalize

from stmstore import JointTopicModel, KeywordExtractor, UserGraphTopicModel
from stmstore.evaluation import coherence, h_score, nmi, purity
from stmstore.text.cleaning import clean

import corpora
from corpora import seconds
from speed import ingest

TOPICS = 20


def tweets(options):
    posts = corpora.load(options.data, "en_congress2016")
    hashtags = clean([post["text"] for post in posts]).hashtags
    classes = [tag for tag, _ in Counter(tag for tags in hashtags for tag in tags).most_common(20)]
    removed = re.compile(rf"#(?:{'|'.join(classes)})\b", re.IGNORECASE)
    for post, tags in zip(posts, hashtags, strict=True):
        own = set(tags).intersection(classes)
        post.update(text=removed.sub(" ", post["text"]), label=own.pop() if len(own) == 1 else None)
        post["others"] = [tag for tag in tags if tag not in classes]
    # The paper keeps tweets of more than three words.
    words = KeywordExtractor(min_keywords=4).transform([post["text"] for post in posts])
    return [{**post, "words": own} for post, own in zip(posts, words, strict=True) if own]


def estimator(model, train, test, **options):
    model.fit(train, **options)
    return model.components_, list(model.vocabulary_), model.transform(test)


def hashtag_graph(train, test, seed):
    """HGTM: one of a tweet's hashtags stands in for its author, and an edge joins its hashtags."""
    turns = cycle(range(6))

    def by_hashtag(posts):
        return [
            {
                **post,
                "user": (post["others"] and post["others"][next(turns) % len(post["others"])])
                or None,
            }
            for post in posts
        ]

    pairs = Counter(pair for post in train for pair in combinations(sorted(post["others"]), 2))
    model = UserGraphTopicModel(TOPICS, relations="follow", random_state=seed)
    return estimator(
        model,
        by_hashtag(train),
        by_hashtag(test),
        links=[(*pair, count) for pair, count in pairs.items()],
    )


def gensim_atm(train, test, seed):
    from gensim.corpora import Dictionary
    from gensim.models import AuthorTopicModel

    documents = KeywordExtractor().transform([post["text"] for post in train])
    dictionary, by_author = Dictionary(documents), {}
    for number, post in enumerate(train):
        by_author.setdefault(post["user"], []).append(number)
    bags = [dictionary.doc2bow(words) for words in documents]
    model = AuthorTopicModel(
        bags, TOPICS, dictionary, author2doc=by_author, random_state=seed, eval_every=None
    )
    topics, mixtures = model.get_topics(), np.zeros((len(test), TOPICS))
    for row, post in enumerate(test):
        author = (
            model.state.gamma[model.author2id[post["user"]]]
            if post["user"] in by_author
            else np.ones(TOPICS)
        )
        drawn = topics[:, [word for word, _ in dictionary.doc2bow(post["words"])]] * author[:, None]
        mixtures[row] = (drawn / drawn.sum(axis=0)).sum(axis=1)
    return topics, [dictionary[word] for word in range(len(dictionary))], normalize(mixtures, "l1")


def clustering(options):
    """The paper's cluster is the topic nearest by cosine. "Own" is the model's own label."""
    yield ["Model", "Purity", "NMI", "Own purity", "Own NMI", "H-score", "PMI", "Seconds"]
    posts = tweets(options)

    def graph(relations):
        return lambda train, test, seed: estimator(
            UserGraphTopicModel(TOPICS, relations=relations, random_state=seed), train, test
        )

    for name, method in {
        "UGTM-H": graph("hashtag"),
        "UGTM-M": graph("mention"),
        "UGTM-R": graph("reply"),
        "UGTM, all edges": graph(None),
        "ATM (UGTM with no edges)": graph({}),
        "HGTM": hashtag_graph,
        "joint": lambda train, test, seed: estimator(
            JointTopicModel(TOPICS, random_state=seed), train, test
        ),
        **({"ATM (gensim)": gensim_atm} if find_spec("gensim") else {}),
    }.items():
        runs = []
        for seed in options.seeds:
            held_out = np.random.default_rng(seed).random(len(posts)) < 0.2
            train = [post for post, held in zip(posts, held_out, strict=True) if not held]
            test = [
                post for post, held in zip(posts, held_out, strict=True) if held and post["label"]
            ]
            started = time.perf_counter()
            weights, words, mixtures = method(train, test, seed)
            took, columns, unit = (
                time.perf_counter() - started,
                {word: n for n, word in enumerate(words)},
                normalize(weights),
            )
            nearest = [
                unit[:, [columns[w] for w in post["words"] if w in columns]].sum(axis=1).argmax()
                for post in test
            ]
            classes, top = (
                [post["label"] for post in test],
                [[words[n] for n in row] for row in np.argsort(-weights)[:, :20]],
            )
            fits = [
                measure(classes, clusters)
                for clusters in (nearest, mixtures.argmax(axis=1))
                for measure in (purity, nmi)
            ]
            runs.append(
                [
                    *fits,
                    h_score(mixtures, classes),
                    coherence(top, (post["words"] for post in posts), 20)[0],
                    took,
                ]
            )
        *means, took = np.mean(runs, axis=0).tolist()
        yield [name, *means, f"{took:.1f}"]


def rates(options):
    yield ["Model", "Posts/s into a store"]
    posts = corpora.load(options.data, "en_congress2016")
    with tempfile.TemporaryDirectory() as folder:
        for model in ("joint", "ugtm"):
            ingest(Path(folder, f"warm-{model}"), posts[:1000], model=model, window=200)
            yield [
                model,
                f"{len(posts) / seconds(ingest, Path(folder, model), posts, model=model):,.0f}",
            ]


if __name__ == "__main__":
    parser = corpora.parser(__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    corpora.run(parser, (clustering, rates))
