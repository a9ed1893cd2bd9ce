"""Fine-tuning a trained dialog model on dense relevance (Agarwal et al., 2020)."""

from torch.nn.functional import one_hot

from vda.nn import DialogModel, Objective, Term
from vda.nn.batches import DenseBatch
from vda.nn.hosted import pick, send
from vda.nn.model import Model


class DenseTuning(Model[DenseBatch]):
    def __init__(self, model: DialogModel) -> None:
        super().__init__()
        self.model, self.precision = model, model.precision

    def objective(self, batch: DenseBatch, progress: float) -> Objective:
        """−Σ_i relevance_i · log softmax(s)_i, averaged over the annotated rounds."""
        host, device = batch.host, batch.round.device
        annotated = one_hot(host.round, host.dialogs.target.shape[1]).bool()  # (B, R)
        used, options = host.dialogs.options[annotated].unique(return_inverse=True)
        candidates = self.model.candidate_encoder(host.dialogs.candidates[used].to(device))
        output = pick(self.model(batch.dialogs).output, annotated)
        scores = (output @ candidates.T).gather(-1, send(options, device)).float()
        loss = -(batch.relevance * scores.log_softmax(dim=-1)).sum(dim=-1).mean()
        return Objective({"relevance": Term(loss)})
