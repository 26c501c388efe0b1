"""Rows of `systems` with settings of their own, and more sources."""

import json
import re
import shutil

import pytest

from helpers.project import REPOSITORY, Project
from piano2pop import Dataset
from piano2pop.models.plugins import VARIABLE
from piano2pop.notes.export import Part, midi_bytes
from piano2pop.notes.table import Notes

SHARES, LIMITS = (20, 40, 60), {"few": 1, "many": 10_000}
ROWS = {
    f"{name}_{share}": {"sources": {"baseline": share / 100, "full": 1 - share / 100}, "segments": {"min_notes": limit}}
    for name, limit in LIMITS.items()
    for share in SHARES
}
NO_DEFAULTS = dict.fromkeys(["base", "fst", "rda"])


@pytest.mark.slow
def test_three_shares_by_two_limits_with_plug_ins_are_one_report(project, monkeypatch):
    for example in ("top_line.py", "crest.py"):
        shutil.copy(REPOSITORY / "examples" / example, project.folder)
    rows = {name: row | {"edits": {"none": 0.5, "top_line": 0.5}} for name, row in ROWS.items()}
    project.configure(systems=NO_DEFAULTS | rows, plugins=["top_line.py", "crest.py"])
    assert re.search(r"^segments@many_20 +0 +6 ", project.command("status"), re.MULTILINE)
    made = project.made_by()
    assert made["segments"] == 2 * 6
    assert not made.keys() & {"ingest", "separate", "transcribe", "beats", "latents", "references"}

    ratios = project.table("manifests/ratios").query("source == 'baseline'").groupby("system")["realized_train"].sum()
    expected = {f"few_{share}": share / 100 for share in SHARES} | {f"many_{share}": 1 for share in SHARES}
    assert ratios.to_dict() == pytest.approx(expected)
    systems = project.table("manifests/systems").set_index("system")
    assert systems["setup"].tolist() == ["few_20"] * 3 + ["many_20"] * 3
    assert json.loads(systems.at["many_40", "overrides"]) == {"segments.min_notes": 10_000}
    eligible = project.table("manifests/segments").query("source == 'full'").groupby("setup")["eligible"].mean()
    assert (eligible["few_20"], eligible["many_20"]) == (1, 0)

    assert re.search(r"^full +0.0% +100.0%", project.command("inspect", "--system", "many_40"), re.MULTILINE)
    monkeypatch.setenv(VARIABLE, "[]")  # So that the plug-in does not outlast this test.
    data = Dataset(project.folder, "many_20", window_s=4, plugins=project.folder / "top_line.py")
    assert {draw.source for item in data for draw in item["draws"]} == {"baseline"}

    pairs = project.table("reports/pairs").query("system_a in @ROWS and system_b in @ROWS").groupby("metric").size()
    assert pairs["shape"] == pairs["own_crest_db"] == 6 * 5 / 2
    assert project.planned() == set()


def test_a_row_gives_what_the_same_settings_give_to_a_whole_run(project, finished):
    """The truth is a run without a sweep: the row's settings are the finished run's, and the shared ones are not."""
    old = {"segments": {"bars": 4}, "training": {"steps": 4}, "edit_rates": {"octave_folding": [0.1, 0.5]}}
    new = {"segments": {"bars": 1}, "training": {"steps": 2}, "edit_rates": {"octave_folding": [0.9, 1.0]}}
    project.configure(**new, systems={"base": None, "fst": None, "rda": old})
    assert "generate" not in project.made_by("generate")
    assert project.weights() == finished.weights()
    for name in ("draws", "ratios"):
        before = finished.table(f"manifests/{name}").query("system == 'rda'").reset_index(drop=True)
        assert project.table(f"manifests/{name}").equals(before)


def test_forcing_a_stage_that_rows_share_runs_it_once(project):
    project.configure(systems={"fst": {"segments": {"bars": 2}}})
    assert project.made_by("manifests", "--forcerun", "track_beats")["beats"] == 6


