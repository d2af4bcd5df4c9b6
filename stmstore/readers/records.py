"""Turn one input's records into posts."""

import html
import re
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import datetime, time
from string import ascii_lowercase, ascii_uppercase, digits
from typing import Any

from ..errors import InputError
from ..posts import Post, Rejection, content_id, is_missing
from ..storage.occurrences import Occurrences
from ..times import AmbiguousDateError, DateOrder, date_order, read_time, zone_named
from .formats import FIELDS, LIST_NAMES, Format
from .layouts import Layout, Route, find_layout, no_text_error, option_for

Record = tuple[Any, Any]
"""Where it stands, usually a line number, and a mapping, a string or a `Fault`."""

_Known = tuple[Layout, Callable[[dict[Any, Any]], Post]]

_NO_KEY = object()
_PATIENCE = 50
_REMEMBERED_AUTHORS = 200_000
_REMEMBERED_LAYOUTS = 1000
_NO_TIME = frozenset({"无", "nan", "nat", "null", "none", "n/a", "na", "#n/a", "-"})
_TIME_OF_DAY = re.compile(r"\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[AaPp][Mm])?")
_LINE_BREAK_TAG = re.compile(r"<br ?/?>|</p>\s*<p>")
_TAG = re.compile(r"<[^<>]{0,2000}>")
_BASE62 = digits + ascii_lowercase + ascii_uppercase


class Fault(str):
    """Why a record could not be read."""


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
    lists = [key for key, value in record.items() if isinstance(value, list) and value and isinstance(value[0], dict)]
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
                reference.setdefault("author_id", included["tweets"].get(reference.get("id"), {}).get("author_id"))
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
    """`FIELDS` is in the order of a post's arguments. Most are one key away, and are taken in one step."""
    routes = [layout.routes[field] for field in FIELDS]
    has_text = bool(layout.routes["text"])
    keys = [ways[0][0] if len(ways) == 1 == len(ways[0]) else _NO_KEY for ways in routes]
    deep = [(field, ways) for field, ways, key in zip(FIELDS, routes, keys, strict=True) if ways and key is _NO_KEY]

    def read(record: dict[Any, Any]) -> Post:
        post = Post(*map(record.get, keys))  # type: ignore[arg-type]
        if not has_text:
            post.text = ""
        for field, ways in deep:
            setattr(post, field, _follow(record, ways))
        return post

    return read


def _numeric_id(bid: str) -> str:
    """Weibo spells an id in base 62, seven digits to four characters."""
    if bid.isdigit() or not bid.isalnum() or not bid.isascii():
        return bid
    groups = [bid[max(end - 4, 0) : end] for end in range(len(bid), 0, -4)]
    values = (sum(_BASE62.index(c) * 62**power for power, c in enumerate(reversed(group))) for group in groups)
    return str(sum(value * 10 ** (7 * place) for place, value in enumerate(values)))


def _listed(value: Any) -> Any:
    """Lists reach CSV as "['a', 'b']", and Twitter's hold objects, which the text repeats."""
    if isinstance(value, str) and value.startswith("["):
        return [] if "{" in value else [item.strip(" '\"") for item in value.strip("[]").split(",")]
    return [item for item in value if not isinstance(item, Mapping)] if isinstance(value, list) else value


