"""Fine-tuning a trained dialog model on dense relevance (Agarwal et al., 2020)."""

from dataclasses import replace

from torch.nn.functional import one_hot

from vda.nn import DialogModel, Objective, Term
from vda.nn.batches import DenseBatch
from vda.nn.model import Model
from vda.ops.host_copies import pick, send


class DenseTuning(Model[DenseBatch]):
    def __init__(self, model: DialogModel) -> None:
        super().__init__()
        self.model, self.precision = model, model.precision

    def objective(self, batch: DenseBatch, progress: float) -> Objective:
        """−Σ_i relevance_i · log softmax(s)_i, averaged over the annotated rounds."""
        host, device = batch.host, batch.round.device
        annotated = one_hot(host.round, host.dialogs.target.shape[1]).bool()  # (B, R)
        used, options = host.dialogs.options[annotated].unique(return_inverse=True)
        candidates = self.model.candidate_table(host.dialogs.candidates[used].to(device))
        in_every_round = options[:, None].expand_as(host.dialogs.options).contiguous()
        dialogs = replace(batch.dialogs, options=send(in_every_round, device))
        scores = self.model.score_candidates(self.model(batch.dialogs).output, candidates, dialogs)
        scores = pick(scores, annotated).float()
        loss = -(batch.relevance * scores.log_softmax(dim=-1)).sum(dim=-1).mean()
        return Objective({"relevance": Term(loss)})
