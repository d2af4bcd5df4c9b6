"""The options that the file and table sources share."""

from collections.abc import Mapping

from ..errors import SettingsError

_FIELDS = {
    "text_column": "text",
    "id_column": "id",
    "user_column": "user",
    "user_name_column": "user_name",
    "time_column": "time",
    "reply_to_column": "reply_to_user",
}

POSTS_PER_POLL = 20_000
"""About as many posts as one poll holds in memory."""


def chosen_columns(options: Mapping[str, str | None]) -> dict[str, str]:
    """From options such as `text_column` to the column of each field."""
    if unknown := options.keys() - _FIELDS.keys():
        raise SettingsError(
            f"there is no option {unknown.pop()!r}; the columns are {', '.join(_FIELDS)}"
        )
    return {_FIELDS[option]: column for option, column in options.items() if column}
