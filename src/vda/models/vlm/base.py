"""The base class of chat models in the sweep, for questions and for dialogs."""

from pathlib import Path
from typing import Any, Self

from torch import nn

from vda.asking.requests import Responder
from vda.asking.wording import Wording
from vda.errors import InputError
from vda.models.names import Tiles
from vda.models.vlm.local import LocalModel
from vda.models.vlm.memory import AccumulatedLoss
from vda.models.vlm.opening import open_chat_model
from vda.nn.model import Model
from vda.ops.devices import device_of


class Vlm(Model[Any]):
    """Wraps a `Responder` as a model of the sweep. A local model can also have an adapter."""

    asks_for = ("strings", "pictures")
    is_slow = has_outside_data = reads_options = runs_in_float16 = True

    def __init__(
        self,
        *,
        vlm: str,
        tiles: Tiles,
        revision: str | None = None,
        question_prompt: str = Wording.question_prompt,
        dialog_prompt: str = Wording.dialog_prompt,
        sentence_case: bool = Wording.sentence_case,
        max_tokens: int = Wording.max_tokens,
    ) -> None:
        super().__init__()
        wording = Wording(question_prompt, dialog_prompt, sentence_case, max_tokens)
        self._responder = open_chat_model(vlm, wording, tiles, revision)
        self._local = self._responder if isinstance(self._responder, LocalModel) else None
        if self._local:
            self._local.load()
            self.register_load_state_dict_post_hook(lambda *_: self.local.forget())

    @property
    def responder(self) -> Responder:
        return self.local if self._local else self._responder

    @property
    def local(self) -> LocalModel:
        """The local model, on this module's device and in its precision."""
        if not self._local:
            raise InputError(
                f"{self._responder.name} does not run here, so it can neither be tuned nor rank "
                "candidates. Use its plain row, which is scored on what it writes."
            )
        self._local.place(device_of(self), self.precision)
        return self._local

    def train(self, mode: bool = True) -> Self:
        if self._local:
            self._local.forget()
        return super().train(mode)

    def add_adapter(self, rank: int) -> None:
        self.adapter = nn.ParameterDict(self.local.backbone.add_adapter(rank))

    def use_cache(self, folder: Path) -> None:
        if self._local:
            self._local.backbone.encodings.folder = folder

    def pretrained_fingerprint(self) -> str | None:
        return self._local.backbone.fingerprint if self._local else None

    def pinned_arguments(self) -> dict[str, Any]:
        return {"revision": self._local.backbone.revision} if self._local else {}

    def new_loss(self) -> AccumulatedLoss:
        return AccumulatedLoss(self.parameters(), self.precision)
