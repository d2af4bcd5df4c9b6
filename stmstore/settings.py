"""A store's settings: their defaults, their limits, and which of them can change."""

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from datetime import tzinfo
from difflib import get_close_matches
from numbers import Integral, Real
from pathlib import Path
from typing import Any

from .days import zone_named
from .errors import SettingsError

RELATIONS = ("hashtag", "mention", "reply", "link", "follow")
ENCODER_OBJECT = "<object>"
"""What the settings keep in place of an encoder that has no name."""
_MOST_WORDS = 1_000_000
_LONGEST_WORD = 100
_PAPER = {"segmenter": "jieba", "keywords": "combined", "window": 10_000}

Check = Callable[[Any], Any]


def whole(least: int, most: int) -> Check:
    def check(value: Any) -> int:
        if (
            isinstance(value, bool)
            or not isinstance(value, Integral)
            or not least <= int(value) <= most
        ):
            raise ValueError(f"a whole number from {least:,} to {most:,}")
        return int(value)

    return check


def number(least: float, most: float) -> Check:
    def check(value: Any) -> float:
        if (
            isinstance(value, bool)
            or not isinstance(value, Real)
            or not least <= float(value) <= most
        ):
            raise ValueError(f"a number from {least:g} to {most:g}")
        return float(value)

    return check


def _one_of(*choices: object) -> Check:
    def check(value: Any) -> Any:
        if value not in choices:
            raise ValueError(" or ".join(map(repr, choices)))
        return value

    return check


def _zone(value: Any) -> Any:
    name = getattr(value, "key", value)
    zone_named(name)
    return name


def _words(value: Any) -> tuple[str, ...]:
    if isinstance(value, os.PathLike) or (isinstance(value, str) and os.path.isfile(value)):
        from .inputs.readers.word_lists import read_words

        value = read_words(Path(value))
    words = list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [None]
    if len(words) > _MOST_WORDS or not all(
        isinstance(w, str) and len(w) <= _LONGEST_WORD for w in words
    ):
        raise ValueError(
            f"a list of up to {_MOST_WORDS:,} words of up to {_LONGEST_WORD} characters, "
            "or a file of them"
        )
    return tuple(sorted({word.strip() for word in words if word and word.strip()}))


def _slang(value: Any) -> dict[str, str]:
    if isinstance(value, os.PathLike) or (isinstance(value, str) and os.path.isfile(value)):
        from .inputs.readers.word_lists import read_slang

        value = read_slang(Path(value))
    if not isinstance(value, Mapping) or not all(
        isinstance(t, str) for pair in value.items() for t in pair
    ):
        raise ValueError("a mapping from slang to its meaning, or a file of such pairs")
    _words(list(value))
    return dict(value)


def _relations(value: Any) -> dict[str, float]:
    if isinstance(value, str):
        pairs = (part.partition("=") for part in value.split(","))
        value = {name.strip(): weight or 1 for name, _, weight in pairs}
    try:
        weights = dict(value) if isinstance(value, Mapping) else dict.fromkeys(value, 1)
        checked = {name: number(0, 1000)(float(weight)) for name, weight in weights.items()}
        if checked.keys() <= set(RELATIONS):
            return checked
    except TypeError, ValueError:
        pass
    raise ValueError(f"some of {', '.join(RELATIONS)}, each with an optional weight up to 1000")


def _encoder(value: Any) -> str:
    if isinstance(value, os.PathLike) or (isinstance(value, str) and os.path.isdir(value)):
        return str(Path(value).expanduser().absolute())
    if isinstance(value, str) and value.strip():
        return value.strip()
    if isinstance(value, str) or not callable(getattr(value, "encode", None)):
        raise ValueError("a sentence-transformers model's name or folder, or have `encode`")
    return ENCODER_OBJECT


def _setting(default: Any, check: Check, meaning: str, *, fixed: bool = False) -> Any:
    notes = {"check": check, "meaning": meaning, "fixed": fixed}
    return field(default_factory=lambda: default, metadata=notes)


