"""One self-contained HTML page on a store."""

import re
from base64 import b64encode
from collections.abc import Sequence
from hashlib import sha256
from html import escape
from importlib.resources import files

import orjson

from ..results import Surge
from ..storage.database import Database
from .facts import gather


def render(database: Database, surges: Sequence[Surge], users: Sequence[str]) -> str:
    from plotly.offline import get_plotlyjs

    def asset(name: str) -> str:
        return files(__name__).joinpath(name).read_text(encoding="utf-8")

    with database.read() as tx:
        facts = gather(tx, surges, users)
    scripts = [get_plotlyjs(), asset("page.js")]
    hashes = (b64encode(sha256(script.encode()).digest()).decode() for script in scripts)
    parts = {
        "title": escape(database.folder.name),
        "script_hashes": " ".join(f"'sha256-{digest}'" for digest in hashes),
        "style": asset("page.css"),
        # With no "<" in it, no post can end the element that holds the data.
        "facts": orjson.dumps(facts).decode().replace("<", "\\u003c"),
        "plotly": scripts[0],
        "script": scripts[1],
    }
    return re.sub(r"\{\{(\w+)\}\}", lambda slot: parts[slot[1]], asset("page.html"))
