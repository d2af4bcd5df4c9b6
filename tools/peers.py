"""The peers' pipelines. Each starts from raw text, keeps content words and stores nothing.

gensim does not install on Python 3.14, so an older Python runs this file to time it.
"""

import json
import re
import runpy
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import rjieba

# That Python cannot import the package.
STOP_WORDS = runpy.run_path(Path(__file__).parents[1] / "stmstore/text/stop_words.py")["STOP_WORDS"]
NOISE = re.compile(r"https?://[!-~]+|@[\w-]+|\[[^\[\]]{1,8}\]")
CONTENT_TAGS = ("n", "v", "a", "i", "j", "l", "s", "b", "eng")


def content_words(text):
    tagged = rjieba.tag(NOISE.sub(" ", text).lower(), True)
    kept = (word for word, tag in tagged if tag.startswith(CONTENT_TAGS))
    return list(dict.fromkeys(word for word in kept if word not in STOP_WORDS))


def fit_tomotopy(documents, topics, seed=1, workers=2, iterations=500):
    import tomotopy

    model = tomotopy.LDAModel(k=topics, alpha=0.1, eta=0.01, seed=seed)
    for words in filter(None, documents):
        model.add_doc(words)
    model.train(iterations, workers=workers)
    return model


def tomotopy_pipeline(texts, topics, seed=1):
    documents = [content_words(text) for text in texts]
    model = fit_tomotopy(documents, topics, seed)
    mixtures = np.zeros((len(texts), topics))
    mixtures[[bool(words) for words in documents]] = [doc.get_topic_dist() for doc in model.docs]
    return mixtures


def gensim_pipeline(texts, topics, seed=1):
    from gensim.corpora import Dictionary
    from gensim.models import LdaModel

    documents = [content_words(text) for text in texts]
    dictionary = Dictionary(documents)
    model = LdaModel(num_topics=topics, id2word=dictionary, random_state=seed, eval_every=None)
    mixtures = []
    for start in range(0, len(documents), 2000):
        bags = [dictionary.doc2bow(words) for words in documents[start : start + 2000]]
        model.update(bags)
        mixtures.append(model.inference(bags)[0])
    stacked = np.vstack(mixtures)
    return stacked / stacked.sum(axis=1, keepdims=True)


def gensim_seconds(python, texts, topics):
    job = json.dumps([texts, topics]).encode()
    return float(subprocess.check_output([python, __file__], input=job))


def count_matrix(documents):
    from sklearn.feature_extraction.text import CountVectorizer

    vectorizer = CountVectorizer(analyzer=list)
    return vectorizer.fit_transform(documents), vectorizer.get_feature_names_out()


def bitermplus_input(documents):
    import bitermplus

    counts, vocabulary = count_matrix(documents)
    return counts, vocabulary, bitermplus.get_biterms([row.indices for row in counts])


if __name__ == "__main__":
    texts, topics = json.load(sys.stdin)
    # Imports and the segmenter's dictionary are not timed.
    gensim_pipeline(texts[:100], topics)
    started = time.perf_counter()
    gensim_pipeline(texts, topics)
    print(time.perf_counter() - started)
