"""The data outside the workflow, as docs/dataset.md describes it."""

import re
import shlex
import shutil
import subprocess
import sys

import numpy as np
import pretty_midi
import pytest
import soundfile

from helpers.project import REPOSITORY, Project
from piano2pop.audio.decode import decode, resample
from piano2pop.notes.table import Notes

DOCS = (REPOSITORY / "docs/dataset.md").read_text()
SEPARATOR = """
from helpers.cheap_separator import Shares
from piano2pop import plugin

@plugin.backend("separation", has_vocals=True)
class Separator(Shares):
    sources = ("drums", "bass", "other", "vocals", "piano")

    def __init__(self, settings, models): ...
"""


@pytest.fixture(scope="module")
def elsewhere(finished, tmp_path_factory):
    """A folder with the tutorial's export, `data`. The project and the corpus that it was made from are gone."""
    folder = tmp_path_factory.mktemp("elsewhere")
    project = finished.copy(folder / "project")
    for line in re.findall(r"```sh\n(.*?)```", DOCS, re.DOTALL)[0].splitlines():
        project.command(*shlex.split(line)[1:])
    shutil.move(project.folder / "config.yaml", folder)
    shutil.rmtree(project.folder)
    return Project(folder)


@pytest.mark.slow
def test_the_tutorials_model_learns_from_an_export(elsewhere):
    code = re.findall(r"```python\n(.*?)```", DOCS, re.DOTALL)[0]
    assert len(code.splitlines()) <= 30
    (elsewhere.folder / "train.py").write_text(code)
    options = {"cwd": elsewhere.folder, "env": elsewhere.environment, "text": True}
    losses = re.findall(r"loss (\S+)", subprocess.check_output([sys.executable, "train.py"], **options))
    assert float(losses[-1]) < 0.8 * float(losses[0])


def test_the_workflow_trains_the_same_run_from_an_export(elsewhere, finished):
    elsewhere.configure(export="data", systems={"base": None, "rda": None, "own": {"sources": {"full": 1}}})
    elsewhere.run("train")
    usable = finished.table("manifests/songs").query("status == 'ok'")
    first_line = f"{len(usable)} songs in the export, {usable['duration_s'].sum() / 3600:.2f} h of usable music."
    assert first_line in elsewhere.command("status", "train")
    trained = elsewhere.weights()
    assert sorted(run.partition("/")[0] for run in trained) == ["fst", "own"]
    (run,) = trained.keys() & finished.weights().keys()
    assert trained[run] == finished.weights()[run]
    assert elsewhere.table(f"runs/{run}/songs").equals(finished.table(f"runs/{run}/songs"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["report", "--config"], "only the targets `train` and `rehearse`"),
        (["train", "--config", "systems.pico.sources.cover=1"], "systems.pico: it draws cover"),
    ],
)
def test_what_an_export_cannot_give_is_refused_before_any_job(elsewhere, arguments, message):
    assert message in elsewhere.run("--dry-run", *arguments, "export=data", fails=True)


def test_a_draw_has_each_segments_notes_and_the_song_beside_its_piano(project):
    output = project.command("draw", "song 3", "--seed", "1", "-o", "draw.mid", "draw.flac")
    song_id = project.table("manifests/songs").set_index("name").at["song 3.wav", "song_id"]
    segments = project.table("manifests/segments").set_index(["song_id", "segment", "source"]).loc[song_id]
    parts = []
    for segment, source in re.findall(r"^ +(\d+) +[\d.]+ +(\w+) +none$", output, re.MULTILINE):
        notes = Notes.read(project.results / "notes" / song_id / f"{source}.parquet")
        parts.append(notes.starting_in(*segments.loc[(int(segment), source), ["start_s", "end_s"]]))
    expected = Notes.join(parts)
    (piano,) = pretty_midi.PrettyMIDI(str(project.folder / "draw.mid")).instruments
    played = sorted((round(note.start, 2), note.pitch) for note in piano.notes)
    assert len(parts) == 2 and played == list(zip(expected.start, expected.pitch, strict=True))

    audio, rate = soundfile.read(project.folder / "draw.flac")
    song = resample(*decode(project.folder / "songs/song 3.wav"), rate)[0]
    assert np.corrcoef(audio[:, 0], song)[0, 1] > 0.999
    assert audio[:, 1].std() == pytest.approx(audio[:, 0].std(), rel=0.01)
    for start_s in np.unique(expected.start):  # The strongest partial on the right is one of the notes played there.
        spectrum = abs(np.fft.rfft(audio[round(start_s * rate) :, 1][: rate // 4]))
        pitch = round(69 + 12 * np.log2(4 * spectrum.argmax() / 440))
        assert pitch % 12 in expected.pitch[expected.start == start_s] % 12


def test_export_refuses_manifests_that_predate_an_exclusion(project):
    output = project.command("export", "data", "--config", "exclude=[song 1.wav]", fails=True)
    assert "out of date" in output
    assert not (project.folder / "data").exists()


@pytest.mark.slow
def test_row_trains_on_its_own_latents_from_an_export(tmp_path):
    """The separator's vocal stem is a scaled copy of the mix, so removing it changes every song's latents."""
    systems = {"base": None, "rda": None, "sung": {"sources": {"baseline": 1}, "vocals": {"remove": False}}}
    project = Project.create(tmp_path / "project", songs=3, systems=systems, plugins=["separator.py"])
    project.configure(separation={"model": "Separator"}, vocals={"remove": True, "min_share": 0.01})
    (project.folder / "separator.py").write_text(SEPARATOR)
    project.run("train")
    project.command("export", "../data", "--latents")
    latents = project.table("manifests/latents").groupby("overrides")["path"].agg(set)
    assert latents["{}"].isdisjoint(latents['{"vocals.remove": false}'])
    expected = project.weights()
    shutil.rmtree(project.results)
    project.run("train", "--config", "export=../data")
    assert project.weights() == expected
