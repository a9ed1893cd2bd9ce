"""Finding and opening picture files. A picture's key is its path under the data root."""

import os
from collections.abc import Iterable
from pathlib import Path

from PIL import Image, ImageOps

from vda.errors import InputError

SUFFIXES = {".jpg", ".jpeg", ".png", ".webp", ".bmp"}


def files_under(folder: Path) -> list[Path]:
    """Every file below `folder`, through links, but for hidden ones."""
    found: list[Path] = []
    visited = set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        if (real := os.path.realpath(parent)) in visited:
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        found += [Path(parent, name) for name in sorted(names) if not name.startswith(".")]
    return found


def list_pictures(root: Path, folders: Iterable[str]) -> list[str]:
    keys = set()
    for folder in folders:
        if not (root / folder).is_dir():
            raise InputError(f"{root / folder} is missing. Put it back, or correct data.images.")
        pictures = (path for path in files_under(root / folder) if path.suffix.lower() in SUFFIXES)
        keys |= {path.relative_to(root).as_posix() for path in pictures}
    return sorted(keys)


def open_picture(path: Path) -> Image.Image:
    """The picture, upright and in RGB."""
    try:
        with Image.open(path) as picture:
            return ImageOps.exif_transpose(picture).convert("RGB")
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise InputError(
            f"{path} cannot be read as a picture ({error}). Copy or download it again."
        ) from None
