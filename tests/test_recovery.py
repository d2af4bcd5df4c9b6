"""The model when its checkpoints or log cannot be used, and beside other threads."""

import gc
import shutil
import sqlite3
import threading
from contextlib import closing

import numpy as np
import pytest

from stmstore import JointTopicModel, Store
from stmstore.ingest import read_only_model
from stmstore.storage import checkpoints

from helpers import planted, subjects_and_topics


def still_knows_its_topics(path):
    with Store.open(path) as store:
        before = subjects_and_topics(store)
        store.ingest(planted("abcd", 200, seed=9, first=90_000))
        subjects, topics = subjects_and_topics(store)
        assert set(zip(subjects, topics, strict=True)) == set(zip(*before, strict=True))
        assert store.check().problems == []
        return store.sql("SELECT max(batch) FROM checkpoint")[0][0], store.status().batches


@pytest.fixture
def crashed(tmp_path):
    """A copy of an open store, whose last batch is in the log and in no checkpoint."""
    with Store.open(tmp_path / "open", topics=4, window=1000) as store:
        store.ingest(planted("abcd", 1000))
        store.ingest(planted("abcd", 100, seed=1, first=1000))
        return shutil.copytree(tmp_path / "open", tmp_path / "crashed")


def test_a_sound_log_is_replayed(crashed):
    assert still_knows_its_topics(crashed) == (1, 3)


def test_a_replay_that_differs_from_the_log_rebuilds_the_model(crashed):
    with closing(sqlite3.connect(crashed / "store.db")) as database, database:
        database.execute("UPDATE batch SET digest = digest + 1")
    assert still_knows_its_topics(crashed) == (2, 3)


def test_checkpoints_of_another_format_rebuild_the_model(crashed, monkeypatch):
    monkeypatch.setattr(checkpoints, "_FORMAT", checkpoints._FORMAT + 1)
    assert still_knows_its_topics(crashed) == (2, 3)


def test_a_reader_that_is_far_behind_catches_up_within_a_minute(tmp_path, monkeypatch):
    now = 0
    monkeypatch.setattr(read_only_model, "monotonic", lambda: now)
    with Store.open(tmp_path, topics=4, window=4000) as writer:
        writer.ingest(planted("abc", 4000))
        with Store.open(tmp_path, readonly=True) as reader:
            assert reader.infer(["aw1 aw2"]) == writer.infer(["aw1 aw2"])
            writer.ingest(planted("z", 1500, first=4000))
            assert reader.infer(["zw1 zw2"])[0].topic_id is None
            now = 61
            assert reader.infer(["zw1 zw2"])[0].topic_id == writer.infer(["zw1 zw2"])[0].topic_id


def test_infer_answers_rightly_while_another_thread_ingests_and_checks(tmp_path):
    with Store.open(tmp_path, topics=4, window=2000) as store:
        store.ingest(planted("abcd", 2000))
        texts = ["aw1 aw2 aw3", "bw1 bw2 bw3"]
        expected = tuple(found.topic_id for found in store.infer(texts))
        checks = []

        def work():
            store.ingest(planted("abcd", 20_000, seed=1, first=2000))
            checks.append(store.check())

        writer = threading.Thread(target=work)
        writer.start()
        answers = []
        while writer.is_alive():
            answers.append(tuple(found.topic_id for found in store.infer(texts)))
        assert set(answers) == {expected}
        assert (checks[0].problems, store.status().labelled) == ([], 22_000)


def test_the_hosts_garbage_collector_is_left_alone(store, monkeypatch):
    calls = []
    for name in ("disable", "freeze", "set_threshold"):
        monkeypatch.setattr(gc, name, lambda *_, name=name: calls.append(name))
    assert store.ingest(planted("ab", 500)).accepted == 500
    assert calls == []


def test_an_estimators_columns_stay_put_as_it_learns():
    def documents(seed):
        return [post["text"].split() for post in planted("abcd", 400, seed)]

    model = JointTopicModel(4).partial_fit(documents(0))
    probes = [[f"{subject}w1", f"{subject}w2"] for subject in "abcd"]
    columns = model.transform(probes).argmax(axis=1)
    assert len(set(columns)) == 4
    for seed in range(1, 6):
        model.partial_fit(documents(seed))
        assert np.array_equal(model.transform(probes).argmax(axis=1), columns)
