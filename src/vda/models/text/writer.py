"""A translator or a captioner: a source, and the language model."""

from torch import nn

from vda.models.text.language_model import Attention, LanguageModel
from vda.models.text.sources import TEXT_SOURCES, RegionColumns
from vda.nn import Objective, Term
from vda.nn.batches import PairBatch
from vda.nn.model import Model


class Writer(Model[PairBatch]):
    """`source` is "regions" or one of TEXT_SOURCES. `source_size` counts features or words."""

    def __init__(
        self,
        *,
        source: str,
        attention: Attention,
        late: bool,
        source_size: int,
        words: int,
        embedding: int,
        width: int,
        layers: int,
        dropout: float,
    ) -> None:
        super().__init__()
        self.source: nn.Module = (
            RegionColumns(source_size, width, dropout)
            if source == "regions"
            else TEXT_SOURCES[source](nn.Embedding(source_size, embedding), width, layers, dropout)
        )
        self.language = LanguageModel(
            words=words,
            embedding=embedding,
            width=width,
            layers=layers,
            dropout=dropout,
            attention=attention,
            late=late,
        )

    def objective(self, batch: PairBatch, progress: float) -> Objective:
        loss = self.language.loss(self.source(batch.source), batch.target)
        return Objective({"words": Term(loss)})
