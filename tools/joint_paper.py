"""The joint-model paper's three experiments, on our corpora.

python tools/joint_paper.py DATA [coherences classification precision tau] [--dmm-python PYTHON]

The paper's four models run under its priors and windows, but share their redraws across 100 posts
and make a tenth as many. DMM comes from tweetopic, which needs an environment of its own.
"""

import json
import subprocess
from collections import Counter, defaultdict
from functools import partial

import numpy as np
from sklearn.decomposition import NMF

from stmstore import JointTopicModel, KeywordExtractor
from stmstore.arrays.bags import Bags
from stmstore.core.assembly import NO_FEATURES, build_model
from stmstore.evaluation import coherence, nmi, precision_at, svm_accuracy
from stmstore.models.batch import Batch
from stmstore.models.window import BITERMS, WORDS
from stmstore.settings import Settings

import corpora
import peers

MODES = ("nouns_verbs", "combined")
STEP = 100
DMM = """
import json, sys
from sklearn.feature_extraction.text import CountVectorizer
from tweetopic import DMM
documents, topics = json.load(sys.stdin)
counts = CountVectorizer(analyzer=list).fit_transform(documents)
model = DMM(topics, n_iterations=30, alpha=0.1, beta=0.01).fit(counts)
print(json.dumps(model.components_.tolist()))
"""


class Fitted:
    """A model as topics by words. A post's topic is its likeliest unless the model decides."""

    def __init__(self, weights, words, documents, chosen=None):
        self.weights = np.asarray(weights, float) + 1e-12
        self.words = list(words)
        self.documents = documents
        self.top = [
            [self.words[column] for column in row]
            for row in np.argsort(-self.weights, axis=1)[:, :20]
        ]
        self.chosen = self.mixtures().argmax(axis=1) if chosen is None else chosen

    def mixtures(self):
        """Summation over words."""
        columns, given_word = (
            {word: n for n, word in enumerate(self.words)},
            self.weights / self.weights.sum(axis=0),
        )
        sums = np.array(
            [
                given_word[:, [columns[w] for w in post if w in columns]].sum(axis=1)
                for post in self.documents
            ]
        )
        return sums / np.maximum(sums.sum(axis=1, keepdims=True), 1e-12)


def stream(documents, topics, window, *, part=None, online=False):
    """With `part`, that half of the joint model decides every post."""
    size = len(documents) if online else window
    settings = Settings(preset="paper", topics=topics, window=size, effort=0.1)
    model = build_model(settings, NO_FEATURES)
    if online:
        model.planner.config = model.planner.config._replace(effort=0)
    labeller = model.labeller
    lda, ibtm = labeller.lda_slots, labeller.ibtm_slots
    if part == WORDS:
        labeller.decide = lambda words: (lda, labeller.lda_mixture(words))
    elif part == BITERMS:
        labeller.decide = lambda words: (ibtm, labeller.ibtm_mixture(words))
    chosen = []
    for start in range(0, len(documents), STEP):
        admitted = model.admit(Batch.of(Bags.of(documents[start : start + STEP])))
        chosen += model.finish(model.sample(admitted)).labels.topic_ids[:, 0].tolist()
    half = {WORDS: lda, BITERMS: ibtm, None: slice(0, 2 * topics)}[part]
    names = model.window.words.names
    rows = [row for row, name in enumerate(names) if name]
    weights = model.counts.word_topic_count[rows, half].T.astype(float)
    if not part:
        weights[ibtm] *= weights[lda].sum() / weights[ibtm].sum()
    words = [names[row] for row in rows]
    fitted = Fitted(weights, words, documents, np.array(chosen) - 1 - half.start)
    fitted.model = model
    return fitted


def ours(documents, topics, window):
    model = JointTopicModel(topics).fit(documents)
    return Fitted(
        model.components_ - model.components_.min(),
        model.vocabulary_,
        documents,
        model.transform(documents).argmax(axis=1),
    )


def lda(documents, topics, window):
    model = peers.fit_tomotopy(documents, topics, workers=1)
    weights = [model.get_topic_word_dist(topic, normalize=False) for topic in range(topics)]
    return Fitted(
        weights,
        model.used_vocabs,
        documents,
        [int(np.argmax(doc.get_topic_dist())) for doc in model.docs],
    )


def btm(documents, topics, window):
    import bitermplus

    counts, words, biterms = peers.bitermplus_input(documents)
    model = bitermplus.BTM(counts, words, T=topics, alpha=0.1, beta=0.01, seed=1)
    model.fit(biterms, iterations=30, verbose=False)
    return Fitted(model.matrix_topics_words_ * np.asarray(model.theta_)[:, None], words, documents)


