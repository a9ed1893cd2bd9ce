"""Our own VQA model, for a few thousand questions about real photos."""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor, nn

from vda.models.pretrained import Backbone, PretrainedEncoder, PretrainedText
from vda.models.vqa.likeness import Likeness
from vda.nn import Answers, QuestionBatch, Text, TextEncoder, VqaModel, with_boxes
from vda.ops.attention import masked_softmax, pool
from vda.ops.devices import device_of
from vda.ops.layers import Dropout

WORD_SCALE = 0.3  # of the random word vectors
USUAL_MAXIMUM = 2.0  # of a few dozen standardized values


class VdaPlus(VqaModel):
    """Additive attention over the regions, with what pretrained models know of words and answers.

    So few questions cannot teach what each answer looks like. With regions from SigLIP's grid,
    which `grid_weights` names, an answer also scores by its likeness to them.
    """

    def __init__(
        self,
        *,
        words: int,
        answers: int,
        region_width: int,
        embedding: int,
        width: int,
        dropout: float,
        text_encoder: str | None = None,
        fine_tune: bool = False,
        grid_weights: str | None = None,
        likeness: bool = True,
    ) -> None:
        super().__init__()
        self.encoder = TextEncoder(nn.Embedding(words, embedding), width, cell=nn.GRU)
        nn.init.normal_(self.encoder.embedding.weight, std=WORD_SCALE)
        self.pretrained = PretrainedText(text_encoder, fine_tune) if text_encoder else None
        if self.pretrained:
            backbone = Backbone(self.pretrained.name) if fine_tune else None
            self.sentence = PretrainedEncoder(backbone, self.pretrained.size, width, sentences=1)
        self.project = nn.Sequential(
            nn.Linear(region_width + 4, width), nn.ReLU(), Dropout(dropout)
        )
        self.key, self.query = nn.Linear(width + 4, width), nn.Linear(width, width)
        self.attend = nn.Sequential(nn.Tanh(), nn.Linear(width, 1))
        self.wording = nn.Sequential(nn.Linear(width, width), nn.ReLU())
        self.classifier = nn.Sequential(
            *(Dropout(dropout), nn.Linear(2 * width, 2 * width), nn.ReLU()),
            *(Dropout(dropout), nn.Linear(2 * width, answers)),
        )
        self.grid_weights = grid_weights if likeness else None
        if self.grid_weights:
            self.likeness, self.trust = Likeness(region_width, answers), nn.Linear(width, 3)
            nn.init.zeros_(self.trust.weight)
            nn.init.constant_(self.trust.bias, 0.5)

    def forward(self, batch: QuestionBatch) -> Answers:
        q, own = self.read(batch.question), batch.picture  # (B, D)
        regions = with_boxes(batch.regions)
        values = self.project(regions)  # (images, K, D)
        keys = self.key(torch.cat([values, regions[..., -4:]], dim=-1)).index_select(0, own)
        logits = self.attend(keys + self.query(q)[:, None]).squeeze(-1)
        weights = masked_softmax(logits, batch.regions.mask[own])  # (B, K)
        seen, wording = pool(weights, values.index_select(0, own)), self.wording(q)
        scores = self.classifier(torch.cat([seen * wording, wording], dim=-1))
        if self.grid_weights:
            scores = scores + pool(self.trust(q), self.evidence(weights, batch))
        return Answers(scores, regions=weights)

    def read(self, question: Text) -> Tensor:
        """A GRU over the words, plus the pretrained encoder's sentence: (B, T) -> (B, D)."""
        return self.encoder(question) + (self.sentence(question) if self.pretrained else 0)

    def evidence(self, weights: Tensor, batch: QuestionBatch) -> Tensor:
        """Each answer's likeness where the model looks, at its best and on average: (B, 3, A)."""
        likeness, own = self.likeness(batch.regions), batch.picture  # a grid has no padding
        whole = likeness.amax(dim=1) - USUAL_MAXIMUM, likeness.mean(dim=1)
        attended = pool(weights, likeness.index_select(0, own))
        return torch.stack([attended, *(part[own] for part in whole)], dim=1)

    def study(self, batches: Iterable[QuestionBatch]) -> None:
        if self.grid_weights:
            self.likeness.fit(self.grid_weights, batches)

    def prepare_sentences(self, sentences: Sequence[str]) -> Tensor | None:
        return self.pretrained(sentences, device_of(self)) if self.pretrained else None

    def pretrained_fingerprint(self) -> str | None:
        return self.pretrained.fingerprint if self.pretrained else None
