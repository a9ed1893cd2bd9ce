"""The network that the paper pretrains on VQA and carries over to dialog."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from vda.models.blueprint import Shared
from vda.models.pretrained import Backbone, PretrainedEncoder, PretrainedText
from vda.nn import (
    CLUB,
    Disentangler,
    Factors,
    RegionGate,
    Regions,
    Term,
    Text,
    TextEncoder,
    with_boxes,
)
from vda.nn.batches import PAD
from vda.ops.devices import device_of
from vda.ops.host_copies import pick
from vda.ops.layers import Dropout, run_rnn
from vda.ops.losses import wide_cross_entropy


class TextDecoder(nn.Module):
    """p(x | z): an LSTM that starts from z and writes the sentence x."""

    def __init__(self, embedding: nn.Embedding, width: int) -> None:
        super().__init__()
        self.embedding = embedding
        self.rnn = nn.LSTM(embedding.embedding_dim, width, batch_first=True)
        self.words = nn.Linear(width, embedding.num_embeddings)

    def forward(self, z: Tensor, text: Text) -> Tensor:
        """−log p(x | z), averaged per token: (B, D), (B, T) -> ()."""
        previous = pad(text.tokens[:, :-1], (1, 0), value=PAD)  # padding doubles as the start mark
        states, _ = run_rnn(self.rnn, self.embedding(previous), z.tanh()[None], z[None])
        said = text.host.mask
        return wide_cross_entropy(self.words(pick(states, said)), pick(text.tokens, said))


class Core(nn.Module, Shared):
    """The whole VQA model except its two answer classifiers.

    `text_encoder` names a pretrained encoder that replaces the LSTMs.
    """

    SHAPED_BY = ("embedding", "width", "layers", "text_encoder", "fine_tune", "gate_temperature")

    def __init__(
        self,
        *,
        words: int,
        region_width: int,
        embedding: int,
        width: int,
        layers: int,
        keep_regions: int,
        dropout: float,
        text_encoder: str | None = None,
        fine_tune: bool = False,
        gate_temperature: float = 1.0,
    ) -> None:
        super().__init__()
        self.embedding = nn.Embedding(words, embedding)
        self.width, self.layers, self.dropout = width, layers, dropout
        self.pretrained = PretrainedText(text_encoder, fine_tune) if text_encoder else None
        self.backbone = Backbone(text_encoder) if text_encoder and fine_tune else None
        self.encoder = self.new_encoder()
        self.disentangler = Disentangler(width)
        self.decoder = TextDecoder(self.embedding, width)
        self.club = CLUB(width, width, hidden=width)
        self.project = nn.Sequential(nn.Linear(region_width + 4, width), nn.ReLU())
        self.gate = RegionGate(width, keep_regions, gate_temperature)
        self.wording = nn.Sequential(nn.Linear(2 * width, width), nn.ReLU())
        self.fuse = nn.Sequential(Dropout(dropout), nn.Linear(2 * width, width), nn.ReLU())
        self.style_head = nn.Sequential(nn.Linear(width, width), nn.ReLU())

    def new_encoder(self, sentences: int = 1) -> nn.Module:
        """A text encoder, Text -> (..., D). All share their embeddings or pretrained backbone."""
        if self.pretrained:
            return PretrainedEncoder(self.backbone, self.pretrained.size, self.width, sentences)
        return TextEncoder(self.embedding, self.width, layers=self.layers)

    def see(self, regions: Regions) -> Tensor:
        """Project the regions: (B, K, region width) -> (B, K, D)."""
        return self.project(with_boxes(regions))

    def head(self, seen: Tensor, z: Factors) -> Tensor:
        """head(regions, zc, zs), given the sum of the regions that the gate kept: (..., D)."""
        wording = self.wording(torch.cat(z, dim=-1))
        return self.fuse(torch.cat([seen * wording, wording], dim=-1))

    def disentanglement(
        self, z: Factors, question: Text, style_loss: Tensor, beta: float, club_weight: float
    ) -> dict[str, Term]:
        """β · I_dis, where I_dis = CLUB(zc; zs) − log p(x | zc) − log p(y | zs) (Eq. 5).

        z (B, D), question (B, T). The caller gives the last term, since it knows what y is.
        """
        return {
            "club": Term(self.club.bound(*z), beta * club_weight),
            "reconstruction": Term(self.decoder(z.content, question), beta),
            "style_answer": Term(style_loss, beta),
        }


class HasCore:
    """A mixin for a model with a `Core`. It prepares sentences for the pretrained encoder."""

    has_core = True
    core: Core

    def prepare_sentences(self, sentences: Sequence[str]) -> Tensor | None:
        pretrained = self.core.pretrained
        return pretrained(sentences, device_of(self.core)) if pretrained else None

    def pretrained_fingerprint(self) -> str | None:
        return self.core.pretrained.fingerprint if self.core.pretrained else None
