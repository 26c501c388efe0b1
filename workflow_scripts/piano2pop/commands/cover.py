"""One song to a piano cover or to a lead sheet; or a lead sheet to a cover."""

import argparse
from pathlib import Path

import numpy as np
import platformdirs

from piano2pop.analysis.stems import stem_power
from piano2pop.audio.decode import fit_length, mixed_down, mono, resample, stereo
from piano2pop.commands.output import check_output, writing
from piano2pop.commands.settings import enter_folder
from piano2pop.config.checks import installed
from piano2pop.config.whole import Config
from piano2pop.corpus.probe import SILENT_RMS, decode_whole
from piano2pop.corpus.scan import is_midi
from piano2pop.cover.bars import Bars
from piano2pop.cover.extractor.extractor import Extractor
from piano2pop.cover.lead_sheet import LeadSheet
from piano2pop.cover.performer.model import load_performer
from piano2pop.cover.performer.sampling import perform
from piano2pop.cover.sheet_file import lead_sheet_text, read_lead_sheet
from piano2pop.errors import BadSong, InputError
from piano2pop.models.backends import EXTRACTOR, SHIPPED_PERFORMER, backend
from piano2pop.models.fetch import fetch_missing
from piano2pop.notes.export import Part, midi_bytes
from piano2pop.store import runs


def main(arguments: argparse.Namespace) -> None:
    config, _ = enter_folder(arguments)
    weights = arguments.weights or _performer_weights(config)
    print(cover_song(arguments.song, arguments.output, weights, config, arguments.seed))


def _performer_weights(config: Config) -> Path:
    """The weights of the Performer that the settings name."""
    covers = config.covers
    if covers.weights or not config.performances:
        return covers.weights or SHIPPED_PERFORMER
    if not (described := config.results / runs.latest_performer(covers.performer)).exists():
        raise InputError(f"{covers.performer} is not trained in {config.results}. Run the target `performers` first.")
    return runs.weights_of(config.results, described)


def cover_song(song: Path, output: Path, weights: Path, config: Config, seed: int) -> str:
    """Returns a line that says what was written, and by which models."""
    wants_cover = is_midi(output.name)
    if output.suffix.lower() == ".csv" and output.exists():
        raise InputError(f"{output} exists, and may hold your corrections. Remove it, or choose another name.")
    check_output("cover", output, (".mid", ".midi", ".csv"), song)
    model = load_performer(weights) if wants_cover else None
    if is_midi(song.name) or song.suffix.lower() in (".csv", ".tsv", ".txt"):
        sheet, duration_s, how = read_lead_sheet(song), np.inf, f"from the lead sheet {song.name}"
    else:
        sheet, duration_s, how = extract(song, config)
    if model:
        notes = perform(model, [sheet], [seed], config.cover_sampling)[0].window(0, duration_s)
        data, made = midi_bytes([Part(notes)], sheet.bars.grid), f"{len(notes)} notes in "
    else:
        data, made = lead_sheet_text(sheet).encode(), ""
    with writing("cover", output) as partial:
        partial.write_bytes(data)
    return f"Wrote {output}: {made}{len(sheet.bars)} bars at {np.median(sheet.bars.tempo_bpm):.0f} BPM, {how}."


def extract(song: Path, config: Config) -> tuple[LeadSheet, float, str]:
    try:
        audio, rate = decode_whole(song, 0, config.ingest.max_duration_s)
    except BadSong as error:
        raise InputError(f"{song} is {error}.") from None
    duration_s, centre = audio.shape[1] / rate, mono(audio)
    if centre.std() < SILENT_RMS or duration_s < config.ingest.min_duration_s:
        raise InputError(f"{song} is silent, or shorter than {config.ingest.min_duration_s:g} s.")
    beats, separation = installed("beats", config.beats.model), backend("separation", config.separation.model)
    # Outside a project, models go to the user's cache, so that no folder is left beside the cover.
    models = config.model_folder if config.model_folder.is_dir() else platformdirs.user_cache_path("piano2pop")
    used = [EXTRACTOR, beats, separation] if separation.has_vocals else [EXTRACTOR, beats]
    fetch_missing([name for own in used for name in own.fetches], config.models, models)

    tracker, extractor, vocals = beats.load(config.beats, models), Extractor(models), None
    beats_s, downbeats_s = tracker(resample(centre, rate, tracker.rate))
    heard = resample(audio, rate, extractor.rate)
    if separation.has_vocals:
        separator = separation.load(config.separation, models)
        stems, voice = separator(stereo(resample(audio, rate, separator.rate))), separator.sources.index("vocals")
        power = stem_power(stems)
        if power[voice] >= config.vocals.min_share * power.sum():
            vocals = fit_length(mixed_down(stems[voice], separator.rate, extractor.rate), heard.shape[1])
    sheet = extractor(heard, Bars.covering(beats_s, np.isin(beats_s, downbeats_s), duration_s), vocals)
    timing = f"beats by {config.beats.model}" if len(downbeats_s) > 1 else "no steady beat found"
    melody = "the whole mix" if vocals is None else f"the vocal stem of {config.separation.model}"
    return sheet, duration_s, f"{timing}, melody from {melody}"
