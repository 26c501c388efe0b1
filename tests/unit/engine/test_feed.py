import threading
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from piano2pop.corpus.listing import into_shards
from piano2pop.engine import threads
from piano2pop.engine.feed import feed, groups_of
from piano2pop.engine.job import Batch, Task
from piano2pop.models.turns import shared_model


def songs(count):
    return groups_of([Task(str(number), str(number), None) for number in range(count)])


@settings(max_examples=30)
@given(st.lists(st.sampled_from([10, 230, 301, 1200]), min_size=1, max_size=12), st.integers(1, 6))
def test_each_song_is_made_once_and_the_audio_in_flight_is_bounded(durations_s, places):
    in_flight, seen, made = [], [], []

    def make(group):
        duration_s = durations_s[int(group[0].song_id)]
        in_flight.append(duration_s)
        seen.append(list(in_flight))
        time.sleep(0.001)
        in_flight.remove(duration_s)
        made.append(int(group[0].song_id))

    feed(songs(len(durations_s)), make, places, {str(number): own for number, own in enumerate(durations_s)})
    assert sorted(made) == list(range(len(durations_s)))
    assert all(len(own) <= places and (len(own) == 1 or sum(own) <= 300 * places) for own in seen)


def test_every_place_is_used():
    together = threading.Barrier(4, timeout=30)
    met = []
    feed(songs(8), lambda group: met.append(together.wait()), 4, {})
    assert sorted(met) == [0, 0, 1, 1, 2, 2, 3, 3]


def test_after_a_failure_the_songs_in_flight_finish_and_no_other_begins():
    together, made = threading.Barrier(3, timeout=30), []

    def make(group):
        together.wait()
        if group[0].song_id == "1":
            raise IndexError("no such frame")
        time.sleep(0.3)
        made.append(group[0].song_id)

    with pytest.raises(IndexError):
        feed(songs(9), make, 3, {})
    assert sorted(made) == ["0", "2"]


def test_two_batches_in_flight_keep_their_own_results():
    together, written = threading.Barrier(2, timeout=30), {}
    batch = Batch(3, lambda items: [item**2 for item in items])
    tasks = [batch.task(str(item), str(item), item, lambda result, folder: result) for item in range(6)]

    def make(group):
        batch.prepare([task.key for task in group])
        together.wait()
        written.update({int(task.key): task.make(None) for task in group})

    feed(groups_of(tasks), make, 4, {})
    assert written == {0: 0, 1: 1, 2: 4, 3: 9, 4: 16, 5: 25}


def test_a_shared_model_is_loaded_once_and_never_run_by_two_threads():
    busy, loads = threading.Lock(), []

    class Model:
        rate = 8000

        def __init__(self):
            loads.append(self)
            time.sleep(0.02)

        def __call__(self, number):
            assert busy.acquire(blocking=False)
            time.sleep(0.002)
            busy.release()
            return number

        def blocks(self, number):
            yield self(number)
            yield self(-number)

    model = shared_model(Model)
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda number: [model().rate, model()(number), *model().blocks(number)], range(8)))
    assert results == [[8000, number, number, -number] for number in range(8)]
    assert len(loads) == 1


@pytest.mark.parametrize(
    ("cores", "gpus", "memory_gib", "due", "asked", "expected"),
    [
        (2, 0, 16, 2, 1, 1),
        (16, 0, 64, 64, 1, 1),  # Sixteen jobs side by side.
        (16, 0, 16, 64, 1, 4),  # Memory holds only four.
        (16, 0, 64, 1, 1, 8),
        (2, 1, 16, 64, 1, 2),
        (16, 1, 64, 64, 1, 12),
        (16, 4, 64, 64, 1, 3),  # Each GPU has a job, and four cores are left.
        (4, 8, 64, 64, 1, 1),
        (64, 8, 512, 4, 4, 24),  # Two runs train at once, on four GPUs each.
        (16, 4, 64, 64, 0, 1),
    ],
)
def test_the_threads_of_a_local_job(monkeypatch, cores, gpus, memory_gib, due, asked, expected):
    monkeypatch.setattr(threads, "_gpu_count", lambda: gpus)
    monkeypatch.setattr(threads, "_memory_bytes", lambda: memory_gib << 30)
    job = SimpleNamespace(gpus=asked, stage=SimpleNamespace(per_shard=True))
    assert threads.threads_for(job, due, cores) == expected


@pytest.mark.parametrize(("count", "shards"), [(40, 2), (300, 8), (1000, 16), (2500, 16), (9000, 64)])
def test_a_corpus_of_a_few_hundred_songs_has_a_shard_for_each_of_eight_gpus(count, shards):
    assert len(into_shards({f"song-{number:x}": None for number in range(count)}, None)) == shards


@pytest.mark.parametrize("song_count", [4, 9, 128])
def test_the_two_shards_of_a_small_corpus_are_balanced_unless_shards_is_set(song_count):
    listing = {f"song-{2 * number:x}": number for number in range(song_count)}  # All hash to the first shard.
    first, second = into_shards(listing, None).values()
    assert (len(first), len(second)) == ((song_count + 1) // 2, song_count // 2)
    assert first | second == listing
    assert into_shards(listing, 2) == {"1of2": listing}
