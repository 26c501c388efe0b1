"""A results folder with given notes, written without running the workflow."""

import json

import numpy as np
import pyarrow as pa

from piano2pop.audio.flac import write_flac
from piano2pop.corpus.scan import song_parts
from piano2pop.corpus.song import combine_file_digests
from piano2pop.dataset.folder import beats_name, manifest_path
from piano2pop.draws.fallback import draw_table
from piano2pop.draws.ratios import ratio_rows
from piano2pop.draws.segments import segment_table
from piano2pop.store.cache import Cache
from piano2pop.store.files import file_digest, write_table

SEGMENT_S = 8


def compute_files_digest(song_path):
    parts = song_parts(song_path.parent, song_path.name) if song_path.exists() else []
    return combine_file_digests(file_digest(song_path.parent / file) for file in {file for file, _, _ in parts})


def write_results(
    results, config, sources, duration_s, paths=("song.wav",), latents=None, instrumental=None, **columns
):
    """There is a training song for each of `paths`. Each has its own files, which all hold the same notes and latents.

    `instrumental` is (audio, sample rate), for songs whose vocals were removed. `columns` are values for songs.parquet.
    """
    cut = segment_table(sources, np.append(np.arange(0.0, duration_s, SEGMENT_S), duration_s), config.segments)
    beats_s = np.arange(0, duration_s, 0.5)

    def fill(folder):
        write_table(pa.table({"time_s": beats_s, "downbeat": beats_s % 2 == 0}), folder / "beats.parquet")
        for source, notes in sources.items():
            notes.write(folder / f"{source}.parquet")
        if instrumental:
            write_flac(folder / "instrumental.flac", *instrumental)
        if latents is not None:
            np.save(folder / "latents.npy", latents.astype(np.float16))

    rows, cuts = {"songs": [], "transcriptions": [], "latents": []}, []
    for number, path in enumerate(map(str, paths)):
        song_id = f"song-{number}"
        folder = Cache(results, "made_up").make(song_id, f"{number:032x}", fill).folder
        link = (results / beats_name(song_id)).parent
        link.parent.mkdir(exist_ok=True)
        link.symlink_to(folder)
        place = folder.relative_to(results)
        song = {"song_id": song_id, "audio": folder.name, "vocals_removed": bool(instrumental), "reason": ""} | columns
        described = {"path": path, "name": path.rpartition("/")[2], "split": "train", "status": "ok"}
        described["files_digest"] = compute_files_digest(results.parent / path)
        rows["songs"].append(described | {"duration_s": float(duration_s), "bars_from": "metronome"} | song)
        rows["latents"].append(song | {"model": "mel", "path": f"{place}/latents.npy"})
        rows["transcriptions"] += [{"song_id": song_id, "source": s, "path": f"{place}/{s}.parquet"} for s in sources]
        cuts.append(cut.add_column(0, "song_id", pa.repeat(song_id, len(cut))))
    if latents is None:
        del rows["latents"]

    segments, draws = pa.concat_tables(cuts), []
    settings = json.dumps(config.model_dump(mode="json", include={"edit_rates"}) | {"upstream": {}})
    rows |= {"ratios": [], "systems": []}
    for name, system in config.systems.items():
        if system.sources.keys() <= sources.keys():
            table = draw_table(segments, system)
            draws.append(table.add_column(0, "system", pa.repeat(name, len(table))))
            rows["ratios"] += ratio_rows(name, system, table, segments, config.edit_rates, segments["song_id"])
            rows["systems"].append({"system": name, "setup": "shared", "settings": settings, "overrides": "{}"})
    tables = {name: pa.Table.from_pylist(own) for name, own in rows.items()}
    for name, table in (tables | {"segments": segments, "draws": pa.concat_tables(draws)}).items():
        if name in ("segments", "transcriptions"):
            table = table.append_column("setup", pa.repeat("shared", len(table)))
        write_table(table, manifest_path(results, name))
    return results
