"""Counting regions, which attention weights that sum to 1 cannot do."""

from torch import Tensor, nn

TESTS = 8


class RegionCounter(nn.Module):
    """Applies learned yes-or-no tests to each region, and counts the regions that pass."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.query, self.key = nn.Linear(width, width), nn.Linear(width, width)
        self.tests = nn.Linear(width, TESTS)
        self.read = nn.Sequential(nn.Linear(TESTS, width), nn.ReLU(), nn.Linear(width, width))

    def forward(self, query: Tensor, regions: Tensor, mask: Tensor) -> Tensor:
        """(B, R, D), (B, K, D), (B, K) -> (B, R, D)."""
        passes = self.tests(self.query(query)[:, :, None] * self.key(regions)[:, None]).sigmoid()
        return self.read((passes * mask[:, None, :, None]).sum(dim=2))
