"""Models that rank the candidate answers of every round of a dialog."""

from pathlib import Path

from vda.ablations import ABLATIONS
from vda.models.blueprint import Blueprint, own_class
from vda.models.dialog.ensemble import EnsembleBlueprint
from vda.models.dialog.late_fusion import LateFusion
from vda.models.dialog.mca import McaImageHistory
from vda.models.dialog.mvan import Mvan
from vda.models.dialog.own_attention import OwnAttentionVda
from vda.models.dialog.rva import Rva
from vda.models.dialog.vda import VariationalVda
from vda.models.dialog.vda_plus import VdaPlus
from vda.models.dialog.vda_soft import SoftVda
from vda.nn import DialogModel, HistoryAttention
from vda.nn.answer_writer import AnswerWriter

MODELS: dict[str, type[DialogModel]] = {
    "lf": LateFusion,
    "rva": Rva,
    "mca-i-h": McaImageHistory,
    "mvan": Mvan,
    "vda-soft": SoftVda,
    "vda": VariationalVda,
    "vda-plus": VdaPlus,
}


def find(name: str, folder: Path) -> Blueprint[DialogModel]:
    """One of MODELS, or the user's NAME.py in `folder`. NAME-gen has the generative decoder."""
    parts = {"writer": AnswerWriter} if name.endswith("-gen") else {}
    name = name.removesuffix("-gen")
    bases = (DialogModel, HistoryAttention)
    kind = MODELS.get("vda" if name in ABLATIONS else name) or own_class(
        folder / f"{name}.py", bases, MODELS
    )
    if issubclass(kind, HistoryAttention):
        return Blueprint(OwnAttentionVda, {"attention": kind, **parts})
    return (EnsembleBlueprint if kind is VdaPlus else Blueprint)(kind, parts)
