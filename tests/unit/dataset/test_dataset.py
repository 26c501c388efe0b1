"""`piano2pop.Dataset` and exports, on folders whose notes and audio are known."""

import os
import pickle
import subprocess
import sys
import zipfile
from collections import Counter

import av
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import soundfile
import torch
from torch.utils.data import DataLoader, DistributedSampler

from helpers.audio import encode, tones
from helpers.made_up_results import SEGMENT_S, write_results
from piano2pop import Dataset
from piano2pop.audio.decode import decode
from piano2pop.config.schema import EditRates, System
from piano2pop.corpus.song import combine_file_digests
from piano2pop.dataset.export import write_export
from piano2pop.dataset.folder import Folder
from piano2pop.dataset.trainable import check_trainable
from piano2pop.errors import InputError
from piano2pop.models.plugins import VARIABLE, use_plugins
from piano2pop.notes.roll import piano_roll
from piano2pop.notes.table import Notes
from piano2pop.store.files import file_digest, read_table, write_table

SOURCES = ["baseline", "full", "harmonic", "no_bass", "piano_bass"]
SPARSE = [[], ["piano_bass"], SOURCES[2:], SOURCES[1:]]  # In each segment, the sources that have too few notes.
CHORD = np.array([0, 2, 4, 19])  # This is a bass, a tension and two chord tones. The inner two can fold up.
RATE = 44100


