"""Models that answer one question about a picture."""

from vda.models.vqa.base import VqaModel
from vda.models.vqa.updn import UpDn
from vda.models.vqa.vda import Vda

MODELS: dict[str, type[VqaModel]] = {
    "updn": UpDn,
    "vda-noreg": Vda,  # trained with no γ
    "vda": Vda,
}
