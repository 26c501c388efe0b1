"""APA's reference as a file. It is named by its content and never overwritten, so later runs can be held to it."""

import json
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from piano2pop.config.schema import APA_SETS
from piano2pop.errors import InputError
from piano2pop.store.files import digest, read_table, write_table

COLUMNS = ["condition", "system", "seed", "window", "mix"]


def freeze(measures: pd.DataFrame, heard_as: dict[str, Any], folder: Path) -> Path:
    """`heard_as` is all that its embeddings depend on, besides the music."""
    rows = measures.loc[measures["system"].isin(APA_SETS), COLUMNS].sort_values(COLUMNS[:4])
    table = pa.Table.from_pandas(rows.assign(heard_as=json.dumps(heard_as, sort_keys=True)), preserve_index=False)
    path = folder / f"apa-{digest(table.to_pydict())[:12]}.parquet"
    if not path.exists():
        write_table(table, path)
    return path


def thaw(path: Path, heard_as: dict[str, Any]) -> pd.DataFrame:
    try:
        rows = read_table(path, [*COLUMNS, "heard_as"]).to_pandas()
        theirs = json.loads(rows["heard_as"].iloc[0])
    except pa.ArrowInvalid, KeyError, TypeError, IndexError:
        raise InputError(f"apa_reference: {path} is not one of the files under results/references/.") from None
    if differing := [name for name in heard_as if theirs.get(name) != heard_as[name]]:
        problem = f"apa_reference: {path} was made with another {' and '.join(differing)}, so it cannot be used."
        if "embedding" in differing and (model := theirs["embedding"][0]) != heard_as["embedding"][0]:
            problem += f" To use its embedding, add `--config 'embedding={{model: {model}}}'`."
        raise InputError(problem)
    return rows
