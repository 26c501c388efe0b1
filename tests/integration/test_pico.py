"""PiCo's covers, the Performers, the comparison of covers, and the `cover` command."""

import shlex
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import soundfile

import piano2pop
from helpers.audio import write_clip
from helpers.project import Project
from piano2pop.cover.metrics import Contour, melody_chroma_accuracy
from piano2pop.cover.sheet_file import lead_sheet_text
from piano2pop.demo.compose import compose
from piano2pop.notes.export import Part, midi_bytes
from piano2pop.notes.midi import read_midi
from piano2pop.notes.table import Notes
from piano2pop.stages.ingest.compose import true_lead_sheet

PICO = {"pico": {"sources": {"cover": 1}}}
SHEET = "beats,tempo_bpm,chords,melody\n4,120,C,1:C7:4\n,,G,1:D7:4\n"


@pytest.fixture(scope="module")
def covered(finished, tmp_path_factory):
    project = finished.copy(tmp_path_factory.mktemp("pico") / "project")
    project.configure(systems=PICO, segments={"min_notes": 8})
    project.run()
    return project


def covers(project):
    names = project.table("manifests/songs").set_index("song_id")["name"]
    return {names[path.parent.name]: pd.read_parquet(path) for path in project.results.glob("covers/*/cover.parquet")}


@pytest.mark.slow
def test_pico_joins_every_table_and_falls_back_where_its_cover_is_sparse(covered):
    assert "pico" in set(covered.table("reports/metrics")["system"]) & set(covered.table("reports/pairs")["system_b"])
    eligible = covered.table("manifests/segments").query("source == 'cover'")["eligible"]
    draws = covered.table("manifests/draws").query("system == 'pico'")
    assert draws.query("source == 'cover'")["realized"].tolist() == eligible.astype(float).tolist()
    assert draws.query("source == 'baseline'")["realized"].tolist() == (1.0 - eligible).tolist()
    assert eligible.any()
    assert all(notes["start"].min() >= 0 and notes["end"].max() <= 6 for notes in covers(covered).values())
    assert "built on PiCoGen" in (covered.results / "reports/index.html").read_text()
    assert "cover             6      0" in covered.command("status")


@pytest.mark.slow
def test_a_corrected_lead_sheet_redoes_that_songs_cover_alone(covered, tmp_path):
    project = covered.copy(tmp_path / "project")
    assert "Copy the lead sheets" in project.command("status", "-C", "lead_sheets=results/lead_sheets", fails=True)
    (project.folder / "corrected").mkdir()
    (project.folder / "corrected/song 2.csv").write_text(SHEET)
    project.configure(lead_sheets="corrected", transcription={"gate_db": -41})
    made = project.made_by("manifests")
    assert (made["lead_sheets"], made["cover"], made["transcribe"]) == (1, 1, 6)
    assert covers(project)["song 2.wav"].query("pitch > 95")[["start", "pitch"]].values.tolist() == [[0, 96], [2, 98]]
    (project.folder / "corrected/song 2.csv").write_text(SHEET.replace("G,", "H,"))
    assert "song 2.csv, line 3: 'H' is not a chord" in project.run("manifests", fails=True)


@pytest.mark.slow
def test_an_edit_to_a_published_lead_sheet_is_set_aside_and_a_copy_beside_it_stays(covered, tmp_path):
    project = covered.copy(tmp_path / "project")
    sheet = min(project.results.glob("lead_sheets/*/lead_sheet.csv"))
    made = sheet.read_text()
    subprocess.run(["sed", "-i", "$a ,,,,C,", sheet], check=True)
    edited = sheet.read_bytes()
    sheet.with_name("my copy.csv").write_bytes(edited)
    assert "lead_sheet.csv is not as the workflow left it, and was moved to" in project.run("covers")
    assert list(project.set_aside().values()) == [edited]
    assert (sheet.read_text(), sheet.with_name("my copy.csv").read_bytes()) == (made, edited)


@pytest.mark.slow
def test_covers_from_a_folder_or_a_command_are_stretched_and_bad_ones_are_missing(covered, tmp_path):
    """The cover has 24 beats at 120 a minute, and so has the song at 240."""
    project, beats = covered.copy(tmp_path / "project"), np.arange(24)
    (project.folder / "theirs/song 0").mkdir(parents=True)
    own = project.folder / "theirs/song 0/piano.mid"
    own.write_bytes(midi_bytes([Part(Notes.of(beats / 2, beats / 2 + 0.4, 50 + beats, 64))]))
    (project.folder / "theirs/song 1.mid").write_text("not MIDI")
    project.configure(own_covers="theirs")
    project.run("manifests")
    np.testing.assert_allclose(covers(project)["song 0.wav"]["start"], beats / 4)
    reasons = project.table("manifests/transcriptions").query("source == 'cover'")["reason"].str.partition(":")[0]
    assert reasons.tolist() == ["", "bad MIDI", *["not supplied"] * 4]
    assert (project.table("manifests/songs")["status"] == "ok").all()

    copy = "import shutil, sys; open(sys.argv[1]); shutil.copy(*sys.argv[2:])"
    command = shlex.join([sys.executable, "-c", copy, "{song}", str(own), "{outputs}"])
    project.configure(own_covers=None, covers={"command": command, "in_time": True})
    project.run("manifests")
    assert [notes["start"].tolist() for notes in covers(project).values()] == [(beats[:12] / 2).tolist()] * 6


