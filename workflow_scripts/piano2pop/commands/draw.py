"""One draw of a song's pseudo demo: as MIDI, and as audio with the song on the left and the piano on the right."""

import argparse
import io
from pathlib import Path

import numpy as np
import soundfile

from piano2pop.audio.decode import mono
from piano2pop.audio.flac import safe_gain
from piano2pop.audio.render import render
from piano2pop.commands.named_song import usable_name
from piano2pop.commands.output import check_output, writing
from piano2pop.commands.settings import enter_folder
from piano2pop.dataset.folder import Folder, beats_name
from piano2pop.dataset.manifests import StoredSong, read_system, stored_songs, system_names, unusable_for
from piano2pop.dataset.recordings import find_recordings, has_audio
from piano2pop.notes.export import Part, midi_bytes
from piano2pop.notes.roll import KEYS, LOWEST_PITCH
from piano2pop.notes.table import Notes
from piano2pop.store.files import read_table

RATE = 44100
SUFFIXES = (".mid", ".wav", ".flac")


def main(arguments: argparse.Namespace) -> None:
    config, _ = enter_folder(arguments)
    folder = Folder(config.export or config.results)
    names = system_names(folder)
    system = arguments.system or ("fst" if "fst" in names else names[0])
    tables = read_system(folder, system)
    reasons = {row["name"]: row["reason"] for row in folder.table("songs", "name", "reason").to_pylist()}
    name = usable_name(arguments.song, reasons, config.songs)
    song = next((song for song in stored_songs(folder, tables) if song.row["name"] == name), None)
    if not song:
        raise unusable_for(system, name)
    suffixes = (".mid", ".wav") if has_audio(folder) else (".mid",)
    outputs = arguments.output or [Path(f"{song.row['song_id']}.{system}{suffix}") for suffix in suffixes]
    for output in outputs:
        check_output("draw", output, SUFFIXES)

    rng = np.random.default_rng(arguments.seed)
    drawn = song.draws.draw(0, song.row["duration_s"], rng)
    notes = song.draws.notes(drawn, song.read, tables.rates, rng).window(0, song.row["duration_s"])
    notes = notes[(notes.pitch >= LOWEST_PITCH) & (notes.pitch < LOWEST_PITCH + KEYS)]  # A roll holds no others.
    for output in outputs:
        kind = output.suffix[1:].upper()
        data = _as_midi(song, notes) if kind == "MID" else _as_audio(song, notes, kind)
        with writing("draw", output) as partial:
            partial.write_bytes(data)
    print(f"{'Segment':>7}  {'From, s':>7}  {'Source':<12}  Edit")
    for segment, source, edit in drawn:
        print(f"{segment:>7}  {song.draws.start_s[segment]:>7.1f}  {source:<12}  {edit}")
    print(f"Wrote {' and '.join(map(str, outputs))}: {len(notes):,} notes, drawn by {system}.")


def _as_midi(song: StoredSong, notes: Notes) -> bytes:
    """Its tempos and bar lines are those of the beats that the segments were cut on."""
    beats = read_table(song.folder.open(beats_name(song.row["song_id"])))
    grid = beats["time_s"].to_numpy(), beats["downbeat"].to_numpy()
    return midi_bytes([Part(notes)], None if song.row["bars_from"] == "grid" else grid)


def _as_audio(song: StoredSong, notes: Notes, kind: str) -> bytes:
    """The piano is brought to the song's RMS level, so that neither hides the other."""
    duration_s = song.row["duration_s"]
    (recording,) = find_recordings(song.folder, [song.row]).values()
    left = mono(recording.window(0, duration_s, RATE))
    right = mono(render(midi_bytes([Part(notes)]), duration_s, RATE))
    if len(notes) and right.any():
        right *= left.std() / right.std()
    audio, encoded = np.stack([left, right], axis=1), io.BytesIO()
    soundfile.write(encoded, audio * safe_gain(audio), RATE, "PCM_16", format=kind)
    return encoded.getvalue()
