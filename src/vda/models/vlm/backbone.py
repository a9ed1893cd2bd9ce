"""A pretrained image-text-to-text model, by its name or its folder. None of its own code is run."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
import transformers
from huggingface_hub import constants, try_to_load_from_cache
from jinja2 import TemplateError
from PIL import Image
from safetensors import SafetensorError
from torch import Tensor, nn

from vda.errors import InputError
from vda.files import hash_of, hash_of_file
from vda.models.names import DEFAULT_VLM
from vda.models.vlm.cached_prefix import CachedPrefix, one_pass
from vda.models.vlm.prompts import Prompt, Prompts
from vda.models.vlm.shared_passes import SharedPasses
from vda.network import reach_hub, require_whole_weights
from vda.nn.batches import Asked
from vda.progress import say

# In pixels, for a model whose number of tokens would follow a picture's shape.
SQUARE, TILED = 448, 2048
ROOM_TO_ANSWER = 100  # tokens
TILING = ("do_image_splitting", "crop_to_patches", "do_pan_and_scan")  # the processors' names


class Captured(Exception):
    """Ends a forward pass that has reached the language model."""


class Backbone:
    """It is no module, so that its frozen weights are in no checkpoint and in no model folder."""

    def __init__(self, name: str, revision: str | None, tiles: bool) -> None:
        self.name, self.model, self.processor = name, *_load(name, revision)
        self.folder = Path(name)
        if not self.folder.is_dir():
            config = try_to_load_from_cache(name, "config.json", revision=revision)
            self.folder, revision = Path(str(config)).parent, Path(str(config)).parent.name
        self.revision = revision  # the hub's commit
        self._side = SQUARE
        for key in (key for key in TILING if hasattr(self.processor.image_processor, key)):
            setattr(self.processor.image_processor, key, tiles)
            self._side = TILED if tiles else SQUARE
        try:
            self.prompts = Prompts(self.processor)
        except (ValueError, AttributeError, TypeError, TemplateError):
            raise InputError(
                f"{name} has no chat template with a picture. Name a model that was tuned to "
                f"follow instructions, such as {DEFAULT_VLM}."
            ) from None
        stated = self.model.generation_config.eos_token_id
        self.ends = {self.prompts.end, *(stated if isinstance(stated, list) else [stated])}
        self._frozen = [*self.model.eval().requires_grad_(False).parameters()]
        self._placed: tuple[torch.device, torch.dtype] | None = None

    @cached_property
    def fingerprint(self) -> str:
        """Of its weights, wherever they lie."""
        return hash_of([*map(hash_of_file, sorted(self.folder.glob("*.safetensors")))])

    def place(self, device: torch.device, dtype: torch.dtype) -> None:
        """Autocast would convert frozen weights again at each use."""
        if self._placed != (device, dtype):
            for weights in self._frozen:
                weights.data = weights.data.to(device, dtype)
            self.model.to(device)
            self._placed = device, dtype

    def add_adapter(self, rank: int) -> dict[str, nn.Parameter]:
        """LoRA on the language model's linear layers. Pictures are then encoded as before."""
        if not find_spec("peft"):
            raise InputError("Tuning needs peft. In vda's checkout, run: pip install '.[vlm]'")
        from peft import LoraConfig, inject_adapter_in_model

        decoder = self.model.get_decoder()
        linear = [name for name, part in decoder.named_modules() if isinstance(part, nn.Linear)]
        inject_adapter_in_model(
            LoraConfig(r=rank, lora_alpha=2 * rank, target_modules=linear), decoder
        )
        added = {name: weights for name, weights in decoder.named_parameters() if "lora_" in name}
        for weights in added.values():
            weights.data = weights.data.float()
        return {name.replace(".", "/"): weights for name, weights in added.items()}

    def encode(self, picture: Image.Image) -> Tensor | None:
        """The template's opening with the picture in it, (T, D). None unless work is shared."""
        if not self.shares_work:
            return None
        with torch.no_grad(), self._watching(stop=True) as seen, suppress(Captured):
            self.model(**self.inputs(picture), use_cache=False)
        return seen["inputs_embeds"][0]

    def passes(
        self, seen: Tensor | Image.Image, prompts: Sequence[Prompt], log_gates: Tensor | None = None
    ) -> SharedPasses | CachedPrefix:
        """`seen` is what `encode` gave, or else the picture."""
        if isinstance(seen, Tensor):
            self._require_room(len(seen), prompts)
            return SharedPasses(self.model, seen.to(self._frozen[0]), prompts, log_gates)
        if log_gates is not None:
            raise InputError(
                f"The attention of {self.name} takes no mask by turn. Use its -tuned row."
            )
        opening = self.inputs(seen)
        self._require_room(opening["input_ids"].shape[1], prompts)
        return CachedPrefix(self.model, opening, prompts)

    def _require_room(self, opening: int, prompts: Sequence[Prompt]) -> None:
        """Past its context a model goes on writing, but no longer reads properly."""
        context = getattr(self.model.config.get_text_config(), "max_position_embeddings", None)
        longest = max((prompt.tokens for prompt in prompts), key=len)
        if context and (needed := opening + len(longest) + ROOM_TO_ANSWER) > context:
            ending = " ".join(self.prompts.tokenizer.decode(longest[-40:], True).split())
            raise InputError(
                f"The prompt that ends in {ending!r} needs {needed:,} tokens with its image and an "
                f"answer, and {self.name} reads {context:,}. Shorten the question or the dialog, "
                "or name a model with a longer context."
            )

    def inputs(self, picture: Image.Image) -> Any:
        square = picture.resize((self._side,) * 2) if self._follows_the_shape else picture
        return self._processed(square).to(self._frozen[0].device, self._frozen[0].dtype)

    @cached_property
    def shares_work(self) -> bool:
        """Whether a forest gives the model's own scores: by its layers, and then by trial."""
        config = self.model.config.get_text_config()
        windowed = getattr(config, "sliding_window", None) and getattr(
            config, "use_sliding_window", True
        )
        if windowed or {*(getattr(config, "layer_types", None) or [])} - {"full_attention"}:
            return False
        opening = self.inputs(Image.radial_gradient("L").convert("RGB"))
        prompt, answers = (
            self.prompts.prompt(Asked("What is it?")),
            self.prompts.answers(["a", "b c"]),
        )
        with torch.no_grad():
            with self._watching(stop=False) as seen:
                plain = one_pass(self.model, opening, prompt, answers[1])
            given = {name: value.ndim for name, value in seen.items() if isinstance(value, Tensor)}
            usual = {"inputs_embeds": 3, "attention_mask": 2, "position_ids": 2}
            if "inputs_embeds" not in given or not given.items() <= usual.items():
                return False
            embedded = seen["inputs_embeds"][0, : opening["input_ids"].shape[1]]
            [shared] = SharedPasses(self.model, embedded, [prompt]).log_likelihoods([answers])
        return bool(
            (shared[1] - plain).abs() < (1e-3 if embedded.dtype == torch.float32 else 0.05 * -plain)
        )

    @cached_property
    def _follows_the_shape(self) -> bool:
        pictures = (Image.new("RGB", size, "grey") for size in ((96, 64), (300, 900)))
        return len({self._processed(picture)["input_ids"].shape for picture in pictures}) > 1

    def _processed(self, picture: Image.Image) -> Any:
        text, first = self.prompts.opening, self.processor.tokenizer.bos_token
        lacks_it = not (first and text.startswith(first))
        return self.processor(
            text=[text], images=[[picture]], add_special_tokens=lacks_it, return_tensors="pt"
        )

    @contextmanager
    def _watching(self, *, stop: bool) -> Iterator[dict[str, Any]]:
        """What the language model is given, since each architecture merges pictures differently."""

        def note(module: nn.Module, arguments: Any, named: dict[str, Any]) -> None:
            seen.update(named)
            if stop:
                raise Captured

        seen: dict[str, Any] = {}
        with self.model.get_decoder().register_forward_pre_hook(note, with_kwargs=True):
            yield seen


