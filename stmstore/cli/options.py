"""Arguments and options that several verbs share."""

from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import Any

import click

from ..inputs.times import DATE_ORDERS
from ..settings import Settings

store_argument = click.argument("store", type=click.Path(path_type=Path))
json_option = click.option("--json", "as_json", is_flag=True, help="Write JSON for programs.")

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_COLUMNS = {
    "text": "the post's text",
    "id": "the post's id",
    "user": "the author's id",
    "user-name": "the name that mentions use",
    "time": "the time",
    "reply-to": "the user answered or reposted",
}


def limit_option[Command: Callable[..., Any]](default: int) -> Callable[[Command], Command]:
    return click.option(
        "--limit",
        type=click.IntRange(min=1),
        default=default,
        show_default=True,
        help="How many to show.",
    )


def settings_options[Command: Callable[..., Any]](command: Command) -> Command:
    defaults = Settings()
    for setting in reversed(fields(Settings)):
        name, default = setting.name.replace("_", "-"), getattr(defaults, setting.name)
        meaning = setting.metadata["meaning"]
        if isinstance(default, bool):
            option = click.option(f"--{name}/--no-{name}", default=None, help=meaning)
        elif setting.name in ("stop_words", "user_words", "slang"):
            option = click.option(f"--{name}", type=_FILE, help=meaning)
        else:
            kind: type = str
            if isinstance(default, int):
                kind = int
            elif "float" in str(setting.type) and setting.name != "relations":
                kind = float
            shown = f" [default: {default}]" if isinstance(default, int | float | str) else ""
            option = click.option(f"--{name}", type=kind, help=meaning + shown)
        command = option(command)
    return command


def column_options[Command: Callable[..., Any]](command: Command) -> Command:
    encoding = click.option("--encoding", help="The files' encoding, if it is not recognised.")
    command = encoding(command)
    for name, holds in reversed(_COLUMNS.items()):
        column = click.option(f"--{name}-column", metavar="NAME", help=f"The column with {holds}.")
        command = column(command)
    return command


def reading_options[Command: Callable[..., Any]](command: Command) -> Command:
    order = click.option(
        "--date-order", type=click.Choice(DATE_ORDERS), help="How to read 03/04/2021."
    )
    return column_options(order(command))


def split_settings(options: dict[str, Any]) -> dict[str, Any]:
    """Take the settings out of a verb's options."""
    return {setting.name: options.pop(setting.name) for setting in fields(Settings)}
