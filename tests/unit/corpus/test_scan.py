import os
import re

import av
import numpy as np
import pytest
import soundfile
import yaml

from helpers.audio import tones
from piano2pop.corpus.probe import probe
from piano2pop.corpus.scan import find_midi, find_songs, song_id
from piano2pop.corpus.song import Part, Song
from piano2pop.errors import InputError
from piano2pop.store.files import file_digest


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()


def test_odd_names_get_distinct_readable_safe_ids(tmp_path):
    names = ["a/x.mp3", "b/x.mp3", "a/x.FLAC", "a x.mp3", 'it\'s {a} "b".v2.Wav', "夜に駆ける.m4a", "--.ogg"]
    names += ["長" * 80 + ".mp3", os.fsdecode(b"caf\xe9.mp3")]
    touch(tmp_path, *names)
    assert sorted(find_songs(tmp_path)) == sorted(names)
    ids = [song_id(name) for name in names]
    assert len(set(ids)) == len(names)
    assert all(re.fullmatch(r"\w[\w-]*", id_) and len(id_.encode()) < 100 for id_ in ids)
    assert [id_[:-11] for id_ in ids[3:6]] == ["a-x", "it-s-a-b-v2", "夜に駆ける"]
    assert song_id("a/x.mp3") == "a-x-0ef3ed2343"  # printf a/x.mp3 | sha256sum


def test_clutter_and_results_are_not_songs(tmp_path):
    touch(tmp_path, "song.mp3", "._song.mp3", ".DS_Store", "cover.jpg", "song.mp3.part", ".Trash/a.mp3", "mp3")
    touch(tmp_path, "results/stems/a.flac")
    assert list(find_songs(tmp_path, ignore=[tmp_path / "results"])) == ["song.mp3"]


def test_links_are_followed_but_not_round_in_circles(tmp_path):
    touch(tmp_path, "elsewhere/a.mp3", "corpus/b.mp3")
    (tmp_path / "corpus/linked").symlink_to("../elsewhere")
    (tmp_path / "corpus/loop").symlink_to(".")
    (tmp_path / "corpus/c.mp3").symlink_to("b.mp3")
    assert sorted(find_songs(tmp_path / "corpus")) == ["b.mp3", "c.mp3", "linked/a.mp3"]


def stems_of(parts):
    return sorted((stem, os.path.basename(file), stream) for file, stream, stem in parts)  # noqa: PTH119


def test_a_folder_of_stems_is_one_song_without_its_vocals(tmp_path):
    touch(tmp_path, *(f"musdb/A - B/{name}.wav" for name in ("mixture", "drums", "bass", "other", "vocals")))
    touch(tmp_path, "musdb/C.stem.mp4", "moises/1/data.json", "slakh/T1/mix.flac", "album/bass.mp3", "album/intro.mp3")
    touch(tmp_path, *(f"moises/1/{name}/x.wav" for name in ("vocals", "percussion", "wind", "piano")))
    touch(tmp_path, *(f"slakh/T1/stems/S0{number}.flac" for number in range(3)))
    classes = {
        f"S0{i}": {"inst_class": name, "is_drum": i == 0} for i, name in enumerate(["Drums", "Guitar", "Organ", "Bass"])
    }
    (tmp_path / "slakh/T1/metadata.yaml").write_text(yaml.safe_dump({"stems": classes}))
    assert {name: stems_of(parts) for name, parts in find_songs(tmp_path).items()} == {
        "album/bass.mp3": [("", "bass.mp3", 0)],
        "album/intro.mp3": [("", "intro.mp3", 0)],
        "moises/1": [("drums", "x.wav", 0), ("other", "x.wav", 0), ("piano", "x.wav", 0)],
        "musdb/A - B": [("bass", "bass.wav", 0), ("drums", "drums.wav", 0), ("other", "other.wav", 0)],
        "musdb/C.stem.mp4": [("bass", "C.stem.mp4", 2), ("drums", "C.stem.mp4", 1), ("other", "C.stem.mp4", 3)],
        "slakh/T1": [("drums", "S00.flac", 0), ("guitar", "S01.flac", 0), ("other", "S02.flac", 0)],
    }


