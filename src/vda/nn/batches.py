"""What models are given. A padded tensor travels with its mask."""

from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor

PAD = 0


@dataclass(frozen=True)
class Tensors:
    """A dataclass whose fields all move to a device together."""

    def to(self, device: torch.device) -> Self:
        return replace(self, **{name: value.to(device) for name, value in vars(self).items()})


@dataclass(frozen=True)
class Text(Tensors):
    tokens: Tensor  # (..., T), with zeros after each sentence

    @property
    def mask(self) -> Tensor:
        return self.tokens != PAD

    @property
    def lengths(self) -> Tensor:
        return self.mask.sum(dim=-1)

    def joined(self) -> "Text":
        """Join each row's sentences into one: (..., sentences, T) -> (..., longest)."""
        flat = Text(self.tokens.flatten(-2))
        words_first = (~flat.mask).argsort(dim=-1, stable=True)
        return Text(flat.tokens.gather(-1, words_first[..., : max(1, int(flat.lengths.max()))]))


@dataclass(frozen=True)
class Regions(Tensors):
    features: Tensor  # (B, K, D)
    boxes: Tensor  # (B, K, 4): x1, y1, x2, y2, from 0 to 1
    mask: Tensor  # (B, K), False on padding; every picture has at least one region


@dataclass(frozen=True)
class QuestionBatch(Tensors):
    question: Text  # (B, T)
    regions: Regions  # of the batch's distinct pictures
    picture: Tensor  # (B,), each question's row in `regions`
    targets: Tensor  # (B, A), the accuracy that each answer would earn


@dataclass(frozen=True)
class DialogBatch(Tensors):
    """Whole dialogs. History entry 0 is the caption, and entry n is the nth turn, so H = R."""

    question: Text  # (B, R, T); empty past a dialog's end
    history: Text  # (B, H, T)
    regions: Regions  # (B, K, D)
    candidates: Text  # (distinct candidates, T)
    options: Tensor  # (B, R, C), rows of `candidates`
    target: Tensor  # (B, R), the true answer's place among the options
    seed: Tensor  # (B,), fixed for a dialog wherever it appears

    @property
    def asked(self) -> Tensor:
        """(B, R): False past a dialog's end."""
        return self.question.mask[..., 0]

    @property
    def answer(self) -> Tensor:
        """(B, R): the true answer's row of `candidates`."""
        return self.options.gather(-1, self.target[..., None]).squeeze(-1)

    @property
    def visible(self) -> Tensor:
        """(R, H): a round sees the caption and the turns before its own."""
        rounds = self.target.shape[1]
        return torch.ones(rounds, rounds, dtype=torch.bool, device=self.target.device).tril()
