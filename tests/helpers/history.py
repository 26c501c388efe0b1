"""A user who changes settings and songs, kills runs, touches and copies folders, and keeps files among the results."""

import os
import random
import shutil
import time

from helpers.audio import write_clip
from helpers.killing import kill_when
from helpers.project import Project

SETTINGS = [
    lambda rng: {"segments": {"bars": rng.choice([2, 4])}},
    lambda rng: {"segments": {"min_notes": rng.choice([8, 24])}},
    lambda rng: {"transcription": {"gate_db": rng.choice([-40, -30])}},
    lambda rng: {"split": {"min_validation": rng.choice([1, 10])}},
    lambda rng: {"shards": rng.choice([1, 2])},
    lambda rng: {"keep_stems": rng.choice([True, False])},
]
PLACES = ["mine.txt", "manifests/mine.txt", "manifests/songs.parquet", "stems/mine.txt", "notes/mine/notes.txt"]


class History:
    def __init__(self, folder, seed):
        self.root, self.rng, self.planted = folder, random.Random(seed), []
        self.project = Project.create(folder / "0", songs=4, systems={"base": None, "rda": None})

    def change_a_setting(self):
        self.project.configure(**self.rng.choice(SETTINGS)(self.rng))

    def change_a_song(self):
        songs = sorted((self.project.folder / "songs").iterdir())
        path, number = self.rng.choice(songs), self.rng.randrange(10, 1000)
        how = self.rng.choice(["add", "replace", "rename", "remove"])
        if how == "replace":  # Its size and its time stay the same.
            before = path.stat()
            os.utime(write_clip(path, number), ns=(before.st_atime_ns, before.st_mtime_ns))
        elif how == "rename":
            path.rename(path.with_stem(f"renamed {number}"))
        elif how == "remove" and len(songs) > 3:
            path.unlink()
        else:
            write_clip(path.with_stem(f"added {number}"), number)

    def touch_files(self):
        for path in sorted(self.project.folder.rglob("*")):
            if not path.is_symlink():
                os.utime(path, (0, time.time() + self.rng.choice([-3600, 0, 3600])))

    def copy_the_folder(self):
        """As `cp -r` does, with new times."""
        copy = self.root / str(len(list(self.root.iterdir())))
        shutil.copytree(self.project.folder, copy, symlinks=True, copy_function=shutil.copy)
        self.project = Project(copy)

    def plant_a_file(self):
        inside = [path / "mine.txt" for path in sorted(self.project.results.glob("notes/*")) if path.is_symlink()]
        path = self.rng.choice([*(self.project.results / place for place in PLACES), *inside[:2]])
        path.parent.mkdir(parents=True, exist_ok=True)
        if not (path.exists() and path.read_bytes() in self.planted):
            self.planted.append(f"The user's file number {len(self.planted)}".encode())
            path.write_bytes(self.planted[-1])

    def start_and_kill(self):
        def jobs_started():
            return {(path, path.stat().st_mtime_ns) for path in self.project.results.glob("logs/*/*.log")}

        def is_time():
            try:
                return len(jobs_started() - before) >= count
            except FileNotFoundError:  # Snakemake removes a log as its job starts.
                return False

        before, count = jobs_started(), self.rng.randrange(1, 9)
        kill_when(self.project, is_time, "manifests")

    def run_and_prune(self):
        self.project.subprocess.run("manifests")
        self.project.command("prune", "--delete", "--forget", "earlier")


def assert_ends_as_a_clean_run(folder, seed, steps):
    history = History(folder, seed)
    history.project.subprocess.run("manifests")
    actions = [history.change_a_setting, history.change_a_song, history.plant_a_file, history.start_and_kill] * 2
    actions += [history.touch_files, history.copy_the_folder, history.run_and_prune]
    for action in history.rng.sample(actions * (1 + steps // len(actions)), steps):
        action()
    project = history.project
    project.subprocess.run("manifests")

    clean = Project(folder / "clean")
    shutil.copytree(project.folder, clean.folder, ignore=shutil.ignore_patterns("results", ".snakemake"))
    clean.run("manifests")
    assert len(clean.manifests()) == 6
    assert project.manifests() == clean.manifests()
    alive = {path.read_bytes() for path in project.results.rglob("*") if path.is_file()}
    assert [text for text in history.planted if text not in alive] == []
    assert project.subprocess.planned("manifests") == set()
