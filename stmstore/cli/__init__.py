"""The command line: `stmstore VERB STORE ...`."""

import gc
import io
import os
import signal
import sys
from typing import NoReturn

import click

from .. import __version__
from ..errors import StoreError
from ..text.segmenters import claim_rjieba
from . import demo, feeding, query, stories, upkeep
from .output import printable


@click.group(
    commands=[
        demo.demo,
        feeding.ingest,
        feeding.follow,
        feeding.backfill,
        query.topics,
        query.tags,
        query.infer,
        query.rising,
        stories.events,
        stories.watch,
        stories.unwatch,
        stories.related_words,
        stories.alerts,
        query.sql,
        query.report,
        query.evaluate,
        upkeep.status,
        upkeep.relabel,
        upkeep.check,
        upkeep.backup,
        upkeep.forget,
        upkeep.prune,
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, prog_name="stmstore")
def stmstore() -> None:
    """Track topics and user interests in a stream of short posts. Start with: stmstore demo"""


def _fail(message: str, status: int) -> NoReturn:
    click.echo(f"stmstore: {printable(message)}", err=True)
    sys.exit(status)


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="replace")
    # Importing Numba and reading posts make many objects and few cycles.
    gc.set_threshold(200_000)
    claim_rjieba()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        sys.exit(stmstore.main(prog_name="stmstore", standalone_mode=False))
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message())
    except click.ClickException as error:
        _fail(error.format_message(), error.exit_code)
    except click.Abort:
        _fail("stopped; nothing stored is lost, and the same command carries on", 130)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (StoreError, OSError) as error:
        _fail(str(error), 1)
    finally:
        # The store is closed, and a last collection would only delay the exit.
        gc.freeze()
