"""The paper's parts, for use in any PyTorch model.

Shapes use one set of letters: B batch, R rounds, H history entries, K regions, T tokens,
C candidates, A answers, M draws, D width.
"""

from vda.nn.batches import Regions, Text
from vda.nn.bernoulli import BernoulliAttention, Gaussian, gaussian_kl
from vda.nn.club import CLUB
from vda.nn.disentangler import Disentangler, Factors
from vda.nn.region_gate import RegionGate
from vda.nn.text import TextEncoder

__all__ = [
    "CLUB",
    "BernoulliAttention",
    "Disentangler",
    "Factors",
    "Gaussian",
    "RegionGate",
    "Regions",
    "Text",
    "TextEncoder",
    "gaussian_kl",
]
