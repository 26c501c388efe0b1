"""The Performer, and the bootstrap."""

import numpy as np
import scipy.linalg

from cases import CONFIG
from piano2pop.cover.performer.model import load_performer
from piano2pop.cover.performer.sampling import sample_tokens
from piano2pop.demo.compose import compose
from piano2pop.evaluation.bootstrap import song_counts
from piano2pop.evaluation.frechet import FrechetReference
from piano2pop.models.backends import SHIPPED_PERFORMER
from piano2pop.stages.ingest.compose import true_lead_sheet


def cover(folder):
    """16 songs of 12 bars, by the shipped Performer."""
    model, sheets = load_performer(SHIPPED_PERFORMER), [true_lead_sheet(compose(900, n, 12)) for n in range(16)]

    def theirs():
        return [sample_tokens(model, [s], [n], CONFIG.cover_sampling, cached=False)[0] for n, s in enumerate(sheets)]

    def agree(a, b):
        """Rounding can tip one draw, and all that follows it in that song."""
        return sum(map(np.array_equal, a, b, strict=True)) >= 14

    return (
        "no cache, one at a time",
        theirs,
        lambda: sample_tokens(model, sheets, range(16), CONFIG.cover_sampling),
        agree,
    )


def bootstrap(folder):
    """FAD of 476 songs x 5 windows x 512 dimensions, for 1,000 draws."""
    real, made = np.random.default_rng(0).normal(size=(2, 476 * 5, 512))
    counts = np.repeat(song_counts(476, 1000, 42), 5, axis=1)

    def theirs():
        covariance = np.cov(real.T)
        for count in counts:
            drawn = np.repeat(made, count, axis=0)
            other = np.cov(drawn.T)
            cross = scipy.linalg.sqrtm(covariance @ other).real
            yield np.sum((real.mean(0) - drawn.mean(0)) ** 2) + np.trace(covariance + other - 2 * cross)

    return (
        "np.cov and sqrtm",
        lambda: list(theirs()),
        lambda: FrechetReference(real).distances(made, counts),
        np.allclose,
    )
