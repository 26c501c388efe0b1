"""Beat labels, audio suffixes, decimal commas and answer files, as other programs write them."""

import pytest

from helpers.audio import encode, tones
from piano2pop.audio.decode import decode
from piano2pop.config.load import load_config
from piano2pop.corpus.beats_file import read_beats
from piano2pop.corpus.pairs import find_pairs
from piano2pop.corpus.scan import find_answers, find_songs
from piano2pop.errors import InputError


@pytest.mark.parametrize("first_beat_s", [0, 0.5, 1])
@pytest.mark.parametrize(
    "line_format",
    [
        "{time:.6f}\t{time:.6f}\t{beat}",
        "{time:.6f}\t{end:.6f}\t{beat}\n\\\t100.0\t2000.0",
        "{time:.6f}\t{time:.6f}\t{bar}.{beat}",
        '{time:.9f},"{bar}.{beat}"',
        "{time} {bar}:{beat}",
        "{time},{bar}.{beat},checked",
        "{time}\t{beat}\t{bar}",
    ],
)
def test_beat_labels_give_beats_and_downbeats(tmp_path, line_format, first_beat_s):
    beats_s = [first_beat_s + 0.5 * index for index in range(48)]
    lines = [
        line_format.format(time=time_s, end=time_s + 0.5, bar=index // 4 + 1, beat=index % 4 + 1)
        for index, time_s in enumerate(beats_s)
    ]
    (tmp_path / "a.beats").write_text("\n".join(lines))
    assert [times.tolist() for times in read_beats(tmp_path / "a.beats", 30)] == [beats_s, beats_s[::4]]


@pytest.mark.parametrize(
    ("suffix", "codec", "container"),
    [("qta", "aac", "mov"), ("3gp", "aac", "3gp"), ("weba", "libopus", "webm"), ("mp2", "mp2", "mp2")],
)
def test_recording_is_found_and_decoded(tmp_path, suffix, codec, container):
    path = tmp_path / f"memo.{suffix}"
    encode(path, tones([60, 64], 48000)[None], 48000, codec, container)
    assert list(find_songs(tmp_path)) == [path.name]
    audio, rate = decode(path)
    assert audio.shape[1] / rate == pytest.approx(1, abs=0.1)


def read_starts_s(directory, delimiter, cell):
    (directory / "a.wav").touch()
    (directory / "pairs.csv").write_text('song,piano,starts\na.wav,a.wav,"{}"'.replace(",", delimiter).format(cell))
    config = load_config({"corpus": str(directory), "pairs": {"table": str(directory / "pairs.csv")}})
    return find_pairs(config, [])[0][0].starts_s


@pytest.mark.parametrize(
    ("delimiter", "cell", "expected"),
    [
        (";", "12,25", [12.25]),
        (";", "12,5 1:30,25", [12.5, 90.25]),
        (",", "12,5", [12.5]),
        (",", "12,25, 40,75", [12.25, 40.75]),
        (",", "30, 60", [30, 60]),
    ],
)
def test_pairs_table_accepts_decimal_commas(tmp_path, delimiter, cell, expected):
    assert read_starts_s(tmp_path, delimiter, cell) == expected


def test_pairs_table_refuses_an_ambiguous_comma(tmp_path):
    with pytest.raises(InputError, match=r"line 2: .* Write 30\.60 or 30 60"):
        read_starts_s(tmp_path, ",", "30,60")


def test_answer_files_are_found_under_changed_suffixes_and_other_files_are_listed(tmp_path):
    answers = ["ada.JSON", "answers-a1.json (1).txt", "answers-a1.json.txt", "answers-b2.txt"]
    others = ["answers-c3.json.zip", "notes.txt"]
    for name in answers + others:
        (tmp_path / name).touch()
    assert find_answers(tmp_path) == (answers, others)