class PostMaker:
    def __init__(
        self,
        name: str,
        chosen: Mapping[str, str],
        *,
        owner: str | None = None,
        order: DateOrder | None = None,
        rescan: Callable[[], Iterable[Record]] | None = None,
        on_layout: Callable[[str], object] | None = None,
        untimed_are_new: bool = False,
        default_id: Callable[[Any], str] | None = None,
    ) -> None:
        """`owner` is the file's name. `rescan` reads the records again, to settle a date's order."""
        self._name, self._chosen, self._owner = name, chosen, owner
        self._order, self._rescan, self._on_layout = order, rescan, on_layout
        self._untimed_are_new, self._default_id = untimed_are_new, default_id
        self._layouts: dict[tuple[Any, ...], _Known | None] = {}
        self._authors: OrderedDict[str, Any] = OrderedDict()
        self._occurrences = Occurrences()
        self._last_time: tuple[Any, Any] = (None, None)
        self._unseen = dict(chosen)
        self.found_text = self.made_ids = False

    def posts(self, records: Iterable[Record]) -> Iterator[Post | Rejection]:
        """Raises InputError, before anything is yielded, if the first records show no usable layout."""
        held: list[Post | Rejection] = []
        columns: dict[Any, None] = {}
        rest = iter(records)
        for position, record in rest:
            held.append(self.post(position, record))
            columns |= dict.fromkeys(record) if isinstance(record, Mapping) else {}
            if len(held) >= _PATIENCE or self.found_text and not self._unseen:
                break
        if columns and not self.found_text:
            raise no_text_error(self._name, columns, self._chosen)
        for field, column in self._unseen.items() if columns else ():
            listed = ", ".join(map(str, list(columns)[:20]))
            raise InputError(f"{self._name} has no column {column!r} for {option_for(field)}; it has {listed}")
        yield from held
        for position, record in rest:
            yield self.post(position, record)

    def post(self, position: Any, record: Any) -> Post | Rejection:
        place = f"{self._name}:{position}"
        try:
            post = self._from_mapping(record) if type(record) is dict else self._from_other(record)
        except InputError as error:
            if not self.found_text:
                raise InputError(f"{self._name}: {error}") from None
            return Rejection(place, str(error))
        except ValueError as error:
            return Rejection(place, str(error))
        if (not post.id or type(post.id) is not str) and is_missing(post.id):
            post.id = self._default_id(position) if self._default_id else self._made_id(post)
        post.place = place
        return post

    def _made_id(self, post: Post) -> str | None:
        if self._untimed_are_new and post.time is None:
            return None
        first = content_id(post)
        earlier, self.made_ids = self._occurrences.count(first), True
        return f"{first}-{earlier + 1}" if earlier else first

    def _from_other(self, record: Any) -> Post:
        if isinstance(record, Fault):
            raise ValueError(record)
        if not isinstance(record, str):
            raise ValueError(f"expected a post, and found {record!r:.40}")
        self.found_text = True
        return Post(record)

    def _layout_of(self, record: dict[Any, Any]) -> _Known | None:
        keys = (*record, type(record.get("user")))
        if keys not in self._layouts:
            if len(self._layouts) > _REMEMBERED_LAYOUTS:
                self._layouts.clear()
            layout = find_layout(record, self._chosen)
            self._layouts[keys] = layout and (layout, _post_reader(layout))
            if layout:
                self._unseen = {field: name for field, name in self._unseen.items() if not layout.routes[field]}
                if self._on_layout and not self.found_text:
                    self._on_layout(f"{self._name}: {layout.describe()}")
                self.found_text = True
        return self._layouts[keys]

    def _from_mapping(self, record: dict[Any, Any]) -> Post:
        known = self._layout_of(record)
        if known is None:
            raise ValueError("the post has no text")
        layout, read = known
        post = read(record)
        if post.time is not None:
            post.time = self._time(post.time, record, layout)
        if post.hashtags is not None or post.mentions is not None or post.tokens is not None:
            post.hashtags, post.mentions, post.tokens = map(_listed, (post.hashtags, post.mentions, post.tokens))
        if layout.format.marks:
            self._apply_habits(post, record, layout.format, layout.routes["reposted_id"])
        return post

    def _apply_habits(self, post: Post, record: dict[Any, Any], known: Format, reposted: list[Route]) -> None:
        if known.user_is_file_name and is_missing(post.user):
            post.user = self._owner
        if known.base62_ids and isinstance(post.id, str):
            post.id = _numeric_id(post.id.strip())
        if known.text_form == "html" and isinstance(post.text, str):
            post.text = html.unescape(_TAG.sub("", _LINE_BREAK_TAG.sub("\n", post.text)))
        if known.text_form == "escaped" and isinstance(post.text, str):
            post.text = post.text.replace("\\n", "\n")
        if known.reposted_id:
            self._authors[str(post.id).strip()] = post.user
            if len(self._authors) > _REMEMBERED_AUTHORS:
                self._authors.popitem(last=False)
            post.reply_to_user = post.reply_to_user or self._authors.get(str(_follow(record, reposted)).strip())

    def _time(self, written: Any, record: dict[Any, Any], layout: Layout) -> datetime | None:
        if layout.routes["date"] and (
            isinstance(written, time) or isinstance(written, str) and _TIME_OF_DAY.fullmatch(written.strip())
        ):
            day = _follow(record, layout.routes["date"])
            written = f"{day.date() if isinstance(day, datetime) else day} {written}"
        if type(written) is str and written == self._last_time[0]:
            return self._last_time[1]  # type: ignore[no-any-return]
        if is_missing(written) or isinstance(written, str) and len(written) < 6 and written.strip().lower() in _NO_TIME:
            return None
        try:
            moment = read_time(written, self._order)
        except AmbiguousDateError:
            if not self._settle_order():
                raise
            moment = read_time(written, self._order)
        if layout.format.zone and moment.tzinfo is None:
            moment = moment.replace(tzinfo=zone_named(layout.format.zone))
        self._last_time = (written if type(written) is str else None, moment)
        return moment

    def _settle_order(self) -> bool:
        """A date such as 25/03/2021 anywhere in the file shows how to read 03/04/2021."""
        rescan, self._rescan, proofs = self._rescan, None, set()
        for _, record in rescan() if rescan else ():
            if isinstance(record, dict) and (known := self._layout_of(record)):
                values = (_follow(record, known[0].routes[field]) for field in ("time", "date"))
                proofs |= {date_order(value) for value in values if isinstance(value, str)}
        orders = proofs - {None}
        self._order = orders.pop() if len(orders) == 1 else None
        return self._order is not None
