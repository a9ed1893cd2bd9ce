"""Region features that other tools have written, read one image at a time."""

import base64
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from itertools import count
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

import h5py
import numpy as np

from vda.datasets.pickles import read_pickle
from vda.datasets.picture_index import VISDIALS_OWN
from vda.datasets.pictures import endings as picture_endings
from vda.datasets.pictures import files_under
from vda.datasets.records import Fault, open_text
from vda.errors import InputError

MAX_REGIONS = 1000
MAX_BYTES = 2**26  # of one image
MOST_DAMAGED = 100  # reading stops once damaged lines outnumber intact ones by this many


class Found(NamedTuple):
    image: int | str  # an id, or an image's name without its extension
    features: np.ndarray  # (K, D)
    boxes: np.ndarray | None  # (K, 4) from 0 to 1; None unless the file gives them and their scale


def read_features(
    path: Path, ids: Path | None = None, skipped: list[int] | None = None
) -> Iterator[Found]:
    """Each image's features. `ids` is the pickle that maps ids to rows, if not beside the file.

    A damaged line of a TSV file is noted in `skipped`, if another line has its image intact.
    """
    endings = [ending.lower() for ending in path.suffixes]
    if not path.exists():
        raise InputError(f"{path} is missing. Put the file there, or correct its path.")
    if path.is_dir():
        return (_npz(file) for file in files_under(path) if file.suffix.lower() == ".npz")
    if endings[-1:] == [".npz"]:
        return iter([_npz(path)])
    if endings[-1:] in ([".h5"], [".hdf5"]):
        return _hdf5(path, ids)
    if ".tsv" in endings:
        return _tsv(path, [] if skipped is None else skipped)
    raise InputError(
        f"{path} is not a .tsv, .h5, .hdf5 or .npz file. If it is an archive, unpack it."
    )


def collection_of(path: Path) -> str:
    """The image collection of a feature file, since VisDial's own images reuse COCO's ids."""
    if year := re.search(r"(train|val|test)201[4578]", path.name.lower()):
        return year[0] if year[0] in VISDIALS_OWN else "coco"
    split = re.search(r"^features_.*_(val|test)\.h5$|^(val|test)_btmup_f", path.name.lower())
    name = split and (split[1] or split[2])
    with suppress(OSError), h5py.File(path) as file:  # any other file has no such attribute
        stated = file.attrs.get("split", "")
        name = name or (stated.decode() if isinstance(stated, bytes) else stated)
    return f"{name}2018" if name in ("val", "test") else "coco"


def _tsv(path: Path, skipped: list[int]) -> Iterator[Found]:
    whole, damaged = set(), dict[str, InputError]()
    with open_text(path) as file:
        for number in count(1):
            if not (line := file.readline(MAX_BYTES)):
                break
            cells = [cell.strip().strip('"') for cell in line.strip().split("\t")]
            if len(line) < MAX_BYTES and (not any(cells) or cells[-1].lower() == "features"):
                continue
            try:
                if len(line) >= MAX_BYTES:
                    raise Fault(f"a line holds at most {MAX_BYTES:,} characters")
                if len(cells) == 6:
                    image, width, height, regions, boxes, features = cells
                elif len(cells) == 10:  # LXMERT's
                    image, height, width, *_, regions, boxes, features = cells
                else:
                    raise Fault(f"{len(cells)} cells between tabs, where 6 or 10 are expected")
                shape = int(regions), -1 if int(regions) else 0
                scale = float(width), float(height)
                yield _found(image, _floats(features).reshape(shape), _floats(boxes), scale)
                whole.add(image)
            except (Fault, ValueError) as error:
                damaged.setdefault(cells[0], _damaged(f"{path}, line {number}", error))
                skipped.append(number)
                if len(line) >= MAX_BYTES or len(skipped) > MOST_DAMAGED + len(whole):
                    break
    if lost := [error for image, error in damaged.items() if image not in whole] or (
        line and [*damaged.values()]
    ):
        raise lost[0]


def _floats(cell: str) -> np.ndarray:
    """Decode a base64 cell. Some files write it as Python prints bytes, b'...'."""
    text = cell[2:-1] if cell.startswith("b'") else cell
    return np.frombuffer(base64.b64decode(text, validate=True), "<f4")


