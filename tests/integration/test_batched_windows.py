"""Generating and measuring as on a GPU. The GPU here is only a name, and the offline preset falls back to the CPU."""

import shutil
import uuid

import numpy as np
import pytest
import soundfile

from piano2pop.analysis.precision import agreement_db


def test_windows_that_are_sampled_across_songs_equal_those_of_each_song_alone(project, finished, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", f"GPU-{uuid.uuid4()}")
    project.configure(systems={"fst": None, "rda": None})
    for stage in ("references", "generate"):
        shutil.rmtree(project.results / "cache" / stage)
    made = project.made_by("generate")
    assert made.keys() == {"references", "generate"}
    assert made["generate"] > 1
    paths = [path for song in project.results.glob("generated/base/*/*") for path in song.glob("*.flac")]
    assert len(paths) == 2 * made["generate"]
    for path in paths:
        alone, batched = (
            soundfile.read(own.results / path.relative_to(project.results))[0] for own in (finished, project)
        )
        assert agreement_db(alone, batched) > 40


@pytest.mark.slow
def test_separating_the_middle_of_each_window_changes_only_the_stem_shares(project, finished):
    project.configure(systems={"fst": None, "rda": None}, windows={"separated_s": 2})
    assert project.made_by("results/measures/base.parquet").keys() == {"measure"}
    whole, middle = (own.table("measures/base") for own in (finished, project))
    assert np.array_equal(np.stack(whole["production"]), np.stack(middle["production"]))
    assert middle["bass"].tolist() != whole["bass"].tolist()
    assert middle["bass"].mean() == pytest.approx(whole["bass"].mean(), abs=2)
