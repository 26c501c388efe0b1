from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given, settings

from helpers import strategies
from helpers.sheets import assert_same_sheet, random_performance, same_notes
from piano2pop.config.schema import CoverSampling, Notation, Performer
from piano2pop.cover import chords
from piano2pop.cover.bars import Bars
from piano2pop.cover.lead_sheet import LeadSheet, as_melody, top_line, with_melody_on_top
from piano2pop.cover.performer import tokens as t
from piano2pop.cover.performer.grammar import Grammar
from piano2pop.cover.performer.model import PerformerModel, load_performer
from piano2pop.cover.performer.sampling import _draw, perform, sample_tokens
from piano2pop.demo.compose import compose
from piano2pop.models.backends import SHIPPED_PERFORMER
from piano2pop.notes.table import Notes
from piano2pop.stages.ingest.compose import true_lead_sheet

NOTATIONS = [Notation(), Notation(tokens="midi_like"), Notation(chords=False)]
WILD = CoverSampling(temperature=1, top_p=1, seed=0)
every_notation = pytest.mark.parametrize("notation", NOTATIONS, ids=["compound", "midi_like", "without_chords"])


def untrained(notation):
    torch.manual_seed(0)
    return PerformerModel(Performer(width=16, layers=2, heads=2, context=32, dropout=0), notation).eval()


def test_one_bar_worked_out_on_paper():
    """E5 over C major on beat 1, with C3; then G major on beat 3, with G2."""
    c, g = chords.parse("C"), chords.parse("G")
    bars = Bars.even(np.array([0, 60 * 4 / 122]), np.array([4]))
    sheet = LeadSheet(bars, np.repeat([c, g], 8), as_melody(Notes.of([0], [6], [76], 0)))
    tokens = t.encode(sheet, Notes.of([0, 0, 8], [8, 6, 16], [48, 76, 43], [50, 90, 50]), Notation())
    key = t.NOTE - 21
    assert tokens[:, [t.EVENT, t.DURATION, t.LEVEL, t.CHORD]].tolist() == [
        [t.BOS, 0, 0, c], [t.SRC, 16, 0, c], [t.START, 0, 0, c],
        [t.METRIC, 0, 0, c], [key + 76, 6, 21, c], [t.METRIC + 8, 0, 0, g], [t.END, 0, 0, c], [t.TGT, 0, 0, c],
        [t.METRIC, 0, 0, c], [key + 76, 6, 23, c], [key + 48, 8, 13, c], [t.METRIC + 8, 0, 0, g], [key + 43, 8, 13, g],
        [t.END, 0, 0, c],
    ]  # fmt: skip
    assert set(t.TEMPOS[tokens[:, t.TEMPO]]) == {122}


