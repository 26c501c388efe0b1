import pytest

from piano2pop.config.checks import check_config
from piano2pop.config.load import load_config
from piano2pop.config.sweeps import changed_values, config_of
from piano2pop.errors import InputError


def with_row(row, **shared):
    return load_config({"preset": "offline", "systems": {"mine": row}} | shared)


def test_a_row_is_laid_over_the_shared_settings():
    config = with_row({"segments.min_notes": 12, "training": {"steps": 7}}, segments={"bars": 2})
    own = config_of(config, "mine")
    assert (own.segments.bars, own.segments.min_notes, own.training.steps, own.training.batch) == (2, 12, 7, 8)
    assert config_of(config, "base").segments.min_notes == 24
    assert changed_values(config, "mine") == {"segments.min_notes": 12, "training.steps": 7}


def test_a_row_that_repeats_the_shared_values_overrides_nothing():
    assert with_row({"segments": {"min_notes": "24"}}).overrides == {}


def test_a_row_may_draw_a_mixture_that_only_it_has():
    config = with_row({"sources": {"keys": 1}, "transcription": {"mixtures": {"keys": ["piano"], "full": None}}})
    assert config_of(config, "mine").sources == ["baseline", "harmonic", "no_bass", "piano_bass", "keys"]


def test_covers_are_made_only_under_the_settings_of_the_rows_that_draw_them():
    config = with_row({"sources": {"cover": 1}, "cover_sampling": {"seed": 1}}, **{"systems.pico": None})
    assert (config.draws_covers, config_of(config, "mine").draws_covers) == (False, True)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"segments": {"min_note": 1}}, "systems.mine.segments.min_note: no such setting; did you mean min_notes"),
        ({"segment": {"min_notes": 1}}, "systems.mine.segment: no such setting; did you mean segments"),
        ({"segments": {"min_notes": -1}}, "systems.mine.segments.min_notes: Input should be greater"),
        ({"split": {"by": "artist"}}, "systems.mine.split: all systems share this setting"),
        ({"sources": {"keys": 1}, "segments": {"bars": 2}}, "\n  systems.mine.sources.keys: the sources are"),
        ({"beats": {"model": "none"}}, "systems.mine.beats: there is no back end"),
        ({"training": {"condition_dropout": 0}, "sampling": {"guidance": 2}}, "which mine lacks"),
    ],
)
def test_a_mistake_in_a_row_is_named_with_its_row(row, message):
    with pytest.raises(InputError, match=message):
        check_config(with_row(row))


@pytest.mark.parametrize(
    ("sources", "message"),
    [
        ({"mine": {}}, "more_sources.mine: give either"),
        ({"full": {"midi": "."}}, "more_sources.full: another source has that name"),
        ({"mine": {"midi": "nowhere"}}, "more_sources.mine.midi: there is no folder"),
        ({"mine": {"transcription": {"model": "none"}}}, "there is no back end 'none'"),
    ],
)
def test_a_mistake_in_a_source_is_named(sources, message):
    with pytest.raises(InputError, match=message):
        check_config(with_row({}, more_sources=sources))
