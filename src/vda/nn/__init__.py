"""The paper's parts, for use in any PyTorch model, and the base types of a model of your own.

Shapes use one set of letters: B batch, R rounds, H history entries, K regions, T tokens,
S source positions, C candidates, A answers, M draws, D width, E the width of an embedding.
"""

from vda.nn.batches import DialogBatch, Pictures, QuestionBatch, Regions, Text
from vda.nn.bernoulli import BernoulliAttention, Gaussian, gaussian_kl
from vda.nn.club import CLUB
from vda.nn.dialog_model import DialogModel, HistoryAttention, Reading
from vda.nn.disentangler import Disentangler, Factors
from vda.nn.model import Answers, Objective, Term, VqaModel
from vda.nn.region_gate import RegionGate, with_boxes
from vda.nn.text import TextEncoder

__all__ = [
    "CLUB",
    "Answers",
    "BernoulliAttention",
    "DialogBatch",
    "DialogModel",
    "Disentangler",
    "Factors",
    "Gaussian",
    "HistoryAttention",
    "Objective",
    "Pictures",
    "QuestionBatch",
    "Reading",
    "RegionGate",
    "Regions",
    "Term",
    "Text",
    "TextEncoder",
    "VqaModel",
    "gaussian_kl",
    "with_boxes",
]
