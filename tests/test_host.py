"""The store as a guest: of a host's scheduler, event loop, forks and folders."""

import asyncio
import inspect
import os
import shutil
import sys
import threading
from datetime import UTC, datetime, timedelta

import pytest
from apscheduler.schedulers.background import BackgroundScheduler

import stmstore
from stmstore import SettingsError, StorageError, StoreError
from stmstore.models.samplers import joint
from stmstore.text import keywords

from helpers import labelled, planted, python, wait_until


def finishes(work):
    thread = threading.Thread(target=work, daemon=True)
    thread.start()
    thread.join(30)
    return not thread.is_alive()


def test_the_host_shuts_its_scheduler_down_during_a_tick(store):
    scheduler, polling = BackgroundScheduler(timezone="UTC"), threading.Event()

    def endless(cursor):
        polling.set()
        wait_until(lambda: not scheduler.running)
        return ["火锅"], (cursor or 0) + 1

    scheduler.start()
    with store.follow(endless, scheduler=scheduler) as follower:
        polling.wait(30)
        assert finishes(scheduler.shutdown)
        assert follower.error == "the scheduler is not running"


def test_a_callback_stops_the_follower_while_a_tick_waits_for_it(store):
    polled = threading.Event()

    def source(cursor):
        polled.set()
        return [], cursor

    def on_batch(_):
        polled.clear()
        polled.wait(0.3)
        follower.stop()

    follower = store.follow(source, every=0.01, on_batch=on_batch)
    assert finishes(lambda: store.ingest(["火锅"]))
    assert not follower.running


def test_a_loop_that_cannot_run_says_so(store):
    scheduler = BackgroundScheduler(timezone="UTC")

    def error():
        return store.status().sources["submitted posts"]["error"]

    with store.follow(every=0.01, scheduler=scheduler):
        wait_until(lambda: error() == "the scheduler is not running")
        scheduler.start(paused=True)
        wait_until(lambda: error() == "the scheduler is paused")
        scheduler.resume()
        wait_until(lambda: error() is None)
        scheduler.remove_all_jobs()
        wait_until(lambda: "removed" in (error() or ""))
    scheduler.shutdown()


def test_the_loop_outlasts_a_wall_clock_that_is_set_back(store):
    scheduler = BackgroundScheduler(timezone="UTC")
    scheduler.start(paused=True)
    with store.follow(every=0.01, scheduler=scheduler):
        scheduler.get_jobs()[0].modify(next_run_time=datetime.now(UTC) + timedelta(hours=1))
        scheduler.resume()
        store.submit("火锅")
        labelled(store, 1)
    scheduler.shutdown()


def test_a_source_that_exits_is_failing(store):
    with store.follow(lambda _: sys.exit("token expired"), every=0.01) as follower:
        wait_until(lambda: follower.error == "SystemExit: token expired")


@pytest.mark.parametrize("inside_a_loop", [False, True])
def test_an_async_callback_is_awaited(store, inside_a_loop):
    heard = []

    async def on_batch(posts):
        await asyncio.sleep(0)
        heard.append((len(posts), threading.current_thread() is threading.main_thread()))

    async def host():
        with store.follow(every=0.01, on_batch=on_batch):
            await asyncio.to_thread(wait_until, lambda: heard)

    store.submit("火锅")
    if inside_a_loop:
        asyncio.run(host())
    else:
        with store.follow(every=0.01, on_batch=on_batch):
            wait_until(lambda: heard)
    assert heard == [(1, inside_a_loop)]


def test_what_cannot_be_called_is_refused(store):
    async def source(cursor):
        return [], cursor

    for arguments in ({"source": source}, {"on_batch": 5}):
        with pytest.raises(SettingsError):
            store.follow(**arguments)


@pytest.mark.parametrize(("owner", "name"), [(joint, "sample_joint"), (keywords, "clean")])
def test_a_fault_that_any_post_meets_is_raised(filled, monkeypatch, owner, name):
    def broken(*_, **__):
        raise ValueError("shapes do not match")

    with monkeypatch.context() as patch:
        patch.setattr(owner, name, broken)
        with pytest.raises(StoreError, match="shapes do not match"):
            filled.ingest(planted("a", 20, day="2024-06-29"))
    assert (filled.status().pending, filled.status().failed) == (20, 0)
    filled.ingest([])
    assert (filled.status().pending, filled.check().ok) == (0, True)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_is_refused_and_does_no_harm(filled_path):
    script = """
import os, sys, stmstore
store = stmstore.Store.open(sys.argv[1])
if not os.fork():
    for call in (store.submit, store.infer, store.sql):
        try:
            call("SELECT 1")
        except stmstore.StoreError as error:
            print("forked" in str(error), end=" ")
    store.close()
    sys.exit()
os.wait()
print(store.ingest(["火锅"]).accepted, store.check().ok)
"""
    assert python("-c", script, filled_path).stdout == "True True True 1 True\n"


@pytest.mark.skipif(sys.platform == "win32", reason="Windows keeps open files")
def test_a_deleted_store_acknowledges_nothing(store):
    shutil.rmtree(store.path)
    with pytest.raises(StorageError, match="deleted"):
        store.submit("火锅")


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX permissions")
def test_a_store_in_a_folder_that_cannot_be_written(filled_template):
    script = """
import os, shutil, sys, tempfile, stmstore
home = tempfile.mkdtemp()
path = shutil.copytree(sys.argv[1], home + "/store")
with stmstore.Store.open(sys.argv[1], readonly=True) as warm:
    warm.infer("相机")
def allow(writing):
    if os.getuid() == 0:
        os.seteuid(0 if writing else 65534)
    else:
        os.chmod(path, 0o755 if writing else 0o555)
for name in ("store.db-wal", "store.db-shm"):
    if os.path.exists(f"{path}/{name}"):
        os.remove(f"{path}/{name}")
os.chmod(home, 0o755)
os.chmod(path, 0o755)
allow(False)
with stmstore.Store.open(path, readonly=True) as reader:
    print(reader.status().posts, "镜头" in reader.infer("相机")[0].words)
    allow(True)
    with stmstore.Store.open(path) as writer:
        writer.submit("火锅")
    allow(False)
    print(reader.status().posts)
allow(True)
shutil.rmtree(home)
"""
    assert python("-c", script, filled_template).stdout == "5000 True\n5001\n"


def test_hosts_can_inspect_every_public_signature():
    """Frameworks and mocks do, and that evaluates the annotations."""
    for name in stmstore.__all__:
        public = getattr(stmstore, name)
        functions = [public, *vars(public).values()]
        for function in filter(inspect.isfunction, functions):
            assert isinstance(inspect.signature(function), inspect.Signature)
