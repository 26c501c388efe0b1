"""The stages as rules/ declares them."""

import importlib
import inspect
import json
import re
import runpy
from pathlib import Path

import pytest
import yaml

from helpers.project import REPOSITORY
from piano2pop.commands.rules import load_workflow, targets_of
from piano2pop.config.load import load_config
from piano2pop.config.schema import Runtime
from piano2pop.engine.code import PACKAGE
from piano2pop.engine.job import Job
from piano2pop.engine.stage import PUBLISH
from piano2pop.store.cache import Entry

RELEASED = json.loads((REPOSITORY / "tests/data/format_1_keys.json").read_text())
KEYS_0_2_0 = json.loads((REPOSITORY / "tests/data/release_0_2_0_keys.json").read_text())
# The stages that the changelog says an upgrade redoes.
REDONE = {"ingest", "performances", "pairs", "references", "lead_sheets", "originals"}
CHANGED_SINCE_0_2_0 = {"matches", "catalog", "list_latents"}
CHANGED_SINCE_0_2_0 |= {"report", "cover_report", "opinions", "cover_opinions"}  # Pages and their tables.
CHANGED_SINCE_0_2_0 |= {"ingest", "performances", "pairs"}  # They read MIDI and stereo polarity in another way.


def read_demo_settings_of_0_2_0():
    section = (REPOSITORY / "CHANGELOG.md").read_text().partition("### The demo of 0.2.0")[2]
    return yaml.safe_load(section.split("```")[1].removeprefix("yaml"))


@pytest.fixture(scope="module")
def workflow():
    return load_workflow()


