"""Finding and opening image files. An image's key is its path under the data root."""

import io
import os
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from vda.datasets.embedded import embedded_bytes, embedded_name, embedded_pictures, holds_pictures
from vda.datasets.once import once
from vda.errors import InputError
from vda.progress import track

# Pillow knows these too, but they hold programs, films or arrays.
NO_PICTURES = {"BUFR", "EPS", "GRIB", "HDF5", "ICNS", "ICO", "IM", "IPTC", "MPEG", "WMF"}
UNREAD = {".cr2", ".dcm", ".dicom", ".dng", ".nef", ".nii", ".svg", ".svs"}


class UnreadableError(InputError):
    def __init__(self, reasons: dict[Path, str]) -> None:
        self.reasons = reasons
        listed = "; ".join(f"{path} cannot be read ({why})" for path, why in reasons.items())
        super().__init__(f"{listed}. Copy or download each again, or remove it.")


@once
def files_under(folder: Path) -> list[Path]:
    """Every file below `folder`, following links, except hidden ones."""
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


@cache
def _formats() -> dict[str, str]:
    """The image formats that can be opened, by file extension."""
    with suppress(ImportError):  # which an older environment for detectron2 lacks
        import_module("pillow_heif").register_heif_opener()
    known = Image.registered_extensions().items()
    return {end: name for end, name in known if name in Image.OPEN and name not in NO_PICTURES}


@cache
def endings() -> frozenset[str]:
    return frozenset({*_formats(), ".mpo"})


def picture_files(root: Path, folders: Iterable[str]) -> list[str]:
    """The files that are images, or tables with embedded images."""
    found, known = set(), endings()
    for folder in folders:
        if not (root / folder).is_dir():
            raise InputError(f"{root / folder} is missing. Put it back, or correct data.images.")
        files = (
            p for p in files_under(root / folder) if p.suffix.lower() in known or holds_pictures(p)
        )
        found |= {path.relative_to(root).as_posix() for path in files}
    return sorted(found)


def list_pictures(root: Path, folders: Iterable[str]) -> list[str]:
    """The keys of all images. An image that tables hold several times is listed once."""
    keys: dict[str, str] = {}
    for name in picture_files(root, folders):
        if Path(name).suffix.lower() not in endings():
            for path in embedded_pictures(root / name):
                keys.setdefault(str(embedded_name(path)), f"{name}/{path.name}")
        else:
            keys[name] = name
    return sorted(keys.values())


def picture_exists(path: Path) -> bool:
    return os.path.isfile(path.parent if embedded_name(path) else path)  # noqa: PTH113 (any text)


def open_picture(path: Path, content: bytes | None = None) -> Image.Image:
    """The image, upright and in RGB. With `content`, the path only names it in a message."""
    try:
        content = embedded_bytes(path) if content is None and embedded_name(path) else content
        source = path if content is None else io.BytesIO(content)
        with Image.open(
            source, formats=sorted({*_formats().values()}, key=Image.ID.index)
        ) as picture:
            return upright_rgb(picture)
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        reason = "not an image" if isinstance(error, UnidentifiedImageError) else str(error)
        raise UnreadableError({path: reason}) from None


def require_readable(paths: Iterable[Path]) -> None:
    """Raise one error that names every unreadable image."""
    reasons: dict[Path, str] = {}
    for path in paths:
        try:
            open_picture(path)
        except UnreadableError as error:
            reasons |= error.reasons
    if reasons:
        raise UnreadableError(reasons)


def upright_rgb(picture: Image.Image) -> Image.Image:
    """The image, upright and in RGB.

    Pillow alone would clip 16 bits to white, and show the colours hidden under transparency.
    """
    picture = ImageOps.exif_transpose(picture)
    if picture.mode.startswith(("I", "F")):
        picture = _in_8_bits(np.nan_to_num(np.asarray(picture, np.float64), posinf=0, neginf=0))
    if picture.has_transparency_data:
        white = Image.new("RGBA", picture.size, "white")
        picture = Image.alpha_composite(white, picture.convert("RGBA"))
    return picture.convert("RGB")


def _in_8_bits(grey: np.ndarray) -> Image.Image:
    """Scale to 8 bits from the bit depth in use, since 10-bit and 12-bit scans are saved in 16."""
    black, top = min(0, grey.min()), grey.max()
    if black or (grey != grey.round()).any():  # no bit depth: a CT scan, or values from 0 to 1
        white = top if black or top > 1 else 1
    else:
        white = 2 ** max(8, int(top).bit_length()) - 1
    return Image.fromarray(((grey - black) * (255 / (white - black or 1))).round().astype(np.uint8))


def require_readable_under(root: Path, keys: list[str]) -> None:
    require_readable(track((root / key for key in keys), "check the images", len(keys)))
