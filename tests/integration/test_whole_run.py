import os
import shutil

import numpy as np
import pandas as pd
import pytest
import soundfile
import yaml

import piano2pop
from helpers.audio import write_clip
from helpers.project import REPOSITORY, Project
from piano2pop.notes.export import Part, midi_bytes
from piano2pop.notes.table import Notes

COLUMNS = {
    "manifests/songs": "song_id path duration_s split status reason",
    "manifests/segments": "song_id segment start_s end_s source n_notes max_polyphony eligible reason",
    "manifests/draws": "system song_id segment source edit nominal realized",
    "manifests/ratios": "system choice nominal realized",
    "reports/metrics": "system condition metric estimate se",
    "reports/bootstrap": "system condition metric draw value",
    "reports/pairs": "system_a system_b condition metric difference ci_low ci_high significant",
}


def test_the_tables_have_their_promised_columns_and_the_docs_list_them_all(finished):
    for name, columns in COLUMNS.items():
        assert set(columns.split()) <= set(finished.table(name))
    documented = (REPOSITORY / "docs/outputs.md").read_text()
    for path in (*finished.results.glob("manifests/*.parquet"), *finished.results.glob("reports/*.parquet")):
        assert [column for column in pd.read_parquet(path) if f"`{column}`" not in documented] == []
    totals = finished.table("manifests/draws").groupby(["system", "song_id", "segment"])[["nominal", "realized"]].sum()
    np.testing.assert_allclose(totals, 1)


def test_without_pianos_the_report_says_what_it_left_out(finished):
    page = (finished.results / "reports/index.html").read_text()
    assert set(finished.table("reports/metrics")["condition"]) == {"training_distribution"}
    assert "The real_piano condition is left out" in page
    assert "2 songs are too few to resample" in page
    assert "synthetic" not in page


def test_held_out_songs_are_not_trained_on_and_all_systems_share_their_windows(finished):
    held_out = set(finished.table("manifests/songs").query("split == 'validation'")["song_id"])
    for path in finished.results.glob("runs/*/*/songs.parquet"):
        assert len(set(pd.read_parquet(path)["song_id"]) - held_out) == 4
    base, fst = (finished.table(f"measures/{name}")[["song_id", "seed", "start_s"]] for name in ("base", "fst"))
    assert base.equals(fst)
    assert set(base["song_id"]) == held_out
    assert len(list(finished.results.glob("generated/fst/training_distribution/*/1.flac"))) == 2


@pytest.mark.slow
def test_bad_and_odd_songs_are_rows_and_their_names_stay_text(project):
    songs, odd = project.folder / "songs", "夜 '$(touch hacked)' {x} <b>.wav"
    (songs / "<script>.mp3").write_text("not music")
    (songs / "gone.flac").symlink_to("nowhere.flac")
    write_clip(songs / odd, 50).rename(songs / os.fsdecode(b"caf\xe9.wav"))
    shutil.copy(songs / "song 0.wav", songs / odd)
    output = project.run()
    table = project.table("manifests/songs").set_index("name")
    assert table.query("status == 'skipped'")["reason"].str.partition(":")[0].to_dict() == {
        "<script>.mp3": "not audio",
        "gone.flac": "unreadable",
        odd: "duplicate",
    }
    assert (project.folder / table.loc[odd, "path"]).exists()
    assert table.loc["caf\\xe9.wav", "status"] == "ok"
    assert "Skipped 3: 1 not audio, 1 unreadable, 1 duplicate." in output
    page = (project.results / "reports/index.html").read_text()
    assert ("&lt;script&gt;.mp3" in page, "<script>" in page) == (True, False)
    assert not list(project.folder.rglob("hacked"))


def test_a_run_in_which_nearly_every_song_fails_stops_and_says_why(tmp_path):
    project = Project.create(tmp_path, songs=1)
    for number in range(60):
        (tmp_path / "songs" / f"{number}.mp3").write_text(f"Error page {number}")
    output = project.run(fails=True)
    assert "songs were skipped (" in output
    assert "not audio" in output
    assert not (project.results / "runs").exists()


def test_supplied_stems_and_midi_skip_their_stages_and_notes_come_back_as_midi(tmp_path):
    project = Project.create(tmp_path, songs=2, midi="own")
    for number, stem in enumerate(("bass", "other", "vocals")):
        write_clip(tmp_path / "songs/multitrack" / f"{stem}.wav", 10 + number)
    own = Notes.of(np.arange(40) / 8, np.arange(1, 41) / 8, 40 + np.arange(40), 99)
    (tmp_path / "own/song 0").mkdir(parents=True)
    for name in (
        "song 1.MID",
        *(f"song 0/{source}.mid" for source in ("baseline", "full", "harmonic", "no_bass", "piano_bass")),
    ):
        (tmp_path / "own" / name).write_bytes(midi_bytes([Part(own)]))
    project.run("manifests", "midi")
    ids = project.table("manifests/songs").set_index("name")["song_id"]
    assert [path.name for path in project.results.glob("stems/[!.]*")] == [ids["song 1.wav"]]
    assert soundfile.info(project.results / "stems" / ids["song 1.wav"] / "bass.flac").duration == 6
    table = project.table("manifests/transcriptions")
    assert table.groupby("song_id")["supplied"].sum()[ids].tolist() == [0, 5, 1]
    for row in table.itertuples():
        notes = pd.read_parquet(project.results / row.path)
        exported = piano2pop.read_midi(project.results / "midi" / row.song_id / f"{row.source}.mid")
        np.testing.assert_allclose(exported, notes, atol=1e-3)
        assert notes.equals(own.to_table().to_pandas()) == row.supplied


def test_init_writes_a_config_that_works_and_never_overwrites_one(tmp_path):
    project = Project(tmp_path)
    write_clip(tmp_path / "my: songs" / "a.wav", 0)
    project.command("init", "--corpus", "my: songs", "--preset", "offline")
    text = (tmp_path / "config.yaml").read_text()
    assert yaml.safe_load(text) == {"corpus": "my: songs", "preset": "offline"}
    assert "#   steps: 500000" in text
    assert "separate" in project.planned()
    assert "exists already" in project.command("init", fails=True)
    assert (tmp_path / "config.yaml").read_text() == text
