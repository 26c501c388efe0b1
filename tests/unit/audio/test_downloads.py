"""Audio files as downloaders, recorders and pipes leave them. The truth is the tune that was encoded."""

import errno
import io

import av
import numpy as np
import pytest
import soundfile

from helpers.audio import Pipe, encode, tones
from piano2pop.audio import decode as decoding
from piano2pop.audio import span
from piano2pop.audio.decode import decode, mono
from piano2pop.corpus.probe import decode_whole
from piano2pop.errors import BadSong

RATE = 16000
TUNE = [60, 64, 67, 72, 65, 69, 62, 71]
ID3 = b"ID3\3\0\0\0\0\0\x20" + b"TIT2\0\0\0\2\0\0\0x".ljust(32, b"\0")
CODECS = {
    "wav": "pcm_s16le",
    "w64": "pcm_s16le",
    "aiff": "pcm_s16be",
    "caf": "pcm_s16be",
    "flac": "flac",
    "ipod": "alac",
    "matroska": "flac",
    "ogg": "flac",
    "opus": "libopus",
    "mp3": "libmp3lame",
    "asf": "wmav2",
    "mpegts": "mp2",
    "mpeg": "mp2",
    "flv": "aac",
    "adts": "aac",
}


def tune(rate=RATE, channels=1):
    """Four seconds."""
    return np.tile(tones(TUNE, rate), (channels, 1))


def by_libsndfile(audio, rate, *form, **settings):
    file = io.BytesIO()
    soundfile.write(file, audio.T, rate, *form, **settings)
    return file.getvalue()


def vorbis(rate, channels, level=0.5):
    return by_libsndfile(tune(rate, channels), rate, "VORBIS", format="OGG", compression_level=level)


def by_ffmpeg(container, channels=1, **settings):
    file = encode(io.BytesIO(), tune(RATE, channels), RATE, CODECS[container], container, **settings)
    return file.getvalue()


@pytest.fixture
def read(tmp_path):
    def read(data, name="song.m4a", limit_s=1800):
        (tmp_path / name).write_bytes(data)
        return decode_whole(tmp_path / name, 0, limit_s)

    return read


