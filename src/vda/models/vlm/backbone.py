"""A pretrained image-text-to-text model, and its processing of images."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property, lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
from jinja2 import TemplateError
from PIL import Image
from torch import Tensor, nn
from transformers import BatchFeature

from vda.asking.requests import Asked, Shown
from vda.asking.wording import Wording
from vda.errors import InputError
from vda.files import hash_of, hash_of_file
from vda.models.names import DEFAULT_VLM, Tiles
from vda.models.vlm.cached_prefix import CachedPrefix, one_pass
from vda.models.vlm.encodings import Encodings
from vda.models.vlm.hub import load_processor, load_weights
from vda.models.vlm.memory import add_gradient_checkpointing, within_memory
from vda.models.vlm.prompts import Opening, Prompt, Prompts
from vda.models.vlm.shared_passes import SharedPasses
from vda.models.vlm.tiling import tiling_options

SQUARE = 448  # pixels; the one tile of a model that takes any resolution


class Captured(Exception):
    """Ends a forward pass that has reached the language model."""


class Backbone:
    """The frozen pretrained model. It is not an nn.Module, so its weights are never saved.

    The weights are loaded when they are first used.
    """

    def __init__(self, name: str, revision: str | None, tiles: Tiles) -> None:
        self.name, self.tiles = name, tiles
        self.processor, self.folder = load_processor(name, revision)
        self.revision = revision if Path(name).is_dir() else self.folder.name  # the hub's commit
        try:
            self.prompts = Prompts(self.processor)
        except (ValueError, AttributeError, TypeError, TemplateError):
            raise InputError(
                f"{name} has no chat template with an image. Name a model that was tuned to "
                f"follow instructions, such as {DEFAULT_VLM}."
            ) from None
        self.device, self.dtype, self.encodings = torch.device("cpu"), torch.float32, Encodings()
        self._model: Any = None
        self._frozen: list[Tensor] = []
        self._placed: tuple[torch.device, torch.dtype] | None = None
        self._processed = lru_cache(1)(self._process)
        self._has_adapter = False

    @property
    def model(self) -> Any:
        """The model on `device` in `dtype`. Autocast would convert its weights at each use."""
        model = self.load()
        if self._placed != (self.device, self.dtype):
            with within_memory(self.name):
                for weights in self._frozen:
                    weights.data = weights.data.to(self.device, self.dtype)
                model.to(self.device)
            self._placed = self.device, self.dtype
        return model

    def load(self) -> Any:
        """Load the model without moving or converting it, which would waste memory for now."""
        if self._model is None:
            self._model, self._placed = load_weights(self.name, self.revision), None
            self._frozen = [*self._model.eval().requires_grad_(False).parameters()]
        return self._model

    def release(self) -> None:
        self.encodings = Encodings()
        if self._has_adapter:
            self.load().cpu()
        else:
            self._model, self._frozen = None, []
        self._placed = None

    @cached_property
    def ends(self) -> set[int]:
        """The tokens that end an answer."""
        stated = self.load().generation_config.eos_token_id
        return {self.prompts.end, *(stated if isinstance(stated, list) else [stated])}

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the weight files, which does not depend on their location."""
        self.load()  # which downloads them
        return hash_of([*map(hash_of_file, sorted(self.folder.glob("*.safetensors")))])

    def add_adapter(self, rank: int) -> dict[str, nn.Parameter]:
        """Add LoRA to the language model's linear layers. The image encoder is unchanged."""
        if not find_spec("peft"):
            raise InputError("Tuning needs peft. In vda's checkout, run: pip install '.[vlm]'")
        from peft import LoraConfig, inject_adapter_in_model

        decoder, self._has_adapter = self.load().get_decoder(), True
        linear = [name for name, part in decoder.named_modules() if isinstance(part, nn.Linear)]
        inject_adapter_in_model(
            LoraConfig(r=rank, lora_alpha=2 * rank, target_modules=linear), decoder
        )
        add_gradient_checkpointing(decoder)
        added = {name: weights for name, weights in decoder.named_parameters() if "lora_" in name}
        for weights in added.values():
            weights.data = weights.data.float()
        return {name.replace(".", "/"): weights for name, weights in added.items()}

    def passes(self, log_gates: Tensor | None = None) -> SharedPasses | CachedPrefix:
        if self.shares_work:
            return SharedPasses(self.model, self.encode, log_gates)
        if log_gates is not None:
            raise InputError(
                f"The attention of {self.name} takes no mask by turn. Use its -tuned row."
            )
        return CachedPrefix(self.model, self.inputs)

    def encode(self, opening: Opening) -> Tensor:
        """The language model's input embeddings for `opening`: (T, D)."""

        def compute() -> Tensor:
            plainly = torch.autocast(self.device.type, enabled=False)
            with (
                torch.no_grad(),
                plainly,
                self._capturing_inputs(stop=True) as seen,
                suppress(Captured),
            ):
                self.model(**self.inputs(opening), use_cache=False)
            return seen["inputs_embeds"][0]

        if not opening.images:
            return self.model.get_input_embeddings().weight[:0]
        parts = [opening.text, [image.key for image in opening.images], self.tiles, str(self.dtype)]
        parts += [self.fingerprint, self._settings] if self.encodings.folder else []
        return self.encodings.get(hash_of(parts), compute).to(self.device)

    def inputs(self, opening: Opening) -> Any:
        """The whole model's inputs for `opening`."""
        return BatchFeature({**self._processed(opening)}).to(self.device, self.dtype)

    def length(self, opening: Opening) -> int:
        """The length of `opening` in tokens."""
        if self.shares_work:
            return len(self.encode(opening))
        return self._processed(opening)["input_ids"].shape[1]

    def require_room(self, prompts: Sequence[Prompt], answer: int) -> None:
        """Reject a prompt that exceeds the context, where a model writes but reads badly."""
        context = getattr(self.load().config.get_text_config(), "max_position_embeddings", None)
        lengths = {opening: self.length(opening) for opening in {p.opening for p in prompts}}
        longest = max(prompts, key=lambda prompt: lengths[prompt.opening] + len(prompt.tokens))
        needed = lengths[longest.opening] + len(longest.tokens) + answer
        if context and needed > context:
            ending = " ".join(self.prompts.tokenizer.decode(longest.tokens[-40:], True).split())
            raise InputError(
                f"The prompt that ends in {ending!r} needs {needed:,} tokens with its images and "
                f"an answer, and {self.name} reads {context:,}. Shorten the question or the "
                "dialog, give it one tile with --no-tiles, or name a model with a longer context."
            )

    @cached_property
    def shares_work(self) -> bool:
        """Whether a `Forest` gives the model's own scores, judged by its layers and by a test."""
        config = self.load().config.get_text_config()
        windowed = getattr(config, "sliding_window", None) and getattr(
            config, "use_sliding_window", True
        )
        if windowed or {*(getattr(config, "layer_types", None) or [])} - {"full_attention"}:
            return False
        prompt = self._sample_prompt(Image.radial_gradient("L").convert("RGB"))
        inputs = self._process(prompt.opening, one_tile=True).to(self.device, self.dtype)
        answers = self.prompts.answers(["a", "b c"])
        with torch.no_grad():
            with self._capturing_inputs(stop=False) as seen:
                plain = one_pass(self.model, inputs, prompt, answers[1])
            given = {name: value.ndim for name, value in seen.items() if isinstance(value, Tensor)}
            usual = {"inputs_embeds": 3, "attention_mask": 2, "position_ids": 2}
            if "inputs_embeds" not in given or not given.items() <= usual.items():
                return False
            embedded = seen["inputs_embeds"][0, : inputs["input_ids"].shape[1]]
            passes = SharedPasses(self.model, lambda _: embedded)
            [shared] = passes.log_likelihoods([prompt], [answers])
        return bool(
            (shared[1] - plain).abs() < (1e-3 if embedded.dtype == torch.float32 else 0.05 * -plain)
        )

    @cached_property
    def _settings(self) -> str:
        return self.processor.image_processor.to_json_string()

    @cached_property
    def _takes_any_resolution(self) -> bool:
        """Whether an image's number of tokens depends on its shape, even without tiling."""
        images = [Image.new("RGB", size, "grey") for size in ((96, 64), (300, 900))]
        found = (
            self._run_processor(self._sample_prompt(one).opening.text, [one], False)
            for one in images
        )
        return len({inputs["input_ids"].shape for inputs in found}) > 1

    def _sample_prompt(self, image: Image.Image) -> Prompt:
        return self.prompts.prompt(Wording(), Asked("What is it?"), [Shown.of(lambda: image)])

    def _process(self, opening: Opening, one_tile: bool = False) -> Any:
        if not opening.images:
            return {"input_ids": torch.zeros(1, 0, dtype=torch.long)}
        images, tiles = [image.open() for image in opening.images], not one_tile and self.tiles
        if not tiles and self._takes_any_resolution:
            images = [image.resize((SQUARE, SQUARE)) for image in images]
        return self._run_processor(opening.text, images, tiles)

    def _run_processor(self, text: str, images: list[Image.Image], tiles: Tiles) -> Any:
        try:
            return self.processor(
                text=[text],
                images=[images],
                add_special_tokens=self.prompts.lacks_first_token(text),
                return_tensors="pt",
                **tiling_options(self.processor.image_processor, tiles, images),
            )
        except ValueError as error:
            sizes = ", ".join(f"{image.width} by {image.height}" for image in images)
            raise InputError(
                f"{self.name} does not take an image of {sizes} pixels ({error}). Resize it, or "
                "add --no-tiles."
            ) from None

    @contextmanager
    def _capturing_inputs(self, *, stop: bool) -> Iterator[dict[str, Any]]:
        """Capture the language model's inputs, since architectures merge images differently."""

        def note(module: nn.Module, arguments: Any, named: dict[str, Any]) -> None:
            seen.update(named)
            if stop:
                raise Captured

        seen: dict[str, Any] = {}
        with self.model.get_decoder().register_forward_pre_hook(note, with_kwargs=True):
            yield seen
