"""From the paper's lists and a folder of downloads to the report."""

import re
from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr

from helpers.authors import RATE, WINDOW_S, music_of, save_checkpoint, write_lists
from helpers.project import Project
from piano2pop.config.load import load_config
from piano2pop.corpus.listing import list_songs
from piano2pop.errors import InputError
from piano2pop.evaluation.self_checks import TUNE
from piano2pop.notes.export import Part, midi_bytes

# By piano: the video that must be its production, and the windows in the lists' order.
USED = {
    "-piano00001": ("-song000001", [3.25, 0.125]),
    "piano000002": ("-song000001", [1.0, 2.0]),
    "piano000003": ("instrument3", [4.0, 0.5]),
    "piano000004": ("song0000004", [2.5, 1.5]),
}


def create(folder, **settings):
    write_lists(folder / "authors", folder / "songs")
    project = Project.create(folder, songs=0, shards=1, systems={"base": None, "rda": None})
    project.configure(split={"table": "authors/corpus/tracks.csv"}, pairs={"sing2piano": "authors/sing2piano"})
    project.configure(**settings)
    return project


@pytest.fixture(scope="module")
def reported(tmp_path_factory):
    project = create(tmp_path_factory.mktemp("paper"), pairs={"aligned": True})
    project.run()
    return project


@pytest.mark.slow
def test_the_split_is_that_of_the_track_list(reported):
    songs = reported.table("manifests/songs").query("split != 'evaluation'")
    assert dict(zip(songs["name"], songs["split"], strict=True)) == {
        "-train00001.m4a": "train",
        "aBcDeFgHiJk.wav": "train",
        "AbCdEfGhIjK.wav": "validation",
        "_test-00001.wav": "validation",
    }


@pytest.mark.slow
def test_each_window_holds_the_listed_stretch_of_the_trimmed_videos(reported):
    def likeness(path, video, start_s):
        """The correlation of the two spectrograms. The real windows have been through the codec, which loses phase."""
        audio, rate = soundfile.read(path)
        truth = music_of(video)[round(start_s * RATE) :][: WINDOW_S * RATE]
        found = soxr.resample(audio.reshape(len(audio), -1).mean(axis=1), rate, RATE)[: len(truth)]
        spectra = [np.abs(np.fft.rfft(np.hanning(500) * own.reshape(-1, 500))).ravel() for own in (found, truth)]
        return np.corrcoef(*spectra)[0, 1]

    used = reported.table("manifests/evaluation").query("status == 'ok'")
    assert [song.removeprefix("sing2piano/") for song in used["song"]] == list(USED)
    for row, (piano, (song, starts_s)) in zip(used.itertuples(), USED.items(), strict=True):
        assert row.starts_s.tolist() == starts_s
        for window, start_s in enumerate(starts_s):
            (real,) = reported.results.glob(f"generated/real/**/{row.song_id}/{window}.flac")
            (played,) = reported.results.glob(f"generated/passthrough/real_piano/{row.song_id}/{window}.piano.flac")
            assert likeness(played, piano, start_s) > 0.999
            assert likeness(real, song, start_s) > 0.9 > likeness(real, song, start_s - 0.125)


@pytest.mark.slow
def test_the_report_counts_what_is_gone_and_has_our_figures_beside_the_papers(reported):
    page = re.sub(r"\s+", " ", re.sub("<[^>]*>", " ", (reported.results / "reports/index.html").read_text()))
    assert "Videos of the track list that have no file: 2." in page
    assert "rejected, video gone 2" in page
    metrics = reported.table("reports/metrics").query("condition == 'real_piano' and system == 'fst'")
    apa = metrics.set_index("metric").loc["apa"]
    assert (apa["n_songs"], apa["n_windows"]) == (4, 8)
    assert re.search(rf"FST measured here {apa['estimate']:.3f} .* FST published 0.895 0.255", page)


