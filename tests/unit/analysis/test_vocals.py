import numpy as np
import pytest
import soundfile

from helpers.audio import tones
from helpers.entries import stored_entry
from piano2pop.analysis.stems import Separated, write_stems
from piano2pop.analysis.vocals import read_instrumental, remove_vocals
from piano2pop.config.schema import Vocals
from piano2pop.corpus.song import Part, Song
from piano2pop.store.files import file_digest

BAND, VOICE = 3 * tones([40, 45] * 3, 8000), 3 * tones([72] * 6, 8000)


@pytest.mark.parametrize(("level", "remove", "removed"), [(1, True, True), (0.05, True, False), (1, False, False)])
def test_singing_is_removed_and_an_instrumental_is_left_untouched(tmp_path, level, remove, removed):
    class Perfect:
        sources, rate, precision = ("other", "vocals"), 8000, "float32"

        def __call__(self, audio):
            return np.stack([[BAND] * 2, [level * VOICE] * 2])

    mix = BAND + level * VOICE
    soundfile.write(tmp_path / "song.wav", mix, 8000, "FLOAT")
    song = Song("song.wav", [Part("song.wav")], True, {"song.wav": file_digest(tmp_path / "song.wav")}, "", 3, "")
    stems = stored_entry(tmp_path, lambda folder: write_stems(Perfect(), mix, folder), Separated)
    without_vocals = remove_vocals(song, tmp_path, stems, Vocals(remove=remove, min_share=0.03), tmp_path)
    assert stems.facts.vocal_share == pytest.approx(level**2 / (1 + level**2), abs=0.01)
    assert bool(without_vocals) == removed
    found, expected = read_instrumental(song, tmp_path, without_vocals, 8000)[0], BAND if removed else mix
    np.testing.assert_allclose(found / found.std(), expected / expected.std(), atol=1e-3)
