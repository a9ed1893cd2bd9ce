"""Models that rank the candidate answers of every round of a dialog."""

from vda.models.dialog.base import DialogModel
from vda.models.dialog.late_fusion import LateFusion
from vda.models.dialog.vda import VariationalVda
from vda.models.dialog.vda_soft import SoftVda

MODELS: dict[str, type[DialogModel]] = {
    "lf": LateFusion,
    "vda-soft": SoftVda,
    "vda": VariationalVda,
}