@pytest.mark.parametrize(
    ("files", "taken"),
    [
        ("vocals.wav no_vocals.wav", "no_vocals.wav"),
        ("vocals.mp3 minus_vocals.mp3", "minus_vocals.mp3"),
        ("Vocals.flac Accompaniment.flac mixture.flac", "Accompaniment.flac"),
        ("drums.wav no_drums.wav", "drums.wav no_drums.wav"),
    ],
)
def test_a_folder_of_two_stems_is_one_song_that_has_yet_to_be_separated(tmp_path, files, taken):
    touch(tmp_path, *(f"htdemucs/tune/{file}" for file in files.split()))
    assert find_songs(tmp_path) == {"htdemucs/tune": [(f"htdemucs/tune/{file}", 0, "") for file in taken.split()]}


def test_two_stems_hide_neither_four_stems_nor_the_songs_of_an_album(tmp_path):
    touch(tmp_path, *(f"both/{name}.wav" for name in ("vocals", "no_vocals", "drums", "bass", "other")))
    touch(tmp_path, "album/instrumental.mp3", "album/intro.mp3", "album/vocals.mp3", "alone/no_vocals.wav")
    touch(tmp_path, "single/instrumental.mp3", "single/piano.mp3")
    assert {name: len(parts) for name, parts in find_songs(tmp_path).items()} == {
        "album/instrumental.mp3": 1,
        "album/intro.mp3": 1,
        "album/vocals.mp3": 1,
        "alone/no_vocals.wav": 1,
        "both": 3,
        "single/instrumental.mp3": 1,
        "single/piano.mp3": 1,
    }


def test_karaoke_and_rmid_files_are_midi_but_give_way_to_a_plain_file(tmp_path):
    touch(tmp_path, "a.KAR", "b.rmi", "c.kar", "c.mid", "c.rmi")
    assert find_midi(tmp_path) == {"a": "a.KAR", "b": "b.rmi", "c": "c.mid"}


def test_a_musdb_stem_file_gives_its_streams_without_mixture_or_vocals(tmp_path, config):
    pitches = {"mixture": 81, "drums": 45, "bass": 57, "other": 69, "vocals": 93}
    with av.open(str(tmp_path / "a.stem.mp4"), "w") as file:
        streams = [file.add_stream("aac", rate=16000, layout="mono") for _ in pitches]
        for stream, pitch in zip(streams, pitches.values(), strict=True):
            frame = av.AudioFrame.from_ndarray(tones([pitch], 16000, note_s=6)[None], "fltp", "mono")
            frame.sample_rate, frame.pts = 16000, 0
            file.mux(stream.encode(frame) + stream.encode(None))
    parts = [Part(*part) for part in find_songs(tmp_path)["a.stem.mp4"]]
    digests = {"a.stem.mp4": file_digest(tmp_path / "a.stem.mp4")}
    stems = Song("a", parts, False, digests, **probe(tmp_path, parts, config.ingest)).read_stems(tmp_path, 16000)
    hertz = {name: np.abs(np.fft.rfft(stem[0, :16000])).argmax() for name, stem in stems.items()}
    assert hertz == {"drums": 110, "bass": 220, "other": 440}


def test_stems_add_up_to_the_song_and_a_changed_file_is_noticed(tmp_path, config):
    bass, other = tones([40] * 12, 8000), tones([70] * 10, 8000)
    parts = [Part("bass.wav", 0, "bass"), Part("other.wav", 0, "other")]
    for part, audio in zip(parts, (bass, other), strict=True):
        soundfile.write(tmp_path / part.file, audio, 8000, "FLOAT")
    digests = {part.file: file_digest(tmp_path / part.file) for part in parts}
    song = Song("song", parts, False, digests, **probe(tmp_path, parts, config.ingest))
    np.testing.assert_allclose(song.read_mono(tmp_path, 8000), bass + np.pad(other, (0, 8000)), atol=1e-6)
    soundfile.write(tmp_path / "bass.wav", other, 8000)
    with pytest.raises(InputError, match=r"bass\.wav has changed"):
        song.read_mono(tmp_path, 8000)
