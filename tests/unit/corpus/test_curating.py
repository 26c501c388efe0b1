"""A table of songs, exclusions, .beats files and flags."""

import unicodedata
from pathlib import Path

import mir_eval
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from piano2pop.config.load import load_config
from piano2pop.corpus.beats_file import beats_text, read_beats
from piano2pop.corpus.flags import irregular_share, sparse_share
from piano2pop.corpus.listing import list_songs
from piano2pop.corpus.split_table import excluded_songs, user_split
from piano2pop.errors import InputError

FILES = ["songs/one.mp3", "songs/two, live.mp3", unicodedata.normalize("NFD", "songs/été.flac"), "other/one.mp3"]
FILES += ["stems/drums.wav", "stems/bass.wav", "stems/vocals.wav", "../far.wav", "beats/far.beats", "beats/one.beats"]


@pytest.fixture
def listed(tmp_path):
    folder = tmp_path / "project"
    for name in FILES:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()

    def listed(text, **settings):
        (folder / "songs.csv").write_bytes(text.encode())
        config = load_config({"corpus": folder / "songs.csv", "preset": "offline"} | settings)
        return config, list_songs(config)

    return listed


@pytest.mark.parametrize(
    "text",
    [
        'song,split,exclude\nsongs/one.mp3,train,\n"songs/two, live.mp3",,yes\nsongs/été.flac,validation,no\n',
        "\ufeffMy songs\r\n\r\nSong;Notes;Split;Exclude\r\n.\\songs\\one.mp3;;Train;FALSE\r\n;;;\r\n"
        "songs\\two, live.mp3;noisy;;TRUE\r\n songs/été.flac ;;test;\r\n",
        "exclude\tsong\tsplit\n0\tsongs/one.mp3\ttrain\n1\tsongs/two, live.mp3\n\tsongs/été.flac\tval",
    ],
    ids=["clean", "excel", "tabs"],
)
def test_a_table_is_the_whole_corpus_with_its_split_and_exclusions(listed, text):
    config, songs = listed(text)
    names = songs.in_corpus()
    assert set(names) == set(FILES[:3])
    assert user_split(names, config.songs, config.split, songs.rows)[1] == {FILES[0]: "train", FILES[2]: "validation"}
    assert excluded_songs(names, config.songs, ["one"], songs.rows) == FILES[:2]


def test_a_row_may_lie_anywhere_or_be_a_folder_of_stems(listed, tmp_path):
    text = f"song\n{tmp_path}/far.wav\n{tmp_path}/project/songs/one.mp3\nother/one.mp3\nstems/\n"
    config, songs = listed(text, own_beats=tmp_path / "project/beats")
    by_name = {song.name: song for shard in songs.shards.values() for song in shard.values()}
    assert sorted(by_name) == [f"{tmp_path}/far.wav", "other/one.mp3", "songs/one.mp3", "stems"]
    assert all(Path(path).is_file() for song in by_name.values() for path in song.users_files(config))
    assert [stem for _, _, stem in by_name["stems"].parts] == ["bass", "drums"]
    # Two songs are named one, so one.beats is neither's.
    assert {name: song.supplied for name, song in by_name.items() if song.supplied} == {
        f"{tmp_path}/far.wav": {"beats": "far.beats"}
    }


def test_a_tables_artists_come_from_its_column_and_not_from_folders(listed):
    config, songs = listed(
        "song,artist\nsongs/one.mp3,Ada\nother/one.mp3,ada\nsongs/été.flac,", **{"split.by": "artist"}
    )
    assert user_split(songs.in_corpus(), config.songs, config.split, songs.rows)[0] == {
        FILES[0]: "ada",
        FILES[3]: "ada",
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("path\nsongs/one.mp3", "no header row with the column song"),
        ("song\nsongs/one.mp3\nsongs/on.mp3", "line 3: there is no file songs/on.mp3"),
        ("song\nsongs/one.mp3\n./songs/one.mp3", "line 3: songs/one.mp3 is listed already, at .*line 2"),
        ("song\nsongs", "line 2: songs is a folder"),
        ("song\nsongs/two, live.mp3", "Put quotation marks"),
        ("song,split\n,train", "line 2: it names no song"),
        ("song,exclude\nsongs/one.mp3,maybe", "line 2: exclude is 'maybe'"),
        ("song,excluded\nsongs/one.mp3,yes", "did you mean exclude"),
    ],
)
def test_a_mistake_in_a_table_of_songs_is_named(listed, text, message):
    with pytest.raises(InputError, match=message):
        listed(text)


