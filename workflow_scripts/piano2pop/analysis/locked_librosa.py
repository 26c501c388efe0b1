"""librosa, compiled by one process at a time.

The first import of some of its modules compiles functions into numba's cache on disk. Two processes that do so at once
can leave halves that do not match. Every later call of those functions then crashes, until librosa is installed again.
"""

import importlib
from types import ModuleType

import platformdirs

from piano2pop.store.locks import hold_lock

# `import librosa` and `import librosa.core` load nothing until a name is used, so these are imported one by one.
COMPILING_MODULES = ("librosa.util.utils", "librosa.core.audio")


def import_librosa() -> ModuleType:
    """Returns librosa, with all compiled but its beat tracker, which the workflow does not use."""
    with hold_lock(platformdirs.user_cache_path("piano2pop", ensure_exists=True) / "librosa.lock"):
        for name in COMPILING_MODULES:
            importlib.import_module(name)
    return importlib.import_module("librosa")
