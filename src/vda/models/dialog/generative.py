"""The generative answer decoder, which fits any dialog model."""

from typing import Any

import torch
from torch import Tensor, nn

from vda.models.text.language_model import LanguageModel, Source
from vda.nn import DialogBatch, DialogModel, Text
from vda.ops.host_copies import send
from vda.ops.passes import PassSize, passes

SCORED_AT_ONCE = PassSize(sentences_on_a_cpu=1024, sentences_on_a_gpu=8192, tokens=32_768)
BEAM, MAX_TOKENS = 5, 20


class AnswerWriter(nn.Module):
    """The language model, with the dialog model's output for a round as its one fixed vector."""

    def __init__(
        self, *, words: int, embedding: int, width: int, layers: int, dropout: float
    ) -> None:
        super().__init__()
        self.language = LanguageModel(
            words=words,
            embedding=embedding,
            width=width,
            layers=layers,
            dropout=dropout,
            attention="none",
            late=True,
        )


class Generative(DialogModel):
    """A mixin for dialog models: it replaces the dot product by the likelihood under `writer`."""

    generative = True
    writer: AnswerWriter

    def answer_loss(self, output: Tensor, batch: DialogBatch, candidates: Any = None) -> Tensor:
        """−log p(y) per token of the true answers: (B, R, D) -> ()."""
        host = batch.host
        answers = host.candidates[host.answer[host.asked]].trimmed().to(output.device)
        return self.writer.language.loss(Source.fixed(batch.of_asked(output)), answers)

    def candidate_table(self, candidates: Text) -> Text:
        return Text(candidates.host.tokens)

    def score_candidates(self, output: Tensor, candidates: Text, batch: DialogBatch) -> Tensor:
        """Σ_t log p(w_t) of each option, its end included, with no length penalty: (B, R, C).

        A round's distinct options are sorted by length and row, so that their order in the list
        does not affect rounding.
        """
        options, count = batch.host.options.cpu(), len(candidates.tokens)
        rounds = torch.arange(options.shape[:2].numel()).view(*options.shape[:2], 1)
        pairs, place = (count * rounds + options).unique(return_inverse=True)
        vectors, device = output.flatten(0, 1), output.device
        log_p = output.new_empty(len(pairs), dtype=torch.float32)
        for rows in passes(candidates[pairs % count].lengths + 1, SCORED_AT_ONCE, device):
            text = candidates[pairs[rows] % count].trimmed().to(device)
            source = Source.fixed(vectors[send(pairs[rows] // count, device)])
            log_p[send(rows, device)] = -self.writer.language(source, text).cost.sum(dim=-1)
        return log_p[send(place, device)]

    def write_answers(self, output: Tensor) -> Text:
        """Generate answers by beam search: (N, D) -> (N, T)."""
        return self.writer.language.write(
            Source.fixed(output), beam=BEAM, max_tokens=MAX_TOKENS, length_penalty=0
        )