@pytest.fixture(scope="module")
def marked(tmp_path_factory, config):
    """Three songs whose notes show what was drawn: source i has the bass 30 + i, and edits change all they can."""
    sources = {}
    for number, source in enumerate(SOURCES):
        seconds = [t for t in range(32) if t % SEGMENT_S == 0 or source not in SPARSE[t // SEGMENT_S]]
        start = np.repeat(seconds, len(CHORD))
        sources[source] = Notes.of(start, start + 0.5, 30 + number + np.resize(CHORD, len(start)), 64)
    both = System(sources=config.systems["fst"].sources, edits=config.systems["rda"].edits)
    always = EditRates(**dict.fromkeys(EditRates.model_fields, (1, 1)))
    config = config.model_copy(update={"systems": config.systems | {"both": both}, "edit_rates": always})
    latents = np.arange(800)[:, None] * [1, -1]  # Each frame holds its own number.
    return write_results(tmp_path_factory.mktemp("marked") / "results", config, sources, 32, "abc", latents)


def choices_heard(item):
    """By segment, the source and the edit, as the first chord in the window shows them."""
    start_s, pitch = item["notes"][:, 0].numpy() + item["start_s"], item["notes"][:, 2].numpy().astype(int)
    seconds, firsts, sizes = np.unique(np.rint(start_s), return_index=True, return_counts=True)
    heard = {}
    for second, first, size in zip(seconds.tolist(), firsts.tolist(), sizes.tolist(), strict=True):
        if (segment := int(second // SEGMENT_S)) not in heard:
            step = pitch[first + 1] - pitch[first] if size > 1 else 0
            heard[segment] = SOURCES[pitch[first] - 30], {0: "deletion", 2: "none", 14: "octave_folding"}[step]
    return heard


@pytest.mark.parametrize("items", [3000, pytest.param(100_000, marks=pytest.mark.system)])
def test_the_draws_agree_with_the_manifest_and_with_the_notes(marked, items):
    counts, totals = Counter(), Counter()
    for item in Dataset(marked, "both", window_s=10, length=items):
        said = {draw.segment: (draw.source, draw.edit) for draw in item["draws"]}
        assert choices_heard(item).items() <= said.items()
        counts.update((item["song_id"], *draw) for draw in item["draws"])
        totals.update((item["song_id"], segment) for segment in said)
    manifest = pd.read_parquet(marked / "manifests/draws.parquet").query("system == 'both'")
    assert len(manifest) == 3 * 4 * 15
    for row in manifest.itertuples():
        total = totals[row.song_id, row.segment]
        tolerance = 4 * np.sqrt(row.realized * (1 - row.realized) / total)
        share = counts[row.song_id, row.segment, row.source, row.edit] / total
        assert share == pytest.approx(row.realized, abs=tolerance)


def test_an_items_roll_notes_and_latents_are_of_one_window(marked):
    data = Dataset(marked.parent, window_s=4)
    assert len(data) == 3 * 32 // 4
    for item in data:
        assert item["latents"][:, 0].tolist() == list(round(25 * item["start_s"]) + np.arange(100))
        struck = {(round(25 * start), pitch) for start, _, pitch, _ in item["notes"].tolist() if start >= 0}
        assert {(frame, 21 + key) for key, frame in item["roll"][88:].nonzero().tolist()} == struck


def test_a_window_longer_than_its_song_is_padded(marked):
    item = Dataset(marked, window_s=40)[-1]
    assert (item["start_s"], item["frames"], item["roll"].shape) == (0, 800, (176, 1000))
    assert item["latents"][799:801, 0].tolist() == [799, 0]


def test_sparse_windows_are_drawn_again_if_asked(marked):
    def onsets(**options):
        return min((item["notes"][:, 0] >= 0).sum() for item in Dataset(marked, window_s=0.6, length=50, **options))

    assert (onsets(), onsets(min_onsets=4, redraws=30)) == (0, 4)


def places(loader):
    return [
        (song_id, float(start_s), tuple(draws))
        for batch in loader
        for song_id, start_s, draws in zip(batch["song_id"], batch["start_s"], batch["draws"], strict=True)
    ]


@pytest.mark.slow
def test_workers_change_nothing_and_each_epoch_and_seed_is_new(marked):
    data = Dataset(marked, length=8)
    alone = DataLoader(data, 4, collate_fn=data.collate)
    workers = DataLoader(data, 4, collate_fn=data.collate, num_workers=2, persistent_workers=True)
    seen = []
    for epoch in range(3):
        data.set_epoch(epoch)
        spawned = pickle.loads(pickle.dumps(data))  # This is how a worker that is not a fork gets its copy.
        seen += places(DataLoader(spawned, 4, collate_fn=data.collate))
        assert places(workers) == places(alone) == seen[-8:]
    seen += places(DataLoader(Dataset(marked, length=8, seed=1), collate_fn=Dataset.collate))
    assert len(set(seen)) == 32


def test_the_processes_of_ddp_share_an_epoch_between_them(marked):
    shares = []
    for rank in range(2):
        data = Dataset(marked, length=12)
        data.set_epoch(5)
        shares += places(DataLoader(data, 3, sampler=DistributedSampler(data, 2, rank), collate_fn=data.collate))
    assert sorted(shares) == sorted(places(DataLoader(data, collate_fn=data.collate)))


def test_a_batch_stacks_what_has_one_size(marked):
    batch = Dataset.collate(list(Dataset(marked, length=3)))
    shapes = {name: tuple(value.shape) for name, value in batch.items() if torch.is_tensor(value)}
    assert shapes == {"roll": (3, 176, 500), "latents": (3, 500, 2), "start_s": (3,), "frames": (3,)}
    assert [len(batch[name]) for name in ("notes", "song_id", "draws")] == [3, 3, 3]


def test_a_loop_that_forgets_set_epoch_is_warned(marked):
    data = Dataset(marked, length=2)
    with pytest.warns(UserWarning, match="set_epoch"):
        for _ in range(3):
            list(data)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"system": "pico"}, "Its systems are base, fst, rda, both"),
        ({"split": "test"}, "train, validation, evaluation"),
        ({"split": "validation"}, "no songs in the split validation"),
        ({"window_s": 0}, "at least one frame"),
        ({"length": 2.5}, "length is 2.5"),
        ({"seed": -1}, "seed is -1"),
        ({"audio_rate": 44.1}, "from 4000 to 192000 Hz"),
        ({"audio_rate": 8000}, "The audio of a is not at"),
    ],
)
def test_a_mistake_is_named_at_once(marked, options, message):
    with pytest.raises(InputError, match=message):
        Dataset(marked, **options)


