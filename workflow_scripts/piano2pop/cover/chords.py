"""PiCoGen's chords: none, or one of 12 roots and 11 qualities. A chord is a number, and 0 is none."""

import re

import numpy as np

# Each quality's intervals, and its spellings: ours, Pop1k7's, mir_eval's, then any that are taken for it.
QUALITIES = (
    ((0, 4, 7), ("", "M", "maj", "6", "maj6", "add9", "5")),
    ((0, 3, 7), ("m", "m", "min", "m6", "min6", "minmaj7", "-")),
    ((0, 4, 8), ("aug", "+", "aug")),
    ((0, 3, 6), ("dim", "o", "dim")),
    ((0, 4, 7, 10), ("7", "7", "7", "9")),
    ((0, 4, 7, 11), ("maj7", "M7", "maj7", "maj9")),
    ((0, 3, 7, 10), ("m7", "m7", "min7", "m9")),
    ((0, 3, 6, 9), ("dim7", "o7", "dim7")),
    ((0, 3, 6, 10), ("m7b5", "/o7", "hdim7")),
    ((0, 2, 7), ("sus2", "sus2", "sus2")),
    ((0, 5, 7), ("sus4", "sus4", "sus4", "sus4(b7)", "7sus4", "sus")),
)
NONE, COUNT = 0, 1 + 12 * len(QUALITIES)
ROOTS = ("C", "C#", "D", "Eb", "E", "F", "F#", "G", "Ab", "A", "Bb", "B")
PITCH_CLASS = r"([A-Ga-g])([#b♯♭]?)"
_SPELLINGS = {spelling: number for number, (_, spellings) in enumerate(QUALITIES) for spelling in spellings}
TONES = np.array(
    [np.zeros(12), *(np.isin((np.arange(12) - root) % 12, steps) for root in range(12) for steps, _ in QUALITIES)]
)


def semitones(letter: str, accidental: str) -> int:
    """Above C."""
    return ROOTS.index(letter.upper()) + {"#": 1, "♯": 1, "b": -1, "♭": -1, "": 0}[accidental]


def parse(label: str) -> int:
    """`Am7`, `A:min7` or `A_m7_A`. A bass note is dropped."""
    if re.fullmatch(r"N|N\.?C\.?|N_N_N", label):
        return NONE
    found = re.fullmatch(rf"{PITCH_CLASS}[:_]?(.*?)(?:[/_][A-G][#b♯♭]?|/[#b]?\d+)?", label)
    if not found or found[3] not in _SPELLINGS:
        known = ", ".join(f"C{spellings[0]}" for _, spellings in QUALITIES)
        raise ValueError(f"{label!r} is not a chord like {known}, or N for none")
    return 1 + len(QUALITIES) * (semitones(found[1], found[2]) % 12) + _SPELLINGS[found[3]]


def name(chord: int, for_mir_eval: bool = False) -> str:
    root, quality = divmod(chord - 1, len(QUALITIES))
    spellings = QUALITIES[quality][1]
    return "N" if chord == NONE else ROOTS[root] + (f":{spellings[2]}" if for_mir_eval else spellings[0])


def transposed(chords: np.ndarray, by: int) -> np.ndarray:
    return np.where(chords == NONE, NONE, 1 + (chords - 1 + by * len(QUALITIES)) % (COUNT - 1))


def likeliest(scores: np.ndarray, change_cost: np.ndarray) -> np.ndarray:
    """The best path through [times, chords] scores, paying `change_cost[t]` to change chord at time t."""
    total, before = np.zeros(COUNT), np.empty(scores.shape, np.int16)
    for time, (score, cost) in enumerate(zip(scores, change_cost, strict=True)):
        changed = total.max() - cost
        before[time] = np.where(total >= changed, np.arange(COUNT), total.argmax())
        total = np.maximum(total, changed) + score
    path = [total.argmax()]
    for row in before[:0:-1]:
        path.append(row[path[-1]])
    return np.array(path[::-1])


def template_scores(weights: np.ndarray, plain: float = 1.1) -> np.ndarray:
    """[times, chords]: the cosine of [times, 12] pitch-class weights with each chord. `plain` favours triads."""
    weights = weights / (np.linalg.norm(weights, axis=1, keepdims=True) + 1e-9)
    favour = np.where(np.arange(COUNT - 1) % len(QUALITIES) < 2, 1, 1 / plain)
    scores = weights @ TONES[1:].T * favour / np.sqrt(TONES[1:].sum(axis=1))
    return np.column_stack([np.full(len(weights), 0.3), scores])
