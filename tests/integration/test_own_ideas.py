"""Plug-ins and curating, through the workflow."""

import shutil

import numpy as np
import pandas as pd
import pytest
import soundfile

from helpers.project import REPOSITORY

IDEAS = """
from piano2pop import plugin

@plugin.edit
def lowest_key(notes, rng):
    notes.pitch[:] = 21
    return notes

@plugin.metric(better="higher")
def top_pitch(audio, rate, notes):
    return notes.pitch.max()
"""
WALTZ = """
import numpy as np
from piano2pop import plugin

@plugin.backend("beats")
class Waltz:
    rate = 8000
    def __init__(self, settings, models): ...
    def __call__(self, audio):
        beats_s = np.arange(0, len(audio) / self.rate, 0.5)
        return beats_s, beats_s[::3]
"""


@pytest.mark.slow
def test_an_edit_and_metrics_from_the_projects_folder(project):
    ideas = project.folder / "my ideas.py"
    shutil.copy(REPOSITORY / "examples/crest.py", project.folder)
    project.configure(plugins=[ideas.name, "crest.py"], systems={"low": {"edits": {"lowest_key": 1}}})

    ideas.write_text(IDEAS.replace("pitch.max", "pich.max"))
    before = project.cached()
    assert "my ideas.py, line 11: the plug-in metric.top_pitch failed" in project.run(fails=True)
    assert project.cached() == before and not (project.results / "runs/low").exists()

    ideas.write_text(IDEAS)
    assert project.made_by().keys() <= {"generate", "measure", "clips"}
    low, references = project.table("measures/low"), project.table("measures/references")
    assert set(low["own_top_pitch"]) == {21}
    assert project.table("measures/base")["own_top_pitch"].min() > 21
    row = low.iloc[-1]
    audio = soundfile.read(project.results / f"generated/low/{row.condition}/{row.song_id}/{row.window}.flac")[0]
    assert row["own_crest_db"] == pytest.approx(20 * np.log10(abs(audio).max() / np.sqrt(np.mean(audio**2))), abs=1e-3)
    assert references["own_crest_db"].notna().equals(references["drums"].notna())
    assert set(references.dropna(subset="own_top_pitch")["system"]) == {"passthrough"}
    assert project.table("reports/textures").set_index("demo").at["lowest_key", "pitch_spread"] == 0

    ideas.write_text(IDEAS.replace("pitch.max", "pitch.min"))
    assert {job for job in project.planned() if ":" in job} == {"check_plugin:metric", "measure_own:top_pitch"}
    ideas.write_text(IDEAS.replace("= 21", "= 22"))
    assert {job for job in project.planned("train") if ":" in job} == {"check_plugin:edit", "train_system:low"}


def test_a_table_with_an_exclusion_a_back_end_and_corrected_beats(project):
    before = project.table("manifests/songs").set_index("name")
    held_out = before.query("split == 'validation'").index[0]
    (project.folder / "own").mkdir()
    beats = project.folder / "own/song 1.beats"
    project.command("inspect", "song 1", "-o", beats)
    assert beats.read_text().startswith("0.000\t1\n0.250\t2\n0.500\t3\n0.750\t4\n1.000\t1\n")
    beats.write_text("0 1\n0.5 1\n1 1\n1.5 1\n3 1\n5 1\n")
    (project.folder / "waltz.py").write_text(WALTZ)
    table = pd.DataFrame({"song": before.index, "exclude": before.index == held_out})
    table.to_csv(project.folder / "songs/list.tsv", sep="\t", index=False)
    project.configure(corpus="songs/list.tsv", own_beats="own", plugins="waltz.py", beats={"model": "Waltz"})

    assert project.made_by("manifests") == {"beats": 6, "segments": 6}
    after = project.table("manifests/songs").set_index("name")
    assert after.loc[held_out, ["status", "reason"]].tolist() == ["skipped", "excluded"]
    # Two of six songs are held out, so without this song's file a training song would have taken its place.
    assert after.drop(held_out)[["song_id", "path", "split"]].equals(
        before.drop(held_out)[["song_id", "path", "split"]]
    )
    assert set(project.table("manifests/draws")["song_id"]) == set(after.drop(held_out)["song_id"])
    assert after.loc["song 1.wav", ["bars_from", "irregular_bars", "flags"]].tolist() == [
        "supplied",
        0.4,
        "irregular_bars",
    ]
    assert set(after.drop("song 1.wav")[["bars_from", "beats_per_bar", "flags"]].itertuples(False)) == {
        ("Waltz", 3, "")
    }
    assert "song 1.wav" in project.command("inspect").partition("Worth a look: 1 flagged")[2]
