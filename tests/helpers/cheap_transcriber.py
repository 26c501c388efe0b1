"""A back end that costs nothing: a chord on the loudest pitch of each quarter second, fuller where that is louder."""

import numpy as np

from piano2pop.notes.table import Notes


class Peaks:
    rate = 8000

    def __call__(self, audio, gate_rms):
        frames = audio[: len(audio) // 2000 * 2000].reshape(-1, 2000)
        hertz = 4 * np.abs(np.fft.rfft(frames)).argmax(axis=1).clip(14, 300)
        pitch = np.rint(69 + 12 * np.log2(hertz / 440))
        frame, voice = np.nonzero(frames.std(axis=1)[:, None] > np.array([0.01, 0.05, 0.06, 0.1]))
        return Notes.of(frame / 4, (frame + 1) / 4, pitch[frame] + np.array([0, 4, 14, 19])[voice], 64)


def load(settings, models):
    return Peaks()
