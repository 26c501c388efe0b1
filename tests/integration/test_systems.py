"""Replicates, systems from outside, and arranging with a trained run."""

import shlex
import sys

import numpy as np
import pytest
import soundfile

from piano2pop.audio.loudness import loudness_lufs
from piano2pop.notes.export import Part, midi_bytes
from piano2pop.notes.table import Notes

COPY = "import shutil, sys; shutil.copytree(*sys.argv[1:], dirs_exist_ok=True)"
# The two files of MuseControlLite that are called, with their contract and none of their model.
SETTINGS = "def get_config(): return {'use_audio_mask': True, 'denoise_step': 50}"
INFERENCE = """
import os, numpy, soundfile
def main(config):
    assert config["denoise_step"] == 50 and not config["use_audio_mask"]
    os.makedirs(config["output_dir"])
    for i, _ in enumerate(config["text"]):
        audio, rate = soundfile.read(config["audio_files"][i])
        soundfile.write(f"{config['output_dir']}/test_{i}.wav", numpy.pad(audio, (0, 9 * rate)), rate)
"""


@pytest.mark.slow
def test_a_command_a_folder_and_musecontrollite_join_the_tables(project):
    """All three hand the piano back, so all three must score as the control does."""
    project.run("pianos")
    (project.results / "pianos").rename(project.folder / "made elsewhere")
    (project.folder / "their copy").mkdir()
    (project.folder / "their copy/config_inference.py").write_text(SETTINGS)
    (project.folder / "their copy/MuseControlLite_inference.py").write_text(INFERENCE)
    baselines = {
        "copier": {"command": shlex.join([sys.executable, "-c", COPY, "{inputs}", "{outputs}"])},
        "files": {"folder": "made elsewhere"},
        "muse": {"model": "musecontrollite", "folder": "their copy", "command": shlex.quote(sys.executable)},
    }
    project.configure(baselines=baselines)
    assert not any(job.startswith("train_system") for job in project.planned())
    project.run()
    adherence = project.table("reports/adherence").set_index("system")["own"]
    assert adherence[list(baselines)].tolist() == pytest.approx([adherence["passthrough"]] * 3, abs=0.01)
    assert set(project.table("reports/pairs")["system_b"]) > set(baselines)

    min((project.folder / "made elsewhere").glob("*.wav")).unlink()
    assert "baselines.files: it has no output named training_distribution-song-" in project.run(fails=True)


@pytest.mark.slow
def test_a_replicate_adds_a_run_and_a_spread(project, finished):
    project.configure(replicates=2, systems={"fst": None, "rda": None})
    project.run()
    assert [name.partition("/")[0] for name in project.weights().keys() - finished.weights().keys()] == ["base_r2"]
    each = project.table("reports/replicates").query("system == 'base' and metric == 'shape'")
    assert each["estimate"].nunique() == 2
    mean = project.table("reports/metrics").query("system == 'base' and metric == 'shape'")["estimate"].item()
    assert mean == pytest.approx(each["estimate"].mean())
    assert "Spread over training seeds" in (project.results / "reports/index.html").read_text()


@pytest.mark.slow
def test_arrange_keeps_the_length_of_four_minutes_and_its_level(finished, tmp_path):
    start = np.arange(480) / 2
    (tmp_path / "demo.mid").write_bytes(midi_bytes([Part(Notes.of(start, start + 0.5, [60] * 480, 80))]))
    output = finished.command("arrange", tmp_path / "demo.mid", "-o", tmp_path / "out.wav")
    audio, rate = soundfile.read(tmp_path / "out.wav")
    assert len(audio) == 240 * rate
    assert "240.0 s, -16.0 LUFS" in output
    assert loudness_lufs(audio, rate) == pytest.approx(-16, abs=0.1)
    level_db = 20 * np.log10(audio.reshape(240, -1).std(axis=1))
    assert level_db.min() > np.median(level_db) - 1.5


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["config.yaml", "-o", "out.wav"], "config.yaml is not audio"),
        (["songs/song 0.wav", "-o", "songs/song 0.wav"], "would be overwritten"),
        (["songs/song 0.wav", "-o", "songs/song 1.wav"], "song 1.wav exists, and is not as this command left it"),
        (["songs/song 0.wav", "-o", "config.yaml/out.wav"], "config.yaml is not a folder"),
        (
            ["songs/song 0.wav", "-o", "out.wav", "--system", "pico"],
            "pico is not trained in results (trained: base, fst",
        ),
        (
            ["songs/song 0.wav", "-o", "out.wav", "--weights", "config.yaml"],
            "not a file of Piano2Pop's trained weights",
        ),
    ],
)
def test_arrange_names_what_is_wrong(finished, arguments, message):
    assert message in finished.command("arrange", *arguments, fails=True)
