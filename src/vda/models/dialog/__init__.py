"""Models that rank the candidate answers of every round of a dialog."""

from pathlib import Path
from typing import Any

from vda.errors import InputError
from vda.models.ablations import ABLATIONS
from vda.models.blueprint import Blueprint
from vda.models.dialog.ensemble import EnsembleBlueprint
from vda.models.dialog.generative import AnswerWriter, Generative
from vda.models.dialog.late_fusion import BlindLateFusion, LateFusion
from vda.models.dialog.mca import McaImageHistory
from vda.models.dialog.mvan import Mvan
from vda.models.dialog.own_attention import OwnAttentionVda
from vda.models.dialog.rva import Rva
from vda.models.dialog.told_gate import ToldGate
from vda.models.dialog.vda import VariationalVda
from vda.models.dialog.vda_plus import VdaPlus
from vda.models.dialog.vda_soft import SoftVda
from vda.models.own import own_class
from vda.nn import DialogModel, HistoryAttention
from vda.runs import ModelName

MODELS: dict[str, type[DialogModel]] = {
    "lf-blind": BlindLateFusion,
    "lf": LateFusion,
    "rva": Rva,
    "mca-i-h": McaImageHistory,
    "mvan": Mvan,
    "vda-soft": SoftVda,
    "vda": VariationalVda,
    "vda-plus": VdaPlus,
}
CONTROLS: dict[str, type[DialogModel]] = {
    "control-gate": ToldGate,
    "control-start": VariationalVda,  # which starts from the trained vda-scratch
}


def find(name: str, folder: Path) -> Blueprint[DialogModel]:
    """One of MODELS, or the user's NAME.py in `folder`. NAME-gen has the generative decoder."""
    named = ModelName.of(name)
    plain = named.plain
    ours = (MODELS | CONTROLS).get("vda" if plain in ABLATIONS else plain)
    if named.vlm and not (folder / f"{plain}.py").exists():
        ours = _vlm(named.adapter)
    own = None if ours else folder / f"{plain}.py"
    kind: Any = own_class(own, (DialogModel, HistoryAttention), [*MODELS, "vlm"]) if own else ours
    parts: dict[str, Any] = {}
    if issubclass(kind, HistoryAttention):
        kind, parts["attention"] = OwnAttentionVda, kind
    if named.is_generative:
        if kind.score_candidates is not DialogModel.score_candidates:
            raise InputError(
                f"{own or plain} scores in its own way, so it has no {name}. List {plain}."
            )
        kind = type(kind.__name__, (kind, Generative), {"__module__": kind.__module__})
        parts["writer"] = AnswerWriter
    return (EnsembleBlueprint if ours is VdaPlus else Blueprint)(kind, parts, own)


def _vlm(adapter: str | None) -> type[DialogModel]:
    from vda.models.vlm import dialogs, gated  # late, since they load transformers

    kinds = {"tuned": dialogs.TunedVlmForDialogs, "gated": gated.GatedVlm}
    return kinds[adapter] if adapter else dialogs.VlmForDialogs