@dataclass(frozen=True)
class Settings:
    topics: int = _setting(50, whole(1, 2000), "How many topics to keep at a time.", fixed=True)
    model: str = _setting(
        "joint", _one_of("joint", "ugtm"), "joint, or ugtm for the user graph model.", fixed=True
    )
    preset: str | None = _setting(
        None, _one_of("paper"), "paper reproduces the joint model's paper.", fixed=True
    )
    seed: int = _setting(
        0, whole(0, 2**63 - 1), "The same posts and seed give the same store.", fixed=True
    )
    segmenter: str = _setting(
        "rjieba", _one_of("rjieba", "jieba"), "rjieba, or the original jieba.", fixed=True
    )
    keywords: str = _setting(
        "content",
        _one_of("content", "nouns_verbs", "combined"),
        "content, nouns_verbs or combined.",
        fixed=True,
    )
    timezone: str | None = _setting(
        None,
        _zone,
        "The zone of days and of times with no offset, such as Asia/Shanghai.",
        fixed=True,
    )
    alpha: float | None = _setting(
        None, number(1e-4, 100), "The prior on a post's or user's topics.", fixed=True
    )
    beta: float | None = _setting(
        None, number(1e-4, 100), "The prior on a topic's words.", fixed=True
    )
    window: int = _setting(
        100_000, whole(10, 2_000_000), "How many of the latest posts the model holds."
    )
    effort: float = _setting(1.0, number(0, 100), "Scales the redraws spent on each post.")
    stop_words: tuple[str, ...] = _setting(
        (), _words, "Words to ignore, besides the built-in ones."
    )
    user_words: tuple[str, ...] = _setting((), _words, "Words and phrases to keep whole.")
    slang: Mapping[str, str] = _setting({}, _slang, "Words to replace, and what they mean.")
    min_keywords: int = _setting(1, whole(1, 100), "Posts with fewer keywords get no label.")
    keep_mentions: bool = _setting(False, _one_of(True, False), "Let mentioned names be keywords.")
    relations: Mapping[str, float] = _setting(
        {"hashtag": 1.0, "mention": 1.0, "reply": 1.0, "follow": 1.0},
        _relations,
        "What ties users together under ugtm, such as hashtag,mention=0.5.",
    )
    half_life: int = _setting(90, whole(1, 3650), "Days in which an interest fades by half.")
    max_backlog: int = _setting(
        1_000_000, whole(1, 10**9), "submit refuses posts past this many pending."
    )
    encoder: str | None = _setting(
        None, _encoder, "A sentence-transformers model's name or folder, for small files."
    )

    @classmethod
    def create(cls, given: Mapping[str, Any]) -> Settings:
        checked = validate(given)
        settings = cls(**{**(_PAPER if checked.get("preset") else {}), **checked})
        if settings.preset and settings.model != "joint":
            raise SettingsError(
                "preset 'paper' belongs to model 'joint'; drop one of the two settings"
            )
        if settings.preset and settings.encoder:
            raise SettingsError("preset 'paper' takes no encoder; drop one of the two settings")
        return settings

    def changed(self, given: Mapping[str, Any]) -> Settings:
        checked = validate(given)
        for setting in fields(self):
            kept = getattr(self, setting.name)
            if setting.metadata["fixed"] and checked.get(setting.name, kept) != kept:
                raise SettingsError(
                    f"{setting.name} is fixed at {kept!r} in this store and cannot become "
                    f"{checked[setting.name]!r}; leave it out, or create a new store"
                )
        if "encoder" in checked and not self.encoder:
            raise SettingsError("an encoder is chosen when a store is created; create a new store")
        if checked.get("encoder") == ENCODER_OBJECT:
            del checked["encoder"]
        return replace(self, **checked)

    @property
    def zone(self) -> tzinfo | None:
        return zone_named(self.timezone) if self.timezone else None

    def as_dict(self) -> dict[str, Any]:
        return asdict(self)


def validate(given: Mapping[str, Any]) -> dict[str, Any]:
    """The given settings in their stored form. None means that a setting was not given."""
    checks = {setting.name: setting.metadata["check"] for setting in fields(Settings)}
    checked = {}
    for name, value in given.items():
        if name not in checks:
            guess = get_close_matches(name, checks, n=1, cutoff=0.5)
            hint = f"did you mean {guess[0]}?" if guess else f"the settings are {', '.join(checks)}"
            raise SettingsError(f"there is no setting {name!r}; {hint}")
        if value is not None:
            checked[name] = check_argument(name, value, checks[name])
    return checked


def check_argument(name: str, value: Any, check: Check) -> Any:
    try:
        return check(value)
    except ValueError as error:
        if type(error) is not ValueError:
            raise
        raise SettingsError(f"{name} must be {error}, not {value!r:.80}") from None