def test_latents_of_audio_that_has_since_changed_are_not_given(tmp_path, config):
    results = write_results(tmp_path, config, {"baseline": Notes.of([0], [1], [60], 64)}, 8, "ab", np.ones((200, 2)))
    songs = read_table(results / "manifests/songs.parquet")
    changed = songs.drop_columns("audio").append_column("audio", [[songs["audio"][0].as_py(), "new"]])
    write_table(changed, results / "manifests/songs.parquet")
    with pytest.warns(UserWarning, match="1 songs lack them"):
        assert "latents" not in Dataset(results, "base")[0]


def test_a_system_reads_the_notes_of_its_own_setup(tmp_path, config):
    """The tables of two folders, with one note each, are joined as if rda had transcribed in another way."""
    for name, pitch in {"shared": 60, "rda": 61}.items():
        write_results(tmp_path / name, config, {"baseline": Notes.of([0], [1], [pitch], 64)}, 8)
    results = tmp_path / "shared"
    for name in ("segments", "transcriptions", "systems"):
        path = results / "manifests" / f"{name}.parquet"
        shared = pd.read_parquet(path)
        own = shared.assign(setup="rda")
        if name == "transcriptions":
            own["path"] = "../rda/" + own["path"]
        if name == "systems":
            shared, own = shared.query("system == 'base'"), own.query("system == 'rda'")
        write_table(pa.Table.from_pandas(pd.concat([shared, own], ignore_index=True)), path)
    write_export(Folder(results), tmp_path / "export", latents=False, audio_rate=None)
    for folder in (results, tmp_path / "export"):
        assert [Dataset(folder, system)[0]["notes"][:, 2].tolist() for system in ("base", "rda")] == [[60], [61]]


@pytest.mark.slow
def test_a_plug_in_edit_travels_with_an_export_and_runs_only_when_it_is_named(tmp_path, config, monkeypatch):
    code = "from piano2pop import plugin\n\n@plugin.edit\ndef first_only(notes, rng):\n    return notes[:1]\n"
    (tmp_path / "own_edit.py").write_text(code)
    config = config.model_copy(update={"systems": {"own": System(edits={"first_only": 1})}})
    results = write_results(tmp_path / "results", config, {"baseline": Notes.of([0, 1], [1, 2], [60, 62], 64)}, 8)
    monkeypatch.setenv(VARIABLE, "[]")
    use_plugins([tmp_path / "own_edit.py"])
    write_export(Folder(results), tmp_path / "export", latents=False, audio_rate=None)
    use_plugins([])
    (tmp_path / "own_edit.py").unlink()
    with pytest.raises(InputError, match="no edit 'first_only'"):
        Dataset(tmp_path / "export", "own")
    data = Dataset(tmp_path / "export", "own", plugins=tmp_path / "export/plugins/own_edit.py")
    use_plugins([])  # As in a forkserver that started earlier, or after another Dataset activated its plug-ins.
    (batch,) = DataLoader(data, collate_fn=data.collate, num_workers=1)
    assert batch["notes"][0][:, 2].tolist() == data[0]["notes"][:, 2].tolist() == [60]


def test_importing_the_package_loads_no_library():
    code = "import sys, piano2pop.cli; assert not {'numpy', 'torch', 'pyarrow'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.fixture(scope="module")
def bursts():
    """Twelve seconds of short tones at uneven times, and their notes."""
    start = np.cumsum(np.random.default_rng(0).uniform(0.3, 0.5, 28))
    audio, tone = np.zeros(12 * RATE, np.float32), tones([72], RATE, 0.1)
    for first in np.rint(start * RATE).astype(int):
        audio[first : first + len(tone)] = tone
    return np.stack([audio, audio]), Notes.of(start, start + 0.1, np.full(len(start), 72), 64)


def assert_in_time(data):
    """Each tone begins within 5 ms of its note, and in the frame of its onset in the roll or in the next."""
    for item in data:
        assert item["audio"].shape == (2, 2 * 16000)
        loud = np.flatnonzero(item["audio"].mean(0).abs() > 0.05) / 16000
        heard_s = loud[np.diff(loud, prepend=-1) > 0.1]
        heard_s, start_s = heard_s[heard_s > 0.11], item["notes"][:, 0].numpy()
        start_s = start_s[start_s > 0.11]
        assert len(heard_s) >= 3
        np.testing.assert_allclose(heard_s[:3], start_s[:3], atol=0.005)
        frames = np.flatnonzero(item["roll"][88:].any(0))
        assert all({frame, frame - 1} & set(frames) for frame in (25 * heard_s).astype(int))


