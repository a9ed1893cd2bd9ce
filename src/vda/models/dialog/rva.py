"""Recursive Visual Attention (Niu et al., 2019)."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import gumbel_softmax, normalize, one_hot

from vda.models.bidirectional import BidirectionalEncoder, Words
from vda.models.blueprint import Sizes
from vda.nn import DialogBatch, DialogModel, Reading, TextEncoder, with_boxes
from vda.ops.attention import Gated, GatedAttention, masked_softmax, pool
from vda.ops.layers import Dropout, linear_of_parts


class Decisions(NamedTuple):
    """The choices by which each question finds its regions."""

    own: Tensor  # (B, R, K), Att(v, q_ref)
    recurse: Tensor  # (B, R, 1), 0 or 1
    trust: Tensor  # (B, R, 1), λ₁, the share that a recursion takes from the paired turn
    pair: Tensor  # (B, R, H), one-hot

    def attention(self, earlier: Tensor, rounds: slice = slice(None)) -> Tensor:
        """a_t, which is λ₀ Att(v, q_ref) + λ₁ a_j on a recursion: (B, ≤H, K) -> (B, rounds, K)."""
        own, recurse, trust, pair = (part[:, rounds] for part in self)
        return own + recurse * trust * (pair[..., : earlier.shape[1]] @ earlier - own)


class WordAttention(nn.Module):
    """Averages a sentence's word embeddings, by w · l2norm(G(state))."""

    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.g, self.w = Gated(2 * width, width, dropout), nn.Linear(width, 1, bias=False)

    def forward(self, words: Words) -> Tensor:
        logits = self.w(normalize(self.g(words.states), dim=-1)).squeeze(-1)
        return pool(masked_softmax(logits, words.mask), words.embeddings)


class Rva(DialogModel):
    """A question that cannot be grounded alone takes over the attention of an earlier one."""

    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        words, region_width, embedding, width, layers, dropout = sizes
        table, region_width = nn.Embedding(words, embedding), region_width + 4
        self.question_encoder, self.history_encoder = (
            BidirectionalEncoder(table, width, layers, dropout) for _ in range(2)
        )
        self.candidate_encoder = TextEncoder(table, width, layers=layers)
        self.q_ref, self.q_ans = (WordAttention(width, dropout) for _ in range(2))
        self.look = GatedAttention(region_width, embedding, width, dropout)
        self.infer_gate, self.infer = Gated(embedding, width, dropout), nn.Linear(width, 2)
        self.pair_turn, self.pair_question = (Gated(2 * width, width, dropout) for _ in range(2))
        self.meet, self.match = nn.Linear(2 * width, width), nn.Linear(width, 1)
        self.pair = nn.Linear(2, 1)
        self.filter = nn.Sequential(
            Dropout(dropout), nn.Linear(embedding, region_width), nn.Sigmoid()
        )
        self.recall = GatedAttention(2 * width, 2 * width, width, dropout)
        self.fuse = nn.Sequential(
            Dropout(dropout), nn.Linear(region_width + embedding + 2 * width, width), nn.Tanh()
        )

    def forward(self, batch: DialogBatch) -> Reading:
        question = self.question_encoder(batch.question)
        turns, regions = self.history_encoder(batch.history).sentence, with_boxes(batch.regions)
        attention, pair = self.recursion(question, turns, regions, batch)
        q_ans = self.q_ans(question)
        seen = (attention @ regions) * self.filter(q_ans)
        recalled = self.recall(turns[:, None], question.sentence, batch.visible) @ turns
        output = self.fuse(torch.cat([seen, q_ans, recalled], dim=-1))
        return Reading(output, pair, regions=attention)

    def recursion(
        self, question: Words, turns: Tensor, regions: Tensor, batch: DialogBatch
    ) -> tuple[Tensor, Tensor]:
        """Each round's attention, (B, R, K), and the turn that it went back to, (B, R, H).

        Earlier questions are read from the history, which noise may have changed. Entry 0 is the
        caption, and has nothing to go back to.
        """
        entry = torch.arange(turns.shape[1], device=turns.device)
        earlier = self.question_encoder(batch.earlier_questions)
        past = self.decide(earlier, entry, turns, regions, batch.regions.mask)
        found = past.own[:, :1]
        for t in range(1, len(entry)):
            found = torch.cat([found, past.attention(found, slice(t, t + 1))], dim=1)
        now = self.decide(question, entry + 1, turns, regions, batch.regions.mask)
        return now.attention(found), now.recurse * now.pair

    def decide(
        self, question: Words, t: Tensor, turns: Tensor, regions: Tensor, mask: Tensor
    ) -> Decisions:
        """Infer and Pair, for questions asked at the times `t`, (R,)."""
        q_ref = self.q_ref(question)
        c = self.infer(normalize(self.infer_gate(q_ref), dim=-1))  # stop, recurse
        both = self.pair_turn(turns)[:, None], self.pair_question(question.sentence)[:, :, None]
        match = self.match(linear_of_parts(self.meet, *both).relu())  # (B, R, H, 1)
        distance = t[:, None] - torch.arange(turns.shape[1], device=t.device)  # t − j
        logits = self.pair(torch.cat([match, distance[..., None].expand_as(match)], dim=-1))
        return Decisions(
            own=self.look(regions[:, None], q_ref, mask[:, None]),
            recurse=self._choose(c)[..., 1:],
            trust=c.softmax(dim=-1)[..., 1:],
            pair=self._choose(logits.squeeze(-1).masked_fill(distance < 1, -1e4)),
        )

    def _choose(self, logits: Tensor) -> Tensor:
        """One-hot: a straight-through Gumbel draw in training, and the argmax otherwise."""
        if self.training:
            return gumbel_softmax(logits.float(), hard=True)
        return one_hot(logits.argmax(dim=-1), logits.shape[-1]).to(logits.dtype)
