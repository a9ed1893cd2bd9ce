"""What `make test-gpu` runs on: generated data, random weights, and the models to try."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import torch

from vda.data.batches import DialogBatches, QuestionBatches
from vda.data.pairs import PairBatches, Pairs
from vda.data.prepared import Extras, SentenceCache
from vda.extractors.resident import resident_if_it_fits
from vda.extractors.store import RegionStore
from vda.models import dialog, text, vqa
from vda.models.pretrained import PretrainedText
from vda.scenes.generate import generate
from vda.training.precision import place

import paper
from material import Scale, prepare_material
from random_bert import BASE, TINY, save_random_bert

CPU = torch.device("cpu")
BATCHES = 4  # in an epoch
LARGE = Scale(dialogs=128, questions=2048, pictures=512)
SMALL = Scale(
    dialogs=8, questions=128, words=200, answers=50, candidates=400, pictures=32, features=16
)
SMALL_MODEL = {"embedding": 16, "width": 32, "hidden": 32, "blocks": 1, "heads": 2, "dropout": 0.1}
SMALL_BATCH = {"vqa": 32, "dialog": 2, "writing": 32}


@dataclass(frozen=True)
class Case:
    task: str  # vqa, dialog or writing
    model: str
    note: str = ""
    changes: dict = field(default_factory=dict)

    def __str__(self):
        return " ".join(filter(None, (self.task, self.model, self.note)))


RECURRENT = Case("dialog", "vda", "LSTM", {"text_encoder": None})
CASES = [
    *(Case("vqa", name) for name in vqa.MODELS if name != "vda-noreg"),
    Case("vqa", "vda-noreg", changes={"gamma": None}),
    *(Case("dialog", name) for name in [*dialog.MODELS, "lf-gen"]),
    RECURRENT,
    Case("dialog", "vda-plus", "frozen", {"fine_tune": False, "paraphrases": 0.2, "members": 2}),
    *(
        Case("writing", source, attention, {"source": source, "attention": attention, "late": late})
        for source, attention, late in (
            ("reversed", "none", True),
            ("birnn", "additive", False),
            ("conv", "dot", True),
            ("regions", "hard", False),
        )
    ),
]


class Rig:
    """With `full`, the models and their batches have the sizes of the paper preset."""

    def __init__(self, folder: Path, device: torch.device, *, full: bool):
        self.folder, self.device, self.full = folder, device, full
        torch.manual_seed(0)
        self.material = prepare_material(None, folder, LARGE if full else SMALL)
        words = self.material.tokenizer.get_vocab()
        self.bert = save_random_bert(folder / "bert", sorted(words), BASE if full else TINY)
        self.scenes = folder / "scenes"
        generate(self.scenes, seed=0, train_images=120, val_images=8, questions_per_image=1)

    def offered(self, case):
        offered = paper.offered_to(case.model, case.task) | paper.SIZES
        features = RegionStore([self.material.store]).width
        words = offered["words"] if self.full else self.material.tokenizer.get_vocab_size()
        offered |= {"text_encoder": self.bert, "region_width": features, "words": words}
        offered["answers"] = len(self.material.split.answers)
        offered["source_size"] = features if case.model == "regions" else words
        # The authors' rate would not move a loss in so few steps.
        offered["learning_rate"] = max(offered["learning_rate"], 1e-4)
        if not self.full:
            offered |= SMALL_MODEL | {"batch_size": SMALL_BATCH[case.task], "learning_rate": 0.01}
        return offered | case.changes

    def blueprint(self, case):
        family = {"vqa": vqa, "dialog": dialog}.get(case.task)
        return family.find(case.model, self.folder) if family else text.BLUEPRINT

    def model(self, case, precision):
        torch.manual_seed(0)
        return place(self.blueprint(case).build(self.offered(case)), self.device, precision)

    def batches(self, case, device):
        """Those of one epoch, with the regions where the pipeline would hold them for `device`."""
        material, offered = self.material, self.offered(case)
        store = resident_if_it_fits(RegionStore([material.store]), device)
        size, asked = offered["batch_size"], material.questions
        rows, extras = np.arange(BATCHES * size), self._extras(case)
        if case.task == "vqa":
            return QuestionBatches(rows, size, asked, material.split, store, extras, True)
        if case.task == "dialog":
            return DialogBatches(rows, size, material.val, store, extras, offered["negatives"])
        pairs = Pairs(asked.pictures, [[t] for t in asked.texts], asked.tokens, asked.tokens)
        return PairBatches(rows, size, pairs, store if case.model == "regions" else None)

    def few(self, batches, size):
        """As little as a CPU can take at full size: 32 questions, or 4 dialogs with 10 options."""
        if not isinstance(batches, DialogBatches):
            return batches.over(np.arange(32), 8 * size)
        few = batches.over(np.arange(4), size)
        few.dialogs = replace(few.dialogs, options=few.dialogs.options[..., :10])
        return few.over(few.rows, size)

    def _extras(self, case):
        takes = self.blueprint(case).architecture(self.offered(case))
        if not takes.get("text_encoder"):
            return Extras()
        text = PretrainedText(self.bert, takes["fine_tune"])

        @torch.no_grad()
        def prepare(sentences):
            return text(sentences, self.device).cpu().numpy()

        return Extras(sentences=SentenceCache(prepare, self.folder / text.fingerprint))
