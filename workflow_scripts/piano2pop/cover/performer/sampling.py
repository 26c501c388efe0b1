"""Lead sheets to piano covers: several songs at once, each a token at a time, within the grammar."""

from collections.abc import Sequence

import numpy as np
import torch

from piano2pop.config.schema import CoverSampling
from piano2pop.cover.lead_sheet import LeadSheet, with_melody_on_top
from piano2pop.cover.performer.grammar import Grammar
from piano2pop.cover.performer.model import KeyValues, PerformerModel
from piano2pop.cover.performer.tokens import decode
from piano2pop.notes.table import Notes


def _draw(logits: np.ndarray, uniform: np.ndarray, temperature: float, top_p: float = 1.0) -> np.ndarray:
    """One choice for each row, by nucleus sampling."""
    odds = np.exp((logits - logits.max(axis=1, keepdims=True)).astype(np.float64) / temperature)
    if not np.isfinite(odds).all():
        raise FloatingPointError("the Performer's logits are not finite")
    ordered = np.sort(odds, axis=1)[:, ::-1]
    totals = ordered.cumsum(axis=1)
    least = ordered[np.arange(len(odds)), (totals < top_p * totals[:, -1:]).sum(axis=1)]
    totals = np.where(odds >= least[:, None], odds, 0).cumsum(axis=1)
    return (totals <= uniform[:, None] * totals[:, -1:]).sum(axis=1)


@torch.inference_mode()
def sample_tokens(
    model: PerformerModel,
    sheets: Sequence[LeadSheet],
    seeds: Sequence[int],
    settings: CoverSampling,
    cached: bool = True,
) -> list[np.ndarray]:
    """The songs advance in step, so they share one window: when it is full, its older half is dropped."""
    songs = [Grammar(sheet, model.notation) for sheet in sheets]
    rngs = {song: np.random.default_rng([settings.seed, seed]) for song, seed in zip(songs, seeds, strict=True)}
    live, context, device = songs, model.settings.context, model.offsets.device
    cache, first = model.key_values(len(live)) if cached else None, 0
    while live:
        choosing = [number for number, song in enumerate(live) if not song.given]
        if len(live[0].rows) - first > context:
            first += context // 2
            cache = cache and KeyValues(cache.seen)
        if live[0].rows and (choosing or cache):
            unseen = [song.rows[first + (cache.length if cache else 0) :] for song in live]
            states = model.states(torch.from_numpy(np.array(unseen)).to(device), cache)[choosing, -1]
        for song in live:
            if song.given:
                song.follow()
        if choosing:
            players = [live[number] for number in choosing]
            uniform = np.array([rngs[song].random(3) for song in players]).T
            logits = np.where([song.allowed() for song in players], model.event(states).cpu().numpy(), -np.inf)
            events = _draw(logits, uniform[0], settings.temperature, settings.top_p)
            details = model.details(states, torch.from_numpy(events).to(device))
            # No nucleus here: it would cut the long durations, which are the pedal.
            values = [
                1 + _draw(x.cpu().numpy(), u, settings.temperature) for x, u in zip(details, uniform[1:], strict=True)
            ]
            for song, choice in zip(players, np.transpose([events, *values]).tolist(), strict=True):
                song.choose(*choice)
        going = [number for number, song in enumerate(live) if not song.is_finished]
        if len(going) < len(live):
            live, cache = [live[number] for number in going], cache and KeyValues(cache.seen[:, :, going], cache.length)
    return [np.array(song.rows, np.int16) for song in songs]


def perform(
    model: PerformerModel, sheets: Sequence[LeadSheet], seeds: Sequence[int], settings: CoverSampling
) -> list[Notes]:
    """Each cover in seconds, with its bars stretched onto its lead sheet's."""
    covers = []
    for sheet, tokens in zip(sheets, sample_tokens(model, sheets, seeds, settings), strict=True):
        covers.append(sheet.bars.timed(with_melody_on_top(decode(tokens)[1], sheet.melody)).from_zero())
    return covers
