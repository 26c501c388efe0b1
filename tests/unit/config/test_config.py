import re
import tomllib

import pytest
import yaml

from helpers.project import REPOSITORY
from piano2pop.commands.settings import parse_settings
from piano2pop.config.checks import check_config
from piano2pop.config.load import load_config
from piano2pop.errors import InputError


def load(**overrides):
    return load_config(overrides)


def test_the_preset_follows_the_corpus():
    assert (load().preset, load().separation.model) == ("demo", "htdemucs_mini")
    assert (load(corpus="songs").preset, load(corpus="songs").separation.model) == ("pretrained", "htdemucs_6s")


def test_overrides_win_over_the_preset_even_as_text():
    config = load(training={"steps": "7", "encoder_rate": "1e-3"}, keep_stems="false", corpus=2026, preset="offline")
    assert (config.training.steps, config.training.encoder_rate, config.training.batch) == (7, 0.001, 8)
    assert (config.keep_stems, str(config.corpus)) == (False, "2026")


def test_each_layer_wins_over_those_before_it_and_a_table_of_ratios_is_replaced_whole():
    folder = {"preset": "offline", "training": {"steps": 100, "batch": 3}, "systems.fst.sources": {"full": 1}}
    extra = {"training.steps": 200, "systems": {"fst": {"sources": {"harmonic": 1}}}}
    config = load_config(folder, extra, parse_settings(["segments.min_notes=12", "windows={seed: 4}"]))
    assert (config.training.steps, config.training.batch, config.training.window_s) == (200, 3, 4)
    assert (config.segments.min_notes, config.segments.bars, config.windows.seed) == (12, 4, 4)
    assert config.systems["fst"].sources == {"harmonic": 1}


@pytest.mark.parametrize(
    ("word", "read", "expected"),
    [
        ("training.betas=[0.8, 0.9]", lambda config: config.training.betas, (0.8, 0.9)),
        ("systems.pico=null", lambda config: list(config.systems), ["base", "fst", "rda"]),
        ("covers.command={song} {outputs}", lambda config: config.covers.command, "{song} {outputs}"),
        ("split.table=my: table, 2.csv", lambda config: str(config.split.table), "my: table, 2.csv"),
        ("vocals.remove=False", lambda config: config.vocals.remove, False),
    ],
)
def test_a_dotted_name_takes_any_value(word, read, expected):
    assert read(load_config(parse_settings([word]))) == expected


def test_the_clones_own_config_changes_nothing():
    assert load_config(yaml.safe_load((REPOSITORY / "config.yaml").read_text())) == load()


def test_a_blend_is_a_row_and_null_removes_one():
    config = load(systems={"rda": "null", "fst": {"sources": {"full": 0.5, "baseline": 0.5}}, "blend": {}})
    assert list(config.systems) == ["base", "fst", "pico", "blend"]
    assert config.systems["fst"].sources == {"baseline": 0.5, "full": 0.5}


def test_a_section_with_all_its_lines_commented_out_changes_nothing():
    assert load(training=None, systems=None, pin=None) == load()


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"trainng": {}}, "trainng: no such setting; did you mean training"),
        ({"training": {"step": 3}}, "training.step: no such setting; did you mean steps"),
        ({"training": {"steps": "many"}}, "training.steps: .*'many'"),
        ({"systems": {"fst": {"sources": {"baseline": 0.5, "full": 0.4}}}}, "systems.fst.sources: .* 0.9, not 1"),
        ({"systems": {"mine": {"sources": {"ful": 1}}}}, "systems.mine.sources.ful"),
        ({"systems": {"rda": {"edits": {"delete": 1}}}}, "systems.rda.edits.delete"),
        ({"systems": {"real": {}}}, "systems.real"),
        ({"systems": {"../x": {}}}, r"systems.\.\./x"),
        ({"results": "r{x}"}, "results: its path cannot hold"),
        ({"corpus": ".", "results": ".", "preset": "offline"}, "corpus and results are one folder"),
        ({"preset": "ofline"}, "preset: .*offline"),
        ({"corpus": "no such folder", "preset": "offline"}, "corpus: there is no folder"),
        ({"vocals": {"remove": True}}, "vocals.remove"),
        ({"baselines": {"fst": {"folder": "."}}}, "baselines.fst: another row"),
        ({"baselines": {"mine": {"command": "true"}}}, "baselines.mine: its command must mention"),
        ({"arranger": {"lora_rank": 4}}, "arranger.lora_rank"),
        ({"beats": {"model": "madmom"}}, "beats: there is no back end 'madmom'"),
        ({"pin": {"base": "run-0123456789ab"}}, "pin.base: .* not a finished run"),
    ],
)
def test_a_bad_setting_is_named(overrides, message):
    with pytest.raises(InputError, match=message):
        check_config(load(**overrides))


def test_the_three_lists_of_dependencies_agree():
    pinned = set((REPOSITORY / "envs/requirements.txt").read_text().splitlines())
    conda = yaml.safe_load((REPOSITORY / "envs/piano2pop.yaml").read_text())["dependencies"][-1]["pip"]
    declared = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]
    declared = declared["dependencies"] + declared["optional-dependencies"]["pretrained"]

    def names(requirements):
        return {re.match(r"[\w-]+", line)[0].replace("_", "-") for line in requirements}

    assert set(conda) <= pinned
    assert names(conda) == names(declared) - {"snakemake", "snakemake-executor-plugin-slurm"}
    assert "torch==2.16.0" in conda
