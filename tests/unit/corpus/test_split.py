from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from piano2pop.corpus.split import split_songs
from piano2pop.corpus.split_table import user_split
from piano2pop.errors import InputError

NAMES = ["Ada/one.mp3", "Ada/two, live.mp3", "Bé/one.mp3", "Bé/three.flac", "loose.wav"]


def held_out(groups, config):
    sides = split_songs(groups, [None] * len(groups), config.split)
    return {group for group, side in zip(groups, sides, strict=True) if side == "validation"}


@pytest.mark.parametrize(("songs", "low", "high"), [(1, 0, 0), (2, 1, 1), (8, 3, 3), (64, 10, 10), (8876, 360, 470)])
def test_how_many_are_held_out(config, songs, low, high):
    assert low <= len(held_out([str(i) for i in range(songs)], config)) <= high


@given(st.integers(0, 999))
def test_adding_songs_to_a_large_corpus_moves_none(config, seed):
    groups = [f"{seed} {i}" for i in range(700)]
    assert held_out(groups, config) & set(groups[:600]) == held_out(groups[:600][::-1], config)


@given(st.lists(st.sampled_from("abcdefg"), min_size=1, max_size=40))
def test_an_artist_is_on_one_side_and_some_song_always_trains(config, artists):
    sides = split_songs(artists, [None] * len(artists), config.split)
    assert len(set(zip(artists, sides, strict=True))) == len(set(artists))
    assert "train" in sides


def test_a_list_of_validation_songs_is_the_whole_validation_set(config):
    assert split_songs(list("abcdefghi"), ["validation"] + [None] * 8, config.split) == ["validation"] + ["train"] * 8


@pytest.fixture
def read(tmp_path, config):
    def read(text, by="song", encoding="utf-8"):
        (tmp_path / "split.csv").write_bytes(text.encode(encoding))
        return user_split(
            NAMES, Path("songs"), config.split.model_copy(update={"table": tmp_path / "split.csv", "by": by}), {}
        )

    return read


@pytest.mark.parametrize(
    "text",
    [
        'song,split\n"Ada/two, live.mp3",train\nBé/three.flac,validation\n',
        "\ufeffSong ; SPLIT\r\n\r\nAda\\two, live.mp3;Train\r\n;\r\n three ;Test\r\n",
        "My split\t\t\n\t\t\nnotes\tsplit\tsong\nx\ttraining\tsongs/Ada/two, live.mp3\n\tval\tBe\u0301/three\n",
        "sep=;\nsong;split;\ntwo, live;train;\nthree.flac;valid;\nloose;;",
    ],
    ids=["clean", "excel", "title and tabs", "separator line"],
)
def test_a_table_as_spreadsheets_save_it(read, text):
    assert read(text) == ({}, {"Ada/two, live.mp3": "train", "Bé/three.flac": "validation"})


def test_artists_come_from_folders_or_the_table(read):
    assert read("artist,split\nada,validation")[1] == dict.fromkeys(NAMES[:2], "validation")
    artists, sides = read("song,artist,split\nloose,Ada,validation", by="artist")
    assert (artists["loose.wav"], artists["Bé/one.mp3"]) == ("ada", "bé")
    assert sides == dict.fromkeys([*NAMES[:2], "loose.wav"], "validation")


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("song,split\none,train", {}, "line 2: 'one' could be Ada/one.mp3 or Bé/one.mp3"),
        ("song,split\n\nfour,train", {}, "line 3: the corpus has no song 'four'"),
        ("song,split\nloose,trian", {}, "line 2: the split is 'trian'"),
        ("song,split\nloose,train\nloose.wav,test", {}, "line 3: 'loose.wav' is in both"),
        ("artist,split\nCy,train", {}, "line 2: no song is by 'cy'"),
        ("song,split\nthree,train\nBé/one,test", {"by": "artist"}, "'bé' is in both"),
        ("song,split\n", {}, "no rows under its header"),
        ("title,set\nloose,train", {}, "no header row"),
        ("song,split\nBé/one,train", {"encoding": "cp1252"}, "CSV UTF-8"),
    ],
)
def test_an_unclear_table_names_the_line_and_the_cause(read, text, options, message):
    with pytest.raises(InputError, match=message):
        read(text, **options)
