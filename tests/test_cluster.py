import json

import pandas

from stmstore import Store, synthetic
from stmstore.cluster import backfill

from dask_cluster import cluster
from helpers import POSTS, cli, json_lines


def test_a_worker_dies_and_the_output_still_equals_infer(filled_path, tmp_path):
    archive, output = list(synthetic.stream(12_000, seed=5)), tmp_path / "out"
    with Store.open(filled_path, readonly=True) as store:
        expected = store.infer(archive)
        columns = {
            view: store.sql(f"SELECT * FROM {view} LIMIT 1").columns
            for view in ("posts", "post_topics", "user_tag_history")
        }
    with cluster(tmp_path / "dask", workers=2) as (address, workers):

        def kill_one(stage, done, total):
            if done == 6000:
                assert list(output.glob("posts/*"))
                workers[0].kill()

        report = backfill(
            filled_path,
            archive + archive[:7],
            output,
            scheduler=address,
            partition_size=500,
            on_progress=kill_one,
        )
        assert (report.accepted, report.duplicates, workers[0].poll() is not None) == (
            12_000,
            7,
            True,
        )

        # A rerun does only what is missing, with the first run's model.
        with Store.open(filled_path) as store:
            store.ingest(["火锅 相机 基金"] * 300)
        first, *finished = sorted(output.glob("posts/*"))
        first.unlink()
        stamps = [path.stat().st_mtime_ns for path in finished]
        backfill(filled_path, archive, output, scheduler=address, partition_size=500)
        assert [path.stat().st_mtime_ns for path in finished] == stamps

    tables = {view: pandas.read_parquet(output / view) for view in columns}
    assert {view: tuple(table.columns) for view, table in tables.items()} == columns
    assert tables["posts"]["post_id"].tolist() == [post.id for post in archive]
    assert [json.loads(words) for words in tables["posts"]["keywords"]] == [
        result.keywords for result in expected
    ]
    shares = [
        (post.id, *share)
        for post, result in zip(archive, expected, strict=True)
        for share in result.topics.items()
    ]
    assert list(tables["post_topics"].drop(columns="rank").itertuples(index=False)) == shares
    assert not tables["user_tag_history"].duplicated(["user_id", "day", "tag", "topic_id"]).any()
    assert tables["user_tag_history"]["user_id"].nunique() == 60


def test_without_an_address_a_local_cluster_starts(filled_path, tmp_path):
    cli("backfill", filled_path, "-", "--output", tmp_path / "out", input=json_lines(POSTS[:100]))
    assert pandas.read_parquet(tmp_path / "out/posts")["status"].tolist() == ["labelled"] * 100
