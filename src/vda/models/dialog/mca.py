"""MCA-I-H (Agarwal et al., 2020): modular co-attention over the image and over the history."""

import torch
from torch import Tensor, nn

from vda.errors import InputError
from vda.models.blueprint import Sizes
from vda.nn import DialogBatch, DialogModel, Reading, TextEncoder, with_boxes
from vda.ops.attention import masked_softmax, pool
from vda.ops.layers import Dropout

ROUNDS_AT_ONCE = {"cuda": 5}  # a GPU would wait for each kernel's launch; a CPU pays for padding


class Flatten(nn.Module):
    """Pools a stream by softmax weights from an MLP: (N, L, D) -> (N, 2D)."""

    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.weigh = nn.Sequential(
            nn.Linear(width, width), nn.ReLU(), Dropout(dropout), nn.Linear(width, 1, bias=False)
        )
        self.project = nn.Linear(width, 2 * width)

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        return self.project(pool(masked_softmax(self.weigh(x).squeeze(-1), mask), x))


class Mca(nn.Module):
    """MCA(X, Q). Blocks encode Q. Others then attend within X, and from X to the final Q."""

    def __init__(self, width: int, blocks: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.encoders, self.decoders = (
            nn.ModuleList(
                block(width, heads, 4 * width, 0.0, batch_first=True) for _ in range(blocks)
            )
            for block in (nn.TransformerEncoderLayer, nn.TransformerDecoderLayer)
        )
        for block in (*self.encoders, *self.decoders):  # dropout comes before each residual sum
            for name in ("dropout1", "dropout2", "dropout3"):
                if hasattr(block, name):
                    setattr(block, name, Dropout(dropout))
        self.flatten_x, self.flatten_q = (Flatten(width, dropout) for _ in range(2))
        self.output = nn.Sequential(nn.LayerNorm(2 * width), nn.Linear(2 * width, width))

    def forward(
        self, x: Tensor, x_mask: Tensor, lengths: list[int], q: Tensor, q_mask: Tensor
    ) -> Tensor:
        """x (B, L, D), x_mask (B, R, L) and q (B, R, T, D) -> (B, R, D).

        Round r reads at most the first `lengths[r]` places of x.
        """
        flat = q.flatten(0, 1)
        for block in self.encoders:
            flat = block(flat, src_key_padding_mask=~q_mask.flatten(0, 1))
        q, pooled, at_once = flat.view_as(q), [], ROUNDS_AT_ONCE.get(q.device.type, 1)
        for start in range(0, len(lengths), at_once):
            rounds = slice(start, start + at_once)
            mask = x_mask[:, rounds, : max(lengths[rounds])]
            stream = x[:, None, : mask.shape[-1]].expand(*mask.shape, -1)
            stream, mask, words, said = (
                part.flatten(0, 1) for part in (stream, mask, q[:, rounds], q_mask[:, rounds])
            )
            for block in self.decoders:
                stream = block(
                    stream, words, tgt_key_padding_mask=~mask, memory_key_padding_mask=~said
                )
            pooled.append(self.flatten_x(stream, mask).unflatten(0, (len(q), -1)))
        return self.output(torch.cat(pooled, dim=1) + self.flatten_q(q, q_mask))


class McaImageHistory(DialogModel):
    """e = Linear([MCA₁(V, Q); MCA₂(H, Q)]). `layers` is that of the candidates' LSTM."""

    def __init__(self, sizes: Sizes, *, blocks: int = 6, heads: int = 8) -> None:
        super().__init__()
        words, region_width, embedding, width, layers, dropout = sizes
        if blocks < 1 or heads < 1 or width % heads:
            raise InputError(
                f"params.yaml: mca-i-h has {blocks} blocks, and {heads} heads for a width of "
                f"{width}. In model.overrides give it a block or more, and heads that divide it."
            )
        table = nn.Embedding(words, embedding)
        self.question_encoder = TextEncoder(table, width)
        self.history_encoder = TextEncoder(table, width).with_long_memory()
        self.candidate_encoder = TextEncoder(table, width, layers=layers)
        self.project = nn.Linear(region_width + 4, width)
        self.image, self.history = (Mca(width, blocks, heads, dropout) for _ in range(2))
        self.fuse = nn.Sequential(Dropout(dropout), nn.Linear(2 * width, width))

    def forward(self, batch: DialogBatch) -> Reading:
        q, q_mask = self.question_encoder.states(batch.question), batch.question.mask
        q_mask[..., 0] = True  # past a dialog's end too, so that attention stays finite
        rounds, regions = q.shape[1], self.project(with_boxes(batch.regions))
        found = batch.regions.mask[:, None].expand(-1, rounds, -1)
        seen = self.image(regions, found, [regions.shape[1]] * rounds, q, q_mask)

        # The LSTM reads the dialog once. Each round's history is a prefix of it.
        states = self.history_encoder.states(batch.history.joined())
        ends = batch.history.lengths.cumsum(dim=1)  # (B, R)
        longest = batch.history.host.lengths.cumsum(dim=1).amax(dim=0).tolist()
        earlier = torch.arange(states.shape[1], device=states.device) < ends[..., None]
        heard = self.history(states, earlier, longest, q, q_mask)
        return Reading(self.fuse(torch.cat([seen, heard], dim=-1)))
