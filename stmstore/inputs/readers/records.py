"""Turn one input's records into posts."""

import html
import re
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import datetime, time, tzinfo
from string import ascii_lowercase, ascii_uppercase, digits
from typing import Any

from ...days import zone_named
from ...errors import InputError
from ..posts import Post, RejectedRecord, Rejection
from ..times import (
    DATE_ORDERS,
    AmbiguousDateError,
    AmbiguousZoneError,
    DateOrder,
    possible_orders,
    read_time,
)
from ..values import is_missing, read_id
from .formats import FIELDS, LIST_NAMES, Format
from .layouts import Layout, Route, find_layout

Record = tuple[Any, Any]
"""Where it stands, usually a line number, and a mapping, a string or a `Fault`."""

_Known = tuple[Layout, Callable[[dict[Any, Any]], Post]]

_REMEMBERED_ORIGINALS = 200_000
_REMEMBERED_LAYOUTS = 1000
_NO_TIME = frozenset({"无", "nan", "nat", "null", "none", "n/a", "na", "#n/a", "-", "\\n", "<na>"})
_TIME_OF_DAY = re.compile(r"\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[AaPp][Mm])?")
_LINE_BREAK_TAG = re.compile(r"<br ?/?>|</p>\s*<p>")
_TAG = re.compile(r"<[^<>]{0,2000}>")
_BASE62 = digits + ascii_lowercase + ascii_uppercase


class Fault(str):
    """Why a record could not be read, with the text that it had."""

    raw: str

    def __new__(cls, reason: str, raw: str = "") -> Fault:
        fault = super().__new__(cls, reason)
        fault.raw = raw
        return fault


def unpack(record: Any, depth: int = 0) -> Iterator[Any]:
    """The posts in a JSON value: itself, or those of the page or export that it is."""
    if isinstance(record, list) and depth < 4:
        for item in record:
            yield from unpack(item, depth + 1)
        return
    if not isinstance(record, dict) or depth >= 4:
        yield record
        return
    if record.keys() == {"tweet"} and isinstance(record["tweet"], dict):
        yield record["tweet"]
        return
    lists = [
        key
        for key, value in record.items()
        if isinstance(value, list) and value and isinstance(value[0], dict)
    ]
    home = next((key for key in LIST_NAMES if isinstance(record.get(key), list | dict)), None)
    home = home or (lists[0] if len(lists) == 1 else None)
    if home is None or "text" in record or "content" in record or find_layout(record, {}):
        if record.keys() != {"meta"}:
            yield record
        return
    includes = record.get("includes")
    included = {kind: _by_id(includes, kind) for kind in ("users", "tweets")}
    for item in unpack(record[home], depth + 1):
        if isinstance(item, dict) and isinstance(record.get("user"), dict):
            item["owner"] = record["user"]
        if isinstance(item, dict) and includes:
            item.setdefault("author", included["users"].get(str(item.get("author_id"))))
            for reference in item.get("referenced_tweets") or ():
                original = included["tweets"].get(reference.get("id"), {})
                reference.setdefault("author_id", original.get("author_id"))
                if reference.get("type") != "replied_to":
                    reference["quoted"] = reference.get("text") or original.get("text")
        yield item


def _by_id(includes: Any, kind: str) -> dict[Any, Any]:
    listed = includes.get(kind) if isinstance(includes, dict) else None
    return {item.get("id"): item for item in listed or () if isinstance(item, dict)}


def _follow(record: Any, routes: list[Route]) -> Any:
    """The first value that is there; else "" if a route led to empty text; else None."""
    found = None
    for route in routes:
        value = record
        for key in route:
            if isinstance(value, Mapping):
                value = value.get(key)
            else:
                value = value[0] if key == "0" and isinstance(value, list) and value else None
        if not is_missing(value):
            return value
        found = value if isinstance(value, str) else found
    return found


