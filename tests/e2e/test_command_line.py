"""The commands as users start them: `piano2pop`, plain Snakemake, and another Snakefile that loads ours."""

import os
import re
import subprocess
import textwrap
from pathlib import Path

import pandas as pd
import pytest
import soundfile

from helpers.project import REPOSITORY, SMALL_DEMO, Project, SubprocessProject


def test_a_run_shows_its_stages_and_a_summary_and_keeps_snakemakes_log(tmp_path):
    project = Project.create(tmp_path, songs=2, systems={"base": None, "rda": None})
    output = project.subprocess.run("manifests")
    progress_line = re.compile(r"\w+: \d+ of \d+ ")  # Their number depends on the machine's speed.
    assert len([line for line in output.splitlines() if not progress_line.match(line)]) < 20
    assert re.search(r"^separate: 2 songs; done in \d:\d\d:\d\d$", output, re.MULTILINE)
    assert "The corpus has 2 usable songs" in output
    log = Path(re.search(r"Complete log\(s\): (.*)", output)[1]).read_text()
    assert "rule separate:" in log and "rule separate:" not in output


def test_snakemakes_lint_is_clean(tmp_path):
    assert "Congratulations" in SubprocessProject(tmp_path).run("--lint")


def test_a_reader_that_stops_early_causes_no_traceback(finished):
    reader, writer = os.pipe()
    os.close(reader)
    options = {"cwd": finished.folder, "env": finished.environment, "stdout": writer, "stderr": subprocess.PIPE}
    done = subprocess.run(finished.argv("inspect"), **options)
    os.close(writer)
    assert (done.returncode, done.stderr) == (0, b"")


@pytest.mark.slow
def test_a_clones_own_config_wins_over_its_preset(tmp_path):
    project = Project.create(tmp_path, songs=0)
    project.own_checkout(tmp_path)
    (tmp_path / "config.yaml").write_text("preset: offline\ntraining.steps: 3\n")
    assert "Projected for 3 steps" in project.subprocess.snakemake("rehearse")


@pytest.mark.slow
def test_the_stage_that_the_docs_add_runs_as_it_is_written(project, tmp_path):
    package, docs = project.own_checkout(tmp_path / "checkout"), (REPOSITORY / "docs/development.md").read_text()
    module, rules = (textwrap.dedent(code) for code in re.findall(r"   ```\w+\n(.*?)   ```", docs, re.DOTALL))
    (package / "stages/ingest/measure_peaks.py").write_text(module)
    with (project.checkout / "rules/ingest.smk").open("a") as file:
        file.write(f"\n\n{rules}")
    assert re.search(r"^peaks +0 +6 ", project.subprocess.command("status", "peaks"), re.MULTILINE)
    project.subprocess.run("peaks")
    song = project.table("manifests/songs").iloc[0]
    peak = abs(soundfile.read(project.folder / song["path"])[0]).max()
    assert float((project.results / "peaks" / song["song_id"] / "peak.txt").read_text()) == round(peak, 2)


def test_a_bad_setting_stops_the_run_before_any_job(tmp_path):
    output = SubprocessProject.create(tmp_path, songs=1).run("--config", "training={step: 3}", fails=True)
    assert "training.step: no such setting; did you mean steps?" in output
    assert "Traceback" not in output
    assert not (tmp_path / "results").exists()


@pytest.mark.slow
def test_with_directory_a_relative_corpus_is_found_from_where_the_command_was_typed(tmp_path, monkeypatch):
    project = Project.create(tmp_path, songs=2)
    monkeypatch.setenv("PWD", str(tmp_path))
    project.subprocess.run("stems", "--directory", "elsewhere")
    assert len(list(tmp_path.glob("elsewhere/results/stems/*/bass.flac"))) == 2
    assert "2 songs" in project.subprocess.command("status", "--directory", "elsewhere")


@pytest.mark.slow
def test_it_loads_as_a_module(tmp_path):
    project = Project.create(tmp_path, songs=2, results="results/piano")
    (tmp_path / "Snakefile").write_text(
        f'configfile: "config.yaml"\nmodule piano2pop:\n    snakefile: "{REPOSITORY}/Snakefile"\n    config: config\n'
        "use rule * from piano2pop as piano_*\n"
        'rule mine:\n    input: "results/piano/manifests/segments.parquet"\n    output: "mine.parquet"\n'
        '    shell: "cp {input} {output}"\n'
    )
    project.subprocess.snakemake("--cores", "2", "piano_manifests")
    assert "Nothing to be done" in project.subprocess.snakemake("--cores", "2", "piano_manifests")
    for bars, segments in ((4, 2), (2, 3)):
        project.configure(segments={"bars": bars})
        project.subprocess.snakemake("--cores", "2", "mine")
        assert pd.read_parquet(tmp_path / "mine.parquet")["segment"].nunique() == segments
    project.configure(latents={"model": "ace_step_vae"})
    assert "fetch_model" not in project.subprocess.snakemake("--cores", "2", "--dry-run", "piano_stems")
    assert project.table("piano/manifests/songs")["status"].tolist() == ["ok", "ok"]


@pytest.mark.slow
def test_plain_snakemake_runs_a_small_demo_on_the_real_models(tmp_path):
    (tmp_path / "small.yaml").write_text(SMALL_DEMO)
    for expected in ("3 usable songs", "Nothing to be done"):
        assert expected in SubprocessProject(REPOSITORY).snakemake(
            "--directory", tmp_path, "--configfile", tmp_path / "small.yaml"
        )
    metrics = Project(tmp_path).table("reports/metrics").set_index(["condition", "system", "metric"])["estimate"]
    assert len(metrics) == 2 * (5 + 6 + 6)
    assert metrics["real_piano", "real", "bass_drums"] > 20 > metrics["real_piano", "passthrough", "bass_drums"]
    assert "<strong>synthetic</strong>" in (tmp_path / "results/reports/index.html").read_text()


@pytest.mark.slow
def test_two_values_of_a_setting_live_in_one_dag_and_share_what_they_can(project):
    (project.folder / "Snakefile").write_text(
        f'configfile: "config.yaml"\ninclude: "{REPOSITORY}/Snakefile"\n'
        "rule sweep:\n    input: [engine.target(JOIN_SEGMENTS, changes={'segments.bars': bars}) for bars in (1, 2)]\n"
    )
    before = project.cached()
    project.subprocess.snakemake("--cores", "2", "sweep")
    assert {folder.parts[-3] for folder in project.cached().keys() - before.keys()} == {"segments"}
    tables = [pd.read_parquet(path) for path in project.results.glob("cache/setup/*/*/segments.parquet")]
    # Six seconds at 240 beats a minute are six bars. With four to a segment, the last two are a segment too.
    assert sorted(table["segment"].nunique() for table in tables) == [2, 3, 6]
