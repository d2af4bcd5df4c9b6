"""The output folder of a backfill: the frozen model, finished partitions, and the Parquet files."""

import shutil
from collections import Counter
from pathlib import Path

import orjson
import pyarrow.dataset
import pyarrow.parquet

from ..core.engine import Engine
from ..errors import StoreError
from ..settings import Settings
from ..storage import checkpoints
from ..storage.folder import sync_folder, write_durably
from ..storage.log import Checkpoint
from ..store import Store
from .partitions import sum_tags

_WORK = "_backfill"
_TAG_ROWS_IN_MEMORY = 3_000_000


class Archive:
    def __init__(self, folder: Path) -> None:
        self._work = folder / _WORK
        if folder.exists() and not self._work.exists() and any(folder.iterdir()):
            raise StoreError(
                f"{folder} is not empty, and holds no earlier backfill; choose another --output"
            )
        self._homes = {
            "posts": folder / "posts",
            "post_topics": folder / "post_topics",
            "tags": self._work / "tags",
        }
        self._history = folder / "user_tag_history"

    def frozen_engine(self, store: Store) -> Engine:
        """The model of the first run, so that a rerun agrees though the store has moved on."""
        index = self._work / "model.json"
        if index.exists():
            saved = orjson.loads(index.read_bytes())
            state = checkpoints.read(self._work, Checkpoint(*saved["checkpoint"]))
            if state is None or saved["store"] != str(store.path.resolve()):
                raise StoreError(
                    f"{self._work.parent} was begun from {saved['store']}, or is damaged; "
                    "choose another --output"
                )
            return Engine(Settings.create(saved["settings"]), state)
        engine = store._models().load_engine()
        if not engine.model.slots.ids.any():
            raise StoreError(
                f"{store.path} has no topics yet; ingest a sample of the archive first"
            )
        checkpoint = checkpoints.write(self._work, 0, engine.state())
        saved = {
            "store": str(store.path.resolve()),
            "settings": engine.settings.as_dict(),
            "checkpoint": tuple(checkpoint),
        }
        self._place(index, orjson.dumps(saved))
        return engine

    def _place(self, path: Path, content: bytes) -> None:
        draft = self._work / "draft"
        path.parent.mkdir(parents=True, exist_ok=True)
        write_durably(draft, content)
        draft.replace(path)
        sync_folder(path.parent)

    def has(self, partition: str) -> bool:
        return all((home / partition).exists() for home in self._homes.values())

    def add(self, partition: str, files: dict[str, bytes]) -> None:
        for name, home in self._homes.items():
            self._place(home / partition, files[name])

    def finish(self, partitions: set[str]) -> None:
        """Drop an earlier run's output for other input, and sum each day's partitions."""
        for stale in [
            f
            for home in self._homes.values()
            for f in home.glob("part-*.parquet")
            if f.name not in partitions
        ]:
            stale.unlink()
        if not partitions:
            return
        tags = pyarrow.dataset.dataset(self._homes["tags"])
        sizes: Counter[str] = Counter()
        for batch in tags.to_batches(columns=["day"]):
            sizes.update(
                {row["values"]: row["counts"] for row in batch["day"].value_counts().to_pylist()}
            )
        # Days are summed a span at a time, so that memory stays bounded.
        spans: list[list[str]] = []
        rows = 0
        for day in sorted(sizes):
            if not spans or rows > _TAG_ROWS_IN_MEMORY:
                spans.append([day, day])
                rows = 0
            spans[-1][1] = day
            rows += sizes[day]
        draft = self._work / "history"
        column = pyarrow.dataset.field("day")
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir()
        for number, (first, last) in enumerate(spans or [["", ""]]):
            summed = sum_tags(tags.to_table(filter=(column >= first) & (column <= last)))
            pyarrow.parquet.write_table(summed, draft / f"part-{number:06d}.parquet")
        shutil.rmtree(self._history, ignore_errors=True)
        draft.rename(self._history)
