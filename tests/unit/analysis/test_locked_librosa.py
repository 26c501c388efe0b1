import re
import sys
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import numpy as np
import pytest
from filelock import FileLock

from piano2pop.analysis.locked_librosa import COMPILING_MODULES, import_librosa
from piano2pop.analysis.spectra import mel_bank
from piano2pop.engine.code import PACKAGE


def test_an_import_waits_for_the_one_before_it(user_cache):
    import_librosa()
    with ThreadPoolExecutor(1) as pool:
        with FileLock(user_cache / "librosa.lock"):
            second = pool.submit(import_librosa)
            assert not wait([second], timeout=0.2).done
        assert second.result(timeout=60).__name__ == "librosa"


def test_every_module_that_compiles_as_it_is_imported_is_imported_under_the_lock():
    folder = Path(import_librosa().__file__).parent
    compiles = re.compile(r"^@(numba\.vectorize|(numba\.)?guvectorize)", re.MULTILINE)
    paths = [path.relative_to(folder.parent) for path in folder.rglob("*.py") if compiles.search(path.read_text())]
    assert {".".join(path.with_suffix("").parts) for path in paths} == {*COMPILING_MODULES, "librosa.beat"}
    assert set(COMPILING_MODULES) <= set(sys.modules)


def test_no_module_imports_librosa_without_the_lock():
    unlocked = re.compile(r"^\s*(import|from) librosa", re.MULTILINE)
    assert [path.name for path in PACKAGE.rglob("*.py") if unlocked.search(path.read_text())] == []


@pytest.mark.parametrize(("rate", "size", "bands"), [(22050, 1024, 48), (24000, 4096, 192), (48000, 2048, 64)])
def test_the_mel_bank_is_librosas(rate, size, bands):
    theirs = import_librosa().filters.mel(sr=rate, n_fft=size, n_mels=bands, norm=1).T
    np.testing.assert_allclose(mel_bank(rate, size, bands), theirs, rtol=0, atol=1e-7)
