"""Time stmstore beside its peers in one run. Nothing else should use the machine meanwhile.

python tools/speed.py DATA [samplers pipelines calls startup cluster scale]
"""

import json
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from stmstore import Store
from stmstore.arrays.bags import Bags
from stmstore.core.assembly import NO_FEATURES, build_model
from stmstore.models.batch import Batch
from stmstore.models.samplers.base import Sweep
from stmstore.models.window import BITERMS, WORDS
from stmstore.settings import Settings

import corpora
import peers
from corpora import seconds

# Name, how many of its last posts (0 for all), topics.
PIPELINES = (
    ("zh_thucnews", 0, 40),
    ("zh_nlpcc2017", 0, 40),
    ("weibo_timelines", 50_000, 50),
    ("en_congress2016", 0, 50),
)


def command(*arguments, **options):
    subprocess.run(
        [sys.executable, "-m", "stmstore", *map(str, arguments)],
        check=True,
        capture_output=True,
        **options,
    )


def write_corpus(path, posts):
    path.write_text(
        "".join(json.dumps(post, ensure_ascii=False) + "\n" for post in posts), encoding="utf-8"
    )
    return path


def samplers(options, folder):
    """Draws a second on one core. Each side has the same words and priors, and makes 50 sweeps."""
    import bitermplus

    yield [
        "Topics",
        "LDA, M draws/s",
        "tomotopy",
        "Ratio",
        "Biterms, M draws/s",
        "bitermplus",
        "Ratio",
    ]
    documents = list(
        filter(
            None,
            (peers.content_words(p["text"]) for p in corpora.load(options.data, "zh_thucnews")),
        )
    )
    counts, vocabulary, biterms = peers.bitermplus_input(documents)
    for topics in (50, 100, 200):
        ours = {}
        for part in (WORDS, BITERMS):
            model = build_model(Settings(topics=topics, alpha=0.1, beta=0.01), NO_FEATURES)
            model.admit(Batch.of(Bags.of(documents)))
            model.sampler.run([Sweep(part, 0, len(documents), 0.01)])
            draws = len(model.window.tokens if part == WORDS else model.window.biterms)
            sweeps = [Sweep(part, 0, 50 * len(documents), 0.01)]
            ours[part] = 50 * draws / seconds(model.sampler.run, sweeps)
        lda = peers.fit_tomotopy(documents, topics, workers=1, iterations=0)
        words = 50 * lda.num_words / seconds(lda.train, 50, workers=1)
        btm = partial(bitermplus.BTM, counts, vocabulary, T=topics, alpha=0.1, beta=0.01, seed=1)
        # Its set-up is timed apart and taken off.
        long, short = (seconds(btm().fit, biterms, iterations=n, verbose=False) for n in (11, 1))
        pairs = 10 * sum(map(len, biterms)) / (long - short)
        yield [
            topics,
            *(
                cell
                for a, b in ((ours[WORDS], words), (ours[BITERMS], pairs))
                for cell in (f"{a / 1e6:.1f}", f"{b / 1e6:.1f}", f"{a / b:.1f}x")
            ),
        ]


def ingest(path, posts, **settings):
    with Store.open(path, **settings) as store:
        store.ingest(posts)


def pipelines(options, folder):
    """Raw text to committed rows and a closed store.

    A shared machine's speed drifts, so we take turns with the closest peer, and report medians of
    five.
    """
    yield ["Corpus", "Through", "Posts/s", "tomotopy", "Ratio", "gensim", "Ratio"]
    ingest(folder / "warm", corpora.load(options.data, "weibo_timelines")[-2000:], window=500)
    for name, size, topics in PIPELINES:
        posts = corpora.load(options.data, name)[-size:]
        file, texts = (
            write_corpus(folder / f"{name}.jsonl", posts),
            [post["text"] for post in posts],
        )
        rounds = [
            (
                seconds(ingest, folder / f"{name}-p{run}", posts, topics=topics),
                peers.gensim_seconds(options.gensim_python, texts, topics),
                seconds(command, "ingest", folder / f"{name}-c{run}", file, "--topics", topics),
            )
            for run in range(5)
        ]
        python, gensim, command_line = np.median(rounds, axis=0)
        others = [seconds(peers.tomotopy_pipeline, texts, topics), gensim]
        for through, ours in (("Python", python), ("command line", command_line)):
            yield [
                name,
                through,
                f"{len(posts) / ours:,.0f}",
                *(
                    cell
                    for other in others
                    for cell in (f"{len(posts) / other:,.0f}", f"{other / ours:#.3g}x")
                ),
            ]


