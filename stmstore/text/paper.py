"""The joint-model paper's two ways to choose keywords from tagged tokens."""

from collections.abc import Sequence

Tagged = Sequence[tuple[str, str]]
"""Tokens with the first letter of their part of speech: "w" for foreign words, "x" for no use."""

_STANDS_ALONE = "nvw"


def nouns_and_verbs(tagged: Tagged) -> list[str]:
    return [word for word, tag in tagged if tag in _STANDS_ALONE]


def combined_words(tagged: Tagged) -> list[str]:
    """Algorithm 2: fuse a word with the noun after it, then also join units that touch."""
    words: list[str] = []
    position = 0
    previous = ""
    previous_end = -1
    while position < len(tagged):
        unit, tag = tagged[position]
        start = position
        position += 1
        if tag in "anv" and position < len(tagged) and tagged[position][1] == "n":
            unit += tagged[position][0]
            position += 1
        elif tag not in _STANDS_ALONE:
            continue
        words.append(unit)
        if tag != "w":
            if start == previous_end:
                words.append(previous + unit)
            previous = unit
            previous_end = position
    return words
