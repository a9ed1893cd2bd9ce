"""Late Fusion (Das et al., 2017), with the region attention of the VisDial starter code."""

import torch
from torch import Tensor, nn

from vda.models.blueprint import Sizes
from vda.nn import DialogBatch, DialogModel, Reading, Text, TextEncoder, with_boxes
from vda.ops.layers import Dropout


class LateFusion(DialogModel):
    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        words, region_width, embedding, width, layers, dropout = sizes
        table = nn.Embedding(words, embedding)
        self.question_encoder = TextEncoder(table, width, layers=layers)
        self.history_encoder = TextEncoder(table, width, layers=layers).with_long_memory()
        self.candidate_encoder = TextEncoder(table, width, layers=layers)
        self.project = nn.Linear(region_width + 4, width)
        self.attend = nn.Sequential(Dropout(dropout), nn.Linear(width, 1))
        self.fuse = nn.Sequential(
            Dropout(dropout), nn.Linear(region_width + 4 + 2 * width, width), nn.Tanh()
        )

    def forward(self, batch: DialogBatch) -> Reading:
        question = self.question_encoder(batch.question)  # (B, R, D)
        regions = with_boxes(batch.regions)
        logits = self.attend(self.project(regions)[:, None] * question[:, :, None]).squeeze(-1)
        weights = logits.masked_fill(~batch.regions.mask[:, None], -torch.inf).softmax(dim=-1)
        history = self._history(batch.history)
        output = self.fuse(torch.cat([weights @ regions, question, history], dim=-1))
        return Reading(output, regions=weights)

    def _history(self, entries: Text) -> Tensor:
        """Each round's history as one sequence: (B, H, T) -> (B, R, D).

        Each round's history is a prefix of the next one's, so one pass over the dialog is enough.
        """
        states = self.history_encoder.states(entries.joined())
        ends = entries.lengths.cumsum(dim=1) - 1
        return states.take_along_dim(ends[..., None], dim=1)


class BlindLateFusion(LateFusion):
    """A baseline that reads the question, the caption and the earlier turns, and no image."""

    asks_for = ("tokens",)
