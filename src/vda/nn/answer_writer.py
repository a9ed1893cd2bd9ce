"""The generative answer decoder, which fits any dialog model."""

import torch
from torch import Tensor, nn

from vda.nn.batches import DialogBatch, Text
from vda.nn.hosted import send
from vda.nn.language_model import LanguageModel, Source
from vda.nn.passes import PassSize, passes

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

    def loss(self, output: Tensor, batch: DialogBatch) -> Tensor:
        """−log p(y) per token of the true answers: (B, R, D) -> ()."""
        host = batch.host
        answers = host.candidates[host.answer[host.asked]].trimmed().to(output.device)
        return self.language.loss(Source.fixed(batch.of_asked(output)), answers)

    def scores(self, output: Tensor, batch: DialogBatch) -> Tensor:
        """Σ_t log p(w_t) of each option, its end included, with no length penalty: (B, R, C).

        Options run in the order of their lengths and rows, so their positions change no rounding.
        """
        options, place = batch.host.options.cpu().sort(dim=-1)
        options, vectors = options.flatten(), output.flatten(0, 1)
        table, device = Text(batch.candidates.host.tokens), output.device
        log_p = output.new_empty(len(options), dtype=torch.float32)
        for rows in passes(table[options].lengths + 1, SCORED_AT_ONCE, device):
            text, part = table[options[rows]].trimmed().to(device), send(rows, device)
            source = Source.fixed(vectors[part // place.shape[-1]])
            log_p[part] = -self.language(source, text).cost.sum(dim=-1)
        log_p = log_p.view(place.shape)
        return torch.empty_like(log_p).scatter(-1, send(place, device), log_p)

    def write(self, output: Tensor) -> Text:
        """A free answer for each of some rounds: (N, D) -> (N, T)."""
        return self.language.write(
            Source.fixed(output), beam=BEAM, max_tokens=MAX_TOKENS, length_penalty=0
        )
