"""Label an archive on Dask against a frozen model. Only this process touches any files."""

import logging
import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from hashlib import blake2b
from itertools import chain, islice
from pathlib import Path
from typing import Any

import orjson

from ..errors import MissingExtraError, StoreError
from ..inputs import identity
from ..inputs.checking import checked_chunks
from ..inputs.occurrences import Occurrences
from ..inputs.posts import Checked, IdKind, IngestReport
from ..results import OnProgress
from ..store import Store

try:
    import distributed

    from .archive import Archive
    from .partitions import label_partition
except ImportError:
    raise MissingExtraError("backfill", "cluster") from None

_ATTEMPTS = 4
_TASKS_PER_THREAD = 2


def backfill(
    store: str | os.PathLike[str],
    posts: Iterable[Any],
    output: str | os.PathLike[str],
    *,
    scheduler: str | None = None,
    partition_size: int = 50_000,
    on_progress: OnProgress | None = None,
) -> IngestReport:
    """Write `posts`, `post_topics` and `user_tag_history` as Parquet. A rerun skips what is done.

    Args:
        store: The folder of the store whose model labels the posts. Nothing is added to it.
        posts: Anything that `Store.ingest` takes.
        output: The folder for the Parquet files.
        scheduler: A Dask scheduler's address. Without one, a local cluster starts.
        partition_size: Posts in each task.
        on_progress: As for `Store.ingest`.
    """
    archive = Archive(Path(output))
    report = IngestReport()
    names: set[str] = set()
    with Store.open(store, readonly=True) as opened:
        engine = archive.frozen_engine(opened)
        zone = opened.settings.zone
    unique = _unique(chain.from_iterable(checked_chunks(posts, zone, report)), report)
    with ExitStack() as cleanup:
        cluster: _Cluster | None = None
        while partition := list(islice(unique, partition_size)):
            # Times stay out of the name: a post with none takes the time of each run.
            content = orjson.dumps(
                [(post.post_id, post.user_id, post.text, post.extra) for post in partition]
            )
            name = f"part-{len(names):06d}-{blake2b(content, digest_size=6).hexdigest()}.parquet"
            names.add(name)
            if not archive.has(name):
                cluster = cluster or _Cluster(
                    cleanup.enter_context(_connect(scheduler)), engine, archive
                )
                cluster.send(
                    name,
                    orjson.dumps([tuple(post._replace(place="", origin=())) for post in partition]),
                )
            report.accepted += len(partition)
            if on_progress:
                on_progress("labelling", report.accepted, None)
        if cluster:
            cluster.collect(leaving=0)
    archive.finish(names)
    return report


def _unique(posts: Iterable[Checked], report: IngestReport) -> Iterator[Checked]:
    """Each post once. One whose id another has taken gets a longer id, as in a store."""
    ids, contents = Occurrences(), Occurrences()
    for post in posts:
        origin = post.origin[-1] if post.origin else None
        longer = identity.longer_id(post, origin)
        if (
            identity.is_platform_id(post.post_id)
            and post.id_kind != IdKind.DERIVED
            and post.carries_time
        ):
            longer = post.post_id
        if contents.count(str(post.content_key or longer)):
            report.duplicates += 1
        elif ids.count(post.post_id):
            report.renamed += 1
            yield post._replace(post_id=longer)
        else:
            yield post


def _connect(scheduler: str | None) -> Any:
    if scheduler is None:
        quiet = {"dashboard_address": None, "silence_logs": logging.CRITICAL}
        return distributed.Client(
            threads_per_worker=1, host="127.0.0.1", set_as_default=False, **quiet
        )
    try:
        return distributed.Client(scheduler, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise StoreError(f"cannot reach a Dask scheduler at {scheduler}: {error}") from None


class _Cluster:
    """Keeps a few partitions in flight. Each can be sent again, so no worker's death loses one."""

    def __init__(self, client: Any, engine: Any, archive: Archive) -> None:
        import dask

        self._client, self._archive = client, archive
        # Data that the scheduler holds as a task outlives any worker; scattered data would not.
        self._engine = client.compute(
            dask.delayed(engine, traverse=False, name=f"engine-{client.id}")
        )
        self._flying: dict[Any, str] = {}

    def send(self, name: str, packed: bytes) -> None:
        self.collect(leaving=_TASKS_PER_THREAD * max(sum(self._client.nthreads().values()), 1) - 1)
        key = f"{name}-{self._client.id}"
        self._flying[
            self._client.submit(label_partition, self._engine, packed, key=key, retries=_ATTEMPTS)
        ] = name

    def collect(self, leaving: int) -> None:
        while len(self._flying) > leaving:
            with self._client.as_current():
                finished = distributed.wait(list(self._flying), return_when="FIRST_COMPLETED").done
            for future in finished:
                name = self._flying.pop(future)
                try:
                    files = future.result()
                except Exception as error:
                    raise StoreError(
                        f"{name} failed on the cluster: {error!r}; a rerun keeps what is done"
                    ) from error
                self._archive.add(name, files)
