"""What the pretrained model's rows have in common, for questions and for dialogs."""

from collections.abc import Sequence
from typing import Any

import torch
from PIL.Image import Image
from torch import Tensor, nn

from vda.models.vlm.backbone import Backbone
from vda.models.vlm.prompts import Prompt, without_reasoning
from vda.nn import Term
from vda.nn.batches import Asked
from vda.nn.model import Model
from vda.ops.devices import device_of

Seen = Tensor | Image  # the encoded picture, or for a model that shares no work the picture


class Vlm(Model[Any]):
    asks_for = ("strings", "pictures")
    is_slow = has_outside_data = reads_options = True
    length_power = 0.0  # by which `rank` corrects for an answer's length
    most_tokens = 100  # of a written answer

    def __init__(self, *, vlm: str, tiles: bool, revision: str | None = None) -> None:
        super().__init__()
        self._backbone = Backbone(vlm, revision, tiles)

    @property
    def backbone(self) -> Backbone:
        """Wherever this model has been placed."""
        self._backbone.place(device_of(self), self.precision)
        return self._backbone

    def add_adapter(self, rank: int) -> None:
        self.adapter = nn.ParameterDict(self._backbone.add_adapter(rank))

    def prepare_picture(self, picture: Image) -> Tensor | None:
        return self.backbone.encode(picture)

    def pretrained_fingerprint(self) -> str:
        return self._backbone.fingerprint

    def pinned_arguments(self) -> dict[str, Any]:
        return {"revision": self._backbone.revision}

    def prompt(self, asked: Asked) -> Prompt:
        raise NotImplementedError

    def styled(self, answer: str) -> str:
        """As the model would write it."""
        return answer

    def tidied(self, written: str) -> str:
        """As the user gets it."""
        return " ".join(written.split())

    def gates(self, asked: Sequence[Asked]) -> tuple[Tensor, Tensor] | None:
        """Each history entry's probability, and the logarithm of its weight: both (N, H)."""
        return None

    def answer(self, seen: Seen, asked: Sequence[Asked]) -> list[tuple[str, float]]:
        """What it writes for each question about one picture, with its log-likelihood."""
        backbone, gates = self.backbone, self.gates(asked)
        passes = backbone.passes(seen, [*map(self.prompt, asked)], gates and gates[1])
        found = []
        for tokens, log_p in passes.write(backbone.ends, self.most_tokens):
            text = backbone.prompts.tokenizer.decode(tokens, skip_special_tokens=True)
            text = without_reasoning(text)
            found.append((self.tidied(text + "…" * (len(tokens) >= self.most_tokens)), log_p))
        return found

    def log_likelihoods(
        self,
        seen: Seen,
        asked: Sequence[Asked],
        answers: Sequence[Sequence[str]],
        log_gates: Tensor | None = None,
    ) -> tuple[Tensor, Tensor]:
        """Of C answers to each of N questions about one picture, and their lengths: both (N, C)."""
        backbone = self.backbone
        tokens = [backbone.prompts.answers([*map(self.styled, some)]) for some in answers]
        passes = backbone.passes(seen, [*map(self.prompt, asked)], log_gates)
        found = torch.stack(passes.log_likelihoods(tokens))
        return found, found.new_tensor([[*map(len, some)] for some in tokens])

    def rank(self, seen: Seen, asked: Sequence[Asked], answers: Sequence[Sequence[str]]) -> Tensor:
        """(N, C)."""
        gates = self.gates(asked)
        log_p, lengths = self.log_likelihoods(seen, asked, answers, gates and gates[1])
        return log_p / lengths**self.length_power


def per_token(found: Sequence[tuple[Tensor, Tensor]]) -> Term:
    """−log p(y), from log-likelihoods and lengths."""
    log_p, lengths = (torch.cat(parts).sum() for parts in zip(*found, strict=True))
    return Term(-log_p / lengths)
