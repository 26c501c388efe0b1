"""Lists the songs in a folder tree without opening them. It runs before every workflow, so it must be quick."""

import hashlib
import os
import re
import unicodedata
from collections.abc import Collection, Iterator, Set
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from piano2pop.errors import InputError

AUDIO_SUFFIXES = frozenset(
    {"aac", "aif", "aifc", "aiff", "ape", "caf", "flac", "m4a", "mka", "mkv", "mov", "mp3", "mp4", "oga", "ogg"}
    | {"opus", "w64", "wav", "webm", "wma", "wv"}
    | {"3ga", "3gp", "bwf", "m4b", "m4v", "mp2", "mpga", "qta", "wave", "weba"}
)
PLAIN_MIDI_SUFFIXES = frozenset({"mid", "midi"})
MIDI_SUFFIXES = PLAIN_MIDI_SUFFIXES | {"kar", "rmi", "rmid", "smf"}
MUSDB_STREAMS = {"drums": 1, "bass": 2, "other": 3}  # Stream 0 is the mixture, and 4 the vocals.
STEM_NAMES = {"drums": "drums", "percussion": "drums", "bass": "bass", "guitar": "guitar", "piano": "piano"}
NAMED_STEMS = {"drums", "bass", "other", "guitar", "piano"}
# A song without its vocals, as Demucs (`--two-stems`), Spleeter and others name it. The first that is there is taken.
INSTRUMENTALS = ("no_vocals", "minus_vocals", "accompaniment", "instrumental")
REMAINDERS = {f"{prefix}_{stem}": stem for stem in sorted(NAMED_STEMS) for prefix in ("no", "minus")}
NOT_STEMS = {"vocals", "mixture", "linear_mixture", *INSTRUMENTALS, *REMAINDERS}
MARK_OF_RESULTS = "recipes/accepted.json"  # Every results folder has this file.
POP909_LABELS = ("beat_midi.txt", "chord_midi.txt")

Parts = list[tuple[str, int, str]]


class Folder(NamedTuple):
    prefix: str  # relative to the root, ending in a slash unless it is the root
    files: list[str]
    folders: list[str]


def song_id(name: str) -> str:
    """A song's id is readable, safe in a path, and distinct for distinct paths."""
    slug = re.sub(r"\W+", "-", comparable(without_suffix(name))).strip("-")
    short = slug.encode()[-80:].decode(errors="ignore").strip("-")
    return f"{short or 'song'}-{hashlib.sha256(os.fsencode(name)).hexdigest()[:10]}"


def comparable(name: str) -> str:
    """Names as typed in a table, or copied from another system, match the files on disk."""
    return unicodedata.normalize("NFC", name).replace("\\", "/").strip().removeprefix("./").casefold()


def printable(name: str) -> str:
    """A file name that is not valid UTF-8 has its odd bytes spelled out."""
    return os.fsencode(name).decode(errors="backslashreplace")


def _suffix(name: str) -> str:
    return name.rpartition(".")[2].lower() if "." in name else ""


def without_suffix(name: str) -> str:
    return name.rpartition(".")[0] if _suffix(name) in AUDIO_SUFFIXES | MIDI_SUFFIXES else name


def walk(root: Path, ignore: Collection[Path] = ()) -> Iterator[Folder]:
    """Follows links, enters no folder twice, and passes over hidden names and the workflow's results folders.

    Clearing a Folder's `folders` prunes the walk.
    """

    def fail(error: OSError) -> None:
        raise InputError(f"{error.filename} cannot be listed: {error.strerror}.")

    ignored = tuple(f"{path.resolve()}/" for path in ignore if not root.resolve().is_relative_to(path.resolve()))
    seen: set[str] = set()
    for place, folders, files in os.walk(root, onerror=fail, followlinks=True):
        real = os.path.realpath(place)
        is_results = seen and "recipes" in folders and Path(place, MARK_OF_RESULTS).is_file()
        if real in seen or f"{real}/".startswith(ignored) or is_results:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith(".") and name != "lost+found")
        relative = Path(place).relative_to(root).as_posix()
        visible = sorted(name for name in files if not name.startswith("."))
        yield Folder("" if relative == "." else f"{relative}/", visible, folders)


def find_songs(corpus: Path, ignore: Collection[Path] = ()) -> dict[str, Parts]:
    """Each song's name, and the (file, stream, stem) parts that add up to its instrumental."""
    songs: dict[str, Parts] = {}
    for folder in walk(corpus, ignore):
        if parts := _multitrack(corpus, folder):
            songs[folder.prefix.rstrip("/") or corpus.resolve().name] = parts
            folder.folders.clear()
            continue
        for name in (folder.prefix + file for file in _audio(folder.files)):
            songs[name] = _file_parts(name)
    return songs


def song_parts(root: Path, name: str) -> Parts:
    """The parts of one file, or of one folder of stems. Any other folder has none."""
    if (root / name).is_dir():
        return _multitrack(root, next(walk(root / name))._replace(prefix=f"{name}/"))
    return _file_parts(name)


