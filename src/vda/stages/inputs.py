"""What training and evaluation both read."""

from functools import partial
from typing import Any, TypeVar

from tokenizers import Tokenizer

from vda.corpus.batches import Batches, Reader
from vda.corpus.questions import Questions
from vda.corpus.split import Split
from vda.errors import InputError
from vda.files import load_json
from vda.models.blueprint import Blueprint
from vda.nn.model import Model
from vda.nn.pretrained import word_pieces
from vda.regions.store import SHARD_FILE, Blind, RegionSource, RegionStore
from vda.stages.plan import CORPUS, OWN, REGIONS, SCRATCH, SPLITS, Run
from vda.stages.runner import Work
from vda.training.devices import device_of, prepare
from vda.training.model_folder import Card, load_card, load_model
from vda.training.peeking import peeks_at
from vda.training.precision import place
from vda.training.sentences import SentenceVectors

QUESTIONS_AT_ONCE, DIALOGS_AT_ONCE = 512, 32  # in evaluation, where the size changes no score
M = TypeVar("M", bound=Model)


def open_regions(work: Work) -> RegionSource:
    if work.settings.regions.extractor == "none":
        return Blind()
    extracted = [shard.folder / SHARD_FILE for shard in work.plan.within(REGIONS)]
    return RegionStore(work.plan.imported_stores or extracted)


def open_questions(work: Work) -> tuple[Questions, Split]:
    return Questions.load(CORPUS / "questions"), Split.load(SPLITS / f"{work.run.split}/split")


def open_tokenizer() -> Tokenizer:
    return Tokenizer.from_file(str(CORPUS / "tokenizer.json"))


def open_trained(work: Work, run: Run, blueprint: Blueprint[M], extractor: str) -> tuple[M, Card]:
    runtime, folder = work.settings.runtime, run.model_folder
    device = prepare(**runtime.machine, seed=run.seed)
    model = load_model(folder, blueprint, extractor)
    return place(model, device, runtime.precision), load_card(folder)


def refuse_peeking(run: Run, model: Model, batches: Batches[Any]) -> None:
    """Of a user's own model. Ours are held to the same by their tests."""
    own = OWN / f"{run.before_dense.model.removesuffix('-gen')}.py"
    if own.exists() and (seen := peeks_at(model, next(iter(batches.over(batches.rows[:8], 8))))):
        raise InputError(
            f"{own}: the model's scores change with {seen}. So it would be scored on answers that "
            "it has read. Mend its forward()."
        )


def open_reader(model: Model, card: Card) -> Reader | None:
    """What prepares sentences for the model's pretrained text encoder, if it has one."""
    if not (name := card.architecture.get("text_encoder")):
        return None
    if card.architecture.get("fine_tune"):
        return partial(word_pieces, name)
    files = (CORPUS / f"{part}.json" for part in ("questions", "train_dialogs", "val_dialogs"))
    corpus = [text for file in files if file.exists() for text in load_json(file)["texts"]]
    return SentenceVectors(name, corpus, SCRATCH / "sentences", device_of(model))