@every_notation
@given(strategies.seeds)
def test_tokens_round_trip(notation, seed):
    song = random_performance(seed)
    tokens = t.encode(song.sheet, song.piano, notation)
    sheet, piano = t.decode(tokens)
    assert ((tokens >= 0) & (tokens < t.SIZES)).all()
    assert_same_sheet(sheet, replace(song.sheet, chords=song.sheet.chords * notation.chords))
    assert same_notes(piano, replace(song.piano, velocity=song.piano.velocity // 4 * 4 + 2))


@given(strategies.seeds)
def test_transposing_tokens_is_transposing_the_music(seed):
    song = random_performance(seed)
    tokens = t.transposed(t.encode(song.sheet, song.piano, Notation()), 5)
    by = min(5, 108 - int(song.piano.pitch.max(initial=0)))
    melody, piano = (replace(notes, pitch=notes.pitch + by) for notes in (song.sheet.melody, song.piano))
    moved = LeadSheet(song.sheet.bars, chords.transposed(song.sheet.chords, by), melody)
    np.testing.assert_array_equal(tokens, t.encode(moved, piano, Notation()))


@every_notation
@given(strategies.seeds)
def test_the_grammar_allows_what_is_trained_on(notation, seed):
    song = random_performance(seed)
    sheet = replace(song.sheet, chords=np.maximum(song.sheet.chords, 1))  # An empty bar must stay silent.
    tokens, grammar = t.encode(sheet, song.piano, notation), Grammar(sheet, notation)
    for event, duration, level in tokens[:, :3].tolist():
        if grammar.given:
            grammar.follow()
        else:
            assert grammar.allowed()[event]
            grammar.choose(event, duration, level)
    assert grammar.is_finished
    np.testing.assert_array_equal(grammar.rows, tokens)


@pytest.mark.slow
@every_notation
@settings(max_examples=6)
@given(strategies.seeds)
def test_whatever_an_untrained_model_samples_is_valid_and_keeps_the_melody_on_top(notation, seed):
    sheets = [random_performance(seed + song).sheet for song in range(6)]
    for sheet, tokens in zip(sheets, sample_tokens(untrained(notation), sheets, range(6), WILD), strict=True):
        decoded, piano = t.decode(tokens)
        assert_same_sheet(decoded, replace(sheet, chords=sheet.chords * notation.chords))
        if notation.tokens == "compound":  # Its order is unique: positions rise, and pitches fall.
            piano_half = (
                rows[rows[:, t.IS_PIANO] == 1, t.EVENT] for rows in (tokens, t.encode(sheet, piano, notation))
            )
            np.testing.assert_array_equal(*piano_half)
        assert len(set(zip(piano.start, piano.pitch, strict=True))) == len(piano)
        assert ((piano.start < piano.end) & (piano.end <= sheet.bars.steps)).all()
        assert np.bincount(piano.start.astype(int)).max(initial=0) <= 10
        top = top_line(with_melody_on_top(piano, sheet.melody), np.arange(sheet.bars.steps))
        np.testing.assert_array_equal(top[sheet.tune > 0], sheet.tune[sheet.tune > 0])


def test_cached_and_uncached_logits_agree():
    model, song = untrained(Notation()), random_performance(3, bars=8)
    tokens = torch.from_numpy(t.encode(song.sheet, song.piano, Notation())[:64]).long().reshape(2, 32, -1)
    with torch.no_grad():
        cache = model.key_values(2)
        stepped = [model.states(piece, cache) for piece in tokens.split([10, *[1] * 22], dim=1)]
        torch.testing.assert_close(model.event(torch.cat(stepped, 1)), model.event(model.states(tokens)))


def test_a_batch_with_a_cache_gives_what_each_song_gives_alone_without_one():
    model, sheets = untrained(Notation()), [random_performance(seed).sheet for seed in range(4)]
    together = sample_tokens(model, sheets, range(4), WILD)
    assert max(map(len, together)) > 5 * model.settings.context
    for seed, (sheet, tokens) in enumerate(zip(sheets, together, strict=True)):
        np.testing.assert_array_equal(tokens, sample_tokens(model, [sheet], [seed], WILD, cached=False)[0])


def test_the_nucleus_is_the_fewest_choices_that_reach_top_p():
    logits = np.tile(np.log([0.15, 0.5, 0.05, 0.3]), (1000, 1))
    drawn = _draw(logits, (np.arange(1000) + 0.5) / 1000, temperature=1, top_p=0.7)
    assert np.bincount(drawn).tolist() == [0, 625, 0, 375]


def test_the_shipped_performer_is_small_and_plays_the_chords_that_it_is_given(config):
    assert SHIPPED_PERFORMER.stat().st_size < 10e6
    sheets = [true_lead_sheet(compose(5, number, 8)) for number in range(4)]
    covers = perform(load_performer(SHIPPED_PERFORMER), sheets, range(4), config.cover_sampling)
    for sheet, cover in zip(sheets, covers, strict=True):
        steps = sheet.bars.quantise(cover)
        under = steps[steps.pitch < 60]
        assert len(under) >= 2 * len(sheet.bars)
        assert chords.TONES[sheet.chords[under.start.astype(int)], under.pitch % 12].mean() > 0.8  # Chance is 0.25.
