"""List the images, apart from the text, so that new questions extract no regions again."""

from pathlib import Path
from typing import Any

from vda.datasets.pictures import list_pictures
from vda.files import save_json


def run(
    out: Path, root: Path, images: list[str], imported: list[Path], recipe: dict[str, Any]
) -> None:
    """With the hash of their contents, so that a changed image reaches every job that sees it."""
    save_json(out / "contents.json", [recipe["inputs"]["raw"], recipe["files"]])
    save_json(out / "keys.json", picture_keys(root, images, imported))


def picture_keys(root: Path, images: list[str], imported: list[Path]) -> list[str] | None:
    """Those of the imported stores, or else the files. None for data with no images."""
    if imported:
        from vda.extractors.store import RegionStore  # late, since it loads torch

        return RegionStore(imported).keys
    return list_pictures(root, images) if images else None
