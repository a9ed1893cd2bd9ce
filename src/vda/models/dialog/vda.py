"""The paper's dialog model: Bernoulli attention over the history, a learned prior, and Eq. 10."""

from typing import Any

import torch
from torch import Tensor, nn

from vda.models.dialog.vda_soft import Context, SoftVda
from vda.nn import BernoulliAttention, DialogBatch, Gaussian, Reading, Term, gaussian_kl


class VariationalVda(SoftVda):
    """The dialog model with Bernoulli attention. A `kl_weight` of None means 1 / width."""

    def __init__(
        self, *, p_min: float, p_max: float, draws: int, kl_weight: float | None, **soft: Any
    ) -> None:
        super().__init__(**soft)
        width, self.attention_floor = self.core.width, p_min
        self.kl_weight = 1 / width if kl_weight is None else kl_weight
        self.bernoulli = BernoulliAttention(p_min=p_min, p_max=p_max, draws=draws)
        self.posterior_query = nn.Linear(2 * width, width)

    def prior(self, context: Context, batch: DialogBatch) -> Tensor:
        """The gates' probabilities from the question alone: (B, R, H)."""
        return self.bernoulli(self.attend(self.query(context.question), context), batch.visible)

    def posterior(self, context: Context, candidates: Tensor, batch: DialogBatch) -> Tensor:
        """The gates' probabilities given the true answer too, which enters only the query."""
        answer = candidates[batch.answer]
        query = self.posterior_query(torch.cat([context.question, answer], dim=-1))
        return self.bernoulli(self.attend(query, context), batch.visible)

    def read(self, context: Context, batch: DialogBatch) -> Reading:
        """Use the mean of M Bernoulli samples from the prior, as training assumes."""
        p = self.prior(context, batch)
        gates = self.bernoulli.gates(p, batch.seed)  # (B, R, H, M)
        averaged, one_draw, expected = (
            self.reading(weights, context) for weights in (gates.mean(dim=-1), gates[..., 0], p)
        )
        variants = {"one_draw": one_draw.output, "expected": expected.output}
        return Reading(averaged.output, p, variants, averaged.regions)

    def answer_terms(
        self, context: Context, candidates: Tensor, batch: DialogBatch
    ) -> dict[str, Term]:
        """Eq. 10: E_q[−log p(y | x, history, image, za)] + KL(q(za | x, history, y) ‖ p(za | ...)).

        The answer can leak through q's weights, so the loss under p is logged too.
        """
        q = self.bernoulli.gaussian(self.posterior(context, candidates, batch), context.values)
        p = self.bernoulli.gaussian(self.prior(context, batch), context.values)

        def loss_under(za: Gaussian) -> Tensor:
            return self.answer_loss(self.respond(za.sample(), context)[0], batch, candidates)

        with torch.no_grad():
            under_prior = loss_under(p)
        return {
            "answer": Term(loss_under(q)),
            "kl": Term(batch.of_asked(gaussian_kl(q, p)).mean(), self.kl_weight),
            "answer_under_prior": Term(under_prior, weight=0),
        }
