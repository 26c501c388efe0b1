from dataclasses import replace

import mir_eval
import numpy as np
import pretty_midi
import pytest

from helpers.audio import tones
from helpers.tiny_models import pop2piano
from piano2pop.analysis.mini_beats.tracker import BeatTracker
from piano2pop.audio.decode import mono
from piano2pop.audio.render import render
from piano2pop.cover.bars import Bars
from piano2pop.cover.extractor.extractor import Extractor
from piano2pop.cover.metrics import Contour, chord_agreement, melody_chroma_accuracy
from piano2pop.cover.skyline import Skyline
from piano2pop.demo.compose import compose
from piano2pop.models.backends import backend
from piano2pop.models.fetch import fetch
from piano2pop.notes.export import midi_bytes
from piano2pop.notes.table import Notes
from piano2pop.notes.texture import texture
from piano2pop.stages.ingest.compose import true_lead_sheet

RATE = Extractor.rate


@pytest.fixture(scope="module")
def extractor(models):
    return Extractor(models)


@pytest.mark.slow
def test_composed_songs_give_their_melody_and_chords(extractor):
    scores = []
    for song in (compose(21, number, 8) for number in range(5)):
        truth = true_lead_sheet(song)
        sheet = extractor(mono(song.render(RATE)), truth.bars)
        scores.append([np.mean((sheet.tune - truth.tune) % 12 == 0), np.mean(sheet.chords == truth.chords)])
    assert (np.mean(scores, axis=0) > 0.8).all()


def test_a_song_that_slows_by_a_quarter_is_followed(extractor):
    song = compose(21, 1, 16)

    def clock(times_s):
        return times_s + times_s**2 / 6 / song.sheet.duration_s

    parts = [
        part._replace(notes=replace(part.notes, start=clock(part.notes.start), end=clock(part.notes.end)))
        for parts in song.band.values()
        for part in parts
    ]
    duration_s = clock(song.sheet.duration_s)
    audio = mono(render(midi_bytes(parts), duration_s, RATE))
    beats_s, downbeats_s = BeatTracker()(audio)
    assert mir_eval.beat.f_measure(clock(np.array(song.truth()["downbeats_s"])), downbeats_s) > 0.9
    sheet = extractor(audio, Bars.covering(beats_s, np.isin(beats_s, downbeats_s), duration_s))
    melody = Contour.of_notes(next(part.notes for part in parts if part.channel == 1), duration_s)
    assert melody_chroma_accuracy(melody, sheet.bars.timed(sheet.melody)) > 0.8


def test_the_voice_has_the_melody_while_it_sings_and_silence_has_nothing(extractor):
    """A quiet, low voice under the band for eight bars; then the band alone; then two bars of silence."""
    song = compose(21, 0, 16)
    truth, band = true_lead_sheet(song), mono(song.render(RATE))
    bar_s, sung = 240 / song.sheet.tempo_bpm, np.random.default_rng(0).integers(50, 60, 16)
    bars = Bars.even(0.25 + bar_s * np.arange(21), np.full(20, 4))
    band = np.pad(band, (0, round(4 * bar_s * RATE)))
    voice = np.pad(tones(sung, RATE, bar_s / 2), (RATE // 4, len(band)))[: len(band)]
    voice *= 0.3 * band.std() / voice.std()
    sheet = extractor(band + voice, bars, voice)
    assert np.mean((sheet.tune[:128] - sung.repeat(8)) % 12 == 0) > 0.8
    assert np.mean((sheet.tune[144:256] - truth.tune[144:]) % 12 == 0) > 0.7
    assert np.median(sheet.tune[:128]) >= 64
    assert not sheet.tune[-32:].any() and not sheet.chords[-32:].any()


def test_mca_is_that_of_pop2pianos_piano_roll(tmp_path):
    rng = np.random.default_rng(0)
    start = rng.uniform(0, 30, 150)
    cover = Notes.of(start, start + rng.uniform(0.1, 1, 150), rng.integers(60, 76, 150), 64)
    hertz = rng.choice([0, 110, 261.6, 587.3, 622.3, 155.6], 30).repeat(43)
    piano = pretty_midi.Instrument(0)
    piano.notes = [pretty_midi.Note(64, *note) for note in zip(cover.pitch, cover.start, cover.end, strict=True)]
    roll = piano.get_piano_roll(fs=44100 / 1024)[:, : len(hertz)]
    top = np.where(roll.any(axis=0), pretty_midi.note_number_to_hz(127 - (roll[::-1] > 0).argmax(axis=0)), 0)
    times_s = np.arange(len(hertz)) * 1024 / 44100
    theirs = mir_eval.melody.raw_chroma_accuracy(*mir_eval.melody.to_cent_voicing(times_s, hertz, times_s, top))
    assert melody_chroma_accuracy(Contour(hertz), cover) == pytest.approx(theirs, abs=0.005) != 0


def test_mca_ignores_octaves_and_the_references_rests():
    reference = Contour.of_voice(tones([57, 60, 64, 62], 44100, note_s=1, gap_s=1))
    cover = Notes.of([0, 2, 4, 6, 0], [2, 4, 6, 8, 8], [69, 84, 65, 63, 30], 64)
    assert melody_chroma_accuracy(reference, cover) == pytest.approx(0.5, abs=0.03)
    assert melody_chroma_accuracy(reference, Notes.join([])) == 0
    assert np.isnan(melody_chroma_accuracy(Contour(np.empty(0)), cover))


def test_chord_agreement_falls_in_another_key(composition):
    sheet, piano = true_lead_sheet(composition), composition.piano
    assert chord_agreement(sheet, piano) > 0.8
    assert chord_agreement(sheet, replace(piano, pitch=piano.pitch + 1)) < 0.1


def test_texture_worked_out_on_paper():
    notes = Notes.of([0, 0.02, 1, 4, 4], [2, 1.02, 2, 5, 5], [48, 64, 60, 40, 60], 64)
    assert texture(notes, 10) == {"notes_per_s": 0.5, "attacks_per_s": 0.3, "polyphony": 2, "pitch_spread": 18}


def test_the_skyline_is_the_upper_of_two_lines(models):
    line = Skyline(models)(tones([72, 76, 79, 74]) + tones([48, 55], note_s=1))
    assert line.max_polyphony() == 1
    assert melody_chroma_accuracy(Contour(440 * 2 ** ((np.repeat([72, 76, 79, 74], 21) - 69) / 12)), line) > 0.8


@pytest.mark.slow
def test_pop2piano_on_random_weights_gives_the_notes_of_transformers_own_recipe(tmp_path, band):
    pytest.importorskip("essentia")
    model, processor = pop2piano(tmp_path / "source")
    fetch("pop2piano", str(tmp_path / "source"), tmp_path)
    ours = backend("cover_baselines", "pop2piano").load(None, tmp_path)
    heard = processor(audio=mono(band), sampling_rate=44100, return_tensors="pt")
    tokens = model.generate(input_features=heard["input_features"], composer="composer1", forced_eos_token_id=1)
    theirs = processor.batch_decode(token_ids=tokens, feature_extractor_output=heard)["notes"]
    ours.model.generation_config.forced_eos_token_id = 1
    notes = ours(mono(band))
    assert len(notes) > 5
    assert sorted((float(note.start), note.pitch) for note in theirs) == list(
        zip(notes.start, notes.pitch, strict=True)
    )
