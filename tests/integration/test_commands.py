"""The order of the settings as users type them, and what the terminal shows."""

import re

from helpers.project import REPOSITORY, Project
from piano2pop.evaluation.self_checks import TUNE
from piano2pop.notes.export import Part, midi_bytes


def test_a_configfile_lies_over_the_folders_config_and_config_over_both(project):
    (project.folder / "extra.yaml").write_text("segments: {bars: 2, min_notes: 1}\n")
    project.run("manifests", "--config", "segments.min_notes=999", "--configfile", "extra.yaml")
    segments = project.table("manifests/segments").query("source == 'full'")
    assert (segments["song_id"].nunique(), segments["segment"].nunique(), segments["eligible"].any()) == (6, 3, False)


def test_the_demo_never_runs_over_a_corpus(project):
    before = project.manifests()
    output = project.run("--config", "corpus=null", fails=True)
    assert "this would run the demo, but results holds the results of the corpus songs" in output
    assert project.manifests() == before
    assert not (project.results / "demo").exists()


def test_status_does_not_separate_songs_again_for_their_new_midi(project):
    (project.folder / "own").mkdir()
    (project.folder / "own/song 0.mid").write_bytes(midi_bytes([Part(TUNE)]))
    project.configure(midi="own")
    rows = re.findall(r"^(\w+) +\d+ +(\d+) ", project.command("status", "manifests"), re.MULTILINE)
    assert {stage: int(count) for stage, count in rows if int(count)} == project.made_by("manifests")


def test_help_names_the_targets_that_the_readme_does(tmp_path):
    (tmp_path / "config.yaml").write_text("a mistake: 1\n")
    shown = Project(tmp_path).run("--help").partition("targets:")[2].partition("options:")[0]
    targets = re.findall(r"^  (\w+) ", shown, re.MULTILINE)
    assert {"stems", "manifests", "train", "report", "study", "fetch_models"} < set(targets)
    assert [name for name in targets if f"`{name}`" not in (REPOSITORY / "README.md").read_text()] == []
