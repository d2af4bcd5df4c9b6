"""Write tests/fixtures/store-VERSION.zip: a small store of synthetic posts, and its views' rows.

Run it once for each release. Later versions must open every such store and continue it.
"""

import json
import shutil
import tempfile
from pathlib import Path

import stmstore
from stmstore import synthetic

from drills import views_at

with tempfile.TemporaryDirectory() as folder:
    with stmstore.Store.open(Path(folder, "store"), topics=8, window=200) as store:
        store.ingest(synthetic.stream(300, users=12))
        store.rename_topic(store.topics()[0].id, "改过的名字")
        store.add_links([("用户01", "用户02")])
        store.prune(before="2024-01-10")
        store.submit([{"id": "waiting", "text": "还在排队的火锅", "time": "2024-06-29"}])
    views = json.dumps(views_at(Path(folder, "store")), ensure_ascii=False)
    Path(folder, "views.json").write_text(views, encoding="utf-8")
    for side_file in Path(folder, "store").glob("store.db-*"):
        side_file.unlink()
    fixture = Path(__file__).parent.parent / f"tests/fixtures/store-{stmstore.__version__}"
    if fixture.with_name(f"{fixture.name}.zip").exists():
        raise SystemExit(f"{fixture}.zip is released, and must never change")
    shutil.make_archive(str(fixture), "zip", folder)
