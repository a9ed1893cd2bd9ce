"""Finding an extractor's module by name. The module is imported only if it is chosen.

A job's code hash does not follow this import. It covers only the extractor that the job uses.
Each module has `open_extractor`, and `save_weights` for `vda export`.
"""

from importlib import import_module
from types import ModuleType

MODULES = {
    "detr": "vda.extractors.detr",
    "grid": "vda.extractors.grid",
    "torchvision": "vda.extractors.faster_rcnn",
}


def find(name: str) -> ModuleType:
    return import_module(MODULES[name])
