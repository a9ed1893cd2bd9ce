"""Attention over an image's regions."""

import torch
from torch import Tensor, nn

from vda.nn.batches import Regions
from vda.ops.autocast import product_dtype


def with_boxes(regions: Regions) -> Tensor:
    """Each region's features at unit mean square, then its centre and size: (B, K, D + 4).

    Every model reads regions this way, so that no detector's scale favours one of them.
    """
    features = regions.features.to(product_dtype(regions.features))
    scaled = nn.functional.normalize(features, dim=-1).mul_(features.shape[-1] ** 0.5)
    near, far = regions.boxes.float().split(2, dim=-1)
    geometry = 4 * torch.cat([near + far - 1, far - near], dim=-1)  # of about that scale too
    return torch.cat([scaled, geometry.to(scaled.dtype)], dim=-1)


class RegionGate(nn.Module):
    """Attends over regions, keeps the k highest, and renormalizes so that the gate learns.

    On little data it soon puts all its weight on one region, unless `temperature` is well above 1.
    """

    def __init__(self, width: int, keep: int, temperature: float = 1.0) -> None:
        super().__init__()
        self.keep, self.temperature = keep, temperature
        self.query = nn.Linear(width, width)
        self.key = nn.Linear(width, width)

    def forward(self, query: Tensor, regions: Tensor, mask: Tensor) -> Tensor:
        """The weights of the regions: (B, R, D), (B, K, D), (B, K) -> (B, R, K)."""
        scale = self.temperature * query.shape[-1] ** 0.5
        logits = self.query(query) @ self.key(regions).mT / scale
        logits = logits.float().masked_fill(~mask[:, None], -torch.inf)
        lowest_kept = logits.topk(min(self.keep, logits.shape[-1])).values[..., -1:]
        return logits.masked_fill(logits < lowest_kept, -torch.inf).softmax(dim=-1)
