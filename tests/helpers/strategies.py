from hypothesis import strategies as st

from piano2pop.notes.table import Notes

# Starts on a 20 ms grid within one second, so that chords and near-chords are common.
note = st.tuples(st.integers(0, 50), st.integers(1, 40), st.integers(21, 108), st.integers(1, 127))
notes = st.lists(note, min_size=1, max_size=60).map(
    lambda rows: Notes.of(*zip(*((s / 50, (s + d) / 50, p, v) for s, d, p, v in rows), strict=True))
)
seeds = st.integers(0, 2**32)