@pytest.mark.parametrize(("typed", "message"), [("three", "has no song 'three'"), ("one", "could be other/one.mp3 or")])
def test_an_exclusion_must_name_one_song(typed, message):
    with pytest.raises(InputError, match=f"exclude: .*{message}"):
        excluded_songs(FILES[:4], Path(), [typed], {})


def read(tmp_path, text, duration_s=3):
    (tmp_path / "a.beats").write_bytes(text.encode())
    return [times.tolist() for times in read_beats(tmp_path / "a.beats", duration_s)]


@pytest.mark.parametrize(
    "text",
    [
        "0.5\t2\n1.0\t1\n1.5\t2\n2.0\t1\n",
        "\ufeff# by ear\r\n 0.500  2 \r\n\r\n1 1\r\n1.5 2 # late?\r\n2e0 1.0",
        'time,beat\n0.5,2\n"1.0","1"\n1.5, 2\n2.0,1,\n',
        "0,5;2\n1;1\n1,5;2\n2,0;1\n;\n",
        "-0.1\t1\t0\n0.5\t2\t0\n1.0\t1\t1\n1.5\t2\t1\n2.0\t1\t2\n3.5\t2\t2\n",
    ],
    ids=["clean", "typed", "csv", "decimal commas", "bar numbers and beats outside the song"],
)
def test_beats_as_people_save_them(tmp_path, text):
    assert read(tmp_path, text) == [[0.5, 1, 1.5, 2], [1, 2]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0.5\n1.0\n", "line 1: '0.5' is not a time in seconds and then the beat's number"),
        ("0.5 1\n1.0 0\n", "line 2: '1.0 0' is not"),
        ("0.5 1\n#N/A 2\n", "line 2: '#N/A 2' is not"),
        ("n/a 1\n", "line 1: 'n/a 1' is not"),
        ("0.5 1.125\n", "line 1: '0.5 1.125' is not"),
        ("0.5 1\n0.5 2\n", "line 2: the beat at 0.5 s is not later"),
        ("500 1\n1000 1\n", "a beat at 500 s, but the song ends at 3.0 s"),
        ("0.5 1\n1.0 2\n", "fewer than two downbeats"),
        ("", "fewer than two downbeats"),
    ],
)
def test_a_mistake_in_beats_is_named(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)


def test_a_pickup_is_numbered_as_the_end_of_a_bar():
    text = beats_text(np.arange(6) / 2, np.array([0, 0, 1, 0, 0, 1], bool))
    assert text == "0.000\t2\n0.500\t3\n1.000\t1\n1.500\t2\n2.000\t3\n2.500\t1\n"


@given(st.lists(st.tuples(st.integers(1, 999), st.booleans()), max_size=30))
def test_written_beats_read_back_here_and_in_mir_eval(tmp_path_factory, beats):
    gaps_ms, is_downbeat = map(np.array, zip(*beats, (500, True), (500, True), strict=True))
    beats_s, folder = gaps_ms.cumsum() / 1000, tmp_path_factory.getbasetemp()
    assert read(folder, beats_text(beats_s, is_downbeat), 60) == [beats_s.tolist(), beats_s[is_downbeat].tolist()]
    times_s, places = mir_eval.io.load_labeled_events(str(folder / "a.beats"))
    assert times_s[np.array(places) == "1"].tolist() == beats_s[is_downbeat].tolist()


def test_flags_on_paper():
    assert irregular_share(np.cumsum([0, 2, 2, 2.1, 1.5, 2, 4, 2, 2])) == 2 / 8
    assert irregular_share(np.array([1.0])) == 1
    assert sparse_share(np.array([40, 11, 12, 0]), np.array([8, 8, 8, 16])) == 24 / 40
