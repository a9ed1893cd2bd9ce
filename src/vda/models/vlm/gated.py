"""The paper's Bernoulli attention, on the turns that a pretrained language model may attend to."""

from collections.abc import Sequence
from typing import Any
from zlib import crc32

import torch
from torch import Tensor, nn
from torch.nn.functional import layer_norm

from vda.asking.requests import Asked
from vda.models.vlm.dialogs import TunedVlmForDialogs, dialogs_of, true_answers, with_candidates
from vda.nn import BernoulliAttention, DialogBatch, Objective, Reading, Term, gaussian_kl

WIDTH, AGES = 64, 10
OPEN = 2.0  # the logit at which every gate starts
SHUT = 1e-4  # the weight of a gate that no draw has opened


class GatedVlm(TunedVlmForDialogs):
    """A round's attention to each history entry is scaled by the mean of M draws of its gate.

    The gates are independent, and one at p_max leaves the attention as it is, on average.
    """

    def __init__(
        self, *, p_min: float, p_max: float, draws: int, kl_weight: float | None, **tuned: Any
    ) -> None:
        super().__init__(**tuned)
        self.bernoulli = BernoulliAttention(p_min=p_min, p_max=p_max, draws=draws)
        self.attention_floor, self.kl_weight = p_min, 1 / WIDTH if kl_weight is None else kl_weight
        self.local.gates = self.gates
        size = self.local.backbone.load().get_input_embeddings().embedding_dim
        self.key, self.query, self.of_answer = (nn.Linear(size, WIDTH) for _ in range(3))
        self.age = nn.Parameter(torch.full((AGES,), OPEN))
        for weights in *self.query.parameters(), *self.of_answer.parameters():
            nn.init.zeros_(weights)

    def probabilities(self, asked: Sequence[Asked], answers: Sequence[str] = ()) -> Tensor:
        """The prior p, or with the true answers the posterior q: (N, H), and 0 past a history."""
        query = self.query(self._embedded([one.question for one in asked]))
        query = query + self.of_answer(self._embedded(answers)) if answers else query
        bounds, rows = self.bernoulli, []
        for one, vector in zip(asked, query, strict=True):
            keys = self.key(self._embedded([one.caption, *map(" ".join, one.history)]))
            ages = torch.arange(len(keys), device=keys.device).flip(0).clamp(max=AGES - 1)
            logits = (keys @ vector).float() / WIDTH**0.5 + self.age[ages]
            rows.append(bounds.p_min + (bounds.p_max - bounds.p_min) * logits.sigmoid())
        return nn.utils.rnn.pad_sequence(rows, batch_first=True)

    def gates(self, asked: Sequence[Asked]) -> tuple[Tensor, Tensor]:
        """Bernoulli samples from the prior, which depend only on the round's own text."""
        p = self.probabilities(asked)
        seeds = [crc32(f"{a.caption} {a.question}".encode(errors="replace")) for a in asked]
        drawn = self.bernoulli.gates(p[:, None], torch.tensor(seeds, device=p.device))
        return p, self._log_weights(drawn[:, 0].mean(dim=-1))

    def forward(self, batch: DialogBatch) -> Reading:
        attention = torch.zeros(
            *batch.target.shape, batch.target.shape[1], device=batch.target.device
        )
        for d, rounds in enumerate(dialogs_of(batch)):
            asked = [request.asked for request in rounds]
            attention[d, : len(asked), : len(asked)] = self.probabilities(asked)
        return Reading(attention[..., :0], attention)

    def objective(self, batch: DialogBatch, progress: float) -> Objective:
        """Eq. 10, in which za is the gates' weights themselves: Eq. 9 with unit vectors for v_i."""
        loss, divergences = self.new_loss(), []
        for d, rounds in enumerate(dialogs_of(batch)):
            asked = [request.asked for request in rounds]
            answers, units = true_answers(batch, d), torch.eye(len(asked), device=self.age.device)
            q, p = (
                self.bernoulli.gaussian(self.probabilities(asked, a), units) for a in (answers, ())
            )
            answered = with_candidates(rounds, [[answer] for answer in answers])
            loss.add(*self.local.log_likelihoods(answered, self._log_weights(q.sample())))
            divergences.append(gaussian_kl(q, p))
        kl = Term(torch.cat(divergences).mean(), self.kl_weight)
        return Objective({"answer": Term(loss.mean()), "kl": kl})

    def _log_weights(self, means: Tensor) -> Tensor:
        return (means / self.bernoulli.p_max).clamp(min=SHUT).log()

    def _embedded(self, texts: Sequence[str]) -> Tensor:
        """The normalized sum of each text's frozen word vectors: (N, size)."""
        backbone = self.local.backbone
        table, encode = backbone.model.get_input_embeddings().weight, backbone.prompts.encode
        sums = torch.stack([table[encode(text)].float().sum(dim=0) for text in texts])
        return layer_norm(sums, sums.shape[-1:])