def test_a_song_that_one_row_cannot_use_moves_no_other_across_the_split(project, finished):
    songs = finished.table("manifests/songs").set_index("song_id")
    counts = finished.table("manifests/transcriptions").query("source == 'baseline'").set_index("song_id")["n_notes"]
    lost = songs.index[songs["split"] == "validation"][0]
    (project.folder / "midi").mkdir()
    flood = Notes.of([0] * 80, [1] * 80, range(21, 101), 80)  # More notes at once than screening allows.
    (project.folder / f"midi/{lost}.mid").write_bytes(midi_bytes([Part(flood)]))
    project.configure(systems={"base": None, "fst": None, "rda": {"midi": "midi"}})
    assert "The settings of rda cannot use 1 of the songs" in project.run("generate")
    assert project.manifests()["songs.parquet"] == finished.manifests()["songs.parquet"]
    assert set(project.table("manifests/draws")["song_id"]) == set(counts.index) - {lost}
    generated = {path.name for path in project.results.glob("generated/rda/*/[!.]*")}
    assert generated == set(songs.index[songs["split"] == "validation"]) - {lost}
    for command in ("draw", "inspect"):
        refusal = project.command(command, songs.at[lost, "name"], "--system", "rda", fails=True)
        assert f"The settings of rda cannot use {songs.at[lost, 'name']}" in refusal


def test_a_second_transcriber_and_a_folder_of_midi_are_sources(tmp_path):
    more = {"second": {"transcription": {"gate_db": -30}}, "played": {"midi": "played"}}
    mixed = {"sources": {"baseline": 0.5, "second": 0.25, "played": 0.25}}
    project = Project.create(
        tmp_path, songs=3, more_sources=more, segments={"min_notes": 1}, systems=NO_DEFAULTS | {"mixed": mixed}
    )
    (tmp_path / "played").mkdir()
    (tmp_path / "played/Song 0.MID").write_bytes(midi_bytes([Part(Notes.of([0, 1], [1, 2], [33, 34], 80))]))
    (tmp_path / "played/song 1.mid").write_text("not MIDI")
    project.run("train")

    names = project.table("manifests/songs").set_index("song_id")["name"]
    files = project.table("manifests/transcriptions").assign(name=lambda rows: rows["song_id"].map(names))
    files = files.set_index(["source", "name"])
    assert Notes.read(project.results / files.at[("played", "song 0.wav"), "path"]).pitch.tolist() == [33, 34]
    assert [reason.partition(":")[0] for reason in files.loc["played", "reason"]] == ["", "bad MIDI", "not supplied"]
    assert files.loc["second", "n_notes"].tolist() == files.loc["baseline", "n_notes"].tolist()
    draws = project.table("manifests/draws").assign(name=lambda rows: rows["song_id"].map(names))
    assert draws.query("name == 'song 2.wav'").groupby("source")["realized"].mean().to_dict() == pytest.approx(
        {"baseline": 0.5, "second": 0.5, "played": 0}
    )

    (tmp_path / "played/song 1.mid").write_bytes((tmp_path / "played/Song 0.MID").read_bytes())
    assert project.made_by("manifests") == {"source": 1, "segments": 1}


@pytest.mark.slow
def test_a_pinned_run_keeps_its_own_draws(project, finished):
    (run,) = project.results.glob("runs/fst/run-*")
    changed = {"base": None, "rda": None, "fst": {"sources": {"full": 1}}}
    project.configure(pin={"fst": run.name}, segments={"min_notes": 10_000}, systems=changed)
    assert not project.made_by().keys() & {"generate", "measure"}
    for name, column in {"manifests/ratios": "realized", "reports/metrics": "estimate"}.items():
        now, before = (own.table(name).query("system == 'fst'")[column].tolist() for own in (project, finished))
        assert now == before, name


def test_arrange_samples_as_its_row_says(project):
    (project.folder / "demo.mid").write_bytes(midi_bytes([Part(Notes.of([0, 1], [1, 2], [60, 64], 80))]))
    for name, setting in {"row": "systems.fst.sampling.steps=1", "all": "sampling.steps=1", "old": "shards=1"}.items():
        project.command("arrange", "demo.mid", "-o", f"{name}.flac", "--config", setting)
    row, whole, old = ((project.folder / f"{name}.flac").read_bytes() for name in ("row", "all", "old"))
    assert row == whole != old
