"""Loading an image-text-to-text model, by its name or its folder. None of its own code is run."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import transformers
from huggingface_hub import constants, try_to_load_from_cache
from safetensors import SafetensorError

from vda.errors import InputError
from vda.models.names import DEFAULT_VLM
from vda.models.vlm.attention import attention
from vda.network import reach_hub, require_whole_weights
from vda.progress import say


def load_processor(name: str, revision: str | None) -> tuple[Any, Path]:
    """The processor and the model's folder. A hub model's folder is named after its commit."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    if not (Path(name).is_dir() or re.fullmatch(r"\w[\w.-]*(/[\w.-]+)?", name)):
        raise InputError(
            f"{name} is neither a folder nor a name such as {DEFAULT_VLM}. Correct it."
        )
    reach_hub(name)
    is_new = not _folder(name, revision)
    with _explained(name, revision) as options:
        config = transformers.AutoConfig.from_pretrained(name, **options)
        if type(config) not in transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING:
            raise InputError(
                f"{name} is a {config.model_type} model, which does not answer about images. "
                f"Name an image-text-to-text model, such as {DEFAULT_VLM}."
            )
        if is_new:
            say(f"Downloading {name}. That is needed only once.")
        processor = transformers.AutoProcessor.from_pretrained(name, **options)
    folder = _folder(name, revision)
    assert folder
    return processor, folder


def load_weights(name: str, revision: str | None) -> Any:
    transformers.AttentionInterface.register("sdpa", attention)
    with _explained(name, revision) as options:
        model, loaded = transformers.AutoModelForImageTextToText.from_pretrained(
            name,
            dtype="auto",
            use_safetensors=True,
            use_kernels=False,
            output_loading_info=True,
            **options,
        )
    require_whole_weights(name, loaded["missing_keys"])
    return model


def _folder(name: str, revision: str | None) -> Path | None:
    if Path(name).is_dir():
        return Path(name)
    config = try_to_load_from_cache(name, "config.json", revision=revision)
    return Path(config).parent if isinstance(config, str) else None


@contextmanager
def _explained(name: str, revision: str | None) -> Iterator[dict[str, Any]]:
    """Yield the options for loading, and turn each failure into one clear error."""
    try:
        yield {"trust_remote_code": False, "revision": None if Path(name).is_dir() else revision}
    except ImportError as error:
        raise InputError(
            f"{name} needs a package that is not installed ({' '.join(str(error).split()):.200}). "
            "Install it with pip, and try again."
        ) from None
    except (OSError, ValueError, RuntimeError, SafetensorError) as error:
        if constants.HF_HUB_OFFLINE and not Path(name).is_dir():
            raise InputError(
                f"{name} is not in the cache, and the hub is out of reach. Check the network, or "
                "name a folder that holds the model."
            ) from None
        if not _folder(name, revision):
            raise InputError(
                f"Hugging Face has no model {name} that you may read. Correct the name, or for a "
                "restricted model run `hf auth login`."
            ) from None
        reason = str(error).strip().partition("\n")[0]
        cure = "Name a model's folder" if Path(name).is_dir() else "Check the network and try again"
        raise InputError(
            f"{name} could not be loaded ({reason:.200}). {cure}, or name a model such as "
            f"{DEFAULT_VLM}."
        ) from None
