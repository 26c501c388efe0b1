"""Gets a model's files from a hub, an address or a folder, and names them by content."""

import hashlib
import subprocess
import sys
import tempfile
import urllib.request
from collections.abc import Iterable
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

import uv

from piano2pop.config.schema import Models
from piano2pop.errors import InputError
from piano2pop.store.files import digest, file_digest, read_record, replacing, write_json

BASIC_PITCH = "basic-pitch==0.4.0"
BASIC_PITCH_MEMBER = "basic_pitch/saved_models/icassp_2022/nmp.onnx"
BASIC_PITCH_SHA256 = "2c3c1d144bfa61ad236e92e169c13535c880469a12a047d4e73451f2c059a0ec"
BEAT_THIS = "https://cloud.cp.jku.at/public.php/dav/files/7ik4RrBKTS273gp"
# Its makers publish no checksum. This is the one that many projects which use the file have recorded.
BEAT_THIS_SHA256 = "8c328b45f59d8dd3dff219253ff6a8d6482be57d0133a29140e2febbf8eb8331"


class Files(NamedTuple):
    required: tuple[str, ...]
    optional: tuple[str, ...] = ()


FILES = {
    "htdemucs": Files(("htdemucs.yaml", "*.safetensors")),
    "htdemucs_6s": Files(("htdemucs_6s.yaml", "*.safetensors")),
    "basic_pitch": Files(("nmp.onnx",)),
    "muscriptor": Files(("model.safetensors",), ("config.json",)),
    "beat_this": Files(("final0.ckpt",)),
    "ace_step": Files(("config.json", "model*.safetensors", "silence_latent.pt")),
    "ace_step_vae": Files(("vae/config.json", "vae/diffusion_pytorch_model.safetensors")),
    "ace_step_text": Files(
        ("Qwen3-Embedding-0.6B/model.safetensors", "Qwen3-Embedding-0.6B/*.json"), ("Qwen3-Embedding-0.6B/*.txt",)
    ),
    "clap": Files(("music_audioset_epoch_15_esc_90.14.pt",)),
    "pop2piano": Files(("config.json", "model.safetensors", "generation_config.json", "vocab.json"), ("*.json",)),
}


def model_files(name: str, folder: Path) -> list[Path]:
    return sorted({path for patterns in FILES[name] for pattern in patterns for path in folder.glob(pattern)})


def fetch(name: str, source: str, models: Path) -> None:
    """Afterwards `models/name` is the model's folder, and `models/name.json` holds its identity."""
    try:
        folder = _folder(name, source, models / "downloads" / name)
        for pattern in FILES[name].required:
            if not any(folder.glob(pattern)):
                raise FileNotFoundError(f"it has no {pattern}")
    except Exception as error:  # The hub's client alone raises a dozen unrelated kinds.
        cause = " ".join(str(error).split())[:300] or type(error).__name__
        raise InputError(
            f"The model {name} cannot be had from {source}: {cause}\n"
            "  If it is gated, accept its terms on Hugging Face and give a token: `hf auth login`, or HF_TOKEN.\n"
            f"  If you have its files ({', '.join(FILES[name].required)}), set models.{name} to their folder.\n"
            "  Or add preset=offline to use the small models that come with Piano2Pop."
        ) from None
    files = {path.relative_to(folder).as_posix(): path for path in model_files(name, folder)}
    link = models / name
    link.parent.mkdir(parents=True, exist_ok=True)
    if link.resolve() != folder.resolve():
        if link.exists() and not link.is_symlink():
            raise InputError(f"{link} is in the way of the model {name}. Move it, or set models.{name} to it.")
        link.unlink(missing_ok=True)
        link.symlink_to(folder.relative_to(models) if folder.is_relative_to(models) else folder.resolve())
    identity = digest({file: file_digest(path) for file, path in files.items()})
    sizes = {file: path.stat().st_size for file, path in files.items()}
    write_json({"source": source, "digest": identity, "sizes": sizes}, models / f"{name}.json")


def fetch_missing(names: Iterable[str], sources: Models, models: Path) -> None:
    for name in names:
        if not is_fetched(name, models):
            fetch(name, getattr(sources, name), models)


def is_fetched(name: str, models: Path) -> bool:
    """False too if its files have since gone, as when a hub cache is cleared."""
    try:
        sizes = read_record(models / f"{name}.json")["sizes"]
        return all((models / name / file).stat().st_size == size for file, size in sizes.items())
    except FileNotFoundError, KeyError:
        return False


def _folder(name: str, source: str, downloads: Path) -> Path:
    if (local := Path(source).expanduser()).is_dir():
        return local
    if source == BASIC_PITCH or source.startswith(("https://", "http://")):
        (file,) = FILES[name].required
        content = basic_pitch_weights() if source == BASIC_PITCH else _download(f"{source}/{file}")
        if source == BEAT_THIS and hashlib.sha256(content).hexdigest() != BEAT_THIS_SHA256:
            raise OSError(f"what it sent, {len(content):,} bytes, is not the published {file}")
        with replacing(downloads / file) as partial:
            partial.write_bytes(content)
        return downloads
    if source.count("/") != 1 or source.startswith((".", "/", "~")):
        raise FileNotFoundError("there is no such folder")
    from huggingface_hub import hf_hub_download, snapshot_download

    # Asked for alone, a file gives the real cause; a snapshot would only say that nothing is cached.
    hf_hub_download(source, FILES[name].required[0])
    return Path(snapshot_download(source, allow_patterns=[*FILES[name].required, *FILES[name].optional]))


def _download(address: str) -> bytes:
    with urllib.request.urlopen(address, timeout=60) as response:
        content = response.read()
    if content[:1024].lstrip().lower().startswith((b"<!doctype", b"<html", b"<?xml")):
        raise OSError("it sent a web page, as a proxy or a login does, and not the file")
    return content


def basic_pitch_weights() -> bytes:
    """From its makers' wheel, which cannot be a dependency: it demands TensorFlow."""
    if installed := list(metadata.distributions(name="basic-pitch")):
        weights = Path(str(installed[0].locate_file(BASIC_PITCH_MEMBER))).read_bytes()
    else:
        with tempfile.TemporaryDirectory() as target_directory:
            options = ["--quiet", "--no-deps", "--only-binary=:all:", "--python", sys.executable]
            command = [uv.find_uv_bin(), "pip", "install", *options, "--target", target_directory, BASIC_PITCH]
            process = subprocess.run(command, capture_output=True, text=True, check=False)
            if process.returncode:
                raise OSError(process.stderr[-300:])
            weights = Path(target_directory, BASIC_PITCH_MEMBER).read_bytes()
    if hashlib.sha256(weights).hexdigest() != BASIC_PITCH_SHA256:
        raise OSError("the weights in that package are not the published ones")
    return weights
