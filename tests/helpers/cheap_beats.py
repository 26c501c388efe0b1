"""A back end that costs nothing: always 240 beats a minute, in four."""

import numpy as np


class Metronome:
    rate = 8000

    def __call__(self, audio):
        beats_s = np.arange(0, len(audio) / self.rate, 0.25)
        return beats_s, beats_s[::4]


def load(settings, models):
    return Metronome()