def dmm(python, documents, topics, window):
    done = subprocess.run(
        [python, "-c", DMM],
        input=json.dumps([documents, topics]),
        capture_output=True,
        text=True,
        check=True,
    )
    return Fitted(
        json.loads(done.stdout.splitlines()[-1]), peers.count_matrix(documents)[1], documents
    )


def nmf(documents, topics, window):
    """The latest time slice, which is as long as the others' window."""
    counts, words = peers.count_matrix(documents[-window:])
    return Fitted(
        NMF(topics, init="nndsvda", tol=1e-3).fit(counts.astype(float)).components_,
        words,
        documents,
    )


def methods(options):
    return {
        "online LDA": partial(stream, part=WORDS, online=True),
        "extended LDA": partial(stream, part=WORDS),
        "IBTM": partial(stream, part=BITERMS),
        "joint, as published": stream,
        "joint, stmstore's default": ours,
        "LDA (tomotopy)": lda,
        "BTM (bitermplus)": btm,
        **({"DMM (tweetopic)": partial(dmm, options.dmm_python)} if options.dmm_python else {}),
        "NMF per slice": nmf,
    }


def prepared(posts, mode):
    """As in the paper, posts with fewer than two keywords are dropped."""
    lists = KeywordExtractor(mode, segmenter="jieba", min_keywords=2).transform(
        [post["text"] for post in posts]
    )
    return [post for post, words in zip(posts, lists, strict=True) if words], [
        words[:30] for words in lists if words
    ]


def table(options, posts, measures, score):
    yield ["Model", *(f"{measure}, {mode}" for mode in MODES for measure in measures)]
    inputs = [prepared(posts, mode) for mode in MODES]
    for name, method in methods(options).items():
        yield [
            name,
            *(
                float(value)
                for kept, documents in inputs
                for value in score(method, kept, documents)
            ),
        ]


def coherences(options):
    def score(method, posts, documents):
        top = method(documents, 50, 10_000).top
        return [coherence(top, documents, n)[0] for n in (5, 10, 20)]

    return table(
        options,
        corpora.load(options.data, "weibo_timelines")[-20_000:],
        ["PMI 5", "PMI 10", "PMI 20"],
        score,
    )


def classification(options):
    def score(method, posts, documents):
        return [
            svm_accuracy(
                method(documents, 40, 10_000).mixtures()[-10_000:],
                [post["label"] for post in posts[-10_000:]],
            )
        ]

    return table(options, corpora.load(options.data, "zh_thucnews")[:20_000], ["Accuracy"], score)


def precision(options):
    """A model for each of the ten busiest users, on their last 2,000 posts, scored on 200."""
    posts = corpora.load(options.data, "weibo_timelines")
    users = [user for user, _ in Counter(post["user"] for post in posts).most_common(10)]

    def score(method, posts, documents):
        by_user, scores = defaultdict(list), []
        for post, words in zip(posts, documents, strict=True):
            by_user[post["user"]].append(words)
        for own in by_user.values():
            fitted = method(own, 30, 1000)
            scores.append(
                [
                    precision_at(
                        n, [fitted.top[topic] for topic in fitted.chosen[-200:]], own[-200:]
                    )
                    for n in (2, 5)
                ]
            )
        return np.mean(scores, axis=0)

    latest = [post for user in users for post in [p for p in posts if p["user"] == user][-2000:]]
    return table(options, latest, ["P@2", "P@5"], score)


def tau(options):
    """The decision rule's threshold, which the paper leaves open. At 0 LDA always decides."""
    yield ["Corpus", *(f"NMI at {value}" for value in (0, 0.25, 0.5, 0.75, 1))]
    for name in ("zh_thucnews", "zh_nlpcc2017"):
        posts, documents = prepared(corpora.load(options.data, name)[:12_000], "combined")
        model, scores = stream(documents, 40, 10_000).model, []
        classes = [post["label"] for post in posts[-5000:]]
        for value in (0, 0.25, 0.5, 0.75, 1):
            model.labeller.config = model.labeller.config._replace(tau=value)
            scores.append(nmi(classes, model.infer(Bags.of(documents[-5000:])).topic_ids[:, 0]))
        yield [name, *scores]


if __name__ == "__main__":
    parser = corpora.parser(__doc__)
    parser.add_argument("--dmm-python", help="a Python that has tweetopic installed")
    corpora.run(parser, (coherences, classification, precision, tau))
