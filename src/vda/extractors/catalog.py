"""From an extractor's name to its module, which is imported only if chosen.

A job's code does not follow this import. Its recipe holds the code of the extractor that it uses.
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