def _load(name: str, revision: str | None) -> tuple[Any, Any]:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    if not (Path(name).is_dir() or re.fullmatch(r"\w[\w.-]*(/[\w.-]+)?", name)):
        raise InputError(f"{name} is no folder, and no name such as {DEFAULT_VLM}. Correct it.")
    reach_hub(name)
    options = {"trust_remote_code": False, "revision": None if Path(name).is_dir() else revision}
    is_new = not (
        Path(name).is_dir() or try_to_load_from_cache(name, "config.json", revision=revision)
    )
    try:
        config = transformers.AutoConfig.from_pretrained(name, **options)
        if type(config) not in transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING:
            raise InputError(
                f"{name} is a {config.model_type} model, which does not answer about pictures. "
                f"Name an image-text-to-text model, such as {DEFAULT_VLM}."
            )
        if is_new:
            say(f"Downloading {name}. That is needed only once.")
        processor = transformers.AutoProcessor.from_pretrained(name, **options)
        model, loaded = transformers.AutoModelForImageTextToText.from_pretrained(
            name,
            dtype="auto",
            use_safetensors=True,
            use_kernels=False,
            output_loading_info=True,
            **options,
        )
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
        if not (
            Path(name).is_dir() or try_to_load_from_cache(name, "config.json", revision=revision)
        ):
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
    require_whole_weights(name, loaded["missing_keys"])
    return model, processor
