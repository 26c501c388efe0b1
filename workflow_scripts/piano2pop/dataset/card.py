"""An export's data card: its README.md, written from what the export holds."""

import json
from importlib import metadata

from piano2pop.dataset.folder import KINDS, Folder, archive_path
from piano2pop.report import corpus_tables
from piano2pop.report.tables import Table
from piano2pop.store.files import FORMAT

CONTENTS = {
    "notes": "`notes/SONG/SOURCE.parquet`: `start` and `end` in seconds, `pitch` and `velocity`",
    "beats": "`beats/SONG/beats.parquet`: `time_s` of each beat, and whether it is a `downbeat`",
    "latents": "`latents/SONG.npy`: float16 [frames, channels] at 25 frames a second, by the encoder `{model}`. "
    "`SONG.N.npy` is for a system that overrides the settings, as `manifests/latents.parquet` says",
    "audio": "`audio/SONG.flac`: 16-bit stereo at {rate} Hz, scaled by its `gain` in `manifests/audio.parquet`",
}
CARD = """\
# Piano2Pop data

Pseudo piano demos of {songs:,} songs, which last {hours:,.2f} hours.
Piano2Pop {version} wrote them, in format {format}.
A song has several sources of notes. In each of its segments, a system draws one source and one edit.

```python
import piano2pop

item = piano2pop.Dataset("THIS_FOLDER", system="{system}")[0]
```

{training}

## Files

`manifests/` holds Parquet tables of the songs, transcriptions, segments, systems, draws and ratios. Each `path` in them
names a member of one of these archives. In `songs.parquet` it is the song's name in the corpus.

{files}

## Songs

{splits}

## Draws

"Nominal" is the probability that was asked for. "Realized" is what it becomes once unusable sources have fallen back.

{ratios}

## Settings of each system

```json
{settings}
```

## Origin and rights

Models made the notes and the beats, except where the maker of this export supplied their own, and so they have errors.
`transcriptions.parquet` marks the notes that were `supplied`, and `songs.parquet` says where the bars came from.

All of it is derived from the songs that `songs.parquet` names, and Piano2Pop does not know their licences. Whoever
shares this folder should state those here, and how the songs were chosen.
"""


def data_card(export: Folder) -> str:
    songs, systems = export.table("songs").to_pandas(), export.table("systems").to_pylist()
    usable = songs[songs["status"] == "ok"]
    training = "It has no latents, so the workflow cannot train from it."
    if export.has_table("latents"):
        training = "To train the workflow's own model: `piano2pop run train --config export=THIS_FOLDER`."
    return CARD.format(
        songs=len(usable),
        hours=usable["duration_s"].sum() / 3600,
        version=metadata.version("piano2pop"),
        format=FORMAT,
        system=systems[0]["system"],
        training=training,
        files=_markdown(_files(export)),
        splits=_markdown(corpus_tables.corpus_table(songs)),
        ratios=_markdown(corpus_tables.ratios_table(export.table("ratios").to_pandas())),
        settings="\n".join(json.dumps({row["system"]: json.loads(row["settings"])}) for row in systems),
    )


def _files(export: Folder) -> Table:
    rows = []
    for kind in KINDS:
        if (archive := archive_path(export.root, kind)).exists():
            facts = export.table(kind).slice(0, 1).to_pylist()[0] if export.has_table(kind) else {}
            rows.append([archive.name, CONTENTS[kind].format(**facts), f"{archive.stat().st_size / 1e6:,.1f}"])
    return Table(["Archive", "Members", "MB"], rows, labels=2)


def _markdown(table: Table) -> str:
    rule = ["---" if column < table.labels else "--:" for column in range(len(table.head))]
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in (table.head, rule, *table.rows))