@pytest.mark.slow
def test_the_comparison_trains_the_ablations_and_has_a_table_for_each_genre(tmp_path):
    small = {"performer": {"width": 16, "layers": 1, "heads": 2, "context": 32}, "performer_training": {"steps": 3}}
    project = Project.create(tmp_path, 0, performances="pianos", true_lead_sheets="truth", shards=1, **small)
    project.configure(beats={"model": "mini"}, bootstrap={"min_songs": 3}, performer_training={"validation_share": 0.3})
    for number, genre in enumerate(["<pop>", "<pop>", "jazz"]):
        song, name = compose(2, number, 4), f"{genre}/{number}"
        files = {f"truth/{name}.csv": lead_sheet_text(true_lead_sheet(song)).encode(), f"songs/{name}.wav": b""}
        files[f"pianos/{number}.mid"] = midi_bytes([Part(song.piano)], true_lead_sheet(song).bars.grid)
        for file, data in (files | {"pianos/broken.mid": b"MThd"}).items():
            (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / file).write_bytes(data)
        soundfile.write(tmp_path / f"songs/{name}.wav", song.render(22050).T, 22050)
    project.run("cover_report")

    assert project.table("manifests/performances")["status"].tolist() == ["ok", "ok", "ok", "skipped"]
    assert set(pd.read_parquet(min(project.results.glob("runs/picogen/*/losses.parquet")))["split"]) == {
        "train", "validation"
    }  # fmt: skip
    mca = project.table("reports/cover_metrics").query("metric == 'mca'").set_index(["genre", "system"])
    assert mca.loc["(all)"].index.tolist() == ["picogen", "without_chords", "midi_like", "skyline"]
    assert (mca.loc["(all)", "estimate"] > 0.6).all()
    assert mca.groupby("genre")["ci_low"].count().to_dict() == {"(all)": 4, "<pop>": 0, "jazz": 0}
    assert "<h2>&lt;pop&gt; (2)</h2>" in (project.results / "reports/covers.html").read_text()
    assert len(list(project.results.glob("compared/*/*/cover.mid"))) == 12
    assert not any((project.results / "cache" / stage).exists() for stage in ("separate", "transcribe"))
    project.configure(performers={"midi_like": {"chords": False}})
    assert {job for job in project.planned("cover_report") if ":" in job} == {
        "train_performer:midi_like", "score_covers:midi_like"
    }  # fmt: skip


@pytest.mark.slow
def test_cover_works_on_first_use_and_from_a_corrected_sheet(tmp_path, tmp_path_factory, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("empty cache")))
    project, song = Project(tmp_path), compose(4, 0, 8)
    soundfile.write(tmp_path / "song.flac", song.render(44100).T, 44100)
    assert f"at {song.sheet.tempo_bpm} BPM" in project.command("cover", "song.flac", "-o", "cover.mid")
    melody = Contour.of_notes(song.band["other"][0].notes, song.sheet.duration_s)
    assert melody_chroma_accuracy(melody, read_midi(tmp_path / "cover.mid")) > 0.8
    project.command("cover", "song.flac", "-o", "sheet.csv")
    assert "may hold your corrections" in project.command("cover", "song.flac", "-o", "sheet.csv", fails=True)
    (tmp_path / "sheet.csv").write_text(SHEET)
    project.command("cover", "sheet.csv", "-o", "cover.mid")
    assert piano2pop.read_midi(tmp_path / "cover.mid")["pitch"].nlargest(2).tolist() == [98, 96]
    (tmp_path / "cover.mid").write_bytes(mine := midi_bytes([Part(song.piano)]))
    assert "is not as this command left it" in project.command("cover", "sheet.csv", "-o", "cover.mid", fails=True)
    assert (tmp_path / "cover.mid").read_bytes() == mine
    assert {path.name for path in tmp_path.glob("[!.]*")} == {"song.flac", "cover.mid", "sheet.csv"}


def test_cover_names_what_is_wrong(finished, tmp_path):
    write_clip(tmp_path / "short.wav", 0, seconds=1)
    arranger = min(finished.results.glob("runs/*/*/weights.safetensors"))
    for arguments, message in [
        (["config.yaml"], "config.yaml is not audio"),
        ([tmp_path / "short.wav"], "shorter than 5 s"),
        (["songs/song 0.wav", "--weights", arranger], "another kind of model than the performer"),
    ]:
        assert message in finished.command("cover", *arguments, "-o", tmp_path / "out.mid", fails=True)
