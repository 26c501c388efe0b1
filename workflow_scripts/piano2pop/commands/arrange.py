"""A whole piano demo to a production, with trained weights."""

import argparse
import io
from pathlib import Path
from typing import Any

import numpy as np
import soundfile

from piano2pop.arranger.sampling import sample_song, with_tried_precision
from piano2pop.arranger.weights import load_model, trained_with
from piano2pop.audio.decode import fit_length, mixed_down
from piano2pop.audio.master import master
from piano2pop.commands.output import check_output, writing
from piano2pop.commands.run_selection import select_weights
from piano2pop.commands.settings import enter_folder
from piano2pop.config.checks import installed
from piano2pop.config.load import load_config
from piano2pop.config.schema import Latents
from piano2pop.config.sweeps import overrides_of_run
from piano2pop.config.whole import Config
from piano2pop.corpus.probe import decode_whole
from piano2pop.corpus.scan import is_midi
from piano2pop.errors import BadSong, InputError
from piano2pop.models.backends import backend, on_first_use
from piano2pop.models.devices import choose_device
from piano2pop.models.fetch import fetch_missing
from piano2pop.notes.midi import read_midi
from piano2pop.notes.roll import FRAME_RATE, piano_roll
from piano2pop.notes.table import Notes
from piano2pop.store import runs

LONGEST_S = 3600
FORMATS = {".wav": "WAV", ".flac": "FLAC"}


def main(arguments: argparse.Namespace) -> None:
    config, layers = enter_folder(arguments)
    system, weights = "", arguments.weights
    if not weights:
        system, weights, differences = select_weights(config, arguments.system)
        note = f" No finished run matches the settings; this one differs in {', '.join(differences)}."
        print(f"Using {weights.parent if weights.name == runs.WEIGHTS else weights}.{note if differences else ''}")
    if system in config.runs and (sampling := overrides_of_run(config, system).get("sampling")):
        layers.append({"sampling": sampling.model_dump()})
    if weights.is_dir():  # That of a run, or of a snapshot.
        weights /= runs.WEIGHTS
    print(arrange(arguments.demo, arguments.output, weights, layers, config.model_folder, arguments.seed))


def arrange(demo: Path, output: Path, weights: Path, layers: list[dict[str, Any]], models: Path, seed: int) -> str:
    """Returns a line that says what was written. Settings not in `layers` are those of the weights' own preset."""
    check_output("arrange", output, FORMATS, demo)
    trained = trained_with(weights)
    latents, is_scratch = Latents(**trained["latents"]), trained["arranger"]["backbone"] == "scratch"
    preset = "offline" if latents.model == "mel" else "scratch" if is_scratch else "pretrained"
    config = load_config(*layers, {"preset": preset})
    choose_device(config)
    installed("arranger", trained["arranger"]["backbone"])

    notes, duration_s = _read_demo(demo, config, models)
    fetch_missing(trained.get("models", ()), config.models, models)
    roll = piano_roll(notes, max(int(np.ceil(duration_s * FRAME_RATE)), FRAME_RATE))
    window = round(trained["training"]["max_window_s"] * FRAME_RATE)
    codec = on_first_use("latents", latents, models)()
    model = load_model(weights, models)
    audio = codec.decode(sample_song(model, roll, window, seed, with_tried_precision(model, config.sampling)))
    audio, lufs = master(fit_length(audio, round(duration_s * codec.rate)), codec.rate)

    encoded = io.BytesIO()
    soundfile.write(encoded, np.clip(audio, -1, 1).T, codec.rate, "PCM_24", format=FORMATS[output.suffix.lower()])
    with writing("arrange", output) as partial:
        partial.write_bytes(encoded.getbuffer())
    level = "too short or too quiet to have a loudness" if lufs is None else f"{lufs:.1f} LUFS"
    return f"Wrote {output}: {duration_s:.1f} s, {level}."


def _read_demo(path: Path, config: Config, models: Path) -> tuple[Notes, float]:
    if is_midi(path.name):
        notes = read_midi(path)
        if notes.end.max() > LONGEST_S:
            raise InputError(f"{path} lasts {notes.end.max():.0f} s, and the limit is {LONGEST_S}.")
        return notes, float(notes.end.max())
    try:
        audio, rate = decode_whole(path, 0, LONGEST_S)
    except BadSong as error:
        raise InputError(f"{path} is {error}.") from None
    fetch_missing(backend("piano_recordings", config.piano_recordings.model).fetches, config.models, models)
    transcriber = on_first_use("piano_recordings", config.piano_recordings, models)()
    notes = transcriber(mixed_down(audio, rate, transcriber.rate))
    if not len(notes):
        raise InputError(f"No notes were found in {path}.")
    return notes, audio.shape[1] / rate
