"""The report's script, run by Node in jsdom. `.ci/run` installs it and sets NODE_PATH."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from helpers import ROOT


@pytest.mark.skipif(
    not Path(os.environ.get("NODE_PATH", ""), "jsdom").exists(), reason="needs Node and jsdom"
)
def test_the_page_lists_searches_and_draws(filled, tmp_path):
    topics = filled.topics(retired=True)
    wanted = topics[-1]
    filled.rename_topic(wanted.id, "<b>zebra</b>")
    filled.report(tmp_path / "report.html")
    command = ["node", ROOT / "tests/drive_report.js", tmp_path / "report.html", "ZEBRA"]
    shown = json.loads(subprocess.check_output(command))
    assert len(shown["all"]) == len(topics)
    assert shown["found"] == [shown["chosen"]] == ["<b>zebra</b>"]
    assert set(shown["charts"]) == {"topic-trend", "user-history", "stream", "lives"}
