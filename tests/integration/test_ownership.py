"""The workflow never removes or replaces a file that it did not make, or that the user has changed."""

import shutil

import numpy as np

from helpers.audio import write_clip
from helpers.project import Project
from piano2pop.notes.export import Part, midi_bytes
from piano2pop.notes.table import Notes


def contents(*paths):
    return {path: path.read_bytes() for path in paths}


def plant(path, data=b"The user's own."):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return path


def test_songs_midi_and_notes_that_lie_where_results_are_published_survive_and_stay_the_only_inputs(tmp_path):
    project = Project.create(tmp_path, songs=0, results=".", corpus="stems", midi="midi", shards=1)
    played = midi_bytes([Part(Notes.of(np.arange(40) / 8, np.arange(1, 41) / 8, 40 + np.arange(40), 99))])
    songs = [write_clip(tmp_path / f"stems/{number}.wav", number) for number in (0, 1)]
    own = contents(*songs, plant(tmp_path / "midi/0.mid", played), plant(tmp_path / "notes/ideas.txt"))
    project.run("stems", "midi")
    assert contents(*own) == own
    assert len(list(tmp_path.glob("stems/*/bass.flac"))) == len(list(tmp_path.glob("midi/*/full.mid"))) == 2
    assert project.planned("stems", "midi") == set()


def test_answers_and_a_baselines_outputs_survive_inside_the_folders_that_are_published(project):
    project.configure(systems={"base": None, "rda": None})
    project.run("study", "pianos")
    pianos, clips = project.results / "pianos", set(project.results.glob("study/audio/*"))
    outputs = [plant(pianos / "out" / path.name, path.read_bytes()) for path in pianos.glob("*.wav")]
    own = contents(*outputs, plant(project.results / "study/answers/listener.json"))
    project.configure(baselines={"mine": {"folder": "results/pianos/out"}}, study={"answers": "results/study/answers"})
    (pianos / "seeds.csv").unlink()
    project.run("study", "pianos")
    assert contents(*own) == own
    assert (pianos / "seeds.csv").exists()
    assert set(project.results.glob("study/audio/*")) > clips


def test_an_edited_manifest_is_set_aside_with_a_message(project, finished):
    plant(project.results / "manifests/songs.parquet", b"Saved over by the user.")
    output = project.run("manifests")
    assert (
        "results/manifests/songs.parquet is not as the workflow left it, and was moved to results/set_aside" in output
    )
    assert project.set_aside() == {"manifests/songs.parquet": b"Saved over by the user."}
    assert project.manifests() == finished.manifests()


def test_an_old_results_folder_inside_the_corpus_holds_no_songs(project, finished):
    shutil.copytree(finished.results, project.folder / "songs/last year/results", symlinks=True)
    assert project.planned() == set()


def test_prune_keeps_what_any_configuration_uses_until_that_is_forgotten(project, finished):
    before = project.cached()
    project.run("manifests", "--config", "transcription.gate_db=-50")
    listed = project.command("prune", "--delete")
    assert "transcription.gate_db: -40" in listed
    assert before.items() < project.cached().items()

    old_notes = [folder for folder in before if folder.parts[-3] == "transcribe"]
    own = contents(plant(old_notes[0] / "mine.txt"))
    everything = set(project.folder.rglob("*"))
    listed = project.command("prune", "--forget", "earlier", "--config", "transcription.gate_db=-1")
    assert (listed.count("MB  results/cache/transcribe/"), listed.count("MB  results/cache/segments/")) == (5, 6)
    assert set(project.folder.rglob("*")) == everything
    project.command("prune", "--forget", "earlier", "--delete")
    removed = before.keys() - project.cached().keys()
    assert sorted(folder.parts[-3] for folder in removed) == ["segments"] * 6 + ["transcribe"] * 5
    assert contents(*own) == own
    assert project.planned("manifests", "--config", "transcription.gate_db=-50") == set()
    assert project.weights() == finished.weights()


def test_prune_keeps_the_stems_of_songs_whose_links_were_broken_for_one_run(project):
    before, songs = project.cached(), sorted((project.folder / "songs").iterdir())[:3]
    for song in songs:
        song.rename(project.folder / song.name)
        song.symlink_to("unmounted disk")
    project.run("stems")
    assert len(list(project.results.glob("stems/*"))) == 3
    project.command("prune", "--delete")
    assert project.cached() == before


def test_prune_leaves_a_stage_whose_jobs_are_unfinished(project):
    min(project.results.glob("index/separate/*/*.json")).unlink()
    before = project.cached()
    assert "separate: left alone" in project.command("prune", "--delete")
    assert project.cached() == before
