"""The two Chinese segmenters behind one interface. Each instance owns its dictionary."""

import threading
import warnings
from functools import lru_cache
from typing import Any, Protocol

from .new_words import FALSE_WORDS, NEW_WORDS

# High enough that a user's word beats any split of it.
_USER_WORD_FREQUENCY = 1_000_000
# Low enough that 手游 stays out of 选手游泳.
_NEW_WORD_FREQUENCY = 300
# A word that is never seen loses to any split of it.
_FALSE_WORD_FREQUENCY = 0
_NOUN_TAG = "nz"

Additions = dict[str, int]
"""Words to add to the dictionary, and their frequencies."""


_spare = threading.Semaphore(0)


def claim_rjieba() -> None:
    """Importing rjieba builds a dictionary. A program with no other use for it saves another."""
    _spare.release()


class Segmenter(Protocol):
    def cut(self, text: str) -> list[str]:
        """Split text by the dictionary alone: jieba's guessed words make for worse topics."""

    def guess(self, text: str) -> list[str]:
        """Split text, and let jieba's hidden Markov model join the characters left over."""

    def tag(self, word: str) -> str | None:
        """The word's part of speech, or None when the dictionary lacks it."""


class RustJieba:
    def __init__(self, additions: Additions) -> None:
        import rjieba

        self._jieba: Any = rjieba if _spare.acquire(blocking=False) else rjieba.Jieba()
        for word, frequency in additions.items():
            self._jieba.add_word(word, frequency, _NOUN_TAG)

    def cut(self, text: str) -> list[str]:
        words: list[str] = self._jieba.cut(text, False)
        return words

    def guess(self, text: str) -> list[str]:
        words: list[str] = self._jieba.cut(text, True)
        return words

    def tag(self, word: str) -> str | None:
        tagged: list[tuple[str, str]] = self._jieba.tag(word, False)
        return tagged[0][1] if len(tagged) == 1 else None


class PythonJieba:
    def __init__(self, additions: Additions) -> None:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            import jieba

        # Built by hand: jieba's own start-up logs to stderr and trusts a shared cache file.
        self._jieba = jieba.Tokenizer()
        self._jieba.FREQ, self._jieba.total = self._jieba.gen_pfdict(self._jieba.get_dict_file())
        self._jieba.initialized = True
        with self._jieba.get_dict_file() as dictionary:
            self._tags = {
                word: tag for word, _, tag in map(str.split, map(bytes.decode, dictionary))
            }
        for word, frequency in additions.items():
            # For a frequency of 0, add_word would change every tokenizer in the process.
            if frequency:
                self._jieba.add_word(word, frequency)
            else:
                self._jieba.FREQ[word] = 0
            self._tags[word] = _NOUN_TAG

    def cut(self, text: str) -> list[str]:
        return list(self._jieba.cut(text, HMM=False))

    def guess(self, text: str) -> list[str]:
        return list(self._jieba.cut(text, HMM=True))

    def tag(self, word: str) -> str | None:
        return self._tags.get(word)


@lru_cache(maxsize=3)
def load_segmenter(name: str, user_words: tuple[str, ...]) -> Segmenter:
    """A segmenter never changes once built, so equal requests can share one."""
    additions = dict.fromkeys(FALSE_WORDS, _FALSE_WORD_FREQUENCY)
    additions |= dict.fromkeys(NEW_WORDS, _NEW_WORD_FREQUENCY)
    additions |= dict.fromkeys(user_words, _USER_WORD_FREQUENCY)
    return PythonJieba(additions) if name == "jieba" else RustJieba(additions)
