"""A user's folder, and the commands that they run in it."""

import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import yaml
from snakemake.utils import update_config

from helpers import in_process
from helpers.audio import write_clip

REPOSITORY = Path(__file__).parents[2]
CHEAP = {
    "corpus": "songs",
    "preset": "offline",
    "self_check": False,
    "shards": 1,
    "separation": {"model": "helpers.cheap_separator"},
    "transcription": {"model": "helpers.cheap_transcriber"},
    "beats": {"model": "helpers.cheap_beats"},
    "systems": {"pico": None},
    "arranger": {"width": 16, "layers": 1, "heads": 2, "encoder_width": 8},
    "training": {"steps": 4, "batch": 2, "warmup_steps": 1},
    "validation": {"windows": 2},
    "samples": {"windows": 0},
    "sampling": {"steps": 2},
    "windows": {"per_song": 2, "length_s": 4},
    "listening": {"windows": 2},
    "bootstrap": {"draws": 100},
}
# The smallest demo that reaches a report on the real offline models.
SMALL_DEMO = yaml.safe_dump(
    {name: CHEAP[name] for name in ("arranger", "training", "validation", "sampling", "bootstrap")}
    | {"demo": {"songs": 3, "held_out": 2, "bars": 4}, "windows": {"per_song": 1, "length_s": 4}}
    | {"systems": {"base": None, "rda": None, "fst": None}}
)
BY_SONG = {"ingest", "separate", "transcribe", "beats", "lead_sheets", "cover", "segments", "latents", "midi"}
BY_SONG |= {"pairs", "references", "generate", "measure", "clips", "originals", "compare", "performances"}
BY_SONG |= {"landmarks", "source"}
COSTLY = ("ingest", "separate", "transcribe", "track_beats", "cut_segments", "encode_latents", "reference_windows")


def costly(jobs):
    return {job for job in jobs if job in COSTLY or job.startswith(("train_system", "generate_windows", "measure"))}


@dataclass
class Project:
    """Runs its commands in the test's process. helpers/in_process.py says what that replaces."""

    folder: Path
    checkout: Path = REPOSITORY

    @classmethod
    def create(cls, folder, songs=6, **settings):
        project = cls(folder)
        for number in range(songs):
            write_clip(folder / "songs" / f"song {number}.wav", number)
        (folder / "config.yaml").write_text(yaml.safe_dump(CHEAP))
        project.configure(**settings)
        return project

    @property
    def results(self):
        return self.folder / "results"

    @property
    def environment(self):
        folders = [self.checkout / "workflow_scripts", REPOSITORY / "tests"]
        return os.environ | {"PYTHONPATH": os.pathsep.join(map(str, folders))}

    @property
    def subprocess(self):
        """The same directory, with commands that start as a user's do."""
        return SubprocessProject(self.folder, self.checkout)

    def copy(self, folder):
        shutil.copytree(self.folder, folder, symlinks=True)
        return Project(folder)

    def own_checkout(self, folder):
        """A fresh copy of the code, with new file times, that a test may edit."""
        for name in ("workflow_scripts", "rules", "presets", "profiles", "envs"):
            shutil.copytree(REPOSITORY / name, folder / name, copy_function=shutil.copy)
        for name in ("Snakefile", "config.yaml"):
            shutil.copy(REPOSITORY / name, folder)
        self.checkout = folder
        return folder / "workflow_scripts" / "piano2pop"

    def configure(self, **settings):
        values = yaml.safe_load((self.folder / "config.yaml").read_text())
        update_config(values, settings)
        (self.folder / "config.yaml").write_text(yaml.safe_dump(values))

    def argv(self, *arguments):
        return [Path(sys.executable).with_name("piano2pop"), *arguments]

    def command(self, *arguments, fails=False):
        return check_status(*in_process.run_command(self, arguments), fails)

    def run(self, *arguments, **options):
        return self.command("run", *arguments, **options)

    def planned(self, *arguments):
        """The jobs of a dry run, as `rule` or `rule:variant`. Those that only publish are not listed."""
        jobs, variant = self._get_planned_jobs(arguments), r"^(?!all\b)[a-z]\w*"
        return {":".join([rule, *re.findall(variant, part)]) for rule, part in jobs if rule != "publish"}

    def _get_planned_jobs(self, arguments):
        return in_process.get_planned_jobs(self, arguments)

    def cached(self):
        """Each finished entry of the cache that is of one song or window, and when it was made."""
        paths = self.results.glob("cache/*/??/[!.]*/entry.json")
        return {path.parent: path.stat().st_mtime_ns for path in paths if path.parts[-4] in BY_SONG}

    def made_by(self, *arguments):
        """Runs the workflow, and counts the entries that each stage made."""
        before = self.cached()
        self.run(*arguments)
        stages = [folder.parts[-3] for folder, _ in self.cached().items() - before.items()]
        return {stage: stages.count(stage) for stage in stages}

    def job_logs(self, stage):
        return set(self.results.glob(f"logs/{stage}/*.log"))

    def set_aside(self):
        """The files that were set aside, by the place that they had under results/."""
        paths = [path for path in self.results.glob("set_aside/*/**/*") if path.is_file()]
        return {"/".join(path.relative_to(self.results).parts[2:]): path.read_bytes() for path in paths}

    def table(self, name):
        return pd.read_parquet(self.results / f"{name}.parquet")

    def manifests(self):
        """Those of the target `manifests`."""
        paths = (self.results / "manifests").glob("*.parquet")
        return {path.name: path.read_bytes() for path in paths if path.stem not in ("evaluation", "latents")}

    def weights(self):
        paths = self.results.glob("runs/*/*/weights.safetensors")
        return {f"{path.parts[-3]}/{path.parts[-2]}": path.read_bytes() for path in paths}


class SubprocessProject(Project):
    """Starts each command as a user does, so a run uses Snakemake and a new process for each job."""

    def command(self, *arguments, **options):
        return self._call(self.argv(*arguments), **options)

    def snakemake(self, *arguments, **options):
        return self._call([sys.executable, "-m", "snakemake", *arguments], **options)

    def _call(self, command, fails=False, **options):
        done = subprocess.run(command, cwd=self.folder, env=self.environment, capture_output=True, text=True, **options)
        return check_status(done.returncode, done.stdout + done.stderr, fails)

    def _get_planned_jobs(self, arguments):
        jobs = re.findall(r"^(?:local)?rule (\w+):\n((?:    .*\n)+)", self.run(*arguments, "--dry-run"), re.MULTILINE)
        return [(rule, "".join(re.findall(r"wildcards: .*part=([\w.-]+)", lines))) for rule, lines in jobs]


def check_status(status, output, fails):
    assert bool(status) == fails, output[-6000:]
    return output
