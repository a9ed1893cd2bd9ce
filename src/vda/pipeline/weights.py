"""The files of the pretrained weights that params.yaml names. They can change under one name."""

import json
from contextlib import suppress
from pathlib import Path

from ruamel.yaml import YAML, YAMLError

from vda.network import reach_hub
from vda.settings.schema import Regions

SUFFIXES = (".json", ".safetensors", ".txt", ".model", ".jinja")
WEIGHTS = "model.safetensors"
PROCESSORS = (
    "preprocessor_config.json",
    "processor_config.json",
    "generation_config.json",
    "chat_template.json",
    "chat_template.jinja",
)
VOCABULARIES = ("vocab.txt", "vocab.json", "merges.txt", "spiece.model", "sentencepiece.bpe.model")


def model_files(name: str) -> list[Path]:
    """The files that transformers would now load for a hub name or a folder; [] if it cannot.

    They are downloaded if needed, so the answer is the same before and after a model's first use.
    """
    if Path(name).is_dir():
        files = (path for path in Path(name).iterdir() if path.suffix in SUFFIXES)
        return sorted(path for path in files if path.is_file() and not path.name.startswith("."))
    reach_hub(name)
    if not (config := _download(name, "config.json")):
        return []

    def fetch(*files: str) -> list[Path]:
        return [path for file in files for path in _download(name, file, config[0].parent.name)]

    weights = fetch(WEIGHTS)
    if not weights and (index := fetch(f"{WEIGHTS}.index.json")):
        weights = fetch(*sorted(set(json.loads(index[0].read_bytes())["weight_map"].values())))
    weights = weights or fetch("pytorch_model.bin")  # hashed only: the hub converts it for loading
    tokenizer = fetch("tokenizer_config.json") + (fetch("tokenizer.json") or fetch(*VOCABULARIES))
    return config + weights + tokenizer + fetch(*PROCESSORS) if weights else []


def _download(name: str, file: str, commit: str | None = None) -> list[Path]:
    """Get one file of a hub model.

    The hub is not asked if the cache knows the file at `commit`. Offline, only the cache is used.
    """
    import huggingface_hub as hub
    from huggingface_hub import errors, utils

    utils.disable_progress_bars()
    utils.logging.set_verbosity_error()
    with suppress(OSError, ValueError, errors.EntryNotFoundError):
        if commit and (known := hub.try_to_load_from_cache(name, file, revision=commit)):
            return [Path(known)] if isinstance(known, str) else []
        return [Path(hub.hf_hub_download(name, file, revision=commit))]
    return []


def detectron2_files(regions: Regions) -> list[Path] | None:
    """The user's own weights and config files. The zoo's weights have their hash in their name."""
    files = [] if regions.weights == "zoo" else [Path(regions.weights).expanduser()]
    if not all(map(Path.is_file, files)):
        return None
    config = Path(regions.config)
    with suppress(OSError, ValueError, LookupError, TypeError, YAMLError):  # no further _BASE_
        while config.is_file() and config.resolve() not in files:
            files.append(config.resolve())
            config = config.parent / Path(YAML(typ="base").load(config)["_BASE_"]).expanduser()
    return files
