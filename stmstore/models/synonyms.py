"""Words that are forms of one another: 猫咪 and 猫猫, 男友 and 男朋友, veteran and veterans.

Word vectors alone would also join 男生 and 女生, and spelling alone 老子 and 老头, so both
must agree.
"""

import re
from collections.abc import Sequence

import numpy as np

from ..arrays.bags import Array
from ..arrays.vectors import unit_rows

# A rarer word's vector is too unsure, and it is seldom anyone's tag.
_LEAST_USES = 10
# Words of one subject are at about 0.5.
_LEAST_COSINE = 0.7

_ENDING = re.compile("(?<=.)[子儿咪们头]$|(?<=[a-z]{3})s$")


def _stem(word: str) -> str:
    if len(word) == 2 and word[0] == word[1]:
        return word[0]
    stem = _ENDING.sub("", word)
    # Three characters are often shortened to the first and the last.
    return stem[::2] if len(stem) == 3 and not stem.isascii() else stem


def find_synonyms(names: Sequence[str], uses: Array, vectors: Array) -> dict[str, str]:
    """For each word that has one, its commonest form of two characters or more."""
    rows = (uses >= _LEAST_USES).nonzero()[0]
    commonest_first = rows[np.argsort(-uses[rows], kind="stable")].tolist()
    stems = {row: _stem(names[row]) for row in commonest_first}
    heads = {stems[row]: row for row in reversed(commonest_first) if len(names[row]) > 1}
    forms = [row for row, stem in stems.items() if heads.get(stem, row) != row]
    its_heads = [heads[stems[row]] for row in forms]
    cosines = (unit_rows(vectors[forms]) * unit_rows(vectors[its_heads])).sum(axis=1)
    return {
        names[form]: names[head]
        for form, head, cosine in zip(forms, its_heads, cosines.tolist(), strict=True)
        if cosine >= _LEAST_COSINE
    }