def song_with_audio(folder, config, notes, path, **columns):
    audio, rate = decode(next(path.iterdir()) if path.is_dir() else path)
    return write_results(folder / "results", config, {"baseline": notes}, audio.shape[1] / rate, [path.name], **columns)


def windows(folder, **options):
    return Dataset(folder, "base", window_s=2, length=6, audio_rate=16000, **options)


@pytest.mark.parametrize(
    ("name", "codec"),
    [("a.mp3", "libmp3lame"), ("a.m4a", "aac"), ("a.webm", "libopus"), ("a.flac", "flac"), ("a.wav", "pcm_s16le")],
)
def test_the_audio_is_in_time_with_the_roll_and_no_song_is_decoded_whole(
    tmp_path, config, bursts, monkeypatch, name, codec
):
    results = song_with_audio(tmp_path, config, bursts[1], encode(tmp_path / name, bursts[0], RATE, codec))
    monkeypatch.delattr("piano2pop.audio.seek.decode")
    assert_in_time(windows(results))
    write_export(Folder(results), tmp_path / "export", latents=False, audio_rate=22050)
    assert_in_time(windows(tmp_path / "export"))


@pytest.mark.parametrize("name", ["a.mp3", "a.ogg"])
def test_a_variable_bit_rate_keeps_time(tmp_path, config, bursts, name):
    soundfile.write(tmp_path / name, bursts[0].T, RATE)
    assert_in_time(windows(song_with_audio(tmp_path, config, bursts[1], tmp_path / name)))


def test_a_gap_in_the_timestamps_does_not_move_the_audio(tmp_path, config, bursts):
    """The notes were made from the samples as they follow one another, whatever the timestamps say."""
    with av.open(tmp_path / "a.mka", "w") as file:
        stream = file.add_stream("pcm_f32le", rate=RATE, layout="stereo")
        for number, block in enumerate(np.split(bursts[0], 120, axis=1)):
            frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(block), "fltp", "stereo")
            frame.sample_rate, frame.pts = RATE, number * RATE // 10 + (RATE // 4 if number >= 10 else 0)
            file.mux(stream.encode(frame))
    assert_in_time(windows(song_with_audio(tmp_path, config, bursts[1], tmp_path / "a.mka")))


def test_inverted_channels_do_not_cancel(tmp_path, config, bursts):
    soundfile.write(tmp_path / "a.wav", bursts[0].T * [1, -1], RATE)
    assert_in_time(windows(song_with_audio(tmp_path, config, bursts[1], tmp_path / "a.wav")))


def test_a_songs_stems_are_added_up_without_its_vocals(tmp_path, config, bursts):
    (tmp_path / "song").mkdir()
    noise = np.random.default_rng(0).uniform(-0.3, 0.3, bursts[0].shape[1])
    for stem, audio in {"bass": bursts[0][0] + noise, "drums": -noise, "vocals": noise}.items():
        soundfile.write(tmp_path / "song" / f"{stem}.wav", audio, RATE)
    assert_in_time(windows(song_with_audio(tmp_path, config, bursts[1], tmp_path / "song")))


def test_a_song_whose_vocals_were_removed_gives_its_instrumental(tmp_path, config, bursts):
    results = write_results(tmp_path, config, {"baseline": bursts[1]}, 12, instrumental=(bursts[0], RATE))
    assert_in_time(windows(results))


def test_a_song_is_found_where_it_moved_and_refused_if_it_changed(tmp_path, config, bursts):
    moved = tmp_path / "moved" / os.fsdecode(b"caf\xe9.wav")
    moved.parent.mkdir()
    soundfile.write(os.fsencode(moved), bursts[0].T, RATE)
    columns = {"files_digest": combine_file_digests([file_digest(moved)])}
    results = write_results(
        tmp_path / "results", config, {"baseline": bursts[1]}, 12, [r"songs/caf\xe9.wav"], **columns
    )
    assert_in_time(windows(results, corpus=moved.parent))
    soundfile.write(tmp_path / "shorter.wav", bursts[0].T[RATE:], RATE)
    with pytest.raises(InputError, match="has changed since"):
        windows(write_results(tmp_path / "other", config, {"baseline": bursts[1]}, 12, ["shorter.wav"]))[0]


