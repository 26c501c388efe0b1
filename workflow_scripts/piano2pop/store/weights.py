"""Trained weights as safetensors, with the settings that rebuild their model."""

import json
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor

from piano2pop.errors import InputError
from piano2pop.store.files import FORMAT, FORMAT_FIELD, check_format, replacing

CHECKSUM = "piano2pop.crc32"


def save_weights(tensors: Mapping[str, Tensor], settings: dict[str, Any], path: Path) -> None:
    # One metadata entry, since safetensors writes several in no fixed order and equal weights should be equal files.
    described = {"piano2pop": json.dumps({FORMAT_FIELD: FORMAT, CHECKSUM: _checksum(tensors)} | settings)}
    with replacing(path) as partial:
        partial.write_bytes(safetensors.torch.save({k: v.detach().contiguous() for k, v in tensors.items()}, described))


def read_settings(path: Path, model: str) -> dict[str, Any]:
    """`model` is the section of the settings that describes the kind of model wanted."""
    try:
        with safetensors.safe_open(path, "pt") as file:
            described = json.loads((file.metadata() or {})["piano2pop"])
    except OSError, KeyError, ValueError, safetensors.SafetensorError:
        raise InputError(f"{path} is not a file of Piano2Pop's trained weights, or is damaged.") from None
    check_format(described.pop(FORMAT_FIELD), path)
    if model not in described:
        raise InputError(f"{path} holds the weights of another kind of model than the {model}.")
    return described


def read_tensors(path: Path, settings: dict[str, Any]) -> dict[str, Tensor]:
    """`settings` are the file's own. Those of the first release have no checksum."""
    tensors = safetensors.torch.load_file(path)
    if CHECKSUM in settings and _checksum(tensors) != settings[CHECKSUM]:
        raise InputError(f"{path} is damaged. Restore it from a backup, or move its folder away to train again.")
    return tensors


def _checksum(tensors: Mapping[str, Tensor]) -> int:
    checksum = 0
    for name in sorted(tensors):
        checksum = zlib.crc32(tensors[name].detach().cpu().flatten().view(torch.uint8).numpy().data, checksum)
    return checksum
