"""`vda export`: a model folder that needs neither its project nor a network."""

import os
import shutil
from pathlib import Path

from vda.errors import InputError
from vda.extractors.catalog import MODULES, find
from vda.files import atomic_folder, require_room
from vda.inference.loading import answering_card, find_captioner, open_answerer
from vda.models.pretrained import from_hub
from vda.training.model_folder import CAPTIONER, EXTRACTOR, TEXT_ENCODER, VLM

LEFT_OUT = shutil.ignore_patterns("receipt.json", "curves.json", ".written.json")


def export(folder: Path, destination: Path, code: Path = Path("models")) -> list[str]:
    """Export the model, and return the names of the parts that are copied with it."""
    card = answering_card(folder)
    if os.path.lexists(destination) or destination.resolve().is_relative_to(folder.resolve()):
        raise InputError(
            f"{destination} exists already, or is inside {folder}. Choose a new folder."
        )
    require_room(destination)
    open_answerer(str(folder), "cpu", code)  # so that no damaged model is passed on
    regions, encoder = card.regions or {}, card.architecture.get("text_encoder")
    with atomic_folder(destination) as copy:
        shutil.copytree(folder, copy, ignore=LEFT_OUT)
        if encoder and not (copy / TEXT_ENCODER).exists():
            for part in ("AutoTokenizer", "AutoModel"):
                from_hub(part, encoder).save_pretrained(copy / TEXT_ENCODER)
        if (base := card.architecture.get(VLM)) and not (copy / VLM).exists():
            _copy_base(base, card.architecture.get("revision"), copy / VLM)
        if card.extractor != "none" and not (copy / EXTRACTOR).exists():
            _save_extractor(regions.get("extractor"), regions.get("weights", ""), copy / EXTRACTOR)
        if (captioner := find_captioner(folder, card)) and not (copy / CAPTIONER).exists():
            shutil.copytree(captioner, copy / CAPTIONER, ignore=LEFT_OUT)
    return sorted(path.name for path in destination.iterdir() if path.is_dir())


def _save_extractor(name: str | None, weights: str, folder: Path) -> None:
    if name not in MODULES:
        raise InputError(
            f"The model's regions are {name}, and only the detr, grid and torchvision extractors "
            "can be exported. Copy its folder as it is."
        )
    find(name).save_weights(weights, folder)


def _copy_base(name: str, revision: str | None, folder: Path) -> None:
    """Copy the base model's files, which loading it has just put in the cache."""
    from huggingface_hub import try_to_load_from_cache

    source = Path(name)
    if not source.is_dir():
        source = Path(str(try_to_load_from_cache(name, "config.json", revision=revision))).parent
    shutil.copytree(source, folder, ignore=shutil.ignore_patterns(".*", "*.py"))
