import importlib.util
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from fastapi.testclient import TestClient

from helpers import ROOT, cli, python, wait_until

EXAMPLES = ROOT / "examples"


def worker():
    spec = importlib.util.spec_from_file_location("service", EXAMPLES / "service.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return TestClient(module.app)


def test_the_service_takes_posts_at_any_worker(tmp_path, monkeypatch):
    monkeypatch.setenv("STORE", str(tmp_path))
    with worker() as writer, worker() as other:
        assert writer.post("/posts", json=[{"text": "火锅", "user": "a"}]).json()["accepted"] == 1
        answer = other.post("/posts", json=[{"text": "烧烤", "user": "a"}, {"user": "a"}]).json()
        assert answer == {"accepted": 1, "rejected": ["post 2: the post has no text"]}
        wait_until(
            lambda: {row["tag"] for row in other.get("/users/a/tags").json()} == {"火锅", "烧烤"}
        )
        assert other.get("/users/a/tags?at=never").status_code == 400


def test_the_desktop_program(tmp_path):
    pytest.importorskip("tkinter")
    headless = sys.platform == "linux" and not os.environ.get("DISPLAY")
    if headless and not shutil.which("xvfb-run"):
        pytest.skip("needs a display, or xvfb-run")
    command = [
        *["xvfb-run", "-a"] * headless,
        sys.executable,
        EXAMPLES / "desktop.py",
        tmp_path,
        "--close-when-done",
    ]
    words = subprocess.run(
        command, capture_output=True, text=True, check=True, timeout=200
    ).stdout.split()
    assert int(words[0]) >= 8
    assert int(words[-2]) > 2


def test_crash_and_resume():
    output = python(EXAMPLES / "crash_and_resume.py").stdout
    assert "4000 labelled, 5000 pending" in output
    assert output.rstrip().endswith("True")


def test_every_recipe_finds_rows_in_the_demo(tmp_path):
    cli("demo", tmp_path / "demo")
    *recipes, _ = (EXAMPLES / "cookbook.sql").read_text(encoding="utf-8").split(";\n")
    with closing(sqlite3.connect(tmp_path / "demo/store.db")) as database:
        moved, took_up, latest, busiest, counted = (
            database.execute(recipe).fetchall() for recipe in recipes
        )
    assert (len(moved), moved[0][1], len(took_up), len(latest), len(busiest)) == (
        6,
        "火锅",
        10,
        5,
        10,
    )
    assert counted[0][0] > 100


def test_the_user_graph_study():
    assert "球" in python(EXAMPLES / "user_graph_study.py").stdout.split("likely interests:")[1]
