"""Assigns each song to a split, so that songs which share audio are never in different splits."""

from collections.abc import Collection, Mapping

from scipy.cluster.hierarchy import DisjointSet

from piano2pop.config.schema import Split
from piano2pop.corpus.copies import Copy, Links
from piano2pop.corpus.song import Ingested
from piano2pop.corpus.split import split_songs


def assign_splits(
    songs: Mapping[str, Ingested],
    kept_ids: Collection[str],
    links: Links,
    artists: Mapping[str, str],
    fixed_splits: Mapping[str, str],
    settings: Split,
) -> dict[str, str]:
    """Return the split of each of `kept_ids`: train, validation, or evaluation for a song outside the corpus.

    `songs` and `links` include skipped songs, which can connect two kept ones. `artists` and `fixed_splits` are keyed
    by song name. A connected component that `fixed_splits` assigns to both splits is assigned to train.
    """
    corpus = {song_id: songs[song_id] for song_id in kept_ids if not songs[song_id].outside}
    keys = {song_id: artists.get(song.name, song.audio) for song_id, song in corpus.items()}
    components, first_with_key = DisjointSet(songs), dict[str, str]()
    for song_id, key in keys.items():
        components.merge(song_id, first_with_key.setdefault(key, song_id))
    for song_id, linked in links.items():
        for other_id in linked:
            if not (songs[song_id].outside or songs[other_id].outside):  # An evaluation set never changes the split.
                components.merge(song_id, other_id)

    # A component is hashed by its lowest key, so a song without links is hashed by its own.
    group_keys, group_splits = dict[str, str](), dict[str, str]()
    for song_id in sorted(corpus, key=keys.__getitem__):
        root = components[song_id]
        group_keys.setdefault(root, keys[song_id])
        if (split := fixed_splits.get(corpus[song_id].name)) and group_splits.get(root) != "train":
            group_splits[root] = split
    roots = [components[song_id] for song_id in corpus]
    splits = split_songs([group_keys[root] for root in roots], [group_splits.get(root) for root in roots], settings)
    return dict.fromkeys(kept_ids, "evaluation") | dict(zip(corpus, splits, strict=True))


def find_leaked_evaluation_songs(splits: Mapping[str, str], links: Links) -> dict[str, Copy]:
    """Return each evaluation song that shares audio with a training song, as a copy of that song."""
    return {
        song_id: Copy(other_id, overlap.offset_s)
        for song_id, split in splits.items()
        if split == "evaluation"
        for other_id, overlap in links[song_id].items()
        if splits.get(other_id) == "train"
    }
