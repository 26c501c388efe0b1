import gc
import json
import re

import av
import av.logging
import numpy as np
import pandas as pd
import pytest

from piano2pop.audio.mp3 import listening_copy
from piano2pop.errors import InputError
from piano2pop.evaluation.opinions import opinion_score, read_ratings
from piano2pop.report.study import in_turns
from piano2pop.store.files import write_json


def ebur128(path):
    """FFmpeg's own decoder and meter: integrated loudness, and true peak."""
    with av.open(str(path)) as file:
        graph = av.filter.Graph()
        meter = graph.add("ebur128", "peak=true:metadata=1")
        graph.link_nodes(graph.add_abuffer(template=file.streams.audio[0]), meter, graph.add("abuffersink")).configure()
        av.logging.set_level(av.logging.INFO)
        with av.logging.Capture() as lines:
            for frame in [*file.decode(audio=0), None]:
                graph.push(frame)
                try:
                    while True:
                        graph.pull()
                except av.BlockingIOError, av.EOFError:
                    pass
            del graph, meter
            gc.collect()
        av.logging.set_level(None)
    summary = "".join(line for _, _, line in lines)
    return [float(re.search(rf"{name}:\s+(\S+)", summary)[1]) for name in ("I", "Peak")]


@pytest.mark.parametrize("kind", ["band", "quiet mono at 22 kHz", "clipped", "bright", "spiky"])
def test_ffmpeg_finds_the_encoded_file_at_the_target_and_under_the_ceiling(band, tmp_path, kind):
    noise = np.random.default_rng(0).standard_normal(band.shape, np.float32)
    audio, rate = {
        "band": (band, 44100),
        "quiet mono at 22 kHz": (band[0, ::2] / 100, 22050),
        "clipped": (np.clip(30 * band, -1, 1), 44100),
        "bright": (np.diff(noise), 44100),
        "spiky": (band + noise * 3 * band.std() * (np.arange(band.shape[1]) % 44100 < 200), 44100),
    }[kind]
    copy = listening_copy(audio, rate)
    (tmp_path / "a.mp3").write_bytes(copy.mp3)
    lufs, peak = ebur128(tmp_path / "a.mp3")
    assert lufs == pytest.approx(-16, abs=0.3) and copy.lufs == pytest.approx(lufs, abs=0.2)
    assert peak <= -1


def test_what_no_limiter_can_bring_to_the_target_stays_under_the_ceiling_and_says_its_level(tmp_path):
    clicks = np.random.default_rng(0).standard_normal(220500, np.float32) * (np.arange(220500) % 44100 < 50)
    copy = listening_copy(clicks, 44100)
    (tmp_path / "a.mp3").write_bytes(copy.mp3)
    lufs, peak = ebur128(tmp_path / "a.mp3")
    assert (copy.lufs, peak <= -1, lufs < -17) == (pytest.approx(lufs, abs=0.3), True, True)


def test_silence_is_left_as_it_is():
    assert listening_copy(np.zeros(44100, np.float32), 44100).lufs is None


def test_an_opinion_score_covers_its_truth_when_both_listeners_and_songs_differ():
    rng, hits = np.random.default_rng(0), []
    listener, song = np.divmod(np.arange(12 * 6), 6)
    for _ in range(300):
        rating = 3 + rng.normal(0, 0.5, 12)[listener] + rng.normal(0, 0.5, 6)[song] + rng.normal(0, 0.7, 72)
        score = opinion_score(
            pd.DataFrame({"listener": listener, "song_id": song, "rating": rating.round().clip(1, 5)})
        )
        hits.append(score["ci_low"] < 3 < score["ci_high"])
    assert 0.92 <= np.mean(hits) <= 0.98


def test_a_listeners_last_file_counts_and_a_stray_one_is_named(tmp_path):
    study, covers = "0123456789ab", "c0123456789a"
    key = {"clips": {"c": {"system": "fst", "song_id": "s"}}, "scales": {"OVL": ""}}  # As the first release wrote it.
    write_json(key, tmp_path / f"{study}.json")
    write_json(key | {"reference": "song"}, tmp_path / f"{covers}.json")

    def saved(name, **changes):
        answers = {"piano2pop.format": 1, "study": study, "listener": "a", "saved": "2", "ratings": {"c": {"OVL": 4}}}
        (tmp_path / name).write_text(json.dumps(answers | changes), encoding="utf-8-sig")
        return tmp_path / name

    files = [saved("new"), saved("old", saved="1", ratings={"c": {"OVL": 1}}), saved("b", listener="b")]
    assert read_ratings(files, tmp_path)["rating"].tolist() == [4, 4]
    with pytest.raises(InputError, match=r"cover_study\.answers: .* reference is the piano"):
        read_ratings(files, tmp_path, "song")
    for changes, message in [
        ({"ratings": {"c": {"OVL": 6}}}, "not a file of answers"),
        ({"ratings": {"d": {"OVL": 1}}}, "its study does not have"),
        ({"study": "ba9876543210"}, "was not made here"),
        ({"study": covers}, "study.answers: .* reference is the song. Give its folder as cover_study.answers"),
        ({"ratings": {}}, "no file there holds a rating"),
    ]:
        with pytest.raises(InputError, match=message):
            read_ratings([saved("stray", **changes)], tmp_path)


def test_groups_take_turns_and_keep_their_order():
    assert in_turns(["a1", "a2", "a3", "b1", "c1", "c2"], lambda item: item[0]) == ["a1", "b1", "c1", "a2", "c2", "a3"]
