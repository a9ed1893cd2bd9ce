"""Fine-tuning a trained dialog model on dense relevance (Agarwal et al., 2020)."""

import torch

from vda.nn import DialogModel, Objective, Term
from vda.nn.batches import DenseBatch
from vda.nn.model import Model


class DenseTuning(Model[DenseBatch]):
    def __init__(self, model: DialogModel) -> None:
        super().__init__()
        self.model = model

    def objective(self, batch: DenseBatch, progress: float) -> Objective:
        """−Σ_i relevance_i · log softmax(s)_i, averaged over the annotated rounds."""
        dialogs, annotated = batch.dialogs, (torch.arange(len(batch.round)), batch.round)
        used, options = dialogs.options[annotated].unique(return_inverse=True)
        candidates = self.model.candidate_encoder(dialogs.candidates[used])
        scores = (self.model(dialogs).output[annotated] @ candidates.T).gather(-1, options)
        loss = -(batch.relevance * scores.log_softmax(dim=-1)).sum(dim=-1).mean()
        return Objective({"relevance": Term(loss)})
