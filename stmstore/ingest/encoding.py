"""Run the store's encoder on its posts, ahead of the batches that learn them."""

import logging
import threading
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ..core.posts import PostColumns
from ..results import OnProgress
from ..settings import ENCODER_OBJECT
from ..storage import meta, posts
from ..storage.database import Database

if TYPE_CHECKING:
    from ..arrays.bags import Array
    from ..text.encoder import Encoder

# A few seconds' work on one core, which is all that a kill can lose.
_POSTS_AT_A_TIME = 500


def encoder_from(source: Any) -> Encoder:
    """Imported here, so that a store with no encoder answers in SQL without loading NumPy."""
    from ..text.encoder import Encoder

    return Encoder(source)


class StoreEncoder:
    def __init__(self, database: Database, setting: str | None, given: Encoder | None) -> None:
        """`given` is the encoder that the store was opened with, if any."""
        self._database = database
        self._encoder = given
        self._lacks_object = given is None and setting == ENCODER_OBJECT
        if setting and not (given or self._lacks_object):
            self._encoder = encoder_from(setting)
        self._is_checked = False
        self._lock = threading.Lock()
        """Tokenizers are not safe to share among threads."""

    def _load(self) -> Encoder | None:
        if self._is_checked:
            return self._encoder
        if self._lacks_object:
            logging.getLogger("stmstore").warning(
                "%s was created with an encoder object, and opened without it, "
                "so new texts are placed by the word vectors alone",
                self._database.folder,
            )
        if self._encoder:
            with self._database.read() as tx:
                fingerprint = meta.get(tx, "encoder")
            self._encoder.insist_on(fingerprint)
        self._is_checked = True
        return self._encoder

    def check(self) -> None:
        """Fail now if it cannot be loaded, or is another model."""
        with self._lock:
            self._load()

    def encode(self, columns: PostColumns) -> Array | None:
        """None if there is no encoder."""
        with self._lock:
            encoder = self._load()
            return encoder.encode(columns.texts_with_quotes()) if encoder else None

    def encode_stored(self, seqs: Sequence[int], on_progress: OnProgress | None = None) -> None:
        """Those of the posts that have no encoding yet. It is called within the turn."""
        if self._encoder is None and not self._lacks_object:
            return
        from ..storage import encodings

        with self._database.read() as tx:
            missing = encodings.missing(tx, seqs)
        for start in range(0, len(missing), _POSTS_AT_A_TIME):
            with self._database.read() as tx:
                columns = posts.read(tx, missing[start : start + _POSTS_AT_A_TIME])
            vectors = self.encode(columns)
            if vectors is None:
                return
            with self._database.write() as tx:
                encodings.save(tx, columns.seqs, vectors)
            if on_progress:
                on_progress("encoding", start + len(vectors), len(missing))