def _npz(path: Path) -> Found:
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                raise Fault(f"an image's arrays hold at most {MAX_BYTES:,} bytes")
        with np.load(path, allow_pickle=False) as file:
            features, boxes = file["x"], file["bbox" if "bbox" in file else "boxes"]
            features = features if len(features) == len(boxes) else features.T
            if len(features) != len(boxes):
                raise Fault(f"{len(boxes)} boxes, for features of shape {features.T.shape}")
            if "num_bbox" in file:  # the rest is padding
                features, boxes = (
                    array[: int(file["num_bbox"].item())] for array in (features, boxes)
                )
            known = "image_w" in file and "image_h" in file
            scale = (file["image_w"].item(), file["image_h"].item()) if known else None
            return _found(path.stem, features, boxes, scale)
    except (
        Fault,
        KeyError,
        TypeError,
        ValueError,
        OSError,
        EOFError,
        zipfile.BadZipFile,
        zlib.error,
    ) as error:
        raise _damaged(str(path), error) from None


def _hdf5(path: Path, ids: Path | None) -> Iterator[Found]:
    place = str(path)
    try:
        with h5py.File(path) as file:
            name = "features" if "features" in file else "image_features"
            features, spatial = file[name], file.get("spatial_features")
            spans = file["pos_boxes"][:].astype(np.int64) if "pos_boxes" in file else None
            if name == "features":  # the VisDial starter code's, whose boxes have no scale
                images = file["image_id" if "image_id" in file else "image_ids"][:].ravel().tolist()
            else:
                images = _by_row(path, ids)
            if len(images) != (rows := len(features if spans is None else spans)):
                raise Fault(f"it has {rows:,} images, and {len(images):,} ids")
            for row, image in enumerate(images):
                place = f"{path}, row {row}"
                at = row if spans is None else slice(*spans[row])
                regions = features.shape[1] if spans is None else spans[row, 1] - spans[row, 0]
                if 4 * regions * features.shape[-1] > MAX_BYTES:
                    raise Fault(f"an image's features hold at most {MAX_BYTES:,} bytes")
                boxes = None if spatial is None else spatial[at][:, :4]
                yield _found(image, features[at], boxes, None if spatial is None else (1, 1))
    except (Fault, LookupError, TypeError, ValueError, OSError) as error:
        raise _damaged(place, error) from None


def _by_row(path: Path, ids: Path | None) -> list[Any]:
    ids = ids or path.with_name(f"{path.stem.removesuffix('_btmup_f')}_imgid2idx.pkl")
    if not ids.exists():
        raise InputError(
            f"{path} holds no ids, and {ids} is missing. Put it there, or name it with --ids."
        )
    row_of = read_pickle(ids)
    if not isinstance(row_of, dict) or set(row_of.values()) != set(range(len(row_of))):
        raise InputError(f"{ids} does not give each row one id. Name the file's own with --ids.")
    return sorted(row_of, key=row_of.__getitem__)


def _found(
    image: Any, features: np.ndarray, boxes: np.ndarray | None, scale: tuple[float, float] | None
) -> Found:
    if features.ndim != 2 or len(features) > MAX_REGIONS:
        raise Fault(f"features of shape {features.shape}, not up to {MAX_REGIONS:,} regions")
    if features.dtype.kind != "f":
        raise Fault(f"features of the type {features.dtype}, where floating point is expected")
    if not (np.abs(features) <= np.finfo(np.float16).max).all():
        raise Fault("features that are not finite, or too large for float16")
    if boxes is None or scale is None:
        return Found(_image(image), features, None)
    if not min(scale) > 0 or not np.isfinite(boxes).all():
        raise Fault("an image of no size, or a box that is not finite")
    boxes = boxes.reshape(len(features), 4) / np.tile(scale, 2)
    return Found(_image(image), features, boxes.clip(0, 1))


def _image(image: Any) -> int | str:
    """An image's id or name. The VisDial starter code's val file stores its ids as floats."""
    text = image.decode() if isinstance(image, bytes) else str(image)
    if whole := re.fullmatch(r"(\d+)(\.0)?", text, re.ASCII):
        return int(whole[1])
    name = PurePosixPath(text)
    return name.stem if name.suffix.lower() in picture_endings() else name.name


def _damaged(place: str, error: Exception) -> InputError:
    reason = str(error.args[0] if isinstance(error, KeyError) else error)
    return InputError(
        f"{place}: truncated, or not a known layout of region features ({reason:.120}). "
        "Copy or download it again."
    )
