"""The pretrained weights that params.yaml names. A name can stay while its files change."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from ruamel.yaml import YAML, YAMLError

from vda.settings import Regions, Settings


def weight_files(
    settings: Settings, user: str, model_files: Callable[[str], list[Path]]
) -> list[Path] | None:
    """What `user` reads, which is "regions" or TASK/MODEL. None if it is not to be had now."""
    regions, (task, _, model) = settings.regions, user.partition("/")
    if model:
        name = settings.offered_to(model, task)["text_encoder"]
    elif regions.extractor == "detectron2":
        return _detectron2_files(regions)
    else:
        name = regions.weights if regions.extractor == "detr" else None
    return (model_files(name) or None) if name and isinstance(name, str) else []


def _detectron2_files(regions: Regions) -> list[Path] | None:
    """The user's own. The zoo's weights have their hash in their name."""
    files = [] if regions.weights == "zoo" else [Path(regions.weights).expanduser()]
    if not all(map(Path.is_file, files)):
        return None
    config = Path(regions.config)
    with suppress(OSError, ValueError, LookupError, TypeError, YAMLError):  # at the last base
        while config.is_file() and config.resolve() not in files:
            files.append(config.resolve())
            config = config.parent / Path(YAML(typ="base").load(config)["_BASE_"]).expanduser()
    return files
