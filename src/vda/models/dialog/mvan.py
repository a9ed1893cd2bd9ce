"""The Multi-View Attention Network (Park et al., 2021)."""

import torch
from torch import Tensor, nn

from vda.models.bidirectional import BidirectionalEncoder, Words
from vda.models.blueprint import Sizes
from vda.nn import DialogBatch, DialogModel, Reading, TextEncoder, with_boxes
from vda.ops.attention import Gated, GatedAttention, masked_softmax, pool
from vda.ops.layers import Dropout, linear_of_parts


class SelfGate(nn.Module):
    """gate([x; y]) = sigmoid(W [x; y]) * [x; y]."""

    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.gate = nn.Sequential(Dropout(dropout), nn.Linear(width, width), nn.Sigmoid())

    def forward(self, x: Tensor, y: Tensor) -> Tensor:
        both = torch.cat([x, y], dim=-1)
        return self.gate(both) * both


class Mvan(DialogModel):
    """Reads the history by sentence and by word, and aligns both views with the regions.

    `hidden` is the width within the MLP that aligns them: by default, twice `width`.
    """

    def __init__(self, sizes: Sizes, *, hidden: int | None = None) -> None:
        super().__init__()
        words, region_width, embedding, width, layers, dropout = sizes
        table, region_width = nn.Embedding(words, embedding), region_width + 4
        self.question_encoder, self.history_encoder = (
            BidirectionalEncoder(table, width, layers, dropout) for _ in range(2)
        )
        self.candidate_encoder = TextEncoder(table, width, layers=layers)

        def g(inputs: int) -> Gated:
            return Gated(inputs, width, dropout, nn.LeakyReLU)

        self.sentence_query, self.sentence_key = g(2 * width), g(2 * width)
        self.w = nn.Linear(width, 1, bias=False)
        self.context_gate = SelfGate(4 * width, dropout)
        self.word_query, self.word_key = g(2 * width), g(2 * width)
        self.topic_gate = SelfGate(2 * embedding, dropout)
        self.region_query, self.topic_key = g(region_width), g(2 * embedding)
        self.meet = nn.Linear(region_width + 2 * embedding, hidden or 2 * width)
        self.align = nn.Sequential(nn.ReLU(), nn.Linear(hidden or 2 * width, 4 * width), nn.ReLU())
        self.look = GatedAttention(8 * width, 4 * width, width, 0, nn.LeakyReLU)
        self.fuse = nn.Sequential(Dropout(dropout), nn.Linear(8 * width, width), nn.ReLU())

    def forward(self, batch: DialogBatch) -> Reading:
        question = self.question_encoder(batch.question)
        history = self.history_encoder(batch.history)
        a, c = self.context(question, history, batch.visible)
        topics = self.topics(question, history, a)

        v = with_boxes(batch.regions)[:, None]  # (B, 1, K, region width)
        logits = self.region_query(v) @ self.topic_key(topics).mT  # (B, R, K, T)
        about = masked_softmax(logits, question.mask[:, :, None]) @ topics
        m = self.align(linear_of_parts(self.meet, v, about))  # MLP([v_k; t′_k]), (B, R, K, 4D)
        b = self.look(m, c, batch.regions.mask[:, None], beside=c[:, :, None])  # over [m_k; c]
        return Reading(self.fuse(torch.cat([pool(b, m), c], dim=-1)), a, regions=b)

    def context(self, question: Words, history: Words, visible: Tensor) -> tuple[Tensor, Tensor]:
        """The view by sentence: a, (B, R, H), and c = gate([q; Σ_j a_j h_j]), (B, R, 4D)."""
        query, keys = self.sentence_query(question.sentence), self.sentence_key(history.sentence)
        a = masked_softmax((query * self.w.weight) @ keys.mT, visible)
        return a, self.context_gate(question.sentence, a @ history.sentence)

    def topics(self, question: Words, history: Words, a: Tensor) -> Tensor:
        """The view by word: t_i = gate([embedding_i; Σ_j a_j u_ij]), (B, R, T, 2E).

        u_ij averages the embeddings of entry j, as question word i attends to its words.
        """
        query, keys = self.word_query(question.states), self.word_key(history.states)
        logits = torch.einsum("brid,bjwd->brijw", query, keys)
        weights = masked_softmax(logits, history.mask[:, None, None]) * a[:, :, None, :, None]
        u = torch.einsum("brijw,bjwe->brie", weights, history.embeddings)
        return self.topic_gate(question.embeddings, u)
