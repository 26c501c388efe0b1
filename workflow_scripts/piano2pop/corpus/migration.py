"""Carries a song's identity over from the ingest entry that release 0.2.0 stored for the same files.

av 19 decodes AAC with other rounding and padding than av 18. The new audio digest would otherwise recompute every
such song, and retrain every run.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from piano2pop.audio.decode import channel_agreement, decode
from piano2pop.corpus.song import Part
from piano2pop.store.cache import Cache
from piano2pop.store.files import digest
from piano2pop.store.recipe import Recipe

INGEST_CODE_0_2_0 = "2fd0ef75ce90576f93a65d1c9828e191"
INVERTED_BELOW_0_2_0 = -0.2


def find_released_identity(cache: Cache, recipe: Recipe, content_digest: str) -> dict[str, Any] | None:
    """Return the `audio`, `duration_s` and `fingerprint` that 0.2.0 stored for the files with `content_digest`."""
    entry = cache.find("", digest([replace(recipe, code=INGEST_CODE_0_2_0).key, content_digest]))
    return entry.stored if entry and entry.ok else None


def has_polarity_changed(corpus_directory: Path, parts: Sequence[Part]) -> bool:
    """Return whether 0.2.0 inverted a channel that is now left as it is. Its results for that song are wrong."""
    decoded = (decode(corpus_directory / part.file, part.stream)[0] for part in parts)
    return any(len(audio) == 2 and channel_agreement(audio) < INVERTED_BELOW_0_2_0 for audio in decoded)
