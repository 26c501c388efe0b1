"""The `.beats` text format of Beat This, madmom and most beat data sets.

Each line is one beat: its time in seconds, and its number in the bar. A downbeat has the number 1. That number may be
written as BAR.BEAT, as Sonic Visualiser and DAWs do, and may follow an end time, as in Audacity's labels.
"""

import math
import re
from pathlib import Path

import numpy as np

from piano2pop.errors import InputError

OVERHANG_S = 5  # Annotations often run a little past the end of a download. More is another song, or another unit.
COMMENT = re.compile(r"#(?!N/A|(?:REF|VALUE|NUM|DIV/0)!|NAME\?).*")  # A spreadsheet's error value is not a comment.


def read_beats(path: Path, duration_s: float) -> tuple[np.ndarray, np.ndarray]:
    """The times of the beats and of the downbeats that fall within a song."""
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text.") from None
    beats_s, downbeats_s = list[float](), list[float]()
    # A line that starts with a backslash is the frequency range of the Audacity label above it.
    rows = [[] if line.startswith("\\") else _cells(line) for line in lines]
    has_end_times = _has_end_times(rows)
    for number, cells in enumerate(rows, 1):
        is_header = not beats_s and not any(cell[:1].isdigit() for cell in cells)
        if not cells or is_header:
            continue
        try:
            time_s, place = _beat(cells, has_end_times)
            if beats_s and time_s <= beats_s[-1]:
                raise ValueError(f"the beat at {time_s:g} s is not later than the one before it")
            if time_s > duration_s + OVERHANG_S:
                raise ValueError(f"there is a beat at {time_s:g} s, but the song ends at {duration_s:.1f} s")
        except ValueError as error:
            raise InputError(f"{path}, line {number}: {error}.") from None
        if 0 <= time_s <= duration_s:
            beats_s.append(time_s)
            if place == 1:
                downbeats_s.append(time_s)
    if len(downbeats_s) < 2:
        raise InputError(f"{path} has fewer than two downbeats. A downbeat is a line whose beat number is 1.")
    return np.array(beats_s), np.array(downbeats_s)


def _cells(line: str) -> list[str]:
    """A comma is a decimal mark where something else divides the line."""
    line = re.sub(r",\s", " ", COMMENT.sub("", line).replace('"', "")).strip(" \t,;")
    cells = re.split(r"[\s;]+", line)
    if len(cells) == 1:
        return [cell for cell in line.split(",") if cell]
    return [cell.replace(",", ".") for cell in cells]


def _has_end_times(rows: list[list[str]]) -> bool:
    """Whether the columns are start, end and label: no end is before its start, or long after the next start."""
    numbered = [cells[:2] for cells in rows if cells[2:] and cells[0][-1:].isdigit() and cells[2][-1:].isdigit()]
    try:
        starts_s, ends_s = np.array(numbered, float).T
    except ValueError:
        return False
    return bool((ends_s >= starts_s).all() and (ends_s[:-2] < starts_s[2:]).all() and (np.diff(ends_s) > 0).all())


def _beat(cells: list[str], has_end_times: bool) -> tuple[float, int]:
    """Any further column, such as the number of the bar, is passed over."""
    try:
        time, label = cells[0:3:2] if has_end_times else cells[:2]
        bar_and_beat = re.fullmatch(r"-?\d+[.:|](0*[1-9]\d?)", label)
        time_s, place = float(time), float(bar_and_beat[1] if bar_and_beat else label)
    except ValueError:
        time_s = place = math.nan
    if not (math.isfinite(time_s) and place.is_integer() and place >= 1):
        raise ValueError(f"{' '.join(cells)!r} is not a time in seconds and then the beat's number in its bar, from 1")
    return time_s, int(place)


def beats_text(beats_s: np.ndarray, is_downbeat: np.ndarray) -> str:
    """The beats before the first downbeat are numbered as the end of a bar that is as long as the first whole one."""
    downbeats = np.flatnonzero(is_downbeat)
    pickup = downbeats[0] if len(downbeats) else len(beats_s)
    first_bar = downbeats[1] - downbeats[0] if len(downbeats) > 1 else 0
    place, lines = max(first_bar - pickup, 1), []
    for time_s, starts_bar in zip(beats_s, is_downbeat, strict=True):
        place = 1 if starts_bar else place + 1
        lines.append(f"{time_s:.3f}\t{place}\n")
    return "".join(lines)
