import pickle
from math import log

import numpy as np
import pandas
import pytest
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from stmstore import JointTopicModel, KeywordExtractor, UserGraphTopicModel, evaluation

from helpers import POSTS, planted

FRAME = pandas.DataFrame(planted(list("abcd"), 400))
TEXTS, CLASSES = FRAME["text"], FRAME["id"].str[0]


@parametrize_with_checks(
    [JointTopicModel(3, effort=0.05), UserGraphTopicModel(3, effort=0.05), KeywordExtractor()]
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("first", [None, KeywordExtractor(), CountVectorizer()])
def test_in_a_pipeline_and_a_search(first):
    pipeline = make_pipeline(*filter(None, [first, JointTopicModel(), LogisticRegression()]))
    search = GridSearchCV(pipeline, {"jointtopicmodel__topics": [2, 4]}, cv=2).fit(TEXTS, CLASSES)
    assert (search.best_params_, search.best_score_) == ({"jointtopicmodel__topics": 4}, 1)


def test_a_search_without_classes_finds_the_planted_number():
    assert GridSearchCV(JointTopicModel(), {"topics": [1, 2, 4]}, cv=2).fit(TEXTS).best_params_ == {
        "topics": 4
    }


def test_partial_fit_components_pickle_and_frames():
    model = UserGraphTopicModel(4).set_output(transform="pandas")
    frame = FRAME.assign(user=CLASSES + FRAME["user"])
    for start in range(0, 400, 20):
        model.partial_fit(frame[start : start + 20])
    mixtures = pickle.loads(pickle.dumps(model)).transform(frame)
    assert mixtures.equals(model.transform(frame))
    assert list(mixtures.columns) == [f"usergraphtopicmodel{n}" for n in range(4)]
    assert evaluation.nmi(CLASSES, mixtures.to_numpy().argmax(axis=1)) > 0.95
    assert model.components_.shape == (4, len(model.vocabulary_)) == (4, 120)
    assert sorted(words[0][0] for words in model.top_words()) == list("abcd")


def test_pyldavis_keeps_topic_ids(filled):
    import pyLDAvis

    prepared = filled.to_pyldavis()
    words = {topic.id: topic.words for topic in filled.topics()}
    for number, topic in enumerate(prepared.topic_coordinates["topic_id"], 1):
        assert prepared.sorted_terms(topic=number)["Term"].iloc[0] in words[topic]
    assert "ldavis" in pyLDAvis.prepared_data_to_html(prepared)


def test_measures_on_cases_worked_by_hand():
    documents = [["a", "b"], ["a", "b"], ["c"], ["d"]]
    assert evaluation.coherence([["a", "b"]], documents) == pytest.approx((log(3), 1))
    assert evaluation.coherence([["c", "d"]], documents) == pytest.approx((log(4), -1))
    assert evaluation.diversity([["a", "b"], ["b", "c"]]) == 0.75
    assert evaluation.purity("xxyy", [1, 1, 1, None]) == 0.75
    assert (
        evaluation.nmi("xxyy", [1, 1, 2, 2]),
        evaluation.nmi("xxyy", [1, 2, 1, 2]),
    ) == pytest.approx((1, 0))
    assert evaluation.precision_at(2, [["a", "c"]] * 4, documents) == 0.375
    assert evaluation.h_score(np.eye(2)[[0, 0, 1, 1]], "xxyy") == 0
    assert evaluation.h_score(np.eye(2)[[0, 1, 0, 1]], "xxyy") == pytest.approx(2)


def test_a_matrixs_counts_are_learned():
    counts = np.ones((30, 300), int)
    counts[:, 250:] = 50
    model = JointTopicModel(2, effort=0.02).fit(counts)
    assert all(int(word) >= 250 for words in model.top_words() for word in words)
    short = JointTopicModel(1).fit(np.array([[1, 4, 0]] * 10)).components_[0]
    assert short[1] > 3 * short[0] > 30 * short[2]


def test_a_pipeline_names_its_output_and_takes_a_column():
    texts = np.array([[post.text] for post in POSTS[:200]])
    pipeline = make_pipeline(KeywordExtractor(), JointTopicModel(3)).set_output(transform="pandas")
    assert list(pipeline.fit_transform(texts).columns) == list(pipeline.get_feature_names_out())
    assert JointTopicModel(3).fit_transform(texts).shape == (200, 3)


def test_no_markup_reaches_pyldavis(store):
    pyldavis = pytest.importorskip("pyLDAvis")
    store.ingest([*POSTS[:100], *(f"火锅{n} #&lt;/script&gt;marker#" for n in range(30))])
    page = pyldavis.prepared_data_to_html(store.to_pyldavis())
    assert "marker" in page
    assert "</script>marker" not in page
