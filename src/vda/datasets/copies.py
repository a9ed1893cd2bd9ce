"""Images that are the same under another name, even after they were resized or saved again.

A false match refuses valid data, so it is worse than a miss. Differences are in levels of 255.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from zlib import crc32

import numpy as np
from PIL import Image
from PIL.Image import Resampling
from scipy.ndimage import gaussian_filter, maximum_filter, minimum_filter
from scipy.spatial import KDTree

from vda.datasets.embedded import embedded_name
from vda.datasets.pictures import UnreadableError, open_picture, picture_exists
from vda.files import hash_of_file
from vda.progress import track

THUMBNAIL = 16  # pixels a side; an image with a shorter side is compared by its bytes alone
NEIGHBOURS = 64  # the most thumbnails that one image is compared with
CANDIDATES = 3  # the most images that one image is compared with in detail


def originals(root: Path, keys: Iterable[str], *, edited: bool = True) -> dict[str, str]:
    """Map each key to the smallest key among its copies, or to itself if it has none.

    With `edited=False` only equal bytes count, and no image is decoded.
    """
    keys = sorted({*keys})
    equal = _equal_bytes(root, [key for key in keys if picture_exists(root / key)])
    if edited:
        sources = _sources(root, sorted({*equal.values()}))
        equal = {key: sources[first] for key, first in equal.items() if first in sources}
    smallest: dict[str, str] = {}
    return {key: smallest.setdefault(equal.get(key, key), key) for key in keys}


def _equal_bytes(root: Path, keys: list[str]) -> dict[str, str]:
    """Map each key to the first one with its bytes."""
    digests = {key: name[-16:] for key in keys if (name := embedded_name(Path(key)))}
    starts = {key: _fingerprint(root / key) for key in keys if key not in digests}
    counts = Counter(starts.values())
    any_embedded = bool(digests)  # Their starts are unknown, so any file could equal one of them.
    for key, start in starts.items():
        if start and (counts[start] > 1 or any_embedded):
            digests[key] = hash_of_file(root / key)[:16]
    first: dict[str, str] = {}
    return {key: first.setdefault(digests[key], key) if key in digests else key for key in keys}


def _fingerprint(path: Path) -> tuple[int, int] | None:
    """A file's size and a checksum of its first bytes, which few different files share."""
    with suppress(OSError), path.open("rb") as file:
        return (size, crc32(file.read(4096))) if (size := path.stat().st_size) else None
    return None


def _sources(root: Path, keys: list[str]) -> dict[str, str]:
    """Map each readable key to the largest image that it is a copy of, which may be itself.

    An image joins one group at most, and must match that group's source. So neither a blurry copy
    nor a series of small changes can link two different images.
    """
    sources, found = {}, []
    for key in track(keys, "look for copied images", len(keys)):
        with suppress(UnreadableError):
            grey = open_picture(root / key).convert("L")
            sources[key] = key
            if min(grey.size) >= THUMBNAIL and np.ptp(grey.getextrema()) >= 8:
                thumbnail = grey.resize((THUMBNAIL, THUMBNAIL), Resampling.BILINEAR)
                found.append((-grey.width * grey.height, key, min(grey.size), thumbnail.tobytes()))
    if not found:
        return sources
    _, by_area, sides, pixels = zip(*sorted(found), strict=True)
    thumbnails = np.frombuffer(b"".join(pixels), np.uint8).reshape(len(found), -1)
    for key, similar in zip(by_area, _similar_earlier(thumbnails, sides), strict=True):
        if candidates := [*dict.fromkeys(sources[by_area[n]] for n in similar)][:CANDIDATES]:
            image = open_picture(root / key)
            matches = (other for other in candidates if _is_copy(image, open_picture(root / other)))
            sources[key] = next(matches, key)
    return sources


def _similar_earlier(thumbnails: np.ndarray, sides: Iterable[int]) -> Iterator[np.ndarray]:
    """For each thumbnail, the indices of the similar ones before it, the closest first."""
    cells = thumbnails.reshape(-1, 4, THUMBNAIL // 4, 4, THUMBNAIL // 4).mean(axis=(2, 4))
    points = (cells - cells.mean(axis=(1, 2), keepdims=True)).reshape(-1, 16)
    tree = KDTree(points)
    for index, side in enumerate(sides):
        _, near = tree.query(points[index], NEIGHBOURS, eps=1, distance_upper_bound=32)
        near = near[near < index]
        distances = (thumbnails[near] - thumbnails[index].astype(float)).std(axis=1)
        order = distances.argsort(kind="stable")
        yield near[order][distances[order] < 3 + 200 / side]  # Small copies differ more.


def _is_copy(image: Image.Image, source: Image.Image) -> bool:
    """Whether the two differ nowhere by more than resizing and compression can explain."""
    size = min(image.width, source.width), min(image.height, source.height)
    versions = [source]
    if source.size != size:  # The filter is unknown. The last is OpenCV's, without antialiasing.
        versions = [source.resize(size, method) for method in Resampling]
        whole = (0, 0, *source.size)
        versions.append(source.transform(size, Image.Transform.EXTENT, whole, Resampling.BILINEAR))
    pixels = _ycbcr(image.resize(size, Resampling.LANCZOS))
    errors = (_ycbcr(version) - pixels for version in versions)
    error = min(errors, key=lambda error: np.square(error[0]).mean())
    if min(size) < 2 * THUMBNAIL:  # Tiny images, such as handwritten digits, are often alike.
        error *= 2
    # Blurring cancels the noise of compression, which is strongest near edges and in the colours.
    luma, luma_error = pixels[0], np.abs(gaussian_filter(error[0], 1))
    contrast = maximum_filter(luma, 15) - minimum_filter(luma, 15)
    # That noise lies along all edges, whereas a changed word or shape stands out from the rest.
    noise = np.median(luma_error[contrast >= contrast.max() / 4])
    return bool(
        (luma_error < np.minimum(6 + 0.15 * contrast, min(3 + 20 * noise, 24))).all()
        and luma_error.mean() < min(0.15 * gaussian_filter(luma, 1).std(), 4)
        and np.abs(gaussian_filter(error[1:], (0, 3, 3))).max() < 14
    )


def _ycbcr(image: Image.Image) -> np.ndarray:
    """Brightness and two colour channels, of shape (3, height, width), at most 1,024 a side."""
    reduced = image.reduce(-(-max(image.size) // 1024)).convert("YCbCr")
    return np.array(reduced.split(), np.float32)
