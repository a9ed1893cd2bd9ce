"""The paper's dialog network, with ordinary soft attention over the history."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from vda.models.core import Core, HasCore
from vda.nn import DialogBatch, DialogModel, Factors, Objective, Reading, Term
from vda.nn.dialog_model import dot_products, ranking_loss
from vda.ops.layers import Dropout

AGES = 10  # turns older than this share one age embedding


class Context(NamedTuple):
    """A batch, encoded once for all its rounds."""

    question: Tensor  # (B, R, D)
    z: Factors  # (B, R, D)
    keys: Tensor  # (B, H, D)
    values: Tensor  # (B, H, D)
    regions: Tensor  # (B, K, D)
    region_mask: Tensor  # (B, K)


class SoftVda(HasCore, DialogModel):
    """za = Σ α_i v_i conditions the pretrained `core`. Without `history`, every v_i is 0."""

    def __init__(
        self, core: Core, *, club_weight: float, beta: float, history: bool = True
    ) -> None:
        super().__init__()
        self.core, self.club_weight, self.beta, self.history = core, club_weight, beta, history
        width, dropout = core.width, core.dropout
        self.history_encoder = self.core.new_encoder(sentences=2)  # a question and its answer
        self.candidate_encoder = self.core.new_encoder()
        self.query, self.key = (nn.Linear(width, width) for _ in range(2))
        self.value = nn.Sequential(nn.Linear(width, width), nn.LayerNorm(width), Dropout(dropout))
        self.age = nn.Parameter(torch.zeros(AGES, width))
        self.w1, self.w2 = (nn.Linear(width, width, bias=False) for _ in range(2))
        for layer in (self.w1, self.w2):  # so the first step reproduces the pretrained features
            nn.init.zeros_(layer.weight)

    def forward(self, batch: DialogBatch) -> Reading:
        return self.read(self.encode(batch), batch)

    def read(self, context: Context, batch: DialogBatch) -> Reading:
        return self.reading(self.alpha(context, batch), context)

    def alpha(self, context: Context, batch: DialogBatch) -> Tensor:
        """Soft attention: (B, R, H)."""
        logits = self.attend(self.query(context.question), context).float()
        return logits.masked_fill(~batch.visible, -torch.inf).softmax(dim=-1)

    def encode(self, batch: DialogBatch) -> Context:
        question, turns = self.core.encoder(batch.question), self.history_encoder(batch.history)
        return Context(
            question,
            self.core.disentangler(question),
            self.key(turns),
            self.value(turns) * self.history,
            self.core.see(batch.regions),
            batch.regions.mask,
        )

    def attend(self, query: Tensor, context: Context) -> Tensor:
        """Logits over the history, (B, R, D) -> (B, R, H).

        A key also says how old its turn is, since a pronoun tends to mean the latest mention.
        """
        by_age = (query @ self.age.T).take_along_dim(self.ages(query)[None], dim=-1)
        return (query @ context.keys.mT + by_age) / query.shape[-1] ** 0.5

    @staticmethod
    def ages(rounds: Tensor) -> Tensor:
        """How old each entry is in each round: (B, R, D) -> (R, H)."""
        time = torch.arange(rounds.shape[1], device=rounds.device)
        return (time[:, None] - time).clamp(0, AGES - 1)

    def respond(self, za: Tensor, context: Context) -> tuple[Tensor, Tensor]:
        """head(regions, zc, zs) + W₂ za, (B, R, D), and the regions kept for zc + W₁ za."""
        kept = self.core.gate(context.z.content + self.w1(za), context.regions, context.region_mask)
        return self.core.head(kept @ context.regions, context.z) + self.w2(za), kept

    def reading(self, weights: Tensor, context: Context) -> Reading:
        """The output for za = Σ weights_i v_i."""
        output, kept = self.respond(weights @ context.values, context)
        return Reading(output, weights, regions=kept)

    def answer_terms(
        self, context: Context, candidates: Tensor, batch: DialogBatch
    ) -> dict[str, Term]:
        output = self.read(context, batch).output
        return {"answer": Term(self.answer_loss(output, batch, candidates))}

    def objective(self, batch: DialogBatch, progress: float) -> Objective:
        """The answer's terms + β · I_dis, in which the style head ranks the same candidates."""
        context = self.encode(batch)
        candidates = self.candidate_encoder(batch.candidates)
        terms = self.answer_terms(context, candidates, batch)
        if not self.beta:
            return Objective(terms)

        style_scores = dot_products(self.core.style_head(context.z.style), candidates, batch)
        style_loss = ranking_loss(style_scores, batch)
        z, question = Factors(*map(batch.of_asked, context.z)), batch.question.spoken()
        terms |= self.core.disentanglement(z, question, style_loss, self.beta, self.club_weight)
        return Objective(terms, lambda: self.core.club.fitting_loss(*z))

    def critic(self) -> nn.Module:
        return self.core.club
