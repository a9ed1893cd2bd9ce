"""What a model is asked, what it replies, and the interface that every kind of model has."""

import hashlib
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from PIL.Image import Image

from vda.metrics.ranking import ranks_from_scores, tie_breakers

Scores = dict[str, float]
FAILED, REFUSED, CUT_OFF = FAULTS = "failed", "refused", "cut off"


class Asked(NamedTuple):
    """One round, as text."""

    question: str
    caption: str = ""
    history: Sequence[tuple[str, str]] = ()
    system: str = ""
    task: str = "dialog"  # or "vqa", whose instruction asks for a short answer
    arrivals: Sequence[int] = ()  # the turn with which each image comes; by default the first
    is_a_control: bool = False  # if so, the user's instruction for the data's questions is left out


@dataclass(frozen=True)
class Shown:
    """An image that is identified by a hash of its pixels, and opened only when needed."""

    key: str
    open: Callable[[], Image] = field(compare=False)

    @staticmethod
    def of(opener: Callable[[], Image]) -> "Shown":
        image = opener()
        digest = hashlib.sha256(str(image.size).encode() + image.tobytes())
        return Shown(digest.hexdigest()[:32], opener)


@dataclass(frozen=True, eq=False)
class Request:
    images: tuple[Shown, ...]
    asked: Asked
    candidates: Sequence[str] | None = None  # answers to rank; with None, the model generates one
    # The earlier turns whose answer is to be the model's own reply to another request.
    own: Mapping[int, "Request"] = field(default_factory=dict)


@dataclass(frozen=True)
class Reply:
    answer: str
    scores: Scores = field(default_factory=dict)  # of each candidate, the best first
    history_weights: list[float] | None = None  # of the caption, then of each earlier turn
    boxes: list[list[float]] = field(default_factory=list)  # x1, y1, x2, y2, from 0 to 1
    region_weights: list[float] | None = None
    written: str = ""  # what a model wrote, before it was tidied into `answer`
    fault: str = ""  # one of FAULTS. A request that failed has no answer
    reason: str = ""  # why it failed
    distrusted: list[int] = field(default_factory=list)  # the earlier turns that it left out

    @staticmethod
    def failure(reason: str) -> "Reply":
        return Reply("", fault=FAILED, reason=f"{without_secrets(reason):.300}")


class Responder:
    """A model that replies to requests. It decides for itself how to batch them."""

    name: str
    folder: Path | None = None  # its model folder, if a project has stored it
    can_rank = False  # whether it scores any candidates that it is given
    reads_any_text = True  # False for a model that was trained here, on its own data's words
    reads_options = True  # whether a question is shown with its hint and its options
    sees = True
    has_regions = False
    is_remote = False
    images_at_once = 1  # how many images' requests it should be given together

    def reply(self, requests: Sequence[Request]) -> Iterator[tuple[int, Reply]]:
        """Yield each reply when it is ready, with the index of its request."""
        raise NotImplementedError

    def facts(self) -> dict[str, str]:
        """The settings that affect its replies, as text for reports. Files and code are apart."""
        raise NotImplementedError

    def files(self) -> list[Path]:
        """The files and folders whose contents decide its replies."""
        return []

    def modules(self) -> list[str]:
        """The entry points of its code: vda's modules by name, and the user's files by path."""
        return [type(self).__module__]

    def about(self) -> str:
        return f"{self.name} answers in its own words, and can be wrong."

    def unknown_words(self, text: str) -> list[str]:
        return []

    def look(self, image: Shown) -> Shown:
        """The image, with whatever the model extracts from it in advance."""
        return image

    def place(self, device: torch.device, dtype: torch.dtype) -> None:
        """Set the device and the dtype, if the model runs on this machine."""

    def load(self) -> None:
        """Load the model now, so that its first reply does not have to wait."""

    def release(self) -> None:
        """Free its memory for another model. It can still reply afterwards."""


def best_first(texts: Sequence[str], scores: np.ndarray) -> Scores:
    order = ranks_from_scores(scores, tie_breakers(texts)).argsort()
    return {texts[n]: float(scores[n]) for n in order}


def without_secrets(error: str) -> str:
    """The error on one line, with API keys from the environment hidden, as results get shared."""
    for name, value in os.environ.items():
        if re.search("KEY|TOKEN|SECRET|PASSWORD", name.upper()) and len(value.strip()) >= 6:
            error = error.replace(value.strip(), "***")
    return " ".join(error.split())