def listed(folder, **settings):
    lists = {"corpus": folder / "songs", "pairs.sing2piano": folder / "authors/sing2piano", "windows.length_s": 4}
    return list_songs(load_config(lists, settings))


def test_without_the_track_list_the_pairs_videos_are_still_not_trained_on(tmp_path):
    write_lists(tmp_path / "authors", tmp_path / "songs")
    assert len(listed(tmp_path).in_corpus()) == 5


def test_the_track_list_is_the_corpus_and_its_missing_videos_are_known(tmp_path):
    write_lists(tmp_path / "authors", tmp_path / "songs")
    songs = listed(tmp_path, split={"table": tmp_path / "authors/corpus/tracks.csv"})
    assert sorted(songs.in_corpus()) == ["-train00001.m4a", "AbCdEfGhIjK.wav", "_test-00001.wav", "aBcDeFgHiJk.wav"]
    assert songs.gone == ["gone0000001", "-gone000002"]
    assert [pair.starts_s for pair in songs.pairs if not pair.gone] == [starts_s for _, starts_s in USED.values()]


def test_a_song_stands_in_for_its_instrumental_when_that_is_gone(tmp_path):
    write_lists(tmp_path / "authors", tmp_path / "songs")
    (tmp_path / "songs/instrument3.flac").unlink()
    pair = listed(tmp_path).pairs[2]
    assert (pair.shown["song_link"][-11:], pair.song_trim_s) == ("song0000003", 0)


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("sing2piano/windows.csv", ",4.0\n", ",30.0\n", "line 2: it lasts 30 s, and windows.length_s is 4"),
        ("sing2piano/windows.csv", "3.250", "soon", "line 2: it needs a piano_id, and three numbers"),
        ("sing2piano/audio_manifest.json", "1.5", "-1", "piano.m4a.trimmed"),
        ("sing2piano/test_verified.csv", ",-piano00001,", ",-Piano00001,", "line 2: .* lacks the piano '-Piano00001'"),
        ("corpus/tracks.csv", ",train\n", ",held\n", "line 2: it needs a youtube_id, and a split"),
    ],
)
def test_a_fault_in_a_list_is_named(tmp_path, file, old, new, message):
    write_lists(tmp_path / "authors", tmp_path / "songs")
    path = tmp_path / "authors" / file
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        listed(tmp_path, split={"table": tmp_path / "authors/corpus/tracks.csv"})


@pytest.mark.slow
def test_the_paper_preset_reports_on_a_checkpoint_with_no_track_downloaded_and_nothing_trained(tmp_path, tiny):
    project = create(tmp_path, preset="paper", models=tiny[0], checkpoints={"fst": "last.ckpt"}, device="cpu")
    project.configure(separation={"model": "htdemucs_twice"}, baselines={"ace_cover": None})
    project.configure(piano_recordings={"model": "basic_pitch"}, transcription={"model": "basic_pitch"})
    project.configure(embedding={"model": "descriptors"})
    for path in (*tmp_path.glob("songs/*.wav"), *tmp_path.glob("songs/*.m4a")):
        path.unlink()
    save_checkpoint(tmp_path / "last.ckpt", Path(tiny[0]["ace_step"]))
    project.run()
    assert not (project.results / "runs").exists()
    assert set(project.table("reports/metrics")["system"]) == {"real", "fst", "passthrough"}
    assert "It is the checkpoint <code>last.ckpt</code>" in (project.results / "reports/index.html").read_text()

    (tmp_path / "demo.mid").write_bytes(midi_bytes([Part(TUNE)]))
    project.command("arrange", "demo.mid", "-o", "by_file.wav", "--weights", "last.ckpt")
    project.command("arrange", "demo.mid", "-o", "by_system.wav")
    by_file, by_system = (soundfile.read(tmp_path / f"by_{way}.wav")[0] for way in ("file", "system"))
    assert by_file.shape == (round(TUNE.end.max() * 48000), 2)
    assert by_file.any()
    assert np.array_equal(by_file, by_system)
