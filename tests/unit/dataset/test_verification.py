"""`Dataset` and exports serve only the files that the workflow read or wrote."""

import json
import os

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import soundfile

from helpers.made_up_results import write_results
from piano2pop import Dataset
from piano2pop.config.schema import Ingest
from piano2pop.corpus.probe import probe
from piano2pop.corpus.song import Part
from piano2pop.dataset import folder, recordings
from piano2pop.dataset.export import write_export
from piano2pop.dataset.folder import Folder
from piano2pop.dataset.trainable import check_trainable
from piano2pop.errors import InputError
from piano2pop.notes.table import Notes
from piano2pop.store import stamps
from piano2pop.store.files import write_table

SOURCES = {"baseline": Notes.of([0], [1], [60], 64)}


@pytest.fixture
def results(tmp_path, config):
    for seed, name in enumerate(["a.wav", "b.wav"]):
        soundfile.write(tmp_path / name, np.random.default_rng(seed).uniform(-0.5, 0.5, 16000), 8000)
    return write_results(tmp_path / "results", config, SOURCES, 2, ["a.wav", "b.wav"], np.ones((50, 16)))


def read_items(directory, system="base", **options):
    return list(Dataset(directory, system, window_s=1, length=8, **options))


def zero_block(path, offset):
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(bytes(64))


def edit_manifest(results, name, edit):
    path = results / "manifests" / f"{name}.parquet"
    write_table(pa.Table.from_pandas(edit(pd.read_parquet(path)), preserve_index=False), path)


def test_swapped_songs_are_refused(results, tmp_path):
    for old, new in [("a.wav", "c.wav"), ("b.wav", "a.wav"), ("c.wav", "b.wav")]:
        (tmp_path / old).rename(tmp_path / new)
    with pytest.raises(InputError, match=r"[ab]\.wav has changed"):
        read_items(results, audio_rate=8000)
    with pytest.raises(InputError, match=r"a\.wav has changed"):
        write_export(Folder(results), tmp_path / "export", latents=False, audio_rate=8000)
    assert not (tmp_path / "export").exists()


def test_retagged_song_is_accepted(tmp_path, config):
    samples = np.random.default_rng(0).uniform(-0.5, 0.5, 16000)
    soundfile.write(tmp_path / "a.flac", samples, 8000)
    audio_digest = probe(tmp_path, [Part("a.flac")], Ingest(min_duration_s=1, max_duration_s=9))["audio"]
    results = write_results(tmp_path / "results", config, SOURCES, 2, ["a.flac"], audio=audio_digest)
    expected = read_items(results, audio_rate=8000)[0]["audio"]
    with soundfile.SoundFile(tmp_path / "a.flac", "w", 8000, 1) as file:
        file.title = "A new title"
        file.write(samples)
    assert read_items(results, audio_rate=8000)[0]["audio"].equal(expected)


@pytest.mark.parametrize("name", ["latents.npy", "baseline.parquet"])
def test_damaged_cache_file_is_named(results, name):
    zero_block(next(results.glob(f"cache/*/*/*/{name}")), 200)
    with pytest.raises(InputError, match=f"{name} is damaged"):
        read_items(results)


@pytest.mark.parametrize("kind", ["latents", "notes", "audio"])
def test_damaged_archive_member_is_named(results, tmp_path, kind):
    write_export(Folder(results), tmp_path / "export", latents=True, audio_rate=8000)
    zero_block(tmp_path / "export" / f"{kind}.zip", 300)
    with pytest.raises(InputError, match=f"{kind}.zip is damaged at {kind}/song-0"):
        read_items(tmp_path / "export", audio_rate=8000)


def test_file_is_hashed_once_and_again_after_modification(results, monkeypatch):
    hashed_paths, file_digest = [], folder.file_digest
    monkeypatch.setattr(stamps, "SETTLED_NS", 0)
    for module in (folder, recordings):
        monkeypatch.setattr(module, "file_digest", lambda path: hashed_paths.append(path) or file_digest(path))
    dataset = Dataset(results, "base", window_s=1, length=16, audio_rate=8000)
    list(dataset)
    assert len(hashed_paths) == len(set(hashed_paths)) == 6  # The notes, latents and audio of two songs.
    path = next(results.glob("cache/*/*/*/latents.npy"))
    zero_block(path, 200)
    os.utime(path, ns=(0, 0))
    with pytest.raises(InputError, match="is damaged"):
        list(dataset)


def override_vocals(results):
    overrides = json.dumps({"vocals.remove": False, "training.batch": 2})
    edit_manifest(
        results, "systems", lambda rows: rows.assign(overrides=np.where(rows.system == "rda", overrides, "{}"))
    )


def test_system_with_own_latents_gets_them_from_results_and_export(results, tmp_path, config):
    other = write_results(results / "other", config, SOURCES, 2, "ab", np.full((50, 16), 2))
    own_rows = pd.read_parquet(other / "manifests/latents.parquet").assign(overrides='{"vocals.remove": false}')
    own_rows["path"] = "other/" + own_rows["path"]
    override_vocals(results)
    edit_manifest(results, "latents", lambda rows: pd.concat([rows.assign(overrides="{}"), own_rows]))
    write_export(Folder(results), tmp_path / "export", latents=True, audio_rate=None)
    for directory in (results, tmp_path / "export"):
        assert [read_items(directory, system)[0]["latents"].mean() for system in ("base", "rda")] == [1, 2]


def test_shared_latents_never_replace_a_systems_own(results, tmp_path, config):
    write_export(Folder(results), tmp_path / "export", latents=True, audio_rate=None)
    for directory in (results, tmp_path / "export"):
        override_vocals(directory)
    with pytest.warns(UserWarning, match="2 songs lack them"):
        assert "latents" not in read_items(results, "rda")[0]
    with pytest.raises(InputError, match="2 songs have no latents"):
        write_export(Folder(results), tmp_path / "second", latents=True, audio_rate=None)
    with pytest.raises(InputError, match=r"systems.rda: .* no latents for its overrides"):
        check_trainable(
            config.model_copy(update={"export": tmp_path / "export", "systems": {"rda": config.systems["rda"]}})
        )