def test_an_export_keeps_audio_beyond_full_scale(tmp_path, config, bursts):
    soundfile.write(tmp_path / "a.wav", 8 * bursts[0].T, RATE, "FLOAT")
    results = song_with_audio(tmp_path, config, bursts[1], tmp_path / "a.wav")
    write_export(Folder(results), tmp_path / "export", latents=False, audio_rate=16000)
    exported, original = windows(tmp_path / "export")[0]["audio"], windows(results)[0]["audio"]
    assert original.max() > 2
    torch.testing.assert_close(exported, original, atol=1e-3, rtol=0)


@pytest.fixture
def export(marked, tmp_path):
    write_export(Folder(marked), tmp_path / "export", latents=True, audio_rate=None)
    return tmp_path / "export"


def test_an_export_gives_the_same_items_and_opens_with_ordinary_tools(marked, export):
    for ours, theirs in zip(Dataset(marked, "both"), Dataset(export, "both"), strict=True):
        assert ours.keys() == theirs.keys()
        assert all(torch.equal(v, theirs[k]) if torch.is_tensor(v) else v == theirs[k] for k, v in ours.items())
    row = pd.read_parquet(export / "manifests/transcriptions.parquet").iloc[0]
    with zipfile.ZipFile(export / "notes.zip") as archive:
        notes = Notes.of(**pd.read_parquet(archive.open(row["path"])))
    assert torch.equal(Dataset(export, "base", window_s=32)[0]["roll"], torch.from_numpy(piano_roll(notes, 800)))
    assert "| train | 3 | 1.6 |" in (export / "README.md").read_text()
    with pytest.raises(InputError, match="holds no audio"):
        Dataset(export, audio_rate=8000)


def test_an_export_never_replaces_a_file_and_leaves_nothing_when_it_fails(tmp_path, config):
    results = write_results(tmp_path / "results", config, {"baseline": Notes.of([0], [1], [60], 64)}, 8)
    with pytest.raises(InputError, match="not an empty folder"):
        write_export(Folder(results), tmp_path, False, None)
    with pytest.raises(InputError, match="Run the target `latents`"):
        write_export(Folder(results), tmp_path / "export", True, None)
    next(results.glob("cache/*/*/*/baseline.parquet")).write_text("edited")
    with pytest.raises(InputError, match="damaged or edited"):
        write_export(Folder(results), tmp_path / "export", False, None)
    assert list(tmp_path.iterdir()) == [results]


def test_planning_from_an_export_lists_no_archive(export, config, monkeypatch):
    monkeypatch.delattr(zipfile, "ZipFile")
    with pytest.raises(InputError, match="pico: it draws cover"):
        check_trainable(config.model_copy(update={"export": export}))


def test_rows_of_latents_are_numpys_up_to_and_past_the_end(export):
    name = "latents/song-0.npy"
    whole = np.load(export / "latents.zip")[name]
    for first in (0, 7, len(whole) - 3, len(whole) + 1):
        np.testing.assert_array_equal(Folder(export).rows(name, first, 10), whole[first : first + 10], strict=True)


def test_a_bad_copy_of_an_export_is_named(export):
    whole, name = (export / "latents.zip").read_bytes(), "latents/song-0.npy"
    (export / "latents.zip").write_bytes(whole[:500] + bytes(8) + whole[508:])
    with pytest.raises(InputError, match=f"is damaged at {name}"):
        Folder(export).read(name)
    (export / "latents.zip").write_bytes(whole[:-100])
    with pytest.raises(InputError, match="cut short"):
        Dataset(export)
    (export / "latents.zip").unlink()
    with pytest.raises(InputError, match="Copy the whole export again"):
        Dataset(export)[0]
