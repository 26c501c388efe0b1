"""A two-handed arrangement of a lead sheet. It shares the band's melody and chords, and none of its parts."""

import numpy as np

from piano2pop.demo.song import Event, LeadSheet, above
from piano2pop.notes.table import Notes

# Beat, length, and the voices struck: 0 the root, 1 the fifth, 2 the octave, 3 the tenth.
LEFT_HANDS: tuple[list[tuple[float, float, tuple[int, ...]]], ...] = (
    [(i / 2, 1, (voice,)) for i, voice in enumerate((0, 1, 2, 3, 2, 1, 2, 1))],
    [(0, 1.5, (0, 2)), (1.5, 1.5, (1, 2)), (3, 1, (0, 2))],
    [(0, 1, (0,)), (1, 1, (2, 3)), (2, 1, (1,)), (3, 1, (2, 3))],
    [(0, 4, (0,)), (0.5, 1.5, (1,)), (1, 1, (2,)), (2, 2, (1, 2))],
)


def arrange_piano(sheet: LeadSheet, rng: np.random.Generator) -> Notes:
    events = []
    patterns = rng.choice(len(LEFT_HANDS), 2, replace=False)
    for bar, (root_class, third, fifth) in enumerate(sheet.chords):
        root = above(root_class, 36)
        voicing = (root, above(fifth, root), root + 12, above(third, root + 12))
        for beat, beats, struck in LEFT_HANDS[patterns[bar // 4 % 2]]:
            length = min(beats, 4 - beat)
            events += [Event(4 * bar + beat, length, voicing[voice], 56 if beat else 66) for voice in struck]
    for note in sheet.melody:
        events.append(note._replace(velocity=76))
        if note.beat % 2 == 0 or note.beats > 1:
            under = [above(tone, note.pitch - 11) for tone in sheet.chords[int(note.beat // 4)]]
            events += [note._replace(pitch=pitch, velocity=56) for pitch in under if 63 < pitch < note.pitch - 2]
    return sheet.perform(events, rng, 0.012)