def _file_parts(name: str) -> Parts:
    streams = MUSDB_STREAMS if name.lower().endswith(".stem.mp4") else {"": 0}
    return [(name, stream, stem) for stem, stream in streams.items()]


def is_midi(name: str) -> bool:
    return _suffix(name) in MIDI_SUFFIXES


def _find(root: Path, suffixes: Collection[str]) -> dict[str, str]:
    names = (folder.prefix + file for folder in walk(root) for file in folder.files if _suffix(file) in suffixes)
    return {comparable(name.rpartition(".")[0]): name for name in names}


def find_midi(root: Path, ignore: Collection[Path] = ()) -> dict[str, str]:
    """MIDI files by their comparable path without the suffix. Of two with one name, a .mid or .midi file is taken."""
    found = [folder.prefix + file for folder in walk(root, ignore) for file in folder.files if is_midi(file)]
    found.sort(key=lambda name: _suffix(name) in PLAIN_MIDI_SUFFIXES)
    return {comparable(name.rpartition(".")[0]): name for name in found}


def find_pianos(root: Path) -> dict[str, str]:
    """The same for recordings too. Of the two, the MIDI file is taken."""
    return _find(root, AUDIO_SUFFIXES) | find_midi(root)


def find_lead_sheets(root: Path) -> dict[str, str]:
    """Tables, and Sheet Sage's MIDI. Of the two, the table is taken."""
    return find_midi(root) | _find(root, {"csv"})


def find_beats(root: Path) -> dict[str, str]:
    return _find(root, {"beats"})


def find_answers(root: Path) -> tuple[list[str], list[str]]:
    """Return the listeners' files, and all other files. Mail clients and browsers may add or substitute `.txt`."""
    pattern = re.compile(r"(\.json|(^|/)answers-\w+)( ?\(\d+\))?(\.txt)?$", re.IGNORECASE)
    names = [folder.prefix + file for folder in walk(root) for file in folder.files]
    return [name for name in names if pattern.search(name)], [name for name in names if not pattern.search(name)]


def find_audio(root: Path) -> dict[str, Path]:
    return {name: root / file for name, file in _find(root, AUDIO_SUFFIXES).items()}


def find_performances(root: Path) -> list[list[str]]:
    """Each piano performance's MIDI file, then, in POP909, its beats and chords. POP909's drafts are passed over."""
    found = []
    for folder in walk(root):
        labels = [folder.prefix + file for file in POP909_LABELS if file in folder.files]
        if len(labels) == len(POP909_LABELS):
            folder.folders.clear()
        else:
            labels = []
        found += [[folder.prefix + file, *labels] for file in folder.files if is_midi(file)]
    if not found:
        raise InputError(f"performances: {root} holds no MIDI files.")
    return found


def _audio(files: list[str]) -> list[str]:
    return [file for file in files if _suffix(file) in AUDIO_SUFFIXES]


def _multitrack(corpus: Path, folder: Folder) -> Parts:
    """The parts of a folder that holds one song's stems, less its vocals; nothing for any other folder."""
    if "metadata.yaml" in folder.files and "stems" in folder.folders:
        return _slakh(corpus, folder.prefix)
    if "data.json" in folder.files and NAMED_STEMS & set(folder.folders):  # MoisesDB: a folder for each stem.
        return [
            (f"{folder.prefix}{name}/{file}", 0, STEM_NAMES.get(name, "other"))
            for name in folder.folders
            if name not in NOT_STEMS
            for file in _audio(next(walk(corpus / folder.prefix / name)).files)
        ]
    files = {without_suffix(file).lower(): file for file in _audio(folder.files)}
    stems = sorted(files.keys() - NOT_STEMS)
    if len(stems) >= 2 and NAMED_STEMS.issuperset(stems):  # MUSDB18-HQ, and Demucs's own output.
        return [(folder.prefix + files[stem], 0, stem) for stem in stems]
    return [(folder.prefix + files[name], 0, "") for name in _two_stems(files.keys())]


def _two_stems(names: Set[str]) -> list[str]:
    """If a folder's files are one stem and the rest of the song, these are the ones that add up to the song.

    They count as a whole mix, since the rest has yet to be separated.
    """
    if not names <= NOT_STEMS | NAMED_STEMS:
        return []
    for instrumental in INSTRUMENTALS:
        if {"vocals", instrumental} <= names:
            return [instrumental]
    for remainder, stem in REMAINDERS.items():
        if {stem, remainder} <= names:
            return [stem, remainder]
    return []


def _slakh(corpus: Path, prefix: str) -> Parts:
    path = corpus / prefix / "metadata.yaml"
    try:
        described: dict[str, Any] = yaml.load(path.read_bytes(), yaml.CSafeLoader)["stems"]
        classes = {name: "drums" if stem["is_drum"] else stem["inst_class"].lower() for name, stem in described.items()}
    except yaml.YAMLError, KeyError, TypeError, AttributeError:
        raise InputError(f"{path} does not describe the stems beside it as Slakh does (is_drum, inst_class).") from None
    return [
        (f"{prefix}stems/{file}", 0, STEM_NAMES.get(classes.get(without_suffix(file), ""), "other"))
        for file in _audio(next(walk(corpus / prefix / "stems")).files)
    ]
