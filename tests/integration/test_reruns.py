"""What each kind of change redoes: the table in docs/reruns.md."""

import os

import pytest

from helpers.audio import write_clip
from helpers.project import costly

SYSTEMS = ("base", "fst", "rda")
ONE_SONG = dict.fromkeys(("ingest", "landmarks", "separate", "transcribe", "beats", "segments"), 1)


def each(*rules, systems=SYSTEMS):
    return {f"{rule}:{system}" for rule in rules for system in systems}


MEASURE = each("measure") | {"measure:references"}
TRAINING = each("train_system", "generate_windows", "measure")
EVALUATION = each("generate_windows") | MEASURE | {"reference_windows"}
FROM_SEGMENTS = {"cut_segments"} | TRAINING | EVALUATION


def test_a_moved_corpus_only_updates_the_paths(project):
    (project.folder / "songs").rename(project.folder / "music")
    project.configure(corpus="music")
    assert project.planned() == {"write_manifests", "write_report", "report"}


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"checkpoint_every_s": 5, "max_skipped_share": 0.5}, set()),
        ({"embedding": {"model": "piano2pop.analysis.descriptors"}}, MEASURE),
        ({"windows": {"seed": 1}}, EVALUATION),
        ({"sampling": {"steps": 3}}, each("generate_windows", "measure")),
        ({"training": {"seed": 1}}, TRAINING),
        (
            {"edit_rates": {"octave_folding": [0, 1]}},
            each("train_system", "generate_windows", "measure", systems=["rda"]),
        ),
        ({"systems": {"mine": {}}}, each("train_system", "generate_windows", "measure", systems=["mine"])),
        ({"split": {"min_validation": 1}}, TRAINING | EVALUATION),
        ({"screening": {"max_note_s": 9}}, FROM_SEGMENTS),
        ({"segments": {"bars": 2}}, FROM_SEGMENTS),
        ({"arranger": {"layers": 2}}, TRAINING),
        ({"vocals": {"min_share": 0.5}}, FROM_SEGMENTS | {"transcribe"}),
        ({"transcription": {"gate_db": -9}}, FROM_SEGMENTS | {"transcribe"}),
        ({"separation": {"overlap": 0.5}}, FROM_SEGMENTS | {"separate", "transcribe"}),
    ],
    ids=lambda value: next(iter(value)) if isinstance(value, dict) else "",
)
def test_a_setting_redoes_its_stage_onward(project, change, expected):
    project.configure(**change)
    assert costly(project.planned()) == expected


@pytest.mark.slow
def test_the_bootstraps_seed_redoes_the_bootstrap_and_nothing_before_it(project, finished):
    project.configure(bootstrap={"seed": 1})
    assert project.planned() == {"bootstrap", "write_report", "report"}
    assert project.made_by() == {}
    before, after = (own.table("reports/bootstrap")["value"] for own in (finished, project))
    assert len(before) == len(after) and not before.equals(after)


@pytest.mark.slow
def test_a_draw_ratio_redoes_that_system_alone_and_keeps_its_old_run(project, finished):
    config = (project.folder / "config.yaml").read_text()
    project.configure(systems={"rda": {"edits": {"none": 0.6, "deletion": 0.4}}})
    assert "train/rda: system.edits.deletion changed" in project.command("status")
    assert costly(project.planned()) == each("train_system", "generate_windows", "measure", systems=["rda"])
    assert set(project.made_by()) == {"generate", "measure", "clips"}
    assert project.table("manifests/ratios").query("system == 'rda'")["nominal"].tolist() == [0.4, 0.6]
    assert [name.partition("/")[0] for name, _ in project.weights().items() - finished.weights().items()] == ["rda"]
    assert finished.weights().items() < project.weights().items()

    (project.folder / "config.yaml").write_text(config)
    assert project.made_by() == {}
    assert len(project.weights()) == 4
    assert project.manifests() == finished.manifests()
    assert project.table("reports/metrics").equals(finished.table("reports/metrics"))


def test_adding_replacing_or_removing_a_song_recomputes_that_song_at_most(project):
    path = write_clip(project.folder / "songs/new.wav", 50)
    assert "new or changed songs (1)" in project.command("status")
    assert project.made_by("manifests") == ONE_SONG
    os.utime(write_clip(path, 51), (1e9, 1e9))
    assert project.made_by("manifests") == ONE_SONG
    path.unlink()
    assert project.made_by("manifests") == {}
    assert len(project.table("manifests/songs")) == 6
    assert len(list(project.results.glob("stems/[!.]*"))) == 6


@pytest.mark.slow
def test_renaming_songs_and_regrouping_shards_recompute_nothing(project, finished):
    for path in (project.folder / "songs").iterdir():
        path.rename(path.with_name(f"{9 - int(path.stem[-1])}.wav"))
    project.configure(shards=3)
    assert "new or changed" not in project.command("status")
    assert project.made_by() == {}
    assert project.weights() == finished.weights()
    assert project.table("reports/metrics").equals(finished.table("reports/metrics"))


@pytest.mark.parametrize(
    ("module", "expected"),
    [
        ("report/plots.py", set()),
        ("arranger/sampling.py", each("generate_windows", "measure")),
        ("training/trainer.py", TRAINING),
        ("analysis/velocities.py", FROM_SEGMENTS | {"transcribe"}),
    ],
)
def test_an_edit_redoes_the_stages_that_run_that_code(project, tmp_path, module, expected):
    with (project.own_checkout(tmp_path / "checkout") / module).open("a") as file:
        file.write("EDITED = True\n")
    planned = project.planned()
    assert ("write_report" in planned, costly(planned)) == (True, expected)


def test_accepted_code_keeps_its_results_for_good_and_a_later_edit_does_not(project, tmp_path):
    path = project.own_checkout(tmp_path / "checkout") / "analysis/velocities.py"
    path.write_text(path.read_text() + "REFACTORED = True\n")
    assert "code changed (6)" in project.command("status")
    assert project.planned("stems", "--config", "accept=[transcribe]") == set()
    project.run("stems", "--config", "accept=[transcribe]")
    assert project.planned() == set()
    path.write_text(path.read_text() + "EDITED = True\n")
    assert project.made_by("transcriptions") == {"transcribe": 6}


@pytest.mark.slow
def test_a_pinned_run_outlives_a_new_corpus_and_is_never_tested_on_its_own_songs(project, finished):
    pins = dict(name.split("/") for name in finished.weights())
    songs = finished.table("manifests/songs").set_index("name")["split"]
    write_clip(project.folder / "songs/new.wav", 50)
    held_out = [*songs.index[songs == "validation"], songs.index[songs == "train"][0]]
    (project.folder / "split.csv").write_text("song,split\n" + "".join(f"{name},validation\n" for name in held_out))
    project.configure(pin=pins, split={"table": "split.csv"})
    assert not any(job.startswith("train_system") for job in project.planned())
    project.run()
    assert project.weights() == finished.weights()
    page = (project.results / "reports/index.html").read_text()
    assert f"{pins['fst']} (pinned)" in page
    assert "1 held-out songs are not evaluated: a pinned run was trained on them" in page


def test_a_reworded_log_line_or_error_redoes_nothing(project, tmp_path):
    package = project.own_checkout(tmp_path / "checkout")
    for module, words in (("training/trainer.py", "Resuming at step"), ("corpus/song.py", "has changed or gone")):
        text = (package / module).read_text()
        assert words in text
        (package / module).write_text(text.replace(words, "Other words"))
    assert project.planned() == set()
