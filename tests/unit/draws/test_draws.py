from collections import Counter

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from piano2pop.config.schema import System
from piano2pop.draws.demo import read_draws
from piano2pop.draws.fallback import draw_table, realized_probabilities
from piano2pop.draws.ratios import ratio_rows
from piano2pop.draws.segments import segment_table
from piano2pop.notes.table import Notes
from piano2pop.store.files import write_table

SOURCES = ["baseline", "full", "harmonic", "no_bass", "piano_bass"]
CHORD = np.array([0, 2, 4, 19])  # a bass, a tension and two chord tones; the inner two can fold up


def song(folder, config, sparse):
    """Eight-second segments. Source i has bass 30 + i, and too few notes in the segments that `sparse` lists."""
    sources = {}
    for i, source in enumerate(SOURCES):
        start = np.repeat([t for t in range(8 * len(sparse)) if t % 8 == 0 or source not in sparse[t // 8]], 4)
        sources[source] = Notes.of(start, start + 0.5, 30 + i + np.resize(CHORD, len(start)), 64)
        sources[source].write(folder / f"{source}.parquet")
    table = segment_table(sources, 8.0 * np.arange(len(sparse) + 1), config.segments)
    return table.add_column(0, "song_id", pa.repeat("song", len(table)))


def loaded(folder, segments, system):
    write_table(draw_table(segments, system), folder / "draws")
    return read_draws(folder / "draws", system)["song"]


@pytest.mark.parametrize(
    ("system", "expected"),
    [
        ("base", {"baseline": 1}),
        ("fst", {"baseline": 0.4} | dict.fromkeys(SOURCES[1:], 0.15)),
        ("rda", {"none": 0.5, "deletion": 0.2, "octave_folding": 0.3}),
    ],
)
def test_with_every_source_eligible_the_ratios_are_the_papers(tmp_path, config, system, expected):
    segments, row = song(tmp_path, config, [[]] * 2), config.systems[system]
    ratios = ratio_rows(system, row, draw_table(segments, row), segments, config.edit_rates, segments["song_id"])
    for column in ("paper", "nominal", "realized", "realized_train"):
        assert {ratio["choice"]: ratio[column] for ratio in ratios} == pytest.approx(expected)
    changed = {"deletion": (0.4 + 2 * 0.125) / 4, "octave_folding": 2 * 0.3 / 4}
    assert [ratio["notes_changed"] for ratio in ratios] == pytest.approx([changed.get(r["choice"], 0) for r in ratios])


def test_fallback_worked_out_on_paper(tmp_path, config):
    segments = song(tmp_path, config, [["piano_bass"], SOURCES[2:], SOURCES])
    expected = [[0.4, 0.2, 0.2, 0.2, 0], [0.4, 0.6, 0, 0, 0], [1, 0, 0, 0, 0]]
    np.testing.assert_allclose(loaded(tmp_path, segments, config.systems["fst"]).realized, expected)
    only_full = loaded(tmp_path, segments, System(sources={"full": 1}))
    assert only_full.realized.tolist() == [[0, 1], [0, 1], [1, 0]]


@given(st.lists(st.tuples(st.integers(1, 9), st.booleans()), min_size=1, max_size=5))
def test_the_closed_form_equals_drawing_again_without_replacement(sources):
    weights = np.array([weight for weight, _ in sources]) / sum(weight for weight, _ in sources)
    eligible = [True] + [flag for _, flag in sources[1:]]

    def outcome(options):
        """The distribution of a draw among `options`, by walking every order of retries."""
        result = np.zeros(len(weights))
        for i in options:
            rest = [j for j in options if j not in (0, i)]
            landed = np.eye(len(weights))[i] if eligible[i] else outcome(rest or [0])
            result += weights[i] / weights[options].sum() * landed
        return result

    expected = outcome(list(range(len(weights))))
    np.testing.assert_allclose(realized_probabilities(weights, np.array([eligible]))[0], expected, atol=1e-12)


@pytest.mark.slow
def test_100_000_draws_agree_with_the_manifest(tmp_path, config):
    """The source and edit of each segment are read back from the notes that the loader gives."""
    segments = song(tmp_path, config, [[], ["piano_bass"], SOURCES[2:], SOURCES] * 25)
    rng, counts = np.random.default_rng(0), Counter()
    system = System(sources=config.systems["fst"].sources, edits=config.systems["rda"].edits)
    always = config.edit_rates.model_copy(update=dict.fromkeys(type(config.edit_rates).model_fields, (1, 1)))
    draws, independent = loaded(tmp_path, segments, system), []
    for _ in range(1000):
        notes = draws.demo(lambda source: Notes.read(tmp_path / f"{source}.parquet"), 0, 800, always, rng)
        firsts = notes.start.searchsorted(8.0 * np.arange(100))
        sizes = notes.start.searchsorted(8.0 * np.arange(100), side="right") - firsts
        for segment, (first, size) in enumerate(zip(firsts, sizes, strict=True)):
            step = 0 if size == 1 else notes.pitch[first + 1] - notes.pitch[first]
            edit = {0: "deletion", 2: "none", 14: "octave_folding"}[step]
            counts[segment % 4, SOURCES[notes.pitch[first] - 30], edit] += 1
        independent.append(notes.pitch[firsts[0]] == notes.pitch[firsts[4]])
    assert counts.total() == 100_000
    for row in draw_table(segments, system).to_pandas().query("segment < 4").itertuples():
        tolerance = 4 * np.sqrt(row.realized * (1 - row.realized) / 25_000)
        assert counts[row.segment, row.source, row.edit] / 25_000 == pytest.approx(row.realized, abs=tolerance)
    assert np.mean(independent) == pytest.approx(0.4**2 + 4 * 0.15**2, abs=0.05)


def test_a_note_held_from_an_earlier_segment_is_in_the_window(tmp_path, config):
    notes = Notes.of([1, 17], [20, 18], [40, 60], 64)
    notes.write(tmp_path / "baseline.parquet")
    table = segment_table({"baseline": notes}, np.array([0.0, 8, 16, 24]), config.segments)
    draws = loaded(tmp_path, table.add_column(0, "song_id", pa.repeat("song", 3)), config.systems["base"])
    demo = draws.demo(
        lambda source: Notes.read(tmp_path / f"{source}.parquet"), 16.5, 2, None, np.random.default_rng(0)
    )
    assert (demo.start.tolist(), demo.end.tolist()) == ([-15.5, 0.5], [2, 1.5])


def test_the_training_ratios_leave_out_the_held_out_songs(tmp_path, config):
    trained, held_out = song(tmp_path, config, [[]]), song(tmp_path, config, [SOURCES] * 3)
    segments = pa.concat_tables([trained, held_out.set_column(0, "song_id", pa.repeat("held out", len(held_out)))])
    fst = config.systems["fst"]
    baseline = ratio_rows("fst", fst, draw_table(segments, fst), segments, config.edit_rates, trained["song_id"])[0]
    assert (baseline["realized"], baseline["realized_train"]) == pytest.approx(((0.4 + 3 * 1) / 4, 0.4))
