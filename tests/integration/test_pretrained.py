"""The pretrained preset, through the code that users run, on small random weights in the real file formats."""

import http.server
import threading

import numpy as np
import pytest
import soundfile
import torch
import yaml

from helpers.audio import write_clip
from helpers.project import Project
from helpers.tiny_models import clap, pop2piano
from piano2pop.audio.loudness import loudness_lufs
from piano2pop.evaluation.excerpts import render_piano
from piano2pop.evaluation.self_checks import TUNE
from piano2pop.notes.export import Part, midi_bytes


def create(folder, tiny, **settings):
    for number in range(3):
        write_clip(folder / "songs" / f"{number}.wav", number, rate=22050)
    small = {
        "corpus": "songs",
        "shards": 1,
        "device": "auto" if torch.cuda.is_available() else "cpu",
        "models": tiny[0],
        "systems": {"base": None, "rda": None, "pico": None},
        "arranger": {"encoder_width": 8},
        "training": {"steps": 3, "batch": 2, "encoder_only_steps": 1, "window_s": 2, "max_window_s": 4},
        "validation": {"windows": 1},
        "sampling": {"steps": 2},
        "windows": {"per_song": 2, "length_s": 4},
        "bootstrap": {"draws": 100},
    }
    (folder / "config.yaml").write_text(yaml.safe_dump(small))
    project = Project(folder)
    project.configure(**settings)
    return project


@pytest.fixture(scope="module")
def trained(tmp_path_factory, tiny):
    folder = tmp_path_factory.mktemp("pretrained")
    project = create(
        folder, tiny, self_check=False, pianos="pianos", pairs={"aligned": True}, split={"table": "split.csv"}
    )
    (folder / "split.csv").write_text("song,split\n0,validation\n1,validation\n")
    (folder / "pianos").mkdir()
    (folder / "pianos/0.mid").write_bytes(midi_bytes([Part(TUNE)]))
    soundfile.write(folder / "pianos/1.flac", render_piano(TUNE, 6, 44100), 44100)
    project.configure(training={"processes": 1 if torch.cuda.is_available() else 2})
    project.run()
    return project


@pytest.mark.slow
def test_it_runs_to_a_report_with_the_cover_baseline(trained):
    metrics = trained.table("reports/metrics")
    assert set(metrics["system"]) == {"real", "fst", "ace_cover", "passthrough"}
    assert set(metrics["condition"]) == {"training_distribution", "real_piano"}
    assert np.isfinite(metrics[["estimate", "se"]]).all(axis=None)
    assert trained.table("manifests/songs")["vocal_share"].between(0, 1).all()
    made = soundfile.info(min(trained.results.glob("generated/fst/real_piano/*/0.flac")))
    assert (made.samplerate, made.channels, made.duration) == (48000, 2, 4)
    page = (trained.results / "reports/index.html").read_text()
    assert ("self-checks were turned off" in page, "has passed through" in page) == (True, False)
    assert trained.planned() == set()


@pytest.mark.slow
def test_other_weights_redo_their_own_stages_alone(trained, tiny, tmp_path):
    project = trained.copy(tmp_path / "project")
    clap(tmp_path)
    project.configure(models={"clap": str(tmp_path)})
    planned = project.planned()
    assert {job.partition(":")[0] for job in planned} == {
        "fetch_model", "measure", "join_measures", "bootstrap", "write_report", "report"
    }  # fmt: skip
    assert set(project.made_by("results/measures/fst.parquet")) == {"measure"}


@pytest.mark.slow
def test_arrange_takes_a_recording(trained, tmp_path):
    quick = ["sampling.steps=2", "piano_recordings.model=basic_pitch"]  # The fixture's run has used Transkun.
    trained.command("arrange", "pianos/1.flac", "-o", tmp_path / "out.wav", "--config", *quick)
    audio, rate = soundfile.read(tmp_path / "out.wav")
    assert (audio.shape, rate) == ((6 * 48000, 2), 48000)
    assert loudness_lufs(audio.T, rate) is not None


@pytest.mark.slow
def test_covers_take_their_melody_from_the_vocal_stem_and_meet_pop2piano(trained, tmp_path):
    pytest.importorskip("essentia")
    project = trained.copy(tmp_path / "project")
    pop2piano(tmp_path / "pop2piano")
    project.configure(models={"pop2piano": str(tmp_path / "pop2piano")}, vocals={"min_share": 0})
    project.configure(cover_baselines=["pop2piano"])
    project.run("cover_report")
    scores = project.table("reports/cover_scores")
    assert (set(scores["system"]), set(scores["reference"])) == ({"picogen", "pop2piano"}, {"vocals"})
    assert (scores.query("system == 'pop2piano'")["notes_per_s"] > 1).all()
    assert "the vocal stem of htdemucs_6s" in project.command("cover", "songs/0.wav", "-o", tmp_path / "a.mid")


@pytest.mark.slow
def test_the_rehearsal_projects_a_lora_run_before_any_song_is_touched(tmp_path, tiny):
    project = create(tmp_path, tiny, preset="lora", arranger={"lora_rank": 2}, training={"steps": 200_000})
    output = project.run("rehearse")
    assert "2 x 4 s: " in output
    assert "Projected for 200,000 steps" in output
    assert not (project.results / "cache").exists()


@pytest.mark.slow
def test_random_weights_are_rejected_before_any_long_job(tmp_path, tiny):
    project = create(tmp_path, tiny)
    assert "failed its self-check" in project.run("manifests", fails=True)
    assert not (project.results / "cache/separate").exists()
    assert not (project.results / "models/ace_step").exists()


def test_a_later_target_waits_for_its_own_models(tmp_path):
    project = Project.create(tmp_path, songs=2)
    project.run("stems")
    project.configure(latents={"model": "ace_step_vae"}, models={"ace_step_vae": "./gone"})
    assert "The model ace_step_vae cannot be had" in project.run("--keep-going", fails=True)
    assert not (project.results / "cache/transcribe").exists()


@pytest.mark.slow
def test_a_gated_model_stops_the_run_before_any_long_job(tmp_path, tiny, monkeypatch):
    class Refusing(http.server.BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_response(403)
            self.send_header("X-Error-Code", "GatedRepo")
            self.end_headers()

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Refusing) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{hub.server_port}")
        monkeypatch.setenv("HF_HUB_ETAG_TIMEOUT", "10")
        monkeypatch.setenv("HF_HOME", str(tmp_path / "hub"))
        project = create(tmp_path, tiny, models={"clap": "lukewys/laion_clap"})
        # huggingface_hub reads these variables when it is imported.
        output = project.subprocess.run("--keep-going", "--config", "self_check=false", fails=True)
        hub.shutdown()
    assert "The model clap cannot be had from lukewys/laion_clap: 403" in output
    assert not (project.results / "cache/separate").exists()


@pytest.mark.slow
def test_the_scratch_preset_trains_on_vae_latents(tmp_path, tiny):
    small = {"width": 16, "layers": 1, "heads": 2}
    cheap = {
        name: {"model": f"helpers.cheap_{module}"}
        for name, module in (("transcription", "transcriber"), ("beats", "beats"))
    }
    project = create(tmp_path, tiny, preset="scratch", self_check=False, arranger=small, **cheap)
    project.run("train")
    assert len(project.weights()) == 1
    assert not (project.results / "models/ace_step").exists()