def _post_reader(layout: Layout) -> Callable[[dict[Any, Any]], Post]:
    """The fields that are one key away are taken in one step."""
    routes = {field: layout.routes[field] for field in FIELDS if layout.routes[field]}
    near = {field: ways[0][0] for field, ways in routes.items() if len(ways) == 1 == len(ways[0])}
    deep = [(field, ways) for field, ways in routes.items() if field not in near]

    def read(record: dict[Any, Any]) -> Post:
        given: dict[str, Any] = {field: record.get(key) for field, key in near.items()}
        for field, ways in deep:
            given[field] = _follow(record, ways)
        return Post(**given)

    return read


def _numeric_id(bid: str) -> str:
    """Weibo spells an id in base 62, seven digits to four characters."""
    if bid.isdigit() or not bid.isalnum() or not bid.isascii():
        return bid
    groups = [bid[max(end - 4, 0) : end] for end in range(len(bid), 0, -4)]
    values = (
        sum(_BASE62.index(c) * 62**power for power, c in enumerate(reversed(group)))
        for group in groups
    )
    return str(sum(value * 10 ** (7 * place) for place, value in enumerate(values)))


def _as_key(post_id: Any) -> str:
    """pandas makes a column of ids floats as soon as one is missing."""
    try:
        return read_id(post_id)
    except ValueError:
        return str(post_id)


def _listed(value: Any) -> Any:
    """Lists reach CSV as "['a', 'b']", and Twitter's hold objects, which the text repeats."""
    if isinstance(value, str) and value.startswith("["):
        return [] if "{" in value else [item.strip(" '\"") for item in value.strip("[]").split(",")]
    if isinstance(value, list):
        return [item for item in value if not isinstance(item, Mapping)]
    return value


