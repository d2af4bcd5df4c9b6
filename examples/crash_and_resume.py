"""Kill an import of synthetic posts part-way, run it again, and compare with an unbroken one."""

import multiprocessing
import os
import tempfile
from pathlib import Path

from stmstore import Store, synthetic


def ingest(path, on_progress=None):
    with Store.open(path, topics=8, window=2000) as store:
        report = store.ingest(synthetic.stream(), on_progress=on_progress)
        return (
            report,
            store.sql("SELECT * FROM post_topics"),
            store.sql("SELECT * FROM user_tag_history"),
        )


def die_part_way(stage, done, total):
    if stage == "labelling" and done >= 4000:
        os._exit(9)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        broken, unbroken = Path(folder, "broken"), Path(folder, "unbroken")
        child = multiprocessing.Process(target=ingest, args=(broken, die_part_way))
        child.start()
        child.join()
        with Store.open(broken, readonly=True) as store:
            print(
                f"after the crash: {store.status().labelled} labelled, "
                f"{store.status().pending} pending"
            )
        report, *rows = ingest(broken)
        print(f"the same call again: {report.accepted} new, {report.duplicates} already there")
        print("same topics and tags as an unbroken run:", rows == list(ingest(unbroken)[1:]))
