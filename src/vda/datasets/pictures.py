"""Finding and opening picture files. A picture's key is its path under the data root."""

import os
from collections.abc import Iterable
from pathlib import Path

from PIL import Image, ImageOps, UnidentifiedImageError

from vda.errors import InputError
from vda.progress import track

SUFFIXES = {".jpg", ".jpeg", ".png", ".webp", ".bmp"}


class UnreadableError(InputError):
    def __init__(self, reasons: dict[Path, str]) -> None:
        self.reasons = reasons
        listed = "; ".join(f"{path} cannot be read ({why})" for path, why in reasons.items())
        super().__init__(f"{listed}. Copy or download each again, or remove it.")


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
            return upright_rgb(picture)
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        reason = "not a picture" if isinstance(error, UnidentifiedImageError) else str(error)
        raise UnreadableError({path: reason}) from None


def require_readable(paths: Iterable[Path]) -> None:
    """One message names every picture that is not."""
    reasons: dict[Path, str] = {}
    for path in paths:
        try:
            open_picture(path)
        except UnreadableError as error:
            reasons |= error.reasons
    if reasons:
        raise UnreadableError(reasons)


def upright_rgb(picture: Image.Image) -> Image.Image:
    """Pillow alone would clip 16 bits to white, and show the colours hidden under transparency."""
    picture = ImageOps.exif_transpose(picture)
    if picture.mode.startswith("I"):
        picture = picture.convert("I").point(lambda value: value * (1 / 257))
    if picture.has_transparency_data:
        white = Image.new("RGBA", picture.size, "white")
        picture = Image.alpha_composite(white, picture.convert("RGBA"))
    return picture.convert("RGB")


def require_readable_under(root: Path, keys: list[str]) -> None:
    require_readable(track((root / key for key in keys), "check the pictures", len(keys)))
