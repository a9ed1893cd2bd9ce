"""The ways to make the language model's source matrix F. Each maps its input to a `Source`."""

from torch import Tensor, nn

from vda.models.bidirectional import BidirectionalEncoder
from vda.models.text.language_model import Source
from vda.nn import Regions, Text, TextEncoder, with_boxes
from vda.ops.attention import pool
from vda.ops.layers import Dropout

KERNEL = 5


def _averaged(columns: Tensor, mask: Tensor) -> Source:
    """A `Source` whose summary is the mean of its columns."""
    return Source(columns, mask, pool(mask / mask.sum(dim=-1, keepdim=True), columns).tanh())


class Embeddings(nn.Module):
    """The stacked word embeddings, which ignore word order."""

    def __init__(self, table: nn.Embedding, width: int, layers: int, dropout: float) -> None:
        super().__init__()
        self.embed = nn.Sequential(table, nn.Linear(table.embedding_dim, width), Dropout(dropout))

    def forward(self, text: Text) -> Source:
        return _averaged(self.embed(text.tokens), text.mask)


class Convolution(nn.Module):
    """A convolutional encoder, in which each column sees its word's neighbours."""

    def __init__(self, table: nn.Embedding, width: int, layers: int, dropout: float) -> None:
        super().__init__()
        self.table, self.dropout = table, Dropout(dropout)
        inputs = [table.embedding_dim] + [width] * (layers - 1)
        self.layers = nn.ModuleList(nn.Conv1d(n, width, KERNEL, padding="same") for n in inputs)

    def forward(self, text: Text) -> Source:
        x = self.table(text.tokens).mT
        for layer in self.layers:
            x = self.dropout(layer(x * text.mask[:, None]).tanh())
        return _averaged(x.mT, text.mask)


class Bidirectional(nn.Module):
    """The states of two LSTMs, one each way."""

    def __init__(self, table: nn.Embedding, width: int, layers: int, dropout: float) -> None:
        super().__init__()
        self.encoder = BidirectionalEncoder(table, width, layers, dropout)
        self.project = nn.Sequential(Dropout(dropout), nn.Linear(2 * width, width))

    def forward(self, text: Text) -> Source:
        words = self.encoder(text)
        return Source(self.project(words.states), words.mask, self.project(words.sentence).tanh())


class Reversed(nn.Module):
    """One fixed vector, from an LSTM that reads the sentence backwards."""

    def __init__(self, table: nn.Embedding, width: int, layers: int, dropout: float) -> None:
        super().__init__()
        self.encoder, self.dropout = TextEncoder(table, width, layers=layers), Dropout(dropout)

    def forward(self, text: Text) -> Source:
        host = text.host
        backwards = Text(host.mirror(host.tokens[..., None])[..., 0]).to(text.tokens.device)
        return Source.fixed(self.dropout(self.encoder(backwards)))


class RegionColumns(nn.Module):
    """An image's regions. With no attention, the language model reads their mean."""

    def __init__(self, region_width: int, width: int, dropout: float) -> None:
        super().__init__()
        self.project = nn.Sequential(
            nn.Linear(region_width + 4, width), nn.ReLU(), Dropout(dropout)
        )

    def forward(self, regions: Regions) -> Source:
        return _averaged(self.project(with_boxes(regions)), regions.mask)


TEXT_SOURCES = {
    "embeddings": Embeddings,
    "conv": Convolution,
    "birnn": Bidirectional,
    "reversed": Reversed,
}