@pytest.fixture
def recipes(workflow, tmp_path, monkeypatch):
    """Gives the first job of each recipe of every target, under some settings."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.mid").touch()
    engine = workflow.globals["engine"]

    def of(settings):
        plan = engine.plan_of(load_config(settings))
        stages = [stage for stage in engine.stages if stage.module != PUBLISH]
        if not plan.config.performances:
            stages = [stage for stage in stages if not stage.module.startswith("performer.")]
        return {job.name: job for stage in stages for job in plan.jobs(stage)}

    return of


def test_a_rule_and_its_module_share_a_name_and_a_group(workflow):
    declared = {stage.name: stage for stage in workflow.globals["engine"].stages if stage.module != PUBLISH}
    modules = []
    for rule in workflow.rules:
        if rule.name not in (*targets_of(workflow), "publish", "named_file"):
            modules.append(declared[rule.output[0].split("/")[2]].module)
            assert modules[-1] == f"{Path(rule.snakefile).stem}.{rule.name}"
    assert sorted(modules) == sorted(f"{path.parent.name}.{path.stem}" for path in PACKAGE.glob("stages/*/[!_]*.py"))


def test_every_stage_is_given_all_that_it_asks_for(recipes):
    for job in recipes({"performances": ".", "baselines.mine.folder": "."}).values():
        module = importlib.import_module(job.stage.python_module)
        function = getattr(module, "tasks", None) or module.write
        order = job.order()
        reads = {name: [Entry("")] for name in order["reads"]}
        bound = Job.of(order, Path("results")).bind(function, reads)[0]
        missing = [own.name for own in inspect.signature(bound).parameters.values() if own.default is own.empty]
        assert missing in ([], ["folder"]), job.name


def test_the_engine_names_no_stage(workflow):
    rules = {stage.module.rpartition(".")[2] for stage in workflow.globals["engine"].stages} - {"publish"}
    names = rules | {stage.name for stage in workflow.globals["engine"].stages} - {"publish"}
    for path in PACKAGE.glob("engine/*.py"):
        code = [line.partition("  # ")[0] for line in path.read_text().splitlines()]
        assert not names & set(re.findall(r'"(\w+)"', "\n".join(code))), path


def test_a_run_records_every_section_that_a_stage_before_it_declares(recipes):
    train = recipes({"performances": "."})["train/pico"]
    earlier = [job for job in train.plan.needed_for(train) if job.stage.module.partition(".")[0] != "models"]
    declared = {own for job in earlier for own in job.declared(job.stage.settings) if isinstance(own, str)}
    assert declared >= {"separation", "segments", "performer"}
    assert declared <= train.order()["given"]["upstream"].keys() | train.recipe.values.keys()


def leaves(values, path=""):
    for key, value in values.items():
        yield from leaves(value, f"{path}{key}.") if isinstance(value, dict) else [(path + key, value)]


def test_every_number_among_the_settings_is_in_some_stages_key(recipes):
    def keys(settings):
        jobs = recipes(settings).items()
        return {
            name: (job.recipe, job.declared(job.stage.given))
            for name, job in jobs
            if name not in ("report", "rehearse")
        }

    paper = {"preset": "pretrained", "performances": "."}
    before, checked = keys(paper), 0
    for name, value in leaves(load_config(paper).model_dump()):
        if type(value) not in (int, float) or name.partition(".")[0] in (*Runtime.model_fields, "systems", "samples"):
            continue
        changed = value * 2 if type(value) is int else value * 1.01
        assert keys(paper | {name: changed or (1 if type(value) is int else 0.5)}) != before, name
        checked += 1
    assert checked > 50


def test_all_the_code_is_in_the_record_of_versions():
    """If this fails, say whether the edited code gives the same results: see tools/record_versions.py."""
    assert runpy.run_path(str(REPOSITORY / "tools/record_versions.py"))["unrecorded"]() == []


@pytest.mark.parametrize("released", RELEASED, ids=lambda released: released["settings"]["preset"])
def test_the_first_releases_results_keep_their_keys(recipes, released):
    def changed_stages(settings):
        now = recipes(released["settings"] | settings)
        now["measure"] = now["measure/references"]  # All the systems had one recipe under this name.
        changed = {name for name, key in released["keys"].items() if now[name].recipe.key != key}
        assert changed >= released["keys"].keys() & REDONE
        return {name.partition("/")[0] for name in changed.difference(REDONE)}

    preset = released["settings"]["preset"]
    if preset == "demo":
        larger = read_demo_settings_of_0_2_0() | {"arranger": {"layers": 2, "encoder_width": 128}}
        larger["training"]["encoder_rate"] = 3e-3
        assert changed_stages(larger) == {"beats", "measure"}  # The offline tracker and embedding have changed.
        assert changed_stages(larger | {"embedding.model": "descriptors", "windows.separated_s": None}) == {"beats"}
        return
    # The other presets now follow the authors' recipe. The docs give the settings that lead back.
    assert changed_stages({}) <= {"latents", "train", "generate", "references", "baseline", "clips"}
    section = (REPOSITORY / "docs/paper.md").read_text().partition("## Training as the first release did")[2]
    settings = yaml.safe_load(section.split("```")[1].removeprefix("yaml"))
    if preset == "scratch":
        del settings["baselines"]
        settings["arranger"] |= {"width": 512, "heads": 8}
        settings["training"] |= {"batch": 4, "time_mean": -0.4}
    assert changed_stages(settings) == set()


@pytest.mark.parametrize("released", KEYS_0_2_0, ids=lambda released: released["settings"]["preset"])
def test_keys_equal_those_of_release_0_2_0(recipes, released):
    restored = read_demo_settings_of_0_2_0() if released["settings"]["preset"] == "demo" else {}
    keys = {name: job.recipe.key for name, job in recipes(restored | released["settings"]).items()}
    assert keys.keys() == released["keys"].keys()
    expected = CHANGED_SINCE_0_2_0 & {name.partition("/")[0] for name in keys}
    assert {name.partition("/")[0] for name in keys if keys[name] != released["keys"][name]} == expected


def test_a_row_is_rehearsed_and_checked_under_its_own_settings(workflow, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = {"fst": {"training.batch": 64, "beats.model": "mini"}, "rda": None, "pico": None}
    plan = workflow.globals["engine"].plan_of(load_config({"preset": "pretrained", "systems": rows}))
    jobs = plan.needed_for(workflow.globals["TRAIN_SYSTEM"])
    assert {job.recipe.values["training"]["batch"] for job in jobs if job.stage.name == "rehearse"} == {4, 64}
    assert {job.label for job in jobs if job.name == "check/beats"} == {"check/beats", "check/beats@fst"}
    assert {job.label for job in jobs if job.name == "separate"} == {"separate"}
