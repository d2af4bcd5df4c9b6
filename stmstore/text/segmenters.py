"""The two Chinese segmenters behind one interface. Each instance owns its dictionary."""

import warnings
from functools import lru_cache
from typing import Protocol

# High enough that a user's word beats any split of it.
_USER_WORD_FREQUENCY = 1_000_000
_USER_WORD_TAG = "nz"


class Segmenter(Protocol):
    def cut(self, text: str) -> list[str]:
        """Split text by the dictionary alone: jieba's guessed words make for worse topics."""

    def tag(self, word: str) -> str | None:
        """The word's part of speech, or None when the dictionary lacks it."""


class RustJieba:
    def __init__(self, user_words: tuple[str, ...]) -> None:
        import rjieba

        self._jieba = rjieba.Jieba()
        for word in user_words:
            self._jieba.add_word(word, _USER_WORD_FREQUENCY, _USER_WORD_TAG)

    def cut(self, text: str) -> list[str]:
        words: list[str] = self._jieba.cut(text, False)
        return words

    def tag(self, word: str) -> str | None:
        tagged: list[tuple[str, str]] = self._jieba.tag(word, False)
        return tagged[0][1] if len(tagged) == 1 else None


class PythonJieba:
    def __init__(self, user_words: tuple[str, ...]) -> None:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            import jieba

        # Built by hand: jieba's own start-up logs to stderr and trusts a shared cache file.
        self._jieba = jieba.Tokenizer()
        self._jieba.FREQ, self._jieba.total = self._jieba.gen_pfdict(self._jieba.get_dict_file())
        self._jieba.initialized = True
        with self._jieba.get_dict_file() as dictionary:
            self._tags = {word: tag for word, _, tag in map(str.split, map(bytes.decode, dictionary))}
        for word in user_words:
            self._jieba.add_word(word, _USER_WORD_FREQUENCY)
            self._tags[word] = _USER_WORD_TAG

    def cut(self, text: str) -> list[str]:
        return list(self._jieba.cut(text, HMM=False))

    def tag(self, word: str) -> str | None:
        return self._tags.get(word)


@lru_cache(maxsize=3)
def load_segmenter(name: str, user_words: tuple[str, ...]) -> Segmenter:
    """A segmenter never changes once built, so equal requests can share one."""
    return PythonJieba(user_words) if name == "jieba" else RustJieba(user_words)
