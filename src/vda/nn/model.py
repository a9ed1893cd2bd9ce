"""The interface between a model and the pipeline, and the base class of VQA models."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

import torch
from PIL.Image import Image
from torch import Tensor, nn

from vda.asking.requests import Responder
from vda.nn.batches import QuestionBatch
from vda.ops.losses import soft_cross_entropy

Batch = TypeVar("Batch")
INPUTS = ("tokens", "regions", "strings", "pictures", "question types")


class Term(NamedTuple):
    value: Tensor  # ()
    weight: float = 1.0  # 0 for a term that is only logged


@dataclass(frozen=True)
class Objective:
    terms: dict[str, Term]
    critic_loss: Callable[[], Tensor] | None = None  # fits the model's critic to this batch

    def total(self) -> Tensor:
        first, *rest = (term.weight * term.value for term in self.terms.values() if term.weight)
        return sum(rest, first)


class Model(nn.Module, Generic[Batch]):
    asks_for: Collection[str] = ("tokens", "regions")  # of INPUTS; a batch always has the tokens
    depends_on: Collection[str] = ()  # outside files or folders; a change runs its jobs again
    has_core = False  # whether it holds the paper's `core`, and so can take part in transfer
    has_outside_data = False  # whether it has learnt from other images and questions
    is_slow = False  # if so it runs fewer controls, and its evaluation resumes after a kill
    reads_options = False  # if so a question's string has its system prompt, hint and options
    reads_turn_labels = False  # if so it is a control, whose batches say which turns to read
    runs_in_float16 = False  # whether it uses float16 on a GPU that lacks bfloat16
    precision = torch.float32  # of its matrix products, when the pipeline runs it

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("_anchor", torch.empty(0), persistent=False)  # it may have no weights

    @property
    def responder(self) -> Responder | None:
        """The `Responder` of a chat model, which answers through it and not from batches."""
        return None

    def use_cache(self, folder: Path) -> None:
        """Offer a cache folder that jobs share. The folder changes with the model's code."""

    def prepare_sentences(self, sentences: Sequence[str]) -> Tensor | None:
        """Costly work that training does not change, (len(sentences), ...). It is cached."""
        return None

    def prepare_picture(self, picture: Image) -> Tensor | None:
        """The same as `prepare_sentences`, for one image. All results must have one shape."""
        return None

    def pretrained_fingerprint(self) -> str | None:
        """A hash of the pretrained files that the model reads from outside its folder."""
        return None

    def pinned_arguments(self) -> dict[str, Any]:
        """Arguments that are saved with the model, so that it is rebuilt from the same files."""
        return {}

    def objective(self, batch: Batch, progress: float) -> Objective:
        """The named loss terms. `progress` runs from 0 to 1 over training."""
        raise NotImplementedError

    def critic(self) -> nn.Module | None:
        """The part that has an optimizer of its own, such as CLUB's q."""
        return None

    def study(self, batches: Iterable[Batch]) -> None:
        """Take fixed statistics of the training data, before the first step."""


class Answers(NamedTuple):
    logits: Tensor  # (B, A)
    style: Tensor | None = None  # zs, (B, D), from a model that has one
    regions: Tensor | None = None  # (B, K), the weight of each region of a question's image
    content: Tensor | None = None  # zc, (B, D)


class VqaModel(Model[QuestionBatch]):
    generative = False  # whether its own `write_answers` takes the place of `forward`

    def write_answers(self, batch: QuestionBatch) -> list[str]:
        assert batch.answers
        return [batch.answers[n] for n in self(batch).logits.argmax(dim=-1).tolist()]

    def forward(self, batch: QuestionBatch) -> Answers:
        """Score the answers, without reading `batch.targets`."""
        raise NotImplementedError

    def objective(self, batch: QuestionBatch, progress: float) -> Objective:
        return Objective({"answer": Term(soft_cross_entropy(self(batch).logits, batch.targets))})
