"""Whether the workflow can train from an export, under the settings of the machine that it was copied to."""

import json
from pathlib import Path
from typing import Any

import pyarrow.compute as pc
from pydantic_core import to_jsonable_python

from piano2pop.config.schema import SHARED
from piano2pop.config.sweeps import NO_OVERRIDES, config_of, demo_part
from piano2pop.config.whole import Config
from piano2pop.dataset.folder import Folder
from piano2pop.dataset.manifests import SystemTables, get_latent_overrides, read_system
from piano2pop.errors import InputError


def _row_for(export: Folder, system: str) -> dict[str, Any]:
    """A system that the export does not know takes the notes and the segments of its first with the shared settings."""
    rows = export.table("systems").to_pylist()
    return max(
        rows,
        key=lambda row: (row["system"] == system, row["setup"] == SHARED, get_latent_overrides(row) == NO_OVERRIDES),
    )


def get_exported_latent_overrides(export: Folder, system: str) -> str:
    return get_latent_overrides(_row_for(export, system))


def tables_for(export: Folder, system: str) -> SystemTables:
    return read_system(export, _row_for(export, system)["system"])


def exported_upstream(export: Path, system: str) -> dict[str, Any]:
    """The settings that made a system's notes and segments. Their models are not on this machine."""
    return json.loads(_row_for(Folder(export), system)["settings"])["upstream"] | {"models": []}


def check_trainable(config: Config) -> None:
    assert config.export
    export = Folder(config.export)
    if not export.is_export:
        raise InputError(f"export: {config.export} is not an export. Make one with `piano2pop export DIR --latents`.")
    if not export.has_table("latents"):
        raise InputError(f"export: {config.export} has no latents to train on. Export again with --latents.")
    latents = export.table("latents")
    rows = latents.select([name for name in latents.column_names if name in ("overrides", "model")]).to_pylist()
    models = {row.get("overrides", NO_OVERRIDES): row["model"] for row in rows}
    transcriptions = export.table("transcriptions", "setup", "source")
    for name, system in config.systems.items():
        overrides = get_exported_latent_overrides(export, name)
        if not (model := models.get(overrides)):
            raise InputError(
                f"systems.{name}: {config.export} has no latents for its overrides {overrides}. "
                f"Export again with --latents, or set systems.{name} to null."
            )
        if (wanted := config_of(config, name).latents.model) != model:
            raise InputError(
                f"export: its latents are by {model}, and latents.model is {wanted}. "
                "Use the preset that it was made with."
            )
        upstream = exported_upstream(config.export, name)
        for setting, value in demo_part(config.overrides.get(name, {})).items():
            if to_jsonable_python(value) != upstream.get(setting):
                raise InputError(f"systems.{name}.{setting}: the export was not made with these. Export that row too.")
        is_own = pc.field("setup") == _row_for(export, name)["setup"]
        sources = transcriptions.filter(is_own)["source"].unique().to_pylist()
        for source in system.sources.keys() - set(sources):
            raise InputError(
                f"systems.{name}: it draws {source}, and the export's sources are {', '.join(sources)}. "
                f"To leave that system out, set systems.{name} to null."
            )
