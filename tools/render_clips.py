"""Renders the clips that the beat tracker and the Extractor learn from, and keeps their features and labels."""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import scipy.fft
from bands import Song, arrange, play, sing

from piano2pop.analysis.basic_pitch.piano import STOCK
from piano2pop.analysis.basic_pitch.transcriber import RATE, load
from piano2pop.analysis.mini_beats import network
from piano2pop.audio.decode import mono, resample
from piano2pop.audio.render import render
from piano2pop.cover.bars import Bars
from piano2pop.cover.extractor.features import Heard
from piano2pop.cover.lead_sheet import as_melody, top_line
from piano2pop.cover.performances import chords_at_steps, off_grid
from piano2pop.notes.midi import read_score
from piano2pop.notes.table import Notes

CLIP_S = 32


def coloured(audio: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """With random equalisation, reverberation and drive."""
    tail = rng.standard_normal(RATE) * np.exp(-np.arange(RATE) / RATE / rng.uniform(0.05, 0.3))
    response = np.append(1, tail * rng.uniform(0, 0.6) / np.linalg.norm(tail)).astype(np.float32)
    size = scipy.fft.next_fast_len(len(audio) + RATE, real=True)
    octaves = np.log2(np.maximum(np.fft.rfftfreq(size, 1 / RATE), 40) / 40)
    gain = 10 ** (np.interp(octaves, np.arange(0, 9, 2), rng.normal(0, 3.5, 5)) / 20)
    audio = scipy.fft.irfft(scipy.fft.rfft(audio, size) * scipy.fft.rfft(response, size) * gain, size)[: len(audio)]
    return np.tanh(audio / (audio.std() + 1e-9) * rng.uniform(0.05, 0.5)).astype(np.float32)


def beat_labels(audio: np.ndarray, bars: Bars) -> dict[str, np.ndarray]:
    heard = network.features(audio)
    targets = np.zeros((2, heard.shape[1]))
    for target, times_s in zip(targets, (bars.beats_s, bars.bounds_s), strict=True):
        frames = np.abs(np.arange(len(target))[:, None] + 0.5 - times_s * network.FRAME_RATE).min(axis=1)
        target[:] = np.clip(2 - frames, 0, 1)
    return {"frames": heard.astype(np.float16), "beats": targets.astype(np.float16)}


def leading(song: Song) -> Notes:
    """The melody, and the counter-melody wherever that leads for more than three seconds."""
    melody, counter = song.tracks["MELODY"], song.tracks.get("BRIDGE", Notes.join([]))
    following = melody.start.searchsorted(counter.start)
    before, after = np.append(-np.inf, melody.end)[following], np.append(melody.start, np.inf)[following]
    return Notes.merge([melody, counter[(after - before > 3) & (counter.start > before)]])


def pop_clip(song: Song, soundfont: bytes, transcriber, rng: np.random.Generator) -> dict[str, np.ndarray]:
    tempo = np.median(song.bars.tempo_bpm)
    speed = rng.uniform(0.9, 1.1) if rng.random() < 0.6 else rng.uniform(100, 165) / tempo
    old_s = np.arange(-10, song.bars.beats_s[-1] + 20)
    drift = rng.choice([0, 0, 0.03, 0.1]) * np.sin(old_s / rng.uniform(2, 10) + rng.uniform(0, 7))
    new_s = np.cumsum((1 + drift) / speed)
    new_s -= rng.uniform(8 / speed, max(new_s[-20] - CLIP_S, 9 / speed))
    song = song.moved(lambda times_s: np.interp(times_s, old_s, new_s), int(rng.integers(-5, 6)))
    voice = rng.choice(["played", "sung", "stem"], p=[0.8, 0.1, 0.1])
    octave = 12 * rng.choice([0, -1, 1], p=[0.8, 0.12, 0.08] if voice == "played" else [0.4, 0.6, 0])
    melody = replace(song.tracks["MELODY"], pitch=song.tracks["MELODY"].pitch + octave)
    song = replace(song, tracks=song.tracks | {"MELODY": melody})
    parts = {name: part for name, part in arrange(song, rng).items() if voice == "played" or name != "lead"}
    audio = play(parts, CLIP_S, RATE, soundfont)
    if voice != "played":
        sung = sing(melody, len(audio), RATE, rng)
        audio = sung + audio / (audio.std() + 1e-9) * (rng.uniform(0.3, 0.8) if voice == "sung" else 0.02)
    audio = coloured(audio, rng)

    beats_s = song.bars.beats_s[(song.bars.beats_s >= 0) & (song.bars.beats_s <= CLIP_S)]
    if rng.random() < 0.1:  # A tracker may count twice as fast.
        beats_s = np.interp(np.arange(0, len(beats_s) - 0.9, 0.5), np.arange(len(beats_s)), beats_s)
    grid = Bars(beats_s, np.ones(len(beats_s) - 1, int))
    lead = (melody if voice == "stem" else leading(song)).starting_in(beats_s[0] - 4, beats_s[-1] - 0.05)
    lead = as_melody(grid.quantise(lead[lead.end > beats_s[0]]))
    jittered = replace(grid, beats_s=beats_s + rng.normal(0, 0.008, len(beats_s)) + rng.normal(0, 0.008))
    return (beat_labels(audio, song.bars) if voice != "stem" else {}) | {
        "steps": Heard.of(audio, transcriber).by_step(jittered).astype(np.float16),
        "tune": top_line(lead, np.arange(grid.steps)),
        "struck": np.isin(np.arange(grid.steps), lead.start),
        "chords": chords_at_steps(song.labels, grid) if voice != "stem" else np.full(grid.steps, -1),
    }


def band_clips(path: Path, soundfont: bytes, rng: np.random.Generator) -> list[dict[str, np.ndarray]]:
    """A band's own MIDI has real grooves, and so teaches beats; it does not say which part is the melody."""
    score = read_score(path)
    bars = Bars.covering(*score.beats(), score.notes.end.max())
    if off_grid(score.notes, bars) > 0.17 or not 60 < np.median(bars.tempo_bpm) < 185:
        return []
    audio, clips = mono(render(path.read_bytes(), bars.beats_s[-1], RATE, soundfont)), []
    for start_s in rng.permutation(np.arange(0, bars.beats_s[-1] - 1.15 * CLIP_S, CLIP_S))[:4]:
        speed = rng.uniform(0.88, 1.12)
        clip = resample(audio[int(start_s * RATE) :][: 2 * CLIP_S * RATE], round(RATE * speed), RATE)[: CLIP_S * RATE]
        clips.append(beat_labels(coloured(clip, rng), replace(bars, beats_s=(bars.beats_s - start_s) / speed)))
    return clips


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    parser.add_argument("--pop909", type=Path, nargs="*", default=[], help="song folders")
    parser.add_argument("--bands", type=Path, nargs="*", default=[], help="MIDI files")
    parser.add_argument("--soundfonts", type=Path, nargs="+", required=True)
    parser.add_argument("--models", type=Path, default=Path("results/models"), help="where basic-pitch was fetched")
    parser.add_argument("--take", type=int, default=0, help="each take gives other clips of the same songs")
    arguments = parser.parse_args()
    fonts, transcriber = [path.read_bytes() for path in arguments.soundfonts], load(STOCK, arguments.models)
    arguments.output.mkdir(parents=True, exist_ok=True)
    for number, path in enumerate([*arguments.pop909, *arguments.bands]):
        rng, font = np.random.default_rng([arguments.take, number]), fonts[(arguments.take + number) % len(fonts)]
        clips = [pop_clip(Song.read(path), font, transcriber, rng)] if path.is_dir() else band_clips(path, font, rng)
        for part, clip in enumerate(clips):
            np.savez(arguments.output / f"{number}-{arguments.take}-{part}.npz", **clip)


if __name__ == "__main__":
    main()
