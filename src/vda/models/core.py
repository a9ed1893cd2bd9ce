"""The network that the paper pretrains on VQA and carries over to dialog."""

import torch
from torch import Tensor, nn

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
from vda.nn.layers import Dropout
from vda.nn.pretrained import Backbone, PretrainedEncoder, from_hub
from vda.nn.text import TextDecoder


class Core(nn.Module):
    """All of the VQA model but its two answer classifiers.

    `text_encoder` names a pretrained one, to take the LSTMs' place.
    """

    SHAPED_BY = ("embedding", "width", "layers", "text_encoder", "fine_tune")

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
    ) -> None:
        super().__init__()
        self.embedding = nn.Embedding(words, embedding)
        self.width, self.layers, self.text_encoder = width, layers, text_encoder
        self.backbone = Backbone(text_encoder) if text_encoder and fine_tune else None
        self.encoder = self.new_encoder()
        self.disentangler = Disentangler(width)
        self.decoder = TextDecoder(self.embedding, width)
        self.club = CLUB(width, width, hidden=width)
        self.project = nn.Sequential(nn.Linear(region_width + 4, width), nn.ReLU())
        self.gate = RegionGate(width, keep_regions)
        self.wording = nn.Sequential(nn.Linear(2 * width, width), nn.ReLU())
        self.fuse = nn.Sequential(Dropout(dropout), nn.Linear(2 * width, width), nn.ReLU())
        self.style_head = nn.Sequential(nn.Linear(width, width), nn.ReLU())

    def new_encoder(self, sentences: int = 1) -> nn.Module:
        """Text -> (..., D). All share their word embeddings, or their pretrained backbone."""
        if self.text_encoder:
            size = from_hub("AutoConfig", self.text_encoder).hidden_size
            return PretrainedEncoder(self.backbone, size, self.width, sentences)
        return TextEncoder(self.embedding, self.width, layers=self.layers)

    def see(self, regions: Regions) -> Tensor:
        """(B, K, region width) -> (B, K, D)."""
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


def carry_over(pretrained: nn.Module, model: nn.Module) -> None:
    """Transfer: copy the `core` of one model into another's."""
    model.get_submodule("core").load_state_dict(pretrained.get_submodule("core").state_dict())
