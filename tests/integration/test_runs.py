"""Watching, continuing and listing runs, as docs/training.md describes."""

import re

import pytest
import soundfile

from helpers.midi import header, off, on, track


@pytest.mark.parametrize("side", ["validation", "evaluation"])
def test_a_run_may_not_start_from_one_that_was_trained_on_a_copy_of_a_held_out_song(project, side):
    (first,) = project.results.glob("runs/fst/run-*")
    seen = project.folder / "songs" / project.table("manifests/songs").query("split == 'train'")["name"].iloc[0]
    audio, rate = soundfile.read(seen)
    seen.unlink()
    if side == "validation":
        soundfile.write(project.folder / "songs/copy.mp3", audio, rate)
        (project.folder / "split.csv").write_text("song,split\ncopy,validation\n")
        project.configure(split={"table": "split.csv"})
    else:
        for folder in ("outside", "pianos"):
            (project.folder / folder).mkdir()
        soundfile.write(project.folder / "outside/copy.mp3", audio, rate)
        (project.folder / "pianos/copy.mid").write_bytes(header() + track((0, on(60)), (200, off(60))))
        project.configure(evaluation="outside", pianos="pianos")
    project.configure(systems={"base": None, "rda": None}, training={"start_from": str(first)})
    assert re.search(
        "trained on 1 of the songs that are now held out, such as .*copy.mp3", project.run("train", fails=True)
    )


def test_a_run_remembers_the_songs_of_the_one_that_it_started_from(project):
    (first,) = project.results.glob("runs/fst/run-*")
    seen = project.table("manifests/songs").query("split == 'train'")["name"].iloc[0]
    project.configure(systems={"base": None, "rda": None}, exclude=[seen], training={"start_from": str(first)})
    project.run("train")
    (second,) = set(project.results.glob("runs/fst/run-*")) - {first}
    assert project.table(f"runs/fst/{second.name}/songs").query("split != 'train'")["name"].tolist() == [seen]

    (project.folder / "split.csv").write_text(f"song,split\n{seen},validation\n")
    project.configure(exclude=[], split={"table": "split.csv"}, training={"start_from": str(second)})
    assert f"now held out, such as {seen}" in project.run("train", fails=True)
