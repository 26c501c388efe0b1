from collections import Counter

import numpy as np
import pytest
from hypothesis import given

from helpers import strategies
from piano2pop.config.schema import EditRates
from piano2pop.draws.edits import delete_notes, fold_octaves
from piano2pop.notes.table import Notes

ALWAYS = EditRates(chord_tone_deletion=(1, 1), tension_deletion=(1, 1), octave_folding=(1, 1))


def groups(notes):
    """Onset groups by the definition, in whole milliseconds."""
    found, first_ms = [], -np.inf
    for i, start_ms in enumerate(np.rint(notes.start * 1000)):
        if start_ms - first_ms > 50:
            found.append([])
            first_ms = start_ms
        found[-1].append(i)
    return found


def rows(notes):
    return Counter(zip(notes.start, notes.end, notes.pitch, notes.velocity, strict=True))


def chords(pitches, count=1):
    start = np.repeat(np.arange(count), len(pitches))
    return Notes.of(start, start + 1, np.tile(pitches, count), 64)


@given(strategies.notes, strategies.seeds)
def test_deletion_keeps_every_bass_and_adds_nothing(config, notes, seed):
    basses = [i for group in groups(notes) for i in group if notes.pitch[i] == notes.pitch[group].min()]
    kept = rows(delete_notes(notes, config.edit_rates, np.random.default_rng(seed)))
    assert rows(notes[np.array(basses)]) <= kept <= rows(notes)
    assert rows(delete_notes(notes, ALWAYS, np.random.default_rng(seed))) == rows(notes[np.array(basses)])


@given(strategies.notes, strategies.seeds)
def test_folding_moves_only_inner_notes_by_an_octave_and_never_past_bass_or_top(config, notes, seed):
    for rates in (config.edit_rates, ALWAYS):
        folded = fold_octaves(notes, rates, np.random.default_rng(seed))
        np.testing.assert_array_equal(
            [folded.start, folded.end, folded.velocity], [notes.start, notes.end, notes.velocity]
        )
        for group in groups(notes):
            bass, top = notes.pitch[group].min(), notes.pitch[group].max()
            for before, after in zip(notes.pitch[group], folded.pitch[group], strict=True):
                assert after == before or (abs(after - before) == 12 and bass < before < top and bass < after < top)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ([36, 40, 60], [36, 52, 60]),
        ([36, 48, 60], [36, 48, 60]),
        ([36, 55, 70, 90], [36, 67, 58, 90]),
    ],
    ids=["only up fits", "would land on bass or top", "both fit: toward the mean"],
)
def test_folding_worked_out_on_paper(before, after):
    assert fold_octaves(chords(before), ALWAYS, np.random.default_rng(0)).pitch.tolist() == after


def test_rates_are_the_papers_and_are_drawn_once_for_each_group(config):
    rng, count = np.random.default_rng(0), 20_000
    kept = delete_notes(chords(np.arange(48, 61), count), config.edit_rates, rng)
    expected = [0] + [0.4 if interval in (1, 2, 5, 6, 9) else 0.125 for interval in range(1, 13)]
    np.testing.assert_allclose(1 - np.bincount(kept.pitch - 48) / count, expected, atol=0.012)
    # With one rate p ~ U(0.2, 0.6) for five tensions, the variance is 5 E[p(1-p)] + 25 Var(p); with five rates, 1.2.
    tensions = np.bincount(kept.start[np.isin(kept.pitch - 48, (1, 2, 5, 6, 9))].astype(int), minlength=count)
    assert tensions.var() == pytest.approx(1.467, abs=0.05)
    folded = fold_octaves(chords([36, 40, 60], count), config.edit_rates, rng)
    assert (folded.pitch == 52).sum() / count == pytest.approx(0.3, abs=0.012)
