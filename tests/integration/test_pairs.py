"""A researcher's own evaluation set, from its table to the report."""

import re
import shutil
from dataclasses import replace

import pytest
import soundfile

from helpers.drift import drifted
from helpers.project import Project
from piano2pop.demo.compose import compose
from piano2pop.evaluation.excerpts import render_piano
from piano2pop.notes.export import Part, midi_bytes

TABLE = """Our pairs;;;;;
Song;Piano;Aligned;Starts;Title;Piano_link
songs/0.wav;pianos/0.mid;;2 0:07.5 11;<b>Zero</b>;https://www.youtube.com/watch?v=a
songs/1.wav;pianos/1.flac;;;;
songs/2.wav;pianos/2.mid;yes;;;
songs/3.wav;pianos/3.mid;;;;
songs/4.wav;pianos/4.mid;;;;
songs/trained.mp3;pianos/0.mid;;;;
songs/4.wav;pianos/broken.mid;;;;
songs/0.wav;pianos/0.mid;;;;
"""


def write_set(folder):
    """Covers 0 and 1 drift, 2 is in time, 3 is a tone up, and 4 stops half way."""
    for name in ("songs", "pianos"):
        (folder / name).mkdir(parents=True)
    for number in range(5):
        song = compose(41, number, 10)
        soundfile.write(folder / f"songs/{number}.wav", song.render(22050).T, 22050)
        notes = song.piano if number == 2 else drifted(song.piano, number, offset_s=1)[0]
        notes = {3: replace(notes, pitch=notes.pitch + 2), 4: notes[: len(notes) // 2]}.get(number, notes)
        if number == 1:
            soundfile.write(folder / "pianos/1.flac", render_piano(notes, notes.end.max(), 22050), 22050)
        else:
            (folder / f"pianos/{number}.mid").write_bytes(midi_bytes([Part(notes)]))
    (folder / "pianos/broken.mid").write_text("")
    (folder / "pairs.csv").write_text(TABLE, encoding="utf-8-sig")


@pytest.fixture(scope="module")
def evaluated(finished, tmp_path_factory):
    project = finished.copy(tmp_path_factory.mktemp("pairs") / "project")
    write_set(project.folder / "set")
    audio, rate = soundfile.read(project.folder / "songs" / trained_on(finished))
    soundfile.write(project.folder / "set/songs/trained.mp3", audio, rate)
    project.configure(pairs={"table": "set/pairs.csv"}, systems={"base": None})
    project.run()
    return project


def trained_on(project):
    return project.table("manifests/songs").query("split == 'train'")["name"].iloc[0]


@pytest.mark.slow
def test_each_pair_has_its_decision_and_nothing_is_retrained(evaluated, finished):
    pairs = evaluated.table("manifests/evaluation")
    assert pairs["reason"].str.partition(":")[0].tolist() == [
        "", "", "", "another key", "another length", "in training", "bad piano", "duplicate"
    ]  # fmt: skip
    assert pairs["reference"][:3].tolist() == ["stretched", "stretched", "as it is"]
    assert (pairs["semitones"][3], pairs["starts_s"][0].tolist()) == (2, [2, 7.5, 11])
    assert trained_on(finished) in pairs["reason"][5]
    assert evaluated.weights() == finished.weights()
    assert evaluated.table("reports/metrics")[["n_songs", "n_windows"]].drop_duplicates().values.tolist() == [[3, 7]]
    assert all((evaluated.folder / path).exists() for path in evaluated.table("manifests/songs")["path"])


@pytest.mark.slow
def test_the_stretched_songs_follow_their_pianos(evaluated):
    rows = evaluated.table("measures/references").query("condition == 'real_piano' and system == 'aligned'")
    assert ((rows["own"] - rows["shifted"]).groupby(rows["song_id"]).mean() > 0.08).tolist() == [True] * 3


@pytest.mark.slow
def test_the_report_is_one_folder_with_model_outputs_and_links(evaluated):
    reports = evaluated.results / "reports"
    pages = "".join((reports / name).read_text() for name in ("index.html", "listen.html"))
    addresses = set(re.findall(r'(?:href|src|data-file)="(?!#|data:)([^"]+)"', pages))
    assert {address for address in addresses if not (reports / address).is_file()} == {
        "https://www.youtube.com/watch?v=a&amp;t=7"
    }
    assert not any(path.is_symlink() for path in reports.rglob("*"))
    assert set(evaluated.table("reports/clips")["system"]) == {"fst", "rda"}
    assert ("&lt;b&gt;Zero" in pages, "<b>Zero" in pages) == (True, False)
    assert "tables/metrics.csv" in addresses
    assert {"pairs_real_piano.tex", "textures.tex"} < set(re.findall(r'download="([^"]+)"', pages))


@pytest.mark.slow
def test_folders_are_matched_by_name_and_a_frozen_reference_outlives_them(evaluated, tmp_path):
    project, frozen = evaluated.copy(tmp_path / "project"), set(evaluated.results.glob("references/*"))
    (reference,) = re.findall(
        r"results/references/apa-\w+\.parquet", (project.results / "reports/index.html").read_text()
    )
    (project.folder / "set/pianos/0.mid").unlink()
    project.configure(pairs={"table": None}, evaluation="set/songs", pianos="set/pianos", apa_reference=reference)
    project.run()
    reasons = project.table("manifests/evaluation")["reason"].str.partition(":")[0]
    assert reasons.tolist() == ["", "", "another key", "another length", "no piano", "no piano", "no song"]
    assert (
        "real_piano: APA&#39;s reference has 7 windows of 3 songs"
        in (project.results / "reports/index.html").read_text()
    )
    assert len(list(project.results.glob("references/*"))) == len(frozen)


@pytest.mark.slow
def test_a_pinned_run_is_not_tested_on_another_encoding_of_a_song_that_has_left_the_corpus(
    evaluated, finished, tmp_path
):
    project = evaluated.copy(tmp_path / "project")
    (project.folder / "songs" / trained_on(finished)).unlink()
    shutil.copy(project.folder / "set/songs/trained.mp3", project.folder / "set/pianos")
    (project.folder / "set/pairs.csv").write_text("song,piano,aligned\nsongs/trained.mp3,pianos/trained.mp3,y\n")
    project.configure(pin=dict(name.split("/") for name in finished.weights() if name.startswith("fst")))
    assert "trained.mp3: left out: a pinned run was trained on them" in project.run("pairs", fails=True)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("songs/nowhere.wav,songs/song 0.wav,,,", "line 2: there is no file songs/nowhere.wav"),
        ("songs/song 0.wav,,,,", "line 2: it has no piano"),
        ("song 0.wav,songs/song 0.wav,maybe,,", "write yes or no"),
        ('song 0.wav,songs/song 0.wav,,"12,5,9",', "starts must be seconds or m:ss"),
        ("song 0.wav,songs/song 0.wav,,,javascript:alert(1)", "song_link must be an address"),
    ],
)
def test_a_mistake_in_the_table_stops_the_run_and_is_named(tmp_path, row, message):
    project = Project.create(tmp_path, songs=1, pairs={"table": "pairs.csv"})
    (tmp_path / "pairs.csv").write_text(f"song,piano,aligned,starts,song_link\n{row}\n")
    assert message in project.command("status", fails=True)


def test_inspect_summarises_and_draws(finished, tmp_path):
    summary = finished.command("inspect")
    assert re.search(r"^train +4 +0\.4$", summary, re.MULTILINE) and re.search(
        r"^fst +no_bass +0\.15 +0\.15", summary, re.MULTILINE
    )
    finished.command("inspect", "Song 3", "-o", tmp_path / "song.svg")
    labels = re.findall(r"<!-- (.*?) -->", (tmp_path / "song.svg").read_text())
    assert {"baseline", "full", "harmonic", "no_bass", "piano_bass", "base 1.00", "too sparse"} < set(labels)
    assert "the corpus has no song 'nope'" in finished.command("inspect", "nope", fails=True)
