"""A row of `systems` may override settings. This gives the whole configuration that such a row runs under."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from piano2pop.config.schema import DEMO_SETTINGS
from piano2pop.config.whole import Config
from piano2pop.store.files import digest

LATENT_SETTINGS = ("separation", "vocals", "latents")  # These determine the encoded audio and the encoder.
NO_OVERRIDES = "{}"


def under(config: Config, overrides: Mapping[str, Any]) -> Config:
    """The configuration with some whole settings replaced. It keeps the systems whose pseudo demos those make."""
    if not overrides:
        return config
    systems = {
        name: system
        for name, system in config.systems.items()
        if demo_part(config.overrides.get(name, {})) == demo_part(overrides)
    }
    return config.model_copy(update={**overrides, "systems": systems, "overrides": {}})


def config_of(config: Config, system: str) -> Config:
    return under(config, config.overrides.get(system, {}))


def overrides_of_run(config: Config, run: str) -> dict[str, Any]:
    return config.overrides.get(config.runs[run][0], {})


def demo_part(overrides: Mapping[str, Any]) -> dict[str, Any]:
    """The overrides that shape a system's notes and segments."""
    return {name: value for name, value in overrides.items() if name in DEMO_SETTINGS}


def changed_values(config: Config, system: str) -> dict[str, Any]:
    """Each of a system's values that is not the shared one, by its dotted name."""
    names = set(config.overrides.get(system, {}))
    own, shared = (each.model_dump(mode="json", include=names) for each in (config_of(config, system), config))
    return dict(differences(own, shared))


def format_latent_overrides(values: Mapping[str, Any]) -> str:
    """Return as JSON the subset of a system's `changed_values` that affects its latents."""
    subset = {name: value for name, value in values.items() if name.partition(".")[0] in LATENT_SETTINGS}
    return json.dumps(subset, sort_keys=True)


def differences(one: Any, other: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """The dotted name of each value that differs, with the value that it has in `one`."""
    if isinstance(one, dict) and isinstance(other, dict):
        for key in one | other:
            yield from differences(one.get(key), other.get(key), f"{path}.{key}".lstrip("."))
    elif digest(one) != digest(other):
        yield path, one