class RowReader:
    """Reads the fields of one input's records. It gives no post an id."""

    def __init__(
        self,
        name: str,
        chosen: Mapping[str, str],
        *,
        owner: str | None = None,
        order: DateOrder | None = None,
        rescan: Callable[[], Iterable[Record]] | None = None,
        on_layout: Callable[[str], object] | None = None,
        read_times: bool = True,
    ) -> None:
        """`owner` is the file's name. `rescan` rereads the records, to settle a date's order."""
        self.name = name
        self.chosen = chosen
        self.unseen = dict(chosen)
        """The chosen columns that no record has had yet."""
        self.found_text = False
        self._owner = owner
        self._author_of_file: str | None = None
        self._order = order
        self._rescan = rescan
        self._on_layout = on_layout
        self._read_times = read_times
        self._layouts: dict[tuple[Any, ...], _Known | None] = {}
        self._originals: OrderedDict[str, tuple[Any, Any]] = OrderedDict()
        """The author and text of the latest posts, by id, for the reposts that name them."""
        self._last_time: tuple[Any, Any] = (None, None)

    def read(self, position: Any, record: Any) -> Post | Rejection:
        place = f"{self.name}:{position}"
        try:
            post = self._from_mapping(record) if type(record) is dict else self._from_other(record)
        except InputError as error:
            if not self.found_text:
                raise InputError(f"{self.name}: {error}") from None
            return RejectedRecord.of(place, str(error), record)
        except ValueError as error:
            return self._rejection(place, str(error), record)
        post.place = place
        return post

    def _rejection(self, place: str, reason: str, record: Any) -> Rejection:
        known = self._layout_of(record) if type(record) is dict else None
        if known is None:
            # A row that cannot be read is still the owner's, if the file is named for its author.
            raw = getattr(record, "raw", record)
            return RejectedRecord.of(place, reason, raw, None, self._author_of_file)
        layout, read = known
        post = read(record)
        self._apply_habits(post, record, layout.format, layout.routes["reposted_id"])
        return RejectedRecord.of(place, reason, record, post.id, post.user or post.user_name)

    def _from_other(self, record: Any) -> Post:
        if isinstance(record, Fault):
            raise ValueError(record)
        if not isinstance(record, str):
            raise ValueError(f"expected a post, and found {record!r:.40}")
        if self._on_layout and not self.found_text:
            self._on_layout("a post on each line")
        self.found_text = True
        return Post(record)

    def _layout_of(self, record: dict[Any, Any]) -> _Known | None:
        keys = (*record, type(record.get("user")))
        if keys not in self._layouts:
            if len(self._layouts) > _REMEMBERED_LAYOUTS:
                self._layouts.clear()
            layout = find_layout(record, self.chosen)
            self._layouts[keys] = layout and (layout, _post_reader(layout))
            if layout:
                self.unseen = {
                    field: name for field, name in self.unseen.items() if not layout.routes[field]
                }
                if self._on_layout and not self.found_text:
                    self._on_layout(layout.describe())
                self.found_text = True
                if layout.format.user_is_file_name:
                    self._author_of_file = self._owner
        return self._layouts[keys]

    def _from_mapping(self, record: dict[Any, Any]) -> Post:
        known = self._layout_of(record)
        if known is None:
            raise ValueError("the post has no text")
        layout, read = known
        post = read(record)
        if post.time is not None and self._read_times:
            post.time = self._time(post.time, record, layout)
        if post.hashtags is not None or post.mentions is not None or post.tokens is not None:
            post.hashtags = _listed(post.hashtags)
            post.mentions = _listed(post.mentions)
            post.tokens = _listed(post.tokens)
        if layout.format.marks:
            self._apply_habits(post, record, layout.format, layout.routes["reposted_id"])
        return post

    def _apply_habits(
        self, post: Post, record: dict[Any, Any], known: Format, reposted: list[Route]
    ) -> None:
        if known.user_is_file_name and is_missing(post.user):
            post.user = self._owner
        if known.base62_ids and isinstance(post.id, str):
            post.id = _numeric_id(post.id.strip())
        if known.text_form == "html" and isinstance(post.text, str):
            post.text = html.unescape(_TAG.sub("", _LINE_BREAK_TAG.sub("\n", post.text)))
        if known.text_form == "escaped" and isinstance(post.text, str):
            post.text = post.text.replace("\\n", "\n")
        if known.reposted_id and not is_missing(post.id):
            self._originals[_as_key(post.id)] = (post.user, post.text)
            if len(self._originals) > _REMEMBERED_ORIGINALS:
                self._originals.popitem(last=False)
            author, text = self._originals.get(_as_key(_follow(record, reposted)), (None, None))
            post.reply_to_user = post.reply_to_user or author
            post.quoted = post.quoted or text

    def _time(self, written: Any, record: dict[Any, Any], layout: Layout) -> Any:
        if layout.routes["date"] and (
            isinstance(written, time)
            or (isinstance(written, str) and _TIME_OF_DAY.fullmatch(written.strip()))
        ):
            day = _follow(record, layout.routes["date"])
            written = f"{day.date() if isinstance(day, datetime) else day} {written}"
        if type(written) is str and written == self._last_time[0]:
            return self._last_time[1]
        if is_missing(written) or (
            isinstance(written, str) and len(written) < 6 and written.strip().lower() in _NO_TIME
        ):
            return None
        home = zone_named(layout.format.zone) if layout.format.zone else None
        try:
            moment = self._moment(written, home)
        except AmbiguousZoneError:
            return written  # The store's own zone may settle it.
        if home and moment.tzinfo is None:
            moment = moment.replace(tzinfo=home)
        self._last_time = (written if type(written) is str else None, moment)
        return moment

    def _moment(self, written: Any, home: tzinfo | None) -> datetime:
        try:
            return read_time(written, self._order, home)
        except AmbiguousDateError:
            self._settle_order()
            return read_time(written, self._order, home)

    def _settle_order(self) -> None:
        """A date such as 25/03/2021 anywhere in the file shows how to read 03/04/2021."""
        rescan, self._rescan = self._rescan, None
        if rescan is None:
            return
        orders = set(DATE_ORDERS)
        for _, record in rescan():
            if isinstance(record, dict) and (known := self._layout_of(record)):
                for field in ("time", "date"):
                    if isinstance(written := _follow(record, known[0].routes[field]), str):
                        orders &= possible_orders(written)
        if len(orders) == 1:
            self._order = orders.pop()
