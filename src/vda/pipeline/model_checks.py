"""The checks of params.yaml that need the models, and so torch."""

import json
from inspect import Parameter, signature
from typing import Annotated, Any

from pydantic import TypeAdapter, ValidationError

from vda.errors import InputError
from vda.models import dialog, vqa
from vda.models.ablations import ABLATIONS
from vda.models.blueprint import Blueprint
from vda.models.core import Core
from vda.models.own import PREFIX, fault_in
from vda.models.pretrained import from_hub
from vda.nn import DialogModel
from vda.nn.model import INPUTS
from vda.pipeline.derived import has_picture_files
from vda.pipeline.folders import OWN
from vda.pipeline.plan import Plan
from vda.runs import ModelName
from vda.settings.schema import Model, Pretrain, Settings, Transfer

Planned = dict[tuple[str, str], Blueprint]  # by name and task

# Placeholder values, since the data may not exist yet.
FROM_THE_DATA = {
    "words": 256,
    "region_width": 256,
    "answers": 256,
    "question_types": 64,
    "gamma": None,
    "grid_weights": None,
}
NOT_OVERRIDABLE = {"overrides", "epochs", "batch_size", "held_out", "checkpoint"}
NOT_OVERRIDABLE |= {"patience", "min_steps", "max_steps", "processes", "by_picture"}
# Arguments whose names may mean something else in a user's model. Sizes always mean the same.
NETWORK_ARGUMENTS = {"beta", "club_weight", "history"}
PAPER_ARGUMENTS = {"beta", "beta_ramp", "club_weight", "gamma", "reading"}
PAPER_ARGUMENTS |= {"p_min", "p_max", "draws", "kl_weight"}
SHARED = Model.model_fields | Pretrain.model_fields | Transfer.model_fields


def check_models(plan: Plan, *, thoroughly: bool = False) -> None:
    """Check the settings of every model.

    `thoroughly` also builds each model and looks for the text encoder, which takes seconds.
    """
    settings, sweep = plan.settings, plan.settings.sweep
    planned: Planned = {
        (name, "vqa"): vqa.find(name, OWN) for name, _ in sweep.vqa_variants.values()
    }
    planned |= {(name, "dialog"): dialog.find(name, OWN) for name in sweep.dialog_models}
    for name, changes in settings.model.overrides.items():
        _check_override(name, changes, planned)
    for name in sweep.transferred:
        _check_transfer(settings, name, planned)
    for (name, task), blueprint in planned.items():
        offered = settings.offered_to(name, task) | FROM_THE_DATA
        for key, parameter in blueprint.parameters.items():
            if parameter.default is Parameter.empty and key not in offered:
                raise InputError(
                    f"The model {name} takes the argument {key!r}, which is not a setting. Give "
                    "it a default, or a value under model.overrides in params.yaml."
                )
        base = None if blueprint.own else ModelName.of(name).vlm
        if base not in (None, "vlm", *settings.model.overrides):
            raise InputError(
                f"params.yaml: the sweep lists {name}, and model.overrides has no {base}. Write "
                f"vlm, vlm-tuned or vlm-gated, or add `{base}: {{vlm: NAME}}` there."
            )
        _check_clashes(name, blueprint, offered, settings.model.overrides)
        _check_inputs(name, blueprint, has_picture_files(plan))
        if thoroughly:
            if encoder := blueprint.architecture(offered).get("text_encoder"):
                from_hub("AutoConfig", encoder)
            else:
                _try_to_build(blueprint, offered)


def _check_clashes(
    name: str, blueprint: Blueprint, offered: dict[str, Any], overrides: dict[str, dict[str, Any]]
) -> None:
    """Refuse if a setting would silently replace a user's default that only shares its name."""
    own, attention = ModelName.of(name).plain, blueprint.parts.get("attention")
    if not (kind := attention or blueprint.kind).__module__.startswith(PREFIX):
        return
    for key, parameter in signature(kind).parameters.items():
        if parameter.default is Parameter.empty:
            continue
        if attention and key in NETWORK_ARGUMENTS:
            owner = "the network around the attention, and the two would share one value"
        elif key in PAPER_ARGUMENTS and key not in overrides.get(own, {}):
            if offered.get(key, parameter.default) == parameter.default:
                continue
            owner = f"the paper's model, and would be given its value, {offered[key]}"
        else:
            continue
        raise InputError(
            f"{OWN / own}.py: the argument {key!r} has a default of its own, but that name belongs "
            f"to {owner}. Rename it, or remove its default to take that value."
        )


