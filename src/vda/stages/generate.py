"""Generate the synthetic scenes, with their questions and dialogs."""

from pathlib import Path

from vda.scenes.generate import generate
from vda.settings.schema import Scenes


def run(out: Path, scenes: Scenes) -> None:
    generate(out, **scenes.model_dump())
