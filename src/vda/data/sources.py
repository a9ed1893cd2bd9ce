"""Where a model's inputs are stored, and how to open those that it asks for."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from tokenizers import Tokenizer

from vda.data.prepared import Extras, cached_extras
from vda.extractors.store import Blind, RegionSource, RegionStore
from vda.files import load_json
from vda.nn.model import Model


class Sources(NamedTuple):
    corpus: Path
    stores: list[Path]  # the region feature files; none for a blind run
    root: Path  # the folder of the image files
    cache: Callable[[], Path]  # the folder of prepared values; depends on what the model opened

    def tokenizer(self) -> Tokenizer:
        return Tokenizer.from_file(str(self.corpus / "tokenizer.json"))

    def regions(self, kind: type[Model[Any]]) -> RegionSource:
        return RegionStore(self.stores) if self.stores and "regions" in kind.asks_for else Blind()

    def extras(self, model: Model[Any], architecture: dict[str, Any]) -> Extras:
        """The model's extra inputs. Built-in models of any size share one cache."""
        methods = model.prepare_sentences, model.prepare_picture
        is_ours = all(method.__module__.startswith("vda.") for method in methods)
        identity = model.pretrained_fingerprint(), None if is_ours else architecture
        return cached_extras(model, identity, self.cache, self._sentences, self.root)

    def _sentences(self) -> list[str]:
        parts = "questions", "train_dialogs", "val_dialogs"
        files = (self.corpus / f"{part}.json" for part in parts)
        return [text for file in files if file.exists() for text in load_json(file)["texts"]]
