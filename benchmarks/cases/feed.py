"""How well a job feeds a GPU: MP3 files to stored files, on back ends that only wait.

Each side is the workflow's own job for one shard, timed from its start to its end. The baseline has `device: cpu`, so
it processes one song at a time. The songs are composed, unless BENCHMARK_SONGS names a directory of recordings.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import soundfile
import yaml
from waiting_models.transcriber import ACTIVATIONS

from cases import CONFIG, Timed
from piano2pop.audio.decode import decode, mixed_down, resample, stereo
from piano2pop.audio.flac import safe_gain
from piano2pop.demo.compose import compose
from piano2pop.models.backends import backend
from piano2pop.models.fetch import fetch

REPOSITORY = Path(__file__).resolve().parents[2]
SONGS, SONG_S, RATE = 16, 230, 44100
RULES = {"separate": "separate", "transcribe": "transcribe", "latents": "encode_latents"}
SETTINGS = {
    "corpus": "../songs",
    "preset": "offline",
    "self_check": False,
    "shards": 1,
    "separation": {"model": "waiting_models.separator"},
    "transcription": {"model": "waiting_models.transcriber"},
    "latents": {"model": "waiting"},
    "plugins": ["waiting.py"],
    "skip_checks": ["plugins"],
}
# A module of the user's own is given no GPU for its latents, unless it asks as a plug-in.
PLUGIN = """from piano2pop import plugin
from waiting_models.codec import Codec

@plugin.backend("latents", gpu=True)
def waiting(settings, models):
    return Codec()
"""


def write_songs(folder, count, duration_s):
    """Returns the last of them. Each begins at another place in its source, which is repeated as needed."""
    sources = [compose(900, 2, 32).render(RATE)]
    if recordings := os.environ.get("BENCHMARK_SONGS"):
        paths = [path for path in sorted(Path(recordings).iterdir()) if path.suffix in (".flac", ".mp3", ".ogg")]
        sources = [stereo(resample(*decode(path), RATE)) for path in paths]
    folder.mkdir()
    for number in range(count):
        song = sources[number % len(sources)].take(np.arange(duration_s * RATE) + number * RATE, axis=1, mode="wrap")
        soundfile.write(folder / f"{number}.mp3", song.T * safe_gain(song), RATE, compression_level=0.2)
    return song


@cache
def projects(count, duration_s):
    """A temporary directory with the songs, and a project for each side."""
    temporary = tempfile.TemporaryDirectory()
    folder = Path(temporary.name)
    song = write_songs(folder / "songs", count, duration_s)
    fetch("basic_pitch", CONFIG.models.basic_pitch, folder)
    transcriber = backend("transcription", "basic_pitch").load(CONFIG.transcription, folder)
    activations = transcriber.activations(mixed_down(song, RATE, transcriber.rate), 0)
    for side, settings in {"theirs": SETTINGS | {"device": "cpu"}, "ours": SETTINGS}.items():
        (folder / side).mkdir()
        (folder / side / "settings.yaml").write_text(yaml.safe_dump(settings))
        np.save(folder / side / ACTIVATIONS, activations)
        (folder / side / "waiting.py").write_text(PLUGIN)
    return temporary


def redo(project, stage, cores=2):
    """Runs one stage anew, and gives Snakemake's measures of its job."""
    for kind in ("cache", "index", "timings"):
        shutil.rmtree(project / "results" / kind / stage, ignore_errors=True)
    paths = os.pathsep.join([str(REPOSITORY / "workflow_scripts"), str(REPOSITORY / "benchmarks")])
    command = [sys.executable, "-m", "snakemake", "--snakefile", REPOSITORY / "Snakefile"]
    done = subprocess.run(
        [*command, "--configfile", "settings.yaml", "--cores", str(cores), "--until", RULES[stage], "--", "train"],
        cwd=project,
        env=os.environ | {"PYTHONPATH": paths, "CUDA_VISIBLE_DEVICES": "waiting"},
        capture_output=True,
        text=True,
    )
    if done.returncode:
        raise SystemExit(done.stderr[-3000:])
    (timing,) = project.glob(f"results/timings/{stage}/*.tsv")
    return pd.read_csv(timing, sep="\t").iloc[0]


def case(stage, pattern, read):
    """The two sides agree if they hold exactly the same values."""

    def run(side):
        project = Path(projects(SONGS, SONG_S).name) / side
        return Timed(redo(project, stage)["s"], list(project.glob(f"results/cache/{stage}/*/*")))

    def contents(folders):
        return sorted([hash(read(path).tobytes()) for path in sorted(folder.glob(pattern))] for folder in folders)

    def agree(theirs, ours):
        return len(ours) == SONGS and contents(theirs) == contents(ours)

    return "one song at a time", lambda: run("theirs"), lambda: run("ours"), agree


def feed_separate(folder):
    return case("separate", "*.flac", lambda path: soundfile.read(path, dtype="int16")[0])


def feed_transcribe(folder):
    return case("transcribe", "*.parquet", lambda path: pd.read_parquet(path).to_numpy(float))


def feed_latents(folder):
    return case("latents", "*.npy", np.load)
