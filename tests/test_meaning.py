"""Word vectors, honest labels and the encoder, on synthetic posts with a wide vocabulary."""

import random
from zlib import crc32

import numpy as np
import pytest

from stmstore import Post, SettingsError, Store, read_posts
from stmstore.evaluation import nmi

from helpers import column, files_holding, planted, subjects_and_topics, write
from views import dump

SUBJECTS = [f"s{letter}" for letter in "abcdefghijkl"]


def chatter(posts, seed=0):
    """Words that go with nothing."""
    chance = random.Random(seed)
    for number in range(posts):
        text = f"noise{chance.randrange(10**6)}x"
        yield {"id": f"none-{seed}{number}", "text": text, "time": "2024-01-01"}


@pytest.fixture(params=["joint", "ugtm"])
def wide(request, tmp_path):
    with Store.open(tmp_path / "wide", topics=20, model=request.param) as store:
        store.ingest(planted(SUBJECTS, 3000, length=4))
        yield store


def test_each_subject_is_one_topic_though_more_were_allowed(wide):
    assert len(wide.topics()) == len(SUBJECTS)
    assert nmi(*subjects_and_topics(wide)) > 0.98


def test_a_post_with_no_subject_has_no_topic_and_still_counts_as_labelled(wide):
    wide.ingest(chatter(50))
    rows = wide.sql("SELECT status, topic_id, probability FROM posts WHERE post_id LIKE 'none%'")
    assert set(rows) == {("no_topic", None, None)}
    status = wide.status()
    assert (status.labelled, status.no_topic) == (3050, 50)
    assert sum(topic.size for topic in wide.topics()) == 3000
    assert wide.check().ok


def test_probability_follows_the_evidence(wide):
    texts = ["saw1 saw2 saw3 saw4", "saw1", "saw1 sbw1 scw1", "unheard"]
    clear, thin, mixed, unknown = (max(r.topics.values(), default=0) for r in wide.infer(texts))
    assert clear > 0.7
    assert clear > thin > mixed > unknown == 0


def test_an_authors_habit_and_a_quoted_post_inform_a_label(wide):
    for subject in ("sa", "sb"):
        wide.ingest({**post, "user": subject} for post in planted([subject], 40, first=9000))
    a, b = (result.topic_id for result in wide.infer(["saw1 saw2", "sbw1 sbw2"]))
    assert [r.topic_id for r in wide.infer(["saw1 sbw1"] * 2, users=["sa", "sb"])] == [a, b]
    wide.ingest([Post("转发微博", id="repost", quoted="sbw1 sbw2 sbw3", time="2024-01-01")])
    assert wide.sql("SELECT topic_id, quoted FROM posts WHERE post_id = 'repost'") == [
        (b, "sbw1 sbw2 sbw3")
    ]


@pytest.mark.parametrize("whom", [{"user": "writer"}, {"post_ids": ["first"]}])
def test_forget_erases_the_copy_that_a_repost_carries(store, whom):
    secret = "zzsecretzz 火锅"
    store.ingest([Post(secret, id="first", user="writer")])
    store.ingest([Post("相机", id="again", user="fan", quoted=secret, reply_to_user="writer")])
    store.forget(**whom)
    assert store.sql("SELECT text, quoted, keywords FROM posts") == [("相机", None, '["相机"]')]
    assert files_holding(store.path, "zzsecretzz") == []


def test_readers_fill_in_the_quoted_post(tmp_path):
    nested = '{"id":1,"bid":"a","screen_name":"n","text":"转发","retweet":{"text":"原文"}}\n'
    by_id = "id,bid,微博正文,retweet_id\n1,a,原文,\n2,b,转发,1\n"
    for name, content in (("a.jsonl", nested), ("b.csv", by_id)):
        assert list(read_posts(write(tmp_path / name, content)))[-1].quoted == "原文"


def test_relabel_holds_still_and_names_stay_with_their_subjects(tmp_path):
    with Store.open(tmp_path, topics=12) as store:
        store.ingest(planted(SUBJECTS, 400))
        (first,) = store.infer("saw1 saw2 saw3")
        store.rename_topic(first.topic_id, "mine")
        for step in range(1, 8):
            store.ingest(planted(SUBJECTS, 400, seed=step, first=1000 * step))
        assert store.relabel() < 30
        named = "SELECT post_id FROM posts JOIN topics USING (topic_id) WHERE name = 'mine'"
        assert {post_id[:2] for post_id in column(store, named)} == {"sa"}
        born = column(store, "SELECT topic_id FROM topic_changes WHERE kind = 'birth'")
        assert {topic.id for topic in store.topics()} <= set(born)


def test_refreshed_vectors_are_replayed_and_keep_ids(tmp_path):
    def run(path, reopen):
        store = Store.open(path, topics=12, window=1500)
        for step in range(12):
            store.ingest(planted(SUBJECTS, 300, seed=step, first=1000 * step))
            if reopen:
                store.close()
                store = Store.open(path)
        with store:
            assert nmi(*subjects_and_topics(store)) > 0.97
            return dump(store)

    assert run(tmp_path / "a", reopen=False) == run(tmp_path / "b", reopen=True)


class Translator:
    """A synthetic encoder. It knows that a word's first two letters are its subject."""

    def __init__(self, seed=0):
        self.seed, self.texts = seed, 0

    def encode(self, texts):
        self.texts += len(texts)
        seeds = ([self.seed, crc32(text[:2].encode())] for text in texts)
        return [np.random.default_rng(seed).normal(size=24) for seed in seeds]


def two_languages(posts):
    """Each subject has two vocabularies that never meet."""
    for number, post in enumerate(planted(SUBJECTS[:6], posts)):
        yield {**post, "text": post["text"].replace("w", "wv"[number % 2])}


def test_an_encoder_joins_languages(tmp_path):
    """With as many vocabularies as seeds for k-means, an unlucky run can leave two together."""
    scores = []
    for seed in range(3):
        with Store.open(tmp_path / str(seed), topics=6, encoder=Translator(), seed=seed) as store:
            store.ingest(two_languages(1200))
            scores.append(nmi(*subjects_and_topics(store)))
    assert np.median(scores) > 0.97


def test_an_encoder_is_not_needed_again(tmp_path):
    encoder, stages = Translator(), set()
    with Store.open(tmp_path, topics=6, encoder=encoder, seed=1) as store:
        store.ingest(two_languages(1200), on_progress=lambda stage, *_: stages.add(stage))
        assert stages == {"reading", "encoding", "labelling"}
        (known,) = store.infer("saw1 saw2")
        assert store.infer("saneverseen")[0].topic_id == known.topic_id
    assert encoder.texts < 1210
    for checkpoint in tmp_path.rglob("*.npy"):
        checkpoint.unlink()
    with Store.open(tmp_path) as store:
        assert store.relabel() == 0
        assert store.infer("saw1 saw2")[0].topic_id == known.topic_id
        assert store.ingest(["saw3 saw4"]).accepted == 1


def test_another_encoder_is_refused(tmp_path):
    Store.open(tmp_path / "a", encoder=Translator()).close()
    with pytest.raises(SettingsError, match="not the model"):
        Store.open(tmp_path / "a", encoder=Translator(seed=1))
    Store.open(tmp_path / "b").close()
    with pytest.raises(SettingsError, match="when a store is created"):
        Store.open(tmp_path / "b", encoder=Translator())
    with pytest.raises(SettingsError, match="encoder must be"):
        Store.open(tmp_path / "c", encoder=3)
