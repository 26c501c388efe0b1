"""torchaudio without its compiled part.

That part loads only beside a CUDA build of torch. Beat This and Transkun use just its mel filters, which are Python.
"""

import importlib
import sys
from unittest import mock


def import_torchaudio() -> None:
    if "torchaudio" not in sys.modules:
        sys.modules["torchaudio._extension.utils"] = mock.Mock(_load_lib=lambda name: False)
        importlib.import_module("torchaudio")
