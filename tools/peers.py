"""The peers' pipelines. Each starts from raw text, keeps content words and stores nothing."""

import re

import numpy as np
import rjieba

from stmstore.text.stop_words import STOP_WORDS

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


def count_matrix(documents):
    from sklearn.feature_extraction.text import CountVectorizer

    vectorizer = CountVectorizer(analyzer=list)
    return vectorizer.fit_transform(documents), vectorizer.get_feature_names_out()


def bitermplus_input(documents):
    import bitermplus

    counts, vocabulary = count_matrix(documents)
    return counts, vocabulary, bitermplus.get_biterms([row.indices for row in counts])
