import numpy as np
import pytest
import soundfile

from helpers.audio import encode, tones
from piano2pop.audio.decode import decode, mono, resample
from piano2pop.corpus import probe as probing
from piano2pop.corpus.duplicates import originals
from piano2pop.corpus.song import Part, Song
from piano2pop.demo.compose import compose
from piano2pop.errors import BadSong

TUNE = [60, 64, 67, 72, 65, 69, 62, 71]
FORMATS = {
    "a.mp3": ("libmp3lame",),
    "a.M4A": ("aac", "ipod"),
    "a.webm": ("libopus",),
    "a.opus": ("libopus",),
    "a.flac": ("flac",),
    "a.WAV": ("pcm_s24le", "wav"),
    "a.aiff": ("pcm_s16be",),
    "video.mp4": ("aac", "mp4", "mpeg4"),
}


def tune(rate):
    return tones(TUNE, rate, note_s=0.5, gap_s=0.25)


def probe(path, config, **limits):
    return probing.probe(path.parent, [Part(path.name)], config.ingest.model_copy(update=limits))


def assert_same_tune(path, config, transcriber):
    assert probe(path, config)["duration_s"] == pytest.approx(6, abs=0.05)
    audio, rate = decode(path)
    notes = transcriber(resample(mono(audio), rate, 22050), 1e-3)
    assert notes.pitch.tolist() == TUNE
    np.testing.assert_allclose(notes.start, 0.75 * np.arange(8), atol=0.03)


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_gives_the_same_notes(tmp_path, config, transcriber, name):
    assert_same_tune(encode(tmp_path / name, np.stack([tune(44100)] * 2), 44100, *FORMATS[name]), config, transcriber)


@pytest.mark.parametrize(
    ("name", "rate", "channels", "subtype", "gain"),
    [
        ("a.wav", 8000, 1, "PCM_U8", 2),
        ("a.wav", 192000, 2, "PCM_32", 1),
        ("a.wav", 48000, 6, "PCM_16", 1),
        ("a.wav", 44100, 2, "FLOAT", 20),
        ("a.wav", 44100, 1, "DOUBLE", 0.02),
        ("a.ogg", 32000, 2, "VORBIS", 1),
    ],
)
def test_every_layout_gives_the_same_notes(tmp_path, config, transcriber, name, rate, channels, subtype, gain):
    audio = np.zeros((channels, 6 * rate))
    audio[2 if channels == 6 else slice(None)] = gain * tune(rate)  # In 5.1, the centre alone.
    soundfile.write(tmp_path / name, audio.T, rate, subtype)
    assert_same_tune(tmp_path / name, config, transcriber)


def test_cover_art_and_trailing_tags_change_nothing(tmp_path, config):
    path = encode(tmp_path / "a.mp3", tune(44100)[None], 44100, "libmp3lame")
    clean, data = probe(path, config), path.read_bytes()
    picture = b"\0image/png\0\3\0\x89PNG\r\n\x1a\n" + bytes(9000)
    frame = b"APIC" + len(picture).to_bytes(4) + b"\0\0" + picture
    tag = b"ID3\3\0\0\0\0" + bytes([len(frame) >> 7, len(frame) & 127]) + frame
    path.write_bytes(tag + data[10 + data[9] :] + b"TAG" + bytes(125))
    assert probe(path, config) == clean


@pytest.mark.parametrize("name", FORMATS)
def test_a_download_that_stopped_is_cut_short(tmp_path, config, name):
    path = encode(tmp_path / name, np.tile(tune(44100), (2, 3)), 44100, *FORMATS[name])
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(BadSong, match="cut short"):
        probe(path, config)


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b"", "empty"),
        (b"<html>Not found</html>" * 50, "not audio"),
        (b"#EXTM3U\n#EXT-X-TARGETDURATION:9\n#EXTINF:6,\nother.wav\n#EXT-X-ENDLIST\n", "not audio"),
        (np.zeros(0), "empty"),
        (np.zeros(48000), "silent"),
        (np.full(48000, 0.5), "silent"),
        (np.append(tune(8000), np.nan), "not finite"),
        (tune(8000)[:800], "too short"),
    ],
    ids=["no bytes", "html", "playlist", "no samples", "zeros", "constant", "nan", "short"],
)
def test_a_bad_song_has_a_reason(tmp_path, config, content, reason):
    path = tmp_path / "a.wav"
    path.write_bytes(content) if isinstance(content, bytes) else soundfile.write(path, content, 8000, "FLOAT")
    with pytest.raises(BadSong, match=f"^{reason}:"):
        probe(path, config)


def test_a_long_mix_is_refused_before_it_is_decoded(tmp_path, config, monkeypatch):
    soundfile.write(tmp_path / "a.flac", np.tile(tune(8000), 10), 8000)
    assert decode(tmp_path / "a.flac", max_duration_s=10)[0].shape[1] < 12 * 8000
    monkeypatch.setattr(probing, "decode", None)
    with pytest.raises(BadSong, match="too long"):
        probe(tmp_path / "a.flac", config, max_duration_s=30)


def test_one_recording_is_found_in_any_encoding_and_similar_songs_are_not(tmp_path, config, composition, band):
    backing = composition.render(44100, ["drums", "bass", "guitar", "piano"])
    other = compose(7, 1, 8).render(44100)[:, : band.shape[1]]
    paths = [
        encode(tmp_path / "a.flac", band, 44100, "flac"),
        encode(tmp_path / "no melody.flac", backing, 44100, "flac"),
        encode(tmp_path / "other.flac", other, 44100, "flac"),
        encode(tmp_path / "quieter.mp3", band / 3, 44100, "libmp3lame"),
        encode(tmp_path / "a.m4a", band, 44100, "aac"),
        encode(tmp_path / "other.opus", other, 44100, "libopus"),
        encode(tmp_path / "copy.flac", band, 44100, "flac"),
    ]
    assert originals([Song(path.name, [], True, {}, **probe(path, config)) for path in paths]) == [0, 1, 2, 0, 0, 2, 0]
