"""The interface of an extractor, and the code that extractors share."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import torch
from PIL.Image import Image
from torch import Tensor, nn


class Detections(NamedTuple):
    """One image's regions, the most confident first."""

    features: Tensor  # (K, D)
    boxes: Tensor  # (K, 4): x1, y1, x2, y2, as shares of the image's width and height


@dataclass(frozen=True)
class Selection:
    """Keep regions with a confidence of `threshold` or more: at least `least`, at most `most`."""

    least: int
    most: int
    threshold: float

    def __call__(self, confidence: Tensor) -> Tensor:
        """(proposals,) -> the indices of the kept ones, best first."""
        confident = int((confidence >= self.threshold).sum())
        order = confidence.argsort(descending=True, stable=True)
        return order[: min(max(confident, self.least), self.most)]


class Extractor(Protocol):
    width: int  # of a region's features
    fingerprint: str  # differs between extractors whose features must not be mixed

    def __call__(self, pictures: Sequence[Image]) -> list[Detections]: ...


def by_size(
    detect: Callable[[list[Image]], list[Detections]], pictures: Sequence[Image]
) -> list[Detections]:
    """Run `detect` on groups of images of equal size, since padding would change the regions."""
    found: dict[int, Detections] = {}
    for size in {picture.size for picture in pictures}:
        members = [n for n, picture in enumerate(pictures) if picture.size == size]
        found.update(zip(members, detect([pictures[n] for n in members]), strict=True))
    return [found[n] for n in range(len(pictures))]


@contextmanager
def native_roi_align() -> Iterator[None]:
    """Allow RoIAlign's native kernel. Only its backward pass is not deterministic.

    In deterministic mode, torchvision would compile a far slower RoIAlign on a GPU.
    """
    before = torch.get_deterministic_debug_mode()
    torch.set_deterministic_debug_mode("default")
    try:
        yield
    finally:
        torch.set_deterministic_debug_mode(before)


def fingerprint(name: str, model: nn.Module, *settings: object) -> str:
    digest = hashlib.sha256(repr(settings).encode())
    for weights in model.state_dict().values():
        digest.update(weights.to("cpu", torch.float32).numpy().tobytes())
    return f"{name}:{digest.hexdigest()[:16]}"