def assert_tune(audio, rate, times=1, after_s=0):
    """The length is right, and so is the strongest frequency of each half second."""
    assert audio.shape[1] / rate == pytest.approx(after_s + 4 * times, abs=0.25)
    starts = [round((after_s + 0.15 + note / 2) * rate) for note in range(8 * times)]
    hertz = np.array([4 * np.abs(np.fft.rfft(mono(audio)[start:][: rate // 4])).argmax() for start in starts])
    assert np.rint(69 + 12 * np.log2(hertz / 440)).tolist() == TUNE * times


CHAINS = {
    "rate": lambda: vorbis(RATE, 1) + vorbis(22050, 1),
    "more channels": lambda: vorbis(RATE, 1) + vorbis(RATE, 2),
    "fewer channels": lambda: by_ffmpeg("opus", 2) + by_ffmpeg("opus", 1),
    "quality": lambda: vorbis(44100, 2, 0.9) + vorbis(44100, 2, 0.1),
    "codec": lambda: vorbis(RATE, 1) + by_ffmpeg("ogg"),
    "nothing": lambda: vorbis(RATE, 1) * 2,
}


@pytest.mark.parametrize("change", CHAINS)
def test_a_chained_ogg_is_read_whole_whatever_changes(read, change):
    data = CHAINS[change]()
    audio, rate = read(data)
    assert_tune(audio, rate, times=2)
    assert [half.std() for half in np.array_split(mono(audio), 2)] == pytest.approx([tune().std()] * 2, rel=0.1)
    with pytest.raises(BadSong, match="cut short"):
        read(data[:-200])
    with pytest.raises(BadSong, match="too long"):
        read(data, limit_s=6)


def test_a_chain_of_one_format_keeps_the_samples_that_ffmpeg_gives(read):
    """Cached results are filed under a digest of the samples, so a new decoder for each link would lose them."""
    data = vorbis(RATE, 1) + vorbis(RATE, 1)
    with av.open(io.BytesIO(data)) as file:
        theirs = np.hstack([frame.to_ndarray() for frame in file.decode(audio=0)])
    np.testing.assert_array_equal(read(data)[0], theirs)


@pytest.mark.parametrize("container", ["wav", "rf64", "w64", "aiff", "caf", "flac", "matroska", "asf", "mp3"])
def test_a_file_written_to_a_pipe_is_read_whole(read, container):
    options = {"rf64": "always"} if container == "rf64" else None
    container = container.replace("rf64", "wav")
    assert_tune(*read(encode(Pipe(), tune(), RATE, CODECS[container], container, options=options).data))


@pytest.mark.parametrize("size", [0, 0x7F000008, 0x7FFFEFFC, 0x7FFFFFFF, 0x80000000, 0xFFFFFFFF])
def test_a_placeholder_for_the_size_changes_no_sample(read, size):
    """Most of these come from SoX and ALSA's recorder. A FLAC encoder copies them from a piped WAV file."""
    wav, aiff, flac = (
        bytearray(by_libsndfile(tune(), RATE, "PCM_24", format=form)) for form in ("WAV", "AIFF", "FLAC")
    )
    for data, name, order in ((wav, b"data", "little"), (aiff, b"SSND", "big")):
        for offset in (4, data.index(name) + 4):
            data[offset : offset + 4] = size.to_bytes(4, order)
    frames = aiff.index(b"COMM") + 10
    aiff[frames : frames + 4] = flac[22:26] = (size // 3).to_bytes(4)
    for data in (wav, aiff, flac):
        np.testing.assert_allclose(read(data)[0], tune(), atol=1e-6)


@pytest.mark.parametrize("container", ["opus", "ogg", "matroska", "asf", "ipod", "mpegts"])
@pytest.mark.parametrize("start_s", [30, 4000])
def test_a_stream_that_starts_late_is_read_whole(read, container, start_s):
    assert_tune(*read(by_ffmpeg(container, start_s=start_s)))


@pytest.mark.parametrize("before", [b"", bytes(400), ID3 + bytes(400)], ids=["nothing", "padding", "tag and padding"])
def test_a_length_guessed_from_a_silent_start_is_not_believed(read, before):
    audio = np.pad(tune() + np.random.default_rng(0).normal(0, 0.02, 4 * RATE), [(0, 0), (4 * RATE, 0)])
    whole = by_libsndfile(audio, RATE, format="MP3", bitrate_mode="VARIABLE", compression_level=0)
    without_count = whole[whole.index(whole[:2], whole.index(b"Xing")) :]
    assert_tune(*read(before + without_count, "song.mp3", limit_s=10), after_s=4)
    with pytest.raises(BadSong, match="cut short"):
        read(before + whole[: len(whole) // 2], "song.mp3")


@pytest.mark.parametrize("container", CODECS)
def test_a_container_is_read_under_any_suffix_and_behind_a_tag(read, container):
    data = by_ffmpeg(container)
    audio, rate = read(data)
    assert_tune(audio, rate)
    np.testing.assert_array_equal(read(ID3 + data, "song.mp3")[0], audio)


@pytest.mark.parametrize("before", [b"", ID3], ids=["bare", "tagged"])
@pytest.mark.parametrize(
    ("container", "settings"),
    [
        *((name, {}) for name in ("wav", "w64", "aiff", "caf", "flac", "ipod", "matroska", "ogg", "opus", "asf")),
        ("wav", {"options": {"rf64": "always"}}),
        ("ipod", {"options": {"movflags": "empty_moov", "frag_duration": "2500000"}}),
        ("flv", {}),
        ("matroska", {"picture": "mpeg4"}),
        ("opus", {"start_s": 30}),
    ],
)
def test_a_file_that_really_stops_early_is_cut_short(read, before, container, settings):
    data = by_ffmpeg(container, **settings)
    with pytest.raises(BadSong, match=r"^cut short:"):
        read(before + data[: len(data) // 2])


def test_an_ogg_with_a_hole_in_it_is_cut_short(read):
    data = by_libsndfile(np.tile(tune(), 8), RATE, "VORBIS", format="OGG")
    third = len(data) // 3
    with pytest.raises(BadSong, match=r"^cut short:"):
        read(data[:third] + bytes(third) + data[2 * third :])


def test_an_inverted_channel_gives_the_samples_of_the_file_in_phase(read):
    centre, side = tune()[0], tones(TUNE[::-1], RATE)
    for width in (0, 0.5):
        audio = np.stack([centre + width * side, centre - width * side])
        np.testing.assert_array_equal(read(by_libsndfile(audio * [[1], [-1]], RATE, "FLOAT", format="WAV"))[0], audio)


@pytest.mark.parametrize("agreement", [-0.25, -0.3, -0.45])
def test_wide_mix_with_negative_agreement_keeps_its_polarity(read, agreement):
    mid, side = np.random.default_rng(0).normal(0, 0.1, (2, RATE)) * np.sqrt([[1 + agreement], [1 - agreement]])
    audio = np.stack([mid + side, mid - side]).astype(np.float32)
    assert np.corrcoef(audio)[0, 1] == pytest.approx(agreement, abs=0.02)
    np.testing.assert_array_equal(read(by_libsndfile(audio, RATE, "FLOAT", format="WAV"))[0], audio)


def test_wide_stereo_and_a_silent_channel_are_left_as_they_are(read):
    left, right = tune()[0], tones(TUNE[::-1], RATE)
    for audio in (np.stack([left, right - left / 10]), np.stack([left + 0.5, 0 * right - 0.5])):
        np.testing.assert_array_equal(read(by_libsndfile(audio, RATE, "FLOAT", format="WAV"))[0], audio)


@pytest.mark.parametrize(
    "playlist",
    ["#EXTM3U\n#EXT-X-TARGETDURATION:4\n#EXTINF:4,\n{}\n#EXT-X-ENDLIST\n", "ffconcat version 1.0\nfile {}\n"],
    ids=["hls", "concat"],
)
def test_a_playlist_is_not_followed_to_the_file_beside_it(read, playlist):
    assert_tune(*read(by_ffmpeg("mpegts"), "part.ts"))
    with pytest.raises(BadSong, match=r"^not audio:"):
        read(playlist.format("part.ts").encode(), "song.m3u8")


@pytest.mark.parametrize("code", [errno.EIO, errno.EPERM, errno.ENOMEM, av.error.tag_to_code(b"PAWE")])
def test_any_error_of_the_decoder_is_the_songs_but_one_of_the_disk_is_not(read, monkeypatch, tmp_path, code):
    def read_until_the_disk_fails(*_):
        raise OSError(errno.EIO, "Input/output error")

    monkeypatch.setattr(decoding, "packets_of", lambda _: av.error.err_check(-code))
    with pytest.raises(BadSong, match="unreadable"):
        read(by_ffmpeg("wav"))
    monkeypatch.setattr(span, "read_at", read_until_the_disk_fails)
    with pytest.raises(OSError, match="Input/output error"):
        decode(tmp_path / "song.m4a")
