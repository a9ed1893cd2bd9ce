"""Models that answer one question about an image."""

from pathlib import Path

from vda.errors import InputError
from vda.models.blueprint import Blueprint
from vda.models.own import own_class
from vda.models.vqa.advreg import AdvReg
from vda.models.vqa.controls import BesideThePrior, TaughtStyle
from vda.models.vqa.lmh import Lmh
from vda.models.vqa.prior import Prior
from vda.models.vqa.question_only import QuestionOnly
from vda.models.vqa.rubi import Rubi
from vda.models.vqa.updn import UpDn
from vda.models.vqa.vda import LiteralVda, Vda
from vda.models.vqa.vda_plus import VdaPlus
from vda.models.vqa.vda_ssl import VdaSsl
from vda.nn import VqaModel
from vda.runs import ModelName

MODELS: dict[str, type[VqaModel]] = {
    "prior": Prior,
    "question-only": QuestionOnly,
    "updn": UpDn,
    "advreg": AdvReg,
    "rubi": Rubi,
    "lmh": Lmh,
    "vda-noreg": Vda,  # trained with no γ
    "vda": Vda,
    "vda-literal": LiteralVda,
    "vda-ssl": VdaSsl,
    "vda-plus": VdaPlus,
}
CONTROLS: dict[str, type[VqaModel]] = {
    "control-prior": BesideThePrior,
    "control-labels": TaughtStyle,
}


def find(name: str, folder: Path) -> Blueprint[VqaModel]:
    """One of MODELS, or the user's NAME.py in `folder`."""
    if ours := (MODELS | CONTROLS).get(name):
        return Blueprint(ours)
    own, named = folder / f"{name}.py", ModelName.of(name)
    if named.vlm and not named.is_generative and not own.exists():
        from vda.models.vlm import questions  # late, since it loads transformers

        if named.adapter == "gated":
            raise InputError(f"{name} gates a dialog's turns. Move it to sweep.from_scratch.")
        kind = questions.TunedVlmForQuestions if named.adapter else questions.VlmForQuestions
        return Blueprint(kind)
    return Blueprint(own_class(own, (VqaModel,), [*MODELS, "vlm"]), own=own)
