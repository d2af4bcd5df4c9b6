"""The benchmark corpora: gzipped JSON Lines with id, text and, if known, user, time and label."""

import argparse
import gzip
import json
import time
from pathlib import Path


def parser(description):
    arguments = argparse.ArgumentParser(description=description)
    arguments.add_argument("data", type=Path, help="the folder that holds the corpora")
    return arguments


def load(folder, name):
    with gzip.open(Path(folder) / f"{name}.jsonl.gz", "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def seconds(work, *arguments, **options):
    started = time.perf_counter()
    work(*arguments, **options)
    return time.perf_counter() - started


def run(arguments, parts, *extra):
    """Run the parts that the command line names, or all. Each yields a header and then rows."""
    by_name = {part.__name__: part for part in parts}
    arguments.add_argument("parts", nargs="*", default=list(by_name), help=" ".join(by_name))
    options = arguments.parse_args()
    for name in options.parts:
        print(f"\n{name}\n")
        for number, row in enumerate(by_name[name](options, *extra)):
            cells = [f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in row]
            print(
                "| " + " | ".join(cells) + " |" + ("" if number else "\n|" + "---|" * len(row)),
                flush=True,
            )
