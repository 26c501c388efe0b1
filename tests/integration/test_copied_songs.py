"""One recording with another intro, in the corpus, in the evaluation set, and in a pinned run."""

import numpy as np
import pytest
import soundfile

from helpers.audio import write_clip

RATE = 8000


def write_copy(original, path, intro_s):
    audio, _ = soundfile.read(original)
    intro, _ = soundfile.read(write_clip(path, 90 + intro_s, seconds=intro_s))
    soundfile.write(path, np.concatenate([intro, audio[RATE // 3 : -RATE]]) / 2, RATE)


@pytest.mark.slow
def test_a_copy_is_counted_once_and_never_evaluated_on(project):
    songs = project.folder / "songs"
    for number, name in enumerate(["trained", "held"]):
        write_copy(write_clip(songs / f"{name}.wav", 50 + number, seconds=20), songs / f"{name}2.wav", 3)
        write_copy(songs / f"{name}.wav", project.folder / f"{name}.wav", 2)
    (project.folder / "split.csv").write_text("song,split\ntrained.wav,train\nheld.wav,validation\n")
    (project.folder / "pairs.csv").write_text(
        "song,piano,aligned\ntrained.wav,trained.wav,y\nheld.wav,held.wav,y\nsongs/held.wav,songs/held.wav,y\n"
    )
    project.configure(split={"table": "split.csv"}, pairs={"table": "pairs.csv"}, systems={"base": None, "rda": None})
    before = project.weights()
    assert project.made_by("pairs", "train")["landmarks"] == 6  # Only the new audio.

    rows = project.table("manifests/songs").set_index("name")
    for name in ("trained", "held"):
        copy = rows.loc[f"{name}2.wav"]
        assert (copy["status"], copy["duplicate_of"]) == ("skipped", rows.loc[f"{name}.wav", "song_id"])
        assert copy["duplicate_offset_s"] == pytest.approx(1 / 3 - 3, abs=0.05)
    assert project.table("manifests/evaluation")["reason"].tolist() == [
        "in training: the corpus has it as trained.wav",
        "duplicate: its times do not fit held.wav, the copy of its song that is kept",
        "",
    ]

    for path in songs.glob("trained*.wav"):
        path.unlink()
    (run,) = project.weights().keys() - before.keys()
    (project.folder / "split.csv").write_text("song,split\nheld.wav,validation\n")
    project.configure(pin=dict([run.split("/")]))
    project.run("pairs")
    assert project.table("manifests/evaluation")["reason"][0] == "left out: a pinned run was trained on them"
