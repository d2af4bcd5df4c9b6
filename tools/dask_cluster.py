"""A real Dask scheduler and single-threaded workers on loopback, for tests and timings."""

import json
import subprocess
import sys
import time
from contextlib import contextmanager

from distributed import Client


@contextmanager
def cluster(folder, workers):
    """Yields the scheduler's address and the workers' processes."""
    folder.mkdir()
    processes, index = [], folder / "scheduler.json"

    def start(*arguments):
        command = [
            sys.executable,
            "-m",
            "dask",
            *arguments,
            "--host",
            "127.0.0.1",
            "--no-dashboard",
            "--dashboard-address",
            "127.0.0.1:0",
        ]
        processes.append(
            subprocess.Popen(
                command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
            )
        )

    try:
        start("scheduler", "--port", "0", "--scheduler-file", index)
        for _ in range(600):
            if index.exists() and index.read_text().rstrip().endswith("}"):
                break
            time.sleep(0.1)
        address = json.loads(index.read_text())["address"]
        for _ in range(workers):
            start("worker", address, "--nthreads", "1", "--no-nanny")
        with Client(address) as client:
            client.wait_for_workers(workers, timeout=60)
        yield address, processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()