def calls(options, folder):
    """Small calls on a full window of Weibo posts."""
    yield ["Call", "Median, ms", "99th percentile, ms"]
    posts = corpora.load(options.data, "weibo_timelines")[-124_000:]
    texts = [post["text"] for post in posts]

    def spread(name, work, items):
        return [
            name,
            *(1000 * np.percentile([seconds(work, [item]) for item in items], [50, 99])).tolist(),
        ]

    with Store.open(folder / "calls") as store, (folder / "sync").open("wb", buffering=0) as file:
        store.ingest(posts[:-4000])
        yield spread(
            "one sync of this disk",
            lambda _: (file.write(bytes(4096)), os.fsync(file.fileno())),
            range(500),
        )
        yield spread("ingest of one post (two syncs)", store.ingest, posts[-4000:-2000])
        yield spread("submit of one post (one sync)", store.submit, posts[-2000:])
        yield spread("infer of one text", store.infer, texts[-2000:])
        model = peers.fit_tomotopy(
            list(map(peers.content_words, texts[-50_000:])), 50, iterations=50
        )
        bulk = texts[:20_000]

        def infer_with_tomotopy():
            model.infer(
                [model.make_doc(words) for words in map(peers.content_words, bulk) if words],
                workers=2,
            )

        ours, theirs = seconds(store.infer, bulk), seconds(infer_with_tomotopy)
        yield [
            f"infer in bulk: {len(bulk) / ours:,.0f} texts/s, {theirs / ours:.1f}x tomotopy's",
            "",
            "",
        ]


def startup(options, folder):
    yield ["Start", "Seconds"]
    ingest(folder / "start", corpora.load(options.data, "weibo_timelines")[-50_000:])
    starts = {
        "import stmstore": partial(
            subprocess.run, [sys.executable, "-c", "import stmstore"], check=True
        )
    }
    for verb, *rest in (
        ["topics"],
        ["tags", "用户00304"],
        ["sql", "SELECT count(*) FROM topics"],
        ["infer", "火锅"],
    ):
        starts[f"stmstore {verb}"] = partial(command, verb, folder / "start", *rest)
    for name, start in starts.items():
        yield [name, float(np.median([seconds(start) for _ in range(5)]))]
    cold = {**os.environ, "NUMBA_CACHE_DIR": str(folder / "cache")}
    first, second = (seconds(command, "demo", folder / f"demo{n}", env=cold) for n in (1, 2))
    yield ["compilation on the first run", first - second]


def cluster(options, folder):
    from dask_cluster import cluster as start

    yield ["Single-threaded workers", "Posts/s", "Against one"]
    posts = corpora.load(options.data, "weibo_timelines")
    ingest(folder / "model", posts[-100_000:])
    rates = []
    for workers in (1, 2):
        with start(folder / f"dask{workers}", workers) as (address, _):
            run = partial(
                command,
                "backfill",
                folder / "model",
                options.data / "weibo_timelines.jsonl.gz",
                "--scheduler",
                address,
            )
            rates.append(len(posts) / seconds(run, "--output", folder / f"archive{workers}"))
        yield [workers, f"{rates[-1]:,.0f}", f"{rates[-1] / rates[0]:.2f}x"]


def scale(options, folder):
    """In a fresh process, which holds none of the peers' memory."""
    subprocess.run(
        [sys.executable, "-u", Path(__file__).with_name("scale.py"), options.data], check=True
    )
    return []


if __name__ == "__main__":
    parts = (samplers, pipelines, calls, startup, cluster, scale)
    parser = corpora.parser(__doc__)
    parser.add_argument("--gensim-python", default=sys.executable, help="with gensim and rjieba")
    with tempfile.TemporaryDirectory() as scratch:
        corpora.run(parser, parts, Path(scratch))