def _check_inputs(name: str, blueprint: Blueprint, has_pictures: bool) -> None:
    asked, own = blueprint.kind.asks_for, blueprint.own or name
    if isinstance(asked, str) or not set(asked) <= set(INPUTS):
        raise InputError(f"{own}: asks_for is {asked!r}. List some of {', '.join(INPUTS)}.")
    if (
        "pictures" not in asked
        and blueprint.kind.prepare_picture is not DialogModel.prepare_picture
    ):
        raise InputError(f'{own} defines prepare_picture. Add "pictures" to its asks_for.')
    if "pictures" in asked and not has_pictures:
        raise InputError(
            f"{own} asks for images, and this run reads no image files. In params.yaml, name "
            "their folders in data.images, and use no imported regions."
        )


def _try_to_build(blueprint: Blueprint, offered: dict[str, Any]) -> None:
    try:
        blueprint.build(offered)
    except Exception as error:
        if isinstance(error, InputError) or not blueprint.own:
            raise
        raise fault_in(blueprint.own, error) from None


def _check_override(name: str, changes: dict[str, Any], planned: Planned) -> None:
    """Check one model's overrides. They may stay in the file while the sweep omits the model."""
    blueprints = [
        found for (model, _), found in planned.items() if ModelName.of(model).plain == name
    ]
    blueprints += [family.find(name, OWN) for family in (vqa, dialog) if name in family.MODELS]
    blueprints += [dialog.find(name, OWN)] if name in ABLATIONS else []
    if (named := ModelName.of(name)).vlm and named.plain == name:
        families = (dialog,) if named.adapter == "gated" else (vqa, dialog)
        blueprints += [family.find(name, OWN) for family in families]
    if not blueprints:
        if (OWN / f"{name}.py").exists():
            return
        raise InputError(
            f"params.yaml: model.overrides.{name} is not a model. Correct or remove it."
        )
    taken = {key: p.annotation for found in blueprints for key, p in found.parameters.items()}
    allowed = (taken.keys() | {"learning_rate"}) - FROM_THE_DATA.keys() - NOT_OVERRIDABLE
    if any(issubclass(found.kind, DialogModel) for found in blueprints):
        allowed.add("negatives")
    for key, value in changes.items():
        place = f"params.yaml: model.overrides.{name}.{key}"
        if key not in allowed:
            raise InputError(f"{place} is not a setting. Choose from {', '.join(sorted(allowed))}.")
        kind: Any = (
            Annotated[SHARED[key].annotation, *SHARED[key].metadata, key]
            if key in SHARED
            else taken[key]
        )
        try:
            if kind is not Parameter.empty and not isinstance(kind, str):
                TypeAdapter(kind).validate_json(json.dumps(value, default=str), strict=True)
        except ValidationError as error:
            raise InputError(f"{place} is {value!r}. {error.errors()[0]['msg']}.") from None


def _check_transfer(settings: Settings, name: str, planned: Planned) -> None:
    source, _ = settings.sweep.vqa_variants[settings.transfer.checkpoint.partition("/")[2]]
    if not planned[source, "vqa"].kind.has_core:
        raise InputError(
            f"params.yaml: transfer.from names {source}, which does not have the paper's "
            "network. Name vda-noreg, or vda with a γ, such as vda-0.5."
        )
    if not planned[name, "dialog"].kind.has_core:
        raise InputError(
            f"params.yaml: sweep.transferred lists {name!r}, which has none of the pretrained "
            "network. Move it to sweep.from_scratch."
        )
    theirs, ours = settings.offered_to(source, "vqa"), settings.offered_to(name, "dialog")
    if ours.get("members", 1) > 1:
        raise InputError(
            f"params.yaml: sweep.transferred lists {name!r}, but an ensemble starts from random "
            "weights. Move it to sweep.from_scratch, or remove its members."
        )
    for key in Core.SHAPED_BY:
        if theirs[key] != ours[key]:
            raise InputError(
                f"params.yaml: {name} starts from {source}, but model.overrides gives them "
                f"different values of {key}. Make the two agree."
            )
