"""List the images separately from the text, so that new questions need no new extraction."""

from pathlib import Path
from typing import Any

from vda.datasets.pictures import list_pictures
from vda.files import save_json


def run(
    out: Path, root: Path, images: list[str], imported: list[Path], recipe: dict[str, Any]
) -> None:
    """Also save the images' hash, so that a changed image reruns every job that reads it."""
    save_json(out / "contents.json", [recipe["inputs"]["raw"], recipe["files"]])
    save_json(out / "keys.json", picture_keys(root, images, imported))


def picture_keys(root: Path, images: list[str], imported: list[Path]) -> list[str] | None:
    """The images in the imported feature files, or else the image files. None without images."""
    if imported:
        from vda.extractors.store import RegionStore  # imported here: it loads torch

        return RegionStore(imported).keys
    return list_pictures(root, images) if images else None
