"""A back end that costs nothing, for tests of the workflow itself. Each stem is a fixed share of the mix."""

import numpy as np


class Shares:
    sources = ("drums", "bass", "other", "guitar", "piano")
    rate = 8000
    precision = "float32"

    def __call__(self, audio):
        return np.array([0.3, 0.25, 0.2, 0.15, 0.1], np.float32)[:, None, None] * audio


def load(settings, models):
    return Shares()
