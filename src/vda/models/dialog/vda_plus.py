"""Our variant of the paper's dialog model. docs/explanation/method.md explains each change."""

from typing import Any

from torch import Tensor

from vda.errors import InputError
from vda.models.dialog.counter import RegionCounter
from vda.models.dialog.overlap import OverlapEncoder, SharedEmbedding
from vda.models.dialog.paraphrases import paraphrase_loss
from vda.models.dialog.switch import SwitchedAttention, bernoulli_kl, relaxed_gates
from vda.models.dialog.vda_soft import Context, SoftVda
from vda.nn import DialogBatch, Objective, Reading, Term

# Fractions of training. Without this delay, the gates would close before the history is useful.
SOFT_UNTIL, KL_RAMP = 0.3, 0.25


class VdaPlus(SoftVda):
    """A model with no posterior and no I_dis. `sparsity` is the weight of its gates' KL term.

    `echo` is for real dialogs, whose answers repeat words of the question and of each other.
    `paraphrases` is the share of the target that goes to options of the same meaning.
    """

    def __init__(
        self, *, sparsity: float = 0.01, echo: bool = False, paraphrases: float = 0.0, **soft: Any
    ) -> None:
        super().__init__(**soft)
        core, width = self.core, self.core.width
        frozen = core.pretrained.size if core.pretrained and not core.backbone else 0
        if paraphrases and not (frozen and 0 < paraphrases < 1):
            raise InputError(
                "params.yaml: model.overrides.vda-plus.paraphrases must lie between 0 and 1, and "
                "needs a text_encoder that is not fine-tuned. Correct or remove it."
            )
        self.sparsity, self.paraphrases = sparsity, paraphrases
        self.attention = SwitchedAttention(width)
        self.tally = RegionCounter(width)  # the name under which its weights are stored
        if echo:
            shared = SharedEmbedding(core.embedding.num_embeddings, width, frozen)
            self.candidate_encoder = OverlapEncoder(
                self.candidate_encoder, shared, width, core.dropout
            )

    def read(self, context: Context, batch: DialogBatch) -> Reading:
        """The output with each gate set to its probability."""
        p = self.attention(context.question, self.alpha(context, batch))
        return self.through(p, context, batch)

    def through(self, w: Tensor, context: Context, batch: DialogBatch) -> Reading:
        """The output for the gates w, (B, R, H)."""
        core, za = self.core, w @ context.values
        regions, mask = context.regions, context.region_mask
        query = context.z.content + self.w1(za)
        kept = core.gate(query, regions, mask)
        if batch.regions.features.shape[-1]:  # look where the chosen turn's question looked
            then = core.disentangler(core.encoder(batch.earlier_questions)).content
            own = (1 - w.sum(dim=-1, keepdim=True)).clamp(min=0)
            kept = own * kept + w @ core.gate(then, regions, mask)
        seen = kept @ regions + self.tally(query, regions, mask)
        output = core.head(seen, context.z) + self.w2(za)
        if isinstance(self.candidate_encoder, OverlapEncoder) and not self.generative:
            output = self.candidate_encoder.widen(output, context.question, za, w, batch)
        return Reading(output, w, regions=kept)

    def objective(self, batch: DialogBatch, progress: float) -> Objective:
        """E_w[−log p(y | x, history, image, w)] + sparsity · Σ_i KL(w_i ‖ Bernoulli(π))."""
        context = self.encode(batch)
        w = p = self.alpha(context, batch)
        if progress > SOFT_UNTIL:
            p = self.attention(context.question, p)
            w = relaxed_gates(p, batch.visible)
        kl = batch.of_asked(bernoulli_kl(p, batch.visible)).mean()
        ramp = min(1, max(0, progress - SOFT_UNTIL) / KL_RAMP)
        output = self.through(w, context, batch).output
        if self.paraphrases and not self.generative:
            candidates = self.candidate_encoder(batch.candidates)
            answer = paraphrase_loss(output, candidates, batch, self.paraphrases)
        else:
            answer = self.answer_loss(output, batch)
        return Objective({"answer": Term(answer), "kl": Term(kl, ramp * self.sparsity)})
