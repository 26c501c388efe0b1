"""MuseControlLite, from the user's own copy and in its own environment, conditioned on melody, dynamics and rhythm."""

import shlex
from pathlib import Path

from piano2pop.config.schema import Baseline
from piano2pop.outside.command import Command

# Run by that environment's Python, in the copy's folder. Its script takes no options, but its `main` takes settings.
DRIVER = """
import os, sys
from pathlib import Path
from config_inference import get_config
from MuseControlLite_inference import main

inputs, outputs = map(Path, sys.argv[1:])
pianos = sorted(inputs.glob("*.wav"))
config = get_config()
config.update(
    condition_type=["melody_mono", "dynamics", "rhythm"],
    audio_files=[str(piano) for piano in pianos],
    text=["instrumental, no vocals"] * len(pianos),
    output_dir=str(outputs / "raw"),
    GPU_id=os.environ.get("CUDA_VISIBLE_DEVICES", "0"),
    apadapter=True,
    no_text=False,
    use_audio_mask=False,
    use_musical_attribute_mask=False,
    show_result_and_plt=False,
)
main(config)
for number, piano in enumerate(pianos):
    (outputs / "raw" / f"test_{number}.wav").rename(outputs / piano.name)
"""


def load(settings: Baseline, models: Path) -> Command:
    python = shlex.split(settings.command or "conda run --no-capture-output --name musecontrollite python")
    return Command([*python, "-c", DRIVER, "{inputs}", "{outputs}"], settings.folder)
